//! Reads a run's code coverage. Whatever is in doubt makes all of it unknown: a part of a
//! measurement would look like a low result.

use std::collections::BTreeMap;

use wafp_formats::lcov::{self, FirstHits, Phase};
use wafp_formats::{Coverage, Curve, FileCoverage, Point, Reach, layout};

use crate::input::{Problems, RunPath};

/// `duration` is the run's, in seconds.
pub fn read(root: &RunPath, duration: Option<f64>, problems: &mut Problems) -> Option<Coverage> {
    let failure = root.join(layout::COVERAGE_FAILURE);
    if failure.exists() {
        let reason = problems.check(&failure, failure.read())?;
        problems.add("coverage is unknown", String::from_utf8_lossy(&reason).trim());
        return None;
    }
    let counted = root.join(layout::COUNTED_COVERAGE);
    if counted.exists() {
        let bytes = problems.check(&counted, counted.read())?;
        return problems.check(&counted, serde_json::from_slice(&bytes));
    }
    let file = root.join(layout::RAW_COVERAGE);
    if !file.exists() {
        return None;
    }
    let bytes = problems.check(&file, file.read())?;
    let hits = problems.check(&file, first_hits(&String::from_utf8_lossy(&bytes)))?;
    Some(summarise(&hits, duration))
}

fn first_hits(text: &str) -> Result<FirstHits<Phase>, String> {
    let mut hits = FirstHits::default();
    let mut has_start_up = false;
    for section in lcov::parse(text)? {
        let phase = section.test_name.parse()?;
        has_start_up |= phase == Phase::StartUp && !section.lines.is_empty();
        hits.add(&section, Some(phase));
    }
    if !has_start_up {
        return Err("no record with the test name `startup` says what ran before the fuzzer".into());
    }
    Ok(hits)
}

fn summarise(hits: &FirstHits<Phase>, duration: Option<f64>) -> Coverage {
    let (mut line_gains, mut branch_gains) = (Gains::default(), Gains::default());
    let mut files = Vec::new();
    for (path, file) in &hits.files {
        let lines = file.lines().map(|(line, first)| line_gains.point(line, 0, first));
        let branches =
            file.branches().map(|(line, index, first)| branch_gains.point(line, index, first));
        let (lines, branches) = (lines.collect(), branches.collect());
        files.push(FileCoverage { path: path.clone(), lines, branches });
    }
    let has_branches = files.iter().any(|file| !file.branches.is_empty());
    Coverage {
        files,
        lines_over_time: line_gains.curve(duration),
        branches_over_time: has_branches.then(|| branch_gains.curve(duration)),
        counts: None,
    }
}

/// How many points were gained at each millisecond of the run.
#[derive(Default)]
struct Gains(BTreeMap<u64, u64>);

impl Gains {
    /// Makes a point, and counts it if it was gained.
    fn point(&mut self, line: u32, index: u32, first_hit: Option<Phase>) -> Point {
        let reach = match first_hit {
            None => Reach::Missed,
            Some(Phase::StartUp) => Reach::StartUp,
            Some(Phase::Fuzzing(milliseconds)) => {
                *self.0.entry(milliseconds).or_default() += 1;
                Reach::Gained
            }
        };
        Point { line, index, reach }
    }

    fn curve(&self, duration: Option<f64>) -> Curve {
        let mut curve = vec![(0.0, 0.0)];
        let mut gained = 0;
        for (milliseconds, count) in &self.0 {
            gained += count;
            // The last sample is taken just after the fuzzer has ended.
            let seconds = (*milliseconds as f64 / 1000.0).min(duration.unwrap_or(f64::MAX));
            curve.pop_if(|(previous, _)| *previous == seconds && seconds > 0.0);
            curve.push((seconds, gained as f64));
        }
        curve
    }
}
