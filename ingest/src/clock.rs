//! Puts the times of the fuzzer and of the service on one scale: seconds into the run.

use jiff::Timestamp;
use wafp_formats::Metadata;

use crate::fuzzers::Reading;

pub fn unix_seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

/// The times of the service's failures and of its other errors are Unix seconds, and so is
/// `log_span`, the first and last time in its log.
pub fn align(
    metadata: &Metadata,
    reading: &mut Reading,
    failure_times: Vec<&mut Option<f64>>,
    other_times: Vec<&mut Option<f64>>,
    log_span: Option<(f64, f64)>,
) {
    let start = metadata.started_at.map(unix_seconds).or(reading.started).or_else(|| {
        estimate_start(failure_times.iter().filter_map(|time| **time), log_span, metadata.duration)
    });
    for time in failure_times {
        *time = since(*time, start);
    }
    for time in other_times {
        *time = since(*time, start);
    }
    let tool_zero = match reading.started {
        Some(_) => start.unwrap_or(0.0),
        None => -delay(reading, start, metadata.duration).unwrap_or(0.0),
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

/// WAFP records only how long the fuzzer ran. It ended at about the last thing that the service
/// logged, and it began after the service did and before the first failure.
fn estimate_start(
    failures: impl Iterator<Item = f64> + Clone,
    log_span: Option<(f64, f64)>,
    duration: Option<f64>,
) -> Option<f64> {
    let (service_start, log_end) = log_span.unzip();
    let end = failures.clone().chain(log_end).reduce(f64::max)?;
    let start = duration.map(|duration| end - duration).into_iter().chain(service_start);
    failures.chain(start.reduce(f64::max)).reduce(f64::min)
}

/// To the microsecond, which tells apart the requests of a fast fuzzer.
fn since(time: Option<f64>, start: Option<f64>) -> Option<f64> {
    Some(((time? - start?) * 1e6).round() / 1e6)
}

/// To the millisecond. A clock of whole seconds can put a time just before the start.
fn rounded(seconds: f64) -> f64 {
    ((seconds * 1000.0).round() / 1000.0).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_service_start_is_not_the_fuzzers_time() {
        let start =
            estimate_start([1310.0, 1350.0].into_iter(), Some((1000.0, 1360.0)), Some(60.0));
        assert_eq!(start, Some(1300.0));
    }

    #[test]
    fn the_start_is_never_after_a_failure() {
        let start = estimate_start([1010.0].into_iter(), Some((1000.0, 1360.0)), Some(60.0));
        assert_eq!(start, Some(1010.0));
    }
}
