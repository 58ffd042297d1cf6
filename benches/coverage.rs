//! What measuring coverage costs Kinto, in requests a second, beside runs with `--no-coverage`.
//!
//! `cargo bench --bench coverage` needs Docker. Each run starts a new Kinto, so the first hit of
//! each probe and its removal are part of the figure.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wafp_formats::{Metadata, Status, layout};

const PAIRS: usize = 7;
const REQUESTS: u32 = 3000;

struct Timing {
    requests_a_second: f64,
    /// Of Kinto and its database, while the fuzzer ran. Other work on the machine changes it less.
    cpu_seconds: f64,
    /// The command's wall time less the fuzzer's.
    overhead: f64,
}

fn main() -> Result<()> {
    // This builds the images.
    run(true)?;
    let (mut rates, mut cpu_times, mut delays) = (Vec::new(), Vec::new(), Vec::new());
    for pair in 0..PAIRS {
        // Neither side always goes first.
        let (with, without) = if pair % 2 == 0 {
            (run(true)?, run(false)?)
        } else {
            let without = run(false)?;
            (run(true)?, without)
        };
        println!(
            "{:6.1} requests a second with coverage, {:6.1} without",
            with.requests_a_second, without.requests_a_second
        );
        rates.push(with.requests_a_second / without.requests_a_second);
        cpu_times.push(with.cpu_seconds / without.cpu_seconds);
        delays.push(with.overhead - without.overhead);
    }
    println!("with coverage, in the median of {PAIRS} pairs:");
    println!("{:.3} times the requests a second", median(rates));
    println!("{:.3} times the target's CPU time", median(cpu_times));
    println!("{:.1} s more for a run, outside its budget", median(delays));
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn run(with_coverage: bool) -> Result<Timing> {
    let root = tempfile::tempdir()?;
    let folder = root.path().join("run");
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    command.args(["run", "load", "kinto", &format!("--max-requests={REQUESTS}")]);
    command.arg("--catalog").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/data"));
    command.arg("-o").arg(&folder).args((!with_coverage).then_some("--no-coverage"));
    let start = Instant::now();
    let output = command.output()?;
    let wall_time = start.elapsed().as_secs_f64();
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let metadata: Metadata = serde_json::from_slice(&fs::read(folder.join(layout::METADATA))?)?;
    ensure!(metadata.status == Some(Status::Budget), "Kinto gave an unexpected answer");
    ensure!(folder.join(layout::RAW_COVERAGE).exists() == with_coverage, "the measuring failed");
    let duration = metadata.duration.context("the run has no duration")?;
    let usage = metadata.record.usage.and_then(|usage| usage.target);
    let cpu_seconds = usage.context("the run has no CPU time")?.cpu_seconds;
    Ok(Timing {
        requests_a_second: f64::from(REQUESTS) / duration,
        cpu_seconds,
        overhead: wall_time - duration,
    })
}
