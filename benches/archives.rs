//! A report from an archive, as a share of the time that it takes to test that archive.
//!
//!     cargo bench --bench archives -- [ARTIFACTS]
//!
//! needs `zip`, `unzip`, `tar` and `gzip`. Without ARTIFACTS it takes the fixtures.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let given = std::env::args().skip(1).find(|argument| argument != "--bench");
    let artifacts =
        given.unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/artifacts").into());
    let scratch = tempfile::tempdir()?;
    for (name, make, test) in [
        ("runs.zip", ["zip", "-qr"], ["unzip", "-tq"]),
        ("runs.tar.gz", ["tar", "czf"], ["gzip", "-t"]),
    ] {
        let archive = scratch.path().join(name);
        time(command(make, &archive).arg(".").current_dir(&artifacts))?;
        let mut report = command([env!("CARGO_BIN_EXE_wafp"), "report"], &archive);
        report.arg(scratch.path().join("report"));
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let (floor, seconds) = (time(&mut command(test, &archive))?, time(&mut report)?);
            rounds.push((seconds / floor, seconds, floor));
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, seconds, floor) = rounds[ROUNDS / 2];
        println!(
            "{name}: {ratio:.2} of `{}` ({seconds:.3} s against {floor:.3} s)",
            test.join(" ")
        );
    }
    Ok(())
}

fn command([program, option]: [&str; 2], archive: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg(option).arg(archive).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}
