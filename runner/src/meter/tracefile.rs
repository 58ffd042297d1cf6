//! A raw run's `coverage.lcov`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use wafp_formats::lcov::{FirstHits, Phase, write_record};

/// Times are rounded up to this, which keeps the file and its curves short.
const STEP_MILLISECONDS: u64 = 100;

#[derive(Default)]
struct Points {
    /// Each line's number, and whether it ran.
    lines: Vec<(u32, bool)>,
    /// Each branch's line, its index on that line, and whether it ran.
    branches: Vec<(u32, u32, bool)>,
}

/// Each file gets a record of its start-up that lists all its lines and branches, and then a
/// record for each moment at which more were hit.
pub fn text(hits: &FirstHits<Timestamp>, started_at: Timestamp) -> String {
    let phase_of = |time: Timestamp| match time.duration_since(started_at).as_millis() {
        // A probe's time is cut to the millisecond. That is safe, because no request arrives within
        // a millisecond of the start.
        ..=0 => Phase::StartUp,
        late => Phase::Fuzzing((late as u64).next_multiple_of(STEP_MILLISECONDS)),
    };
    let mut text = String::new();
    for (path, file) in &hits.files {
        let mut start_up = Points::default();
        let mut later: BTreeMap<Phase, Points> = BTreeMap::new();
        for (line, first) in file.lines() {
            let phase = first.map(phase_of);
            start_up.lines.push((line, phase == Some(Phase::StartUp)));
            if let Some(phase @ Phase::Fuzzing(_)) = phase {
                later.entry(phase).or_default().lines.push((line, true));
            }
        }
        for (line, index, first) in file.branches() {
            let phase = first.map(phase_of);
            start_up.branches.push((line, index, phase == Some(Phase::StartUp)));
            if let Some(phase @ Phase::Fuzzing(_)) = phase {
                later.entry(phase).or_default().branches.push((line, index, true));
            }
        }
        for (phase, points) in [(Phase::StartUp, start_up)].into_iter().chain(later) {
            write_record(&mut text, &phase.to_string(), path, points.lines, points.branches);
        }
    }
    text
}
