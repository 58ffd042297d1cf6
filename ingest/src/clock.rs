//! When a run started, which is the zero of all its times.

use wafp_formats::{Metadata, unix_seconds};

/// All times are Unix seconds. `tool_start` is what the fuzzer says, and `log_span` is the first and
/// the last time in the service's log.
pub fn start(
    metadata: &Metadata,
    tool_start: Option<f64>,
    failure_times: impl Iterator<Item = f64> + Clone,
    log_span: Option<(f64, f64)>,
) -> Option<f64> {
    let stated = metadata.started_at.map(unix_seconds).or(tool_start);
    stated.or_else(|| estimate_start(failure_times, log_span, metadata.duration))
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
    let by_duration = duration.map(|duration| end - duration);
    let latest = [by_duration, service_start].into_iter().flatten().reduce(f64::max);
    failures.chain(latest).reduce(f64::min)
}

/// To the microsecond, which tells apart the requests of a fast fuzzer.
pub fn since(time: Option<f64>, start: Option<f64>) -> Option<f64> {
    Some(((time? - start?) * 1e6).round() / 1e6)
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
