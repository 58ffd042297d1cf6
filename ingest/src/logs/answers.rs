//! The answer that belongs to a trace. It gives the request if the trace's own lines name none,
//! and tells whether a doubtful trace is a failure.

use std::ops::RangeInclusive;

use foldhash::HashSet;
use percent_encoding::percent_decode_str;
use wafp_formats::{KeptRequest, LogFailure, Recorded};

use super::python;
use super::requests::{Endpoint, request_in};
use super::trace::{Presumed, looking_back};

/// How far from a trace its access line may be.
const MAX_LINES_APART: u64 = 8;
const MAX_SECONDS_APART: f64 = 5.0;
/// How long after its answer a trace may be logged.
const MAX_SECONDS_LATE: f64 = 0.25;
/// How many recorded requests may be under way at once.
const MAX_CONCURRENT: usize = 64;

const BEFORE: usize = 0;
const AFTER: usize = 1;

/// The access lines around one stream's failures.
#[derive(Default)]
pub struct Neighbours {
    failures: Vec<Around>,
    /// The last line that may be the latest failure's, and that failure's time.
    awaited: Option<(u64, Option<f64>)>,
}

struct Around {
    failure: usize,
    doubt: Option<Presumed>,
    /// The nearest access line on each side.
    lines: [Option<AccessLine>; 2],
    /// Those that answer a failure.
    statuses: RangeInclusive<u16>,
}

struct AccessLine {
    number: u64,
    endpoint: Endpoint,
    status: u16,
}

impl Around {
    fn has_failed(&self, side: usize) -> bool {
        self.lines[side].as_ref().is_some_and(|line| self.statuses.contains(&line.status))
    }

    /// Only `sides` may have the trace's own answer.
    fn is_refusal(&self, sides: &[usize]) -> bool {
        let Some(presumed) = self.doubt else { return false };
        let mut lines = sides.iter().filter_map(|side| self.lines[*side].as_ref());
        !sides.iter().any(|side| self.has_failed(*side))
            && (presumed == Presumed::Refusal || lines.any(|it| (400..500).contains(&it.status)))
    }
}

impl Neighbours {
    /// A failure starts at line `number` of the stream, after the text `before`.
    pub fn start(&mut self, failure: usize, doubt: Option<Presumed>, number: u64, before: &[u8]) {
        let statuses = if python::follows_uvicorns_line(before) { 500..=500 } else { 500..=599 };
        let mut lines = looking_back(before).zip(1..=MAX_LINES_APART);
        let line = lines.find_map(|(line, back)| access_line(&line, number.checked_sub(back)?));
        self.failures.push(Around { failure, doubt, lines: [line, None], statuses });
    }

    /// A trace of `failure` has ended, and `number` is the stream's next line.
    pub fn end(&mut self, failure: Option<usize>, number: u64, time: Option<f64>) {
        let around = self.failures.last().filter(|around| Some(around.failure) == failure);
        self.awaited = around.map(|_| (number + MAX_LINES_APART, time));
    }

    pub fn take(&mut self, line: &[u8], number: u64, time: impl FnOnce() -> Option<f64>) {
        let Some((_, since)) = self.awaited.filter(|(last, _)| number < *last) else { return };
        let Some(line) = access_line(&String::from_utf8_lossy(line), number) else { return };
        self.awaited = None;
        let late = since.zip(time()).is_some_and(|(since, now)| now - since > MAX_SECONDS_APART);
        if let Some(around) = self.failures.last_mut().filter(|_| !late) {
            around.lines[AFTER] = Some(line);
        }
    }

    /// Gives each line to at most one failure. A server logs its answers either before their
    /// traces or after them, so the side that has more of them goes first. Returns the
    /// doubtful failures that are refusals.
    pub fn assign(mut self, failures: &mut [LogFailure]) -> Vec<usize> {
        for around in &mut self.failures {
            let beside = [around.failure.checked_sub(1), Some(around.failure + 1)];
            for (line, other) in around.lines.iter_mut().zip(beside) {
                let (own, other) =
                    (&failures[around.failure], other.and_then(|at| failures.get(at)));
                line.take_if(|AccessLine { endpoint, .. }| match &own.path {
                    Some(_) => !has_path(own, endpoint),
                    None => other.is_some_and(|other| has_path(other, endpoint)),
                });
            }
        }
        let [before, after] = [BEFORE, AFTER]
            .map(|side| self.failures.iter().filter(|it| it.has_failed(side)).count());
        let sides = if before > after { [BEFORE, AFTER] } else { [AFTER, BEFORE] };
        let usual = if before == after { &sides[..] } else { &sides[..1] };
        let refused = self.failures.extract_if(.., |around| around.is_refusal(usual));
        let refused = refused.map(|around| around.failure).collect();
        let mut taken = HashSet::default();
        for side in sides {
            for around in self.failures.iter_mut().filter(|around| around.has_failed(side)) {
                let failure = &mut failures[around.failure];
                if let Some(AccessLine { number, endpoint, .. }) = around.lines[side].take()
                    && failure.method.is_none()
                    && taken.insert(number)
                {
                    failure.method = endpoint.method;
                    failure.path = failure.path.take().or(endpoint.path);
                }
            }
        }
        refused
    }
}

fn access_line(line: &str, number: u64) -> Option<AccessLine> {
    let (endpoint, status) = request_in(line)?;
    Some(AccessLine { number, endpoint, status: status? })
}

/// Some servers log a path decoded, and others as it was sent.
fn has_path(failure: &LogFailure, endpoint: &Endpoint) -> bool {
    let paths = failure.path.as_deref().zip(endpoint.path.as_deref());
    paths.is_some_and(|(a, b)| percent_decode_str(a).eq(percent_decode_str(b)))
}

/// Gives a failure that still has no request the one recorded 5xx of its time.
pub fn name_from_traffic(failures: &mut [LogFailure], recorded: &Recorded) {
    let answered = Vec::from_iter(recorded.failures.iter().filter(|it| it.status >= Some(500)));
    let endpoint =
        |kept: &KeptRequest| Endpoint::new(Some(&kept.request.method), &kept.request.target);
    for failure in failures.iter_mut().filter(|failure| failure.method.is_none()) {
        let Some(time) = failure.time else { continue };
        let begun = &answered[..answered.partition_point(|kept| kept.time <= time)];
        let ending_after = |moment: f64| -> Vec<_> {
            let recent = begun.iter().rev().take(MAX_CONCURRENT);
            let timely = recent.filter(|kept| kept.time + kept.latency >= moment);
            let fitting = |found: &Endpoint| failure.path.is_none() || has_path(failure, found);
            timely.map(|kept| endpoint(kept)).filter(fitting).collect()
        };
        let mut found = ending_after(time);
        if found.is_empty() {
            found = ending_after(time - MAX_SECONDS_LATE);
        }
        if let Some(sole) = found.pop().filter(|last| found.iter().all(|other| other == last)) {
            failure.method = sole.method;
            failure.path = failure.path.take().or(sole.path);
        }
    }
}
