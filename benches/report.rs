//! `wafp report` beside ripgrep reading the same bytes, each study at its size and at ten times it.
//!
//! `cargo bench --bench report` measures all, and `-- paper`, `small` or `raw` only those. The
//! larger size is made of hard links, so 4 GB of disk will do. It needs `rg` and GNU `time`.

#[path = "../tests/studies/mod.rs"]
mod studies;
mod timing;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

/// Gives 5,112 runs, which with this many events each make a million occurrences.
const PAPER_ITERATIONS: usize = 24;
const EVENTS: usize = 196;

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for name in ["paper", "small", "raw"] {
        if !chosen.is_empty() && !chosen.iter().any(|chosen| chosen == name) {
            continue;
        }
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let [study, tenfold] = ["study", "tenfold"].map(|name| scratch.path().join(name));
        match name {
            "paper" => studies::write_paper(&study, PAPER_ITERATIONS, EVENTS),
            "small" => studies::write_paper(&study, PAPER_ITERATIONS, 1),
            _ => timing::unpack_fixtures(&study)?,
        }
        println!("{name:5} {}", measure_study(scratch.path(), &study)?);
        multiply(&study, &tenfold, 10)?;
        println!("{name:5} {}", measure_study(scratch.path(), &tenfold)?);
    }
    Ok(())
}

/// Links each run so many times, under ids of its own so that none is taken for a copy.
fn multiply(study: &Path, to: &Path, times: usize) -> Result<()> {
    for (number, run) in fs::read_dir(study)?.enumerate() {
        let run = run?.path();
        let mut metadata: Value = serde_json::from_slice(&fs::read(run.join("metadata.json"))?)?;
        for id in number * times..(number + 1) * times {
            let copy = to.join(format!("run-{id}"));
            link_all(&run, &copy)?;
            metadata["run_id"] = id.into();
            fs::remove_file(copy.join("metadata.json"))?;
            fs::write(copy.join("metadata.json"), metadata.to_string())?;
        }
    }
    Ok(())
}

fn link_all(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return fs::hard_link(from, to).with_context(|| to.display().to_string());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        link_all(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

/// The study's size, the time of its report beside reading it, and the report's peak memory.
fn measure_study(scratch: &Path, study: &Path) -> Result<String> {
    let (out, memory) = (scratch.join("report"), scratch.join("memory"));
    let mut report = Command::new("time");
    report.args(["--quiet", "--format=%M", "--output"]).arg(&memory);
    report.args([env!("CARGO_BIN_EXE_wafp"), "report"]).args([study, &out]);

    timing::run(&mut report)?;
    let megabytes = fs::read_to_string(&memory)?.trim().parse::<u64>()? / 1024;
    let rows = |name: &str| {
        csv::Reader::from_path(out.join("data").join(name))
            .map(|csv| csv.into_byte_records().count())
    };
    let (runs, occurrences) = (rows("runs.csv")?, rows("occurrences.csv")?);
    fs::remove_dir_all(&out)?;

    let comparison = timing::compare(&mut report, &mut timing::reading(study), &out)?;
    Ok(format!("{runs} runs, {occurrences} occurrences, {megabytes} MB: {comparison}"))
}
