//! Joins the rounds of a fuzzer that the runner started more than once.

use jiff::SignedDuration;
use wafp_formats::{Metadata, Round, Status, layout};

use super::{Reading, ReportSource, read_round};
use crate::input::{Problems, RunPath};

/// The times of the result count from the run's start. Its status is that of the rounds that ended
/// by themselves: it is bad only if none of them went well.
pub fn read(metadata: &Metadata, run: &RunPath, problems: &mut Problems) -> Reading {
    let rounds = &metadata.record.rounds;
    let mut whole = Reading::new(Status::Complete, ReportSource::Own);
    whole.requests = Some(0);
    let mut endings = Vec::new();
    for (round, number) in rounds.iter().zip(1..) {
        let folder = run.join(layout::round_dir(number));
        let is_cut = number == rounds.len() && is_last_round_cut(metadata);
        // Output that breaks off is what a cut leaves, and no problem.
        let mut unheard = Problems::default();
        let heard = if is_cut { &mut unheard } else { &mut *problems };
        let mut reading = read_round(metadata, &folder, round.exit_code, heard);
        count_from_run_start(&mut reading, round, metadata);

        if is_cut {
            let requests = reading.requests.unwrap_or(0);
            whole.requests = whole.requests.map(|sum| sum.saturating_add(requests));
        } else {
            let both = whole.requests.zip(reading.requests);
            whole.requests = both.map(|(sum, requests)| sum.saturating_add(requests));
            whole.list = whole.list.joined_with(reading.list);
            if reading.status != Status::Complete {
                let cause = format_args!("round {number} of the fuzzer is {}", reading.status);
                problems.add(&folder, cause);
            }
            endings.push(reading.status);
        }
        whole.append_round(reading);
    }
    whole.ending(joined_status(&endings))
}

/// Whether the runner stopped the last round, rather than the fuzzer ending it.
pub fn is_last_round_cut(metadata: &Metadata) -> bool {
    matches!(metadata.status, Some(Status::Budget | Status::TargetDied))
}

fn joined_status(endings: &[Status]) -> Status {
    if endings.contains(&Status::Complete) {
        Status::Complete
    } else if endings.iter().all(|status| *status == Status::Unreadable) {
        Status::Unreadable
    } else {
        // Nothing killed these rounds, so output that breaks off is a crash too.
        Status::Crashed
    }
}

/// Each tool has its own kind of clock, and a round is set against it just as a whole run is.
fn count_from_run_start(reading: &mut Reading, round: &Round, run: &Metadata) {
    let offset = SignedDuration::try_from_secs_f64(round.start).ok();
    let started_at =
        run.started_at.zip(offset).and_then(|(at, offset)| at.checked_add(offset).ok());
    let start = started_at.map(wafp_formats::unix_seconds).or(reading.started);
    super::times::count_from(start, Some(round.duration), reading);

    let case_times = reading.cases.iter_mut().map(|case| &mut case.time);
    for time in case_times.chain(reading.reports.iter_mut().map(|report| &mut report.time)) {
        *time = time.map(|time| time + round.start);
    }
}
