//! Times a command beside a peer. A machine's speed varies from minute to minute, so the two take
//! turns, and only their ratio means much.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 9;

pub struct Comparison {
    /// Ours and the peer's, in the round with the median ratio.
    seconds: (f64, f64),
    /// Over all rounds. Other work on the machine disturbs this far less than the time on the clock.
    processor_ratio: f64,
}

/// ripgrep reading every byte below `folder`.
#[allow(dead_code, reason = "not every benchmark has this peer")]
pub fn reading(folder: &Path) -> Command {
    let mut ripgrep = Command::new("rg");
    ripgrep.args(["-uuu", "-a", "-c", "zqzqzq"]).arg(folder);
    ripgrep
}

/// Puts the runs of `fixtures/artifacts` into `folder`, as a suite leaves them. It needs `tar` and
/// `zstd`.
#[allow(dead_code, reason = "not every benchmark has this input")]
pub fn unpack_fixtures(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/artifacts"))? {
        let path = file?.path();
        if path.extension().is_some_and(|ending| ending == "zst") {
            run(Command::new("tar").arg("-xf").arg(path).current_dir(folder))?;
        }
    }
    Ok(())
}

/// `out` is where `ours` writes. It is removed after each round.
pub fn compare(ours: &mut Command, peer: &mut Command, out: &Path) -> Result<Comparison> {
    let (mut rounds, mut our_ticks, mut peer_ticks) = (Vec::new(), 0, 0);
    for _ in 0..ROUNDS {
        let (of_peer, of_ours) = (measure(peer)?, measure(ours)?);
        ensure!(of_ours.succeeded, "{ours:?} failed");
        fs::remove_dir_all(out)?;
        rounds.push((of_ours.seconds, of_peer.seconds));
        our_ticks += of_ours.ticks;
        peer_ticks += of_peer.ticks;
    }
    let ratio = |(ours, peer): &(f64, f64)| ours / peer;
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let processor_ratio = our_ticks as f64 / peer_ticks as f64;
    Ok(Comparison { seconds: rounds[ROUNDS / 2], processor_ratio })
}

/// Runs a command that prepares a benchmark's input.
pub fn run(command: &mut Command) -> Result<()> {
    ensure!(measure(command)?.succeeded, "{command:?} failed");
    Ok(())
}

struct Measurement {
    seconds: f64,
    ticks: u64,
    succeeded: bool,
}

fn measure(command: &mut Command) -> Result<Measurement> {
    let (ticks_before, start) = (ticks_of_children()?, Instant::now());
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    let succeeded = status.with_context(|| format!("cannot start {command:?}"))?.success();
    let seconds = start.elapsed().as_secs_f64();
    Ok(Measurement { seconds, ticks: ticks_of_children()? - ticks_before, succeeded })
}

/// The processor time of the commands that have ended: `cutime` and `cstime` in proc_pid_stat(5).
fn ticks_of_children() -> Result<u64> {
    let stat = fs::read_to_string("/proc/self/stat").context("this benchmark needs Linux")?;
    let (_, after_name) = stat.rsplit_once(") ").context("an unknown form of /proc/self/stat")?;
    after_name.split(' ').skip(13).take(2).map(|ticks| Ok(ticks.parse::<u64>()?)).sum()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ours, peer) = self.seconds;
        write!(f, "{:.2} times as long ({ours:.3} s against {peer:.3} s)", ours / peer)?;
        write!(f, ", and {:.2} times the processor time", self.processor_ratio)
    }
}
