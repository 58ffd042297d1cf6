//! From JaCoCo's samples, one CSV file every five seconds, to counts of lines and branches.

use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::Deserialize;
use wafp_formats::{Coverage, CoverageCounts, Curve, Tally, restgym};

use super::{as_if_utc, zone_offset};
use crate::input::{Problems, RunPath};

/// A sample is asked for every five seconds. If the last is older than this, the sampling broke.
const MAX_SILENCE_SECONDS: f64 = 60.0;

/// A row of a sample, which is one class. Summed, they are the whole sample.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
struct Counts<N> {
    line_covered: N,
    line_missed: N,
    branch_covered: N,
    branch_missed: N,
}

struct Sample {
    /// Into the run.
    seconds: f64,
    /// What is covered, and the total.
    lines: (u64, u64),
    branches: (u64, u64),
}

/// `None` if it was not measured. The tool ran for `budget` seconds from `start`.
pub fn read(
    root: &RunPath,
    launch: Timestamp,
    start: Timestamp,
    budget: f64,
) -> Result<Option<Coverage>, String> {
    let folder = root.join(restgym::COVERAGE_DIR);
    if !folder.exists() {
        return Ok(None);
    }
    let files = folder.list(|name| time_of(name).is_some(), &mut Problems::default());
    let mut offset = None;
    let mut samples = Vec::new();
    for (file, time) in files.iter().filter_map(|file| Some((file, time_of(&file.name())?))) {
        let offset = *offset.get_or_insert_with(|| zone_offset(time, launch));
        let seconds = (time.duration_since(start) - offset).as_secs_f64();
        // The container may have been stopped while a file was written.
        samples.extend(sample(file, seconds).filter(|_| seconds <= budget));
    }
    // A file that is cut between two rows lacks classes.
    let total = samples.iter().map(|sample| sample.lines.1).max();
    samples.retain(|sample| Some(sample.lines.1) == total);

    let Some(before) = samples.iter().rposition(|sample| sample.seconds <= 0.0) else {
        return Err(format!("{folder} has no sample from before the tool started"));
    };
    let samples = &samples[before..];
    let last = samples[samples.len() - 1].seconds;
    if last <= 0.0 || last < budget - MAX_SILENCE_SECONDS {
        return Err(format!("the samples in {folder} end at second {last:.0}"));
    }
    let (lines, lines_over_time) = gains(samples, |sample| sample.lines);
    let (branches, branches_over_time) = gains(samples, |sample| sample.branches);
    Ok(Some(Coverage {
        files: Vec::new(),
        lines_over_time,
        branches_over_time: Some(branches_over_time),
        counts: Some(CoverageCounts { lines, branches }),
    }))
}

fn time_of(name: &str) -> Option<Timestamp> {
    as_if_utc(DateTime::strptime("jacoco_%Y-%m-%dT%H.%M.%S.csv", name).ok()?)
}

fn sample(file: &RunPath, seconds: f64) -> Option<Sample> {
    let mut sum = Counts::<u64>::default();
    for class in csv::Reader::from_reader(&file.read().ok()?[..]).deserialize() {
        let class: Counts<u32> = class.ok()?;
        sum.line_covered += u64::from(class.line_covered);
        sum.line_missed += u64::from(class.line_missed);
        sum.branch_covered += u64::from(class.branch_covered);
        sum.branch_missed += u64::from(class.branch_missed);
    }
    let lines = (sum.line_covered, sum.line_covered + sum.line_missed);
    let branches = (sum.branch_covered, sum.branch_covered + sum.branch_missed);
    (lines.1 > 0).then_some(Sample { seconds, lines, branches })
}

/// The first sample is what start-up covered.
fn gains(samples: &[Sample], counts: fn(&Sample) -> (u64, u64)) -> (Tally, Curve) {
    let (start_up, total) = counts(&samples[0]);
    let (mut gained, mut curve) = (0, vec![(0.0, 0.0)]);
    for sample in &samples[1..] {
        let now = counts(sample).0.saturating_sub(start_up);
        if now > gained {
            gained = now;
            curve.push((sample.seconds, gained as f64));
        }
    }
    (Tally { start_up, gained, total }, curve)
}
