//! Turns a raw run folder into a processed run.
//!
//! Nothing here fails: a damaged record costs that record and is named in the run's `problems`.

mod clock;
mod coverage;
mod escapes;
mod events;
mod fuzzers;
mod input;
mod languages;
mod level;
mod logs;
mod losses;
mod metrics;
mod restgym;
mod traffic;
mod upgrade;

use std::borrow::Cow;

use wafp_dedupe::log_shows_failure;
use wafp_formats::{
    Event, FORMAT, FileError, LoggedError, OtherErrors, ProcessedMetadata, ProcessedRun, RunFolder,
    Stage, Status, layout,
};

#[cfg(fuzzing)]
pub use input::json;
use input::{Problems, RunPath};

/// A raw or a processed run, of any format, in the present one.
pub fn open_run(run: &RunFolder) -> Result<ProcessedRun, FileError> {
    if run.stage == Stage::Raw {
        return Ok(read_run(run));
    }
    let mut processed = ProcessedRun::read(run)?;
    if processed.metadata.format != Some(FORMAT) {
        upgrade::upgrade(&mut processed);
    }
    Ok(processed)
}

/// The run as our runner lays one out. RESTgym's result is translated, in memory.
pub fn in_own_layout(run: &RunFolder) -> Cow<'_, RunFolder> {
    if run.is_restgym_result { Cow::Owned(restgym::translate(run)) } else { Cow::Borrowed(run) }
}

pub fn read_run(run: &RunFolder) -> ProcessedRun {
    let run = &*in_own_layout(run);
    let root = RunPath::new(&run.files, &run.path);
    let mut problems = Problems::default();
    restgym::check_schema(&run.metadata, &root, &mut problems);
    let mut reading = fuzzers::read(&run.metadata, &root, &mut problems);
    let events = events::read(&root, &mut problems);
    let log = logs::read(&root, run.metadata.record.log_pattern.as_deref(), &mut problems);
    let (mut events, mut logged, mut other_errors) = (events, log.errors, OtherErrors::default());
    other_errors.events = events.extract_if(.., |it| events::is_left_out_by_wafp(it)).collect();
    other_errors.logged = logged.extract_if(.., |it| !log_shows_failure(it)).collect();

    let mut raw = run.metadata.clone();
    raw.duration = raw.duration.or(reading.duration);
    let crashes = crash_times(&events, &logged);
    let traffic = traffic::read(&root, &mut raw, &mut reading, &crashes, &mut problems);
    let event_times = events.iter().filter_map(|event| event.time);
    let failure_times = event_times.chain(logged.iter().filter_map(|error| error.time));
    let start = clock::start(&raw, reading.started, failure_times, log.span);
    fuzzers::times::count_from(start, raw.duration, &mut reading);
    for event in events.iter_mut().chain(&mut other_errors.events) {
        event.time = clock::since(event.time, start);
    }
    for error in logged.iter_mut().chain(&mut other_errors.logged) {
        error.time = clock::since(error.time, start);
    }

    let recorded = traffic.as_ref().and_then(|traffic| traffic.recorded.as_ref());
    if let Some(lost @ 1..) = raw.lost_events() {
        let cause = format_args!("{lost} of the service's Sentry events were lost during the run");
        problems.add(layout::METADATA, cause);
    }

    let metrics = metrics::read(&root, &raw, &mut problems);
    let coverage = coverage::read(&root, raw.duration, &mut problems);

    let tested = match recorded {
        Some(recorded) => recorded.requests() > 0,
        None => reading.tested() || !events.is_empty() || !logged.is_empty(),
    };
    raw.status = Some(reading.status);
    let requests = recorded.map(|recorded| recorded.requests());
    let has_losses = losses::check(&run.metadata, &root, requests, &mut problems);
    if has_losses || (log.is_unreadable && events.is_empty()) {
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
    let mut processed = ProcessedRun {
        metadata,
        cases: reading.cases,
        reports: reading.reports,
        events,
        log_failures: logged,
        other_errors,
        traffic,
        metrics,
        coverage,
    };
    processed.mask();
    processed
}

/// When the service reported an error that nothing handled, in Unix seconds and in order.
fn crash_times(events: &[Event], logged: &[LoggedError]) -> Vec<f64> {
    let sent = events.iter().filter(|event| event.handled == Some(false)).map(|event| event.time);
    let logged = logged.iter().filter(|error| error.escape.is_some()).map(|error| error.time);
    let mut times = Vec::from_iter(sent.chain(logged).flatten());
    times.sort_by(f64::total_cmp);
    times
}

/// Property tests draw the same cases every time, so that a failure can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
