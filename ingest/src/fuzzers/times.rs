//! Turns a tool's own times into seconds into the run.

use super::Reading;

/// `start` is that of the run, in Unix seconds.
pub fn count_from(start: Option<f64>, duration: Option<f64>, reading: &mut Reading) {
    let tool_zero = match reading.started {
        Some(_) => start.unwrap_or(0.0),
        None => -delay(reading, start, duration).unwrap_or(0.0),
    };
    let case_times = reading.cases.iter_mut().map(|case| &mut case.time);
    for time in case_times.chain(reading.reports.iter_mut().map(|report| &mut report.time)) {
        *time = time.map(|time| rounded(time - tool_zero));
    }
}

/// How long a tool prepared before it began to count, as RESTler does while it compiles. If that
/// puts its cases outside the run, its clock was not on UTC, and the delay is unknown.
fn delay(reading: &Reading, start: Option<f64>, duration: Option<f64>) -> Option<f64> {
    let delay = reading.local_zero? - start?;
    let last = reading.cases.iter().filter_map(|case| case.time).fold(0.0, f64::max);
    (delay > 0.0 && delay + last <= duration? + 1.0).then_some(delay)
}

/// To the millisecond. A clock of whole seconds can put a time just before the start.
fn rounded(seconds: f64) -> f64 {
    ((seconds * 1000.0).round() / 1000.0).max(0.0)
}
