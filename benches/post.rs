//! `wafp-post` and `wafp report` on raw runs, beside ripgrep reading the same files.
//!
//!     cargo bench --bench post -- [ARTIFACTS [PEER...]]
//!
//! needs `rg` and `gzip`. Without ARTIFACTS it takes the fixtures, and then logs that are
//! full of tracebacks. A PEER is another command that takes IN and OUT, such as
//! `'postprocess parse-all'`.

mod timing;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::json;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LOGS: usize = 4;
const LOG_BYTES: usize = 50_000_000;

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let out = scratch.path().join("out");
    let post = vec![env!("CARGO_BIN_EXE_wafp-post")];
    let report = vec![env!("CARGO_BIN_EXE_wafp"), "report"];
    let arguments = Vec::from_iter(env::args().skip(1).filter(|argument| argument != "--bench"));
    if let [artifacts, peers @ ..] = &arguments[..] {
        let mut commands = vec![post, report];
        commands.extend(peers.iter().map(|peer| peer.split_whitespace().collect()));
        return time_each(&commands, Path::new(artifacts), &out);
    }

    let (runs, logs) = (scratch.path().join("runs"), scratch.path().join("logs"));
    println!("The fixtures");
    timing::unpack_fixtures(&runs)?;
    time_each(std::slice::from_ref(&post), &runs, &out)?;
    println!("Logs that are full of tracebacks");
    write_logs(&logs)?;
    time_each(&[post], &logs, &out)
}

fn time_each(commands: &[Vec<&str>], artifacts: &Path, out: &Path) -> Result<()> {
    for words in commands {
        let (program, rest) = words.split_first().context("an empty command")?;
        let mut command = Command::new(program);
        command.args(rest).args([artifacts, out]);
        let comparison = timing::compare(&mut command, &mut timing::reading(artifacts), out)?;
        println!("{}: {comparison}", words.join(" "));
    }
    Ok(())
}

/// Runs that have nothing but a real Flask service's log, over and over.
fn write_logs(folder: &Path) -> Result<()> {
    let packed = Path::new(ROOT).join("ingest/tests/evidence/flask.log.gz");
    let sample = Command::new("gzip").arg("-dc").arg(&packed).output()?;
    ensure!(sample.status.success(), "cannot unpack {}", packed.display());
    let log = sample.stdout.repeat(LOG_BYTES / sample.stdout.len());
    for number in 0..LOGS {
        let run = folder.join(format!("any-shop-{number}"));
        let metadata = json!({"fuzzer": "any", "target": "shop", "run_id": number, "duration": 60});
        fs::create_dir_all(run.join("target"))?;
        fs::write(run.join("metadata.json"), metadata.to_string())?;
        fs::write(run.join("target/stdout.txt"), &log)?;
    }
    Ok(())
}
