//! Turns a raw run folder into a processed run.
//!
//! Nothing here fails: a damaged record costs that record and is named in the run's `problems`.

mod clock;
mod coverage;
mod events;
mod fuzzers;
mod input;
mod logs;
mod losses;
mod metrics;
mod traffic;

use wafp_formats::{FORMAT, ProcessedMetadata, ProcessedRun, RunFolder, Status, layout};

#[cfg(fuzzing)]
pub use input::json;
use input::{Problems, RunPath};

pub fn read_run(run: &RunFolder) -> ProcessedRun {
    let root = RunPath::new(&run.path);
    let mut problems = Problems::default();
    let mut reading = fuzzers::read(&run.metadata, &root, &mut problems);
    let mut events = events::read(&root, &mut problems);
    let logs::Log { failures: mut log_failures, span } = logs::read(&root, &mut problems);

    let mut raw = run.metadata.clone();
    let traffic = traffic::read(&root, &mut raw, &mut reading, &mut problems);

    let event_times = events.iter_mut().map(|event| &mut event.time);
    let log_times = log_failures.iter_mut().map(|failure| &mut failure.time);
    clock::align(&raw, &mut reading, event_times.chain(log_times).collect(), span);

    let recorded = traffic.as_ref().and_then(|traffic| traffic.recorded.as_ref());
    if let Some(recorded) = recorded {
        logs::name_from_traffic(&mut log_failures, recorded);
    }
    if let Some(lost @ 1..) = raw.lost_events() {
        let cause = format_args!("{lost} of the service's Sentry events were lost during the run");
        problems.add(layout::METADATA, cause);
    }

    let metrics = metrics::read(&root, &raw, &mut problems);
    let coverage = coverage::read(&root, raw.duration, &mut problems);

    let tested = match recorded {
        Some(recorded) => recorded.requests() > 0,
        None => reading.tested() || !events.is_empty() || !log_failures.is_empty(),
    };
    raw.status = Some(reading.status);
    let requests = recorded.map(|recorded| recorded.requests());
    if losses::check(&run.metadata, &root, requests, &mut problems) {
        raw.status = Some(Status::Unreadable);
    }
    // What a closed file holds may be whole, and a count without it would be too low.
    if let Some((place, cause)) = root.refusal() {
        raw.status = Some(Status::Unreadable);
        problems.add_first(place, cause);
    }
    raw.forget_processed_keys();
    reading.drop_repeated_reports();
    let metadata = ProcessedMetadata {
        raw,
        format: Some(FORMAT),
        iteration: run.iteration,
        requests: reading.requests,
        failures: reading.failure_count(),
        reports: reading.report_count(),
        tested: Some(tested),
        processed_files: Vec::new(),
        problems: problems.into_sentences(),
    };
    ProcessedRun {
        metadata,
        cases: reading.cases,
        reports: reading.reports,
        events,
        log_failures,
        traffic,
        metrics,
        coverage,
    }
}
