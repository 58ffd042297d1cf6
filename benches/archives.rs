//! A report from an archive, as a share of the time that it takes to test that archive.
//!
//!     cargo bench --bench archives -- [ARTIFACTS]
//!
//! needs `zip`, `unzip`, `tar` and `gzip`. Without ARTIFACTS it takes the fixtures.

mod timing;

use std::path::Path;
use std::process::Command;

use anyhow::Result;

fn main() -> Result<()> {
    let given = std::env::args().skip(1).find(|argument| argument != "--bench");
    let scratch = tempfile::tempdir()?;
    let artifacts = given.clone().map_or(scratch.path().join("fixtures"), Into::into);
    if given.is_none() {
        timing::unpack_fixtures(&artifacts)?;
    }
    for (name, make, test) in [
        ("runs.zip", ["zip", "-qr"], ["unzip", "-tq"]),
        ("runs.tar.gz", ["tar", "czf"], ["gzip", "-t"]),
    ] {
        let archive = scratch.path().join(name);
        timing::run(command(make, &archive).arg(".").current_dir(&artifacts))?;
        let out = scratch.path().join("report");
        let mut report = command([env!("CARGO_BIN_EXE_wafp"), "report"], &archive);
        let comparison = timing::compare(report.arg(&out), &mut command(test, &archive), &out)?;
        println!("{name}, beside `{}`: {comparison}", test.join(" "));
    }
    Ok(())
}

fn command([program, option]: [&str; 2], archive: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg(option).arg(archive);
    command
}
