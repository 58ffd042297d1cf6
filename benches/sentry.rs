//! `cargo bench --bench sentry`: downloads from a server with no limit and 50 ms of latency.
//! With `WAFP_PEER` set to WAFP's `sentry_events` program, that is timed beside it.

#[path = "../sentry_fetch/tests/mock/mod.rs"]
mod mock;

use std::process::Command;
use std::time::{Duration, Instant};

use mock::{State, TOKEN, Version, make_run, stored};

/// Seconds and requests.
fn measure(mut command: Command, version: Version, wanted: usize, total: usize) -> (f64, usize) {
    let before = (total - wanted) / 2;
    let state = State { version, latency: Duration::from_millis(50), ..State::default() };
    let sentry =
        state.with("b", before).with("a", wanted).with("c", total - wanted - before).serve();
    let root = tempfile::tempdir().unwrap();
    let run = make_run(root.path(), "cats-shop-1", "shop", "a");
    command.arg(root.path()).args(["--url", &sentry.url, "--token", TOKEN]);
    let start = Instant::now();
    assert!(command.output().unwrap().status.success());
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(stored(&run), sentry.expected("a"));
    (seconds, sentry.state().requests)
}

fn main() {
    for (version, page) in [(Version::Current, 10), (Version::TwentyThree, 100)] {
        for (wanted, total) in
            [(100, 100), (150, 3000), (3000, 3000), (1500, 30_000), (30_000, 30_000)]
        {
            let mut wafp = Command::new(env!("CARGO_BIN_EXE_wafp"));
            wafp.args(["sentry", "--rate=1000", "--org=sentry", "--project=shop"]);
            let (seconds, requests) = measure(wafp, version, wanted, total);
            print!("{wanted} of {total}, {page} a page: {seconds:.2} s, {requests} requests");
            if let Some(peer) = std::env::var_os("WAFP_PEER") {
                let (theirs, requests) = measure(Command::new(peer), version, wanted, total);
                print!("; WAFP {theirs:.2} s, {requests} requests; {:.1}x", theirs / seconds);
            }
            println!();
        }
    }
}
