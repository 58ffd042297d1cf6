//! The join on generated runs, where the truth is known and no error names its request.

use std::collections::BTreeSet;

use serde_json::json;

use crate::findings;
use crate::verdicts::{Script, traceback};

/// The lines at which requests fail: two often, and one once in a run.
const FAULTS: [u64; 3] = [1, 2, 3];
const HANDLED: u64 = 8;
const JOB: u64 = 9;

/// Ten seconds of a fuzzer with so many connections. Most lines are stamped at once, and some late.
fn defects(connections: usize, seed: u64) -> BTreeSet<u64> {
    let (mut random, mut script) = (fastrand::Rng::with_seed(seed), Script::default());
    let mut rare = Some(FAULTS[2]);
    for _ in 0..connections {
        let mut start = random.f64() * 0.01;
        while start < 10.0 {
            let latency = (0.004 + random.f64() * 0.02) * connections as f64;
            let (path, status, line) = match random.u8(..100) {
                0 if start > 5.0 && rare.is_some() => ("/rare", 500, rare.take()),
                1..=4 => ("/a", 500, Some(FAULTS[0])),
                5..=6 => ("/b", 500, Some(FAULTS[1])),
                7..=8 => ("/bare", 503, None),
                9..=28 => ("/refused", 400, Some(HANDLED)),
                _ => ("/ok", 200, None),
            };
            script.exchange(start, latency, path, json!({"status": status}));
            let lag = random.f64() * if random.u8(..20) == 0 { 0.02 } else { 0.0005 };
            let time = start + latency - random.f64() * 0.002 + lag;
            line.into_iter().for_each(|line| _ = script.log(time, &traceback(line)));
            start += latency + random.f64() * 0.002;
        }
    }
    (0..20).for_each(|tick| _ = script.log(0.3 + f64::from(tick) / 2.0, &traceback(JOB)));
    let found = findings(&[&script.run()], "").defects;
    let mut lines: BTreeSet<u64> =
        found.iter().filter_map(|it| it.stack.first()?.frames()[0].line_no).collect();
    lines.extend(rare);
    lines
}

#[test]
fn handled_errors_and_jobs_are_told_from_faults_however_requests_overlap() {
    let mut wrong = Vec::new();
    for connections in [1, 4, 16] {
        let runs = (0..4).map(|seed| (connections, seed, defects(connections, seed)));
        wrong.extend(runs.filter(|(_, _, found)| !found.iter().eq(&FAULTS)));
    }
    assert_eq!(wrong, []);
}
