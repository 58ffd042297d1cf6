//! A run's recorded requests, and those that an error may belong to.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use percent_encoding::percent_decode_str;
use wafp_formats::{Escape, ExchangeError, KeptRequest, Recorded};

use super::incident::Incident;

/// How late a log line is usually stamped, in seconds.
const USUAL_LAG: f64 = 0.002;
/// How long after its answer an error may still be reported.
pub const MAX_LAG: f64 = 0.25;
/// The same for one that names its request, or that a server reports once it has answered.
const MAX_SURE_LAG: f64 = 2.0;
/// How many requests are looked at for one error.
const MAX_CANDIDATES: usize = 1024;

pub struct TimedRequest<'a> {
    pub start: f64,
    pub end: f64,
    /// 0 for no answer. Format 1 has only the first digit of a status under 500.
    pub status: u16,
    /// Empty in format 1, unless it failed.
    pub method: &'a str,
    pub path: &'a str,
    pub failure: Option<&'a KeptRequest>,
}

/// In the order in which they began.
pub struct Requests<'a> {
    pub list: Vec<TimedRequest<'a>>,
    all: Timeline,
    failed: Timeline,
    by_path: HashMap<u64, Timeline>,
    /// How far a stored time may be off.
    rounding: f64,
}

/// Some of the requests, each with the latest end among it and those before it.
#[derive(Default)]
struct Timeline(Vec<(usize, f64)>);

/// The requests that an error may belong to, each list with the likeliest first.
#[derive(Default)]
pub struct Candidates {
    /// Those that were under way, or had only just ended.
    pub during: Vec<usize>,
    /// The failed ones that had ended a while before.
    pub failed_before: Vec<usize>,
    /// Whether they are those with the path that the error names.
    pub is_by_path: bool,
}

impl<'a> Requests<'a> {
    pub fn new(recorded: &'a Recorded) -> Self {
        let is_exact = recorded.starts_us.len() == recorded.classes.len();
        let mut list = if is_exact { exact(recorded) } else { estimated(recorded) };
        for kept in &recorded.failures {
            let place = kept.number.checked_sub(1).and_then(|at| list.get_mut(at as usize));
            // That the relay was shut down under a request is no failure of the target's.
            let Some(request) = place.filter(|_| kept.error != Some(ExchangeError::Stopped)) else {
                continue;
            };
            request.failure = Some(kept);
            if !is_exact {
                (request.end, request.status) =
                    (request.start + kept.latency, kept.status.unwrap_or(0));
            }
        }
        let (mut all, mut failed, mut by_path) =
            <(Timeline, Timeline, HashMap<_, Timeline>)>::default();
        for (at, request) in list.iter().enumerate() {
            all.push(at, request);
            if request.failure.is_some() {
                failed.push(at, request);
            }
            if is_exact {
                by_path.entry(fingerprint(request.path)).or_default().push(at, request);
            }
        }
        Self { list, all, failed, by_path, rounding: if is_exact { 2e-6 } else { 1e-3 } }
    }

    /// The latest moment at which the incident may have happened.
    pub fn latest_time(&self, incident: &Incident, time: f64) -> f64 {
        time + self.rounding + if incident.has_cut_time() { 1.0 } else { 0.0 }
    }

    pub fn candidates(&self, incident: &Incident, time: f64) -> Candidates {
        let named = incident.named_path();
        let method = named.and(incident.endpoint().0).filter(|_| incident.event.is_some());
        let usual_lag = if incident.has_exact_time() { self.rounding } else { USUAL_LAG };
        let is_sure = !incident.has_exact_time()
            && (named.is_some() || incident.escape() == Some(Escape::Uncaught));
        let max_lag = if is_sure { MAX_SURE_LAG } else { MAX_LAG };
        let latest = self.latest_time(incident, time);
        let overlapping = |timeline: &Timeline, lag: f64| {
            let mut found = timeline.overlapping(&self.list, time - lag, latest);
            let other = |at: &usize| self.list[*at].method;
            found.retain(|at| {
                method.is_none_or(|it| other(at).is_empty() || other(at).eq_ignore_ascii_case(it))
            });
            // An error comes shortly before its request's answer, or else just after it.
            let distance =
                |at: &usize| (self.list[*at].end < time, (self.list[*at].end - time).abs());
            found.sort_by(|a, b| distance(a).partial_cmp(&distance(b)).unwrap_or(a.cmp(b)));
            found
        };
        let among = |all: &Timeline, failed: &Timeline, is_by_path| {
            let during = overlapping(all, usual_lag);
            let mut failed_before = overlapping(failed, max_lag);
            // An event that is made during a request cannot be a late one of another.
            let may_be_late = during.is_empty() || !incident.has_exact_time();
            let has_failed_before =
                |it: &TimedRequest| it.failure.is_some() && it.end < time - usual_lag;
            failed_before.retain(|at| may_be_late && has_failed_before(&self.list[*at]));
            Candidates { during, failed_before, is_by_path }
        };
        // A framework may rewrite a path, or name it without the prefix that it is mounted under.
        let on_path = named.and_then(|path| self.by_path.get(&fingerprint(path)));
        let on_path = on_path.map(|timeline| among(timeline, timeline, true));
        let on_path = on_path.filter(|it| !it.during.is_empty() || !it.failed_before.is_empty());
        on_path.unwrap_or_else(|| among(&self.all, &self.failed, false))
    }

    pub fn failed(&self) -> impl Iterator<Item = usize> {
        self.failed.0.iter().map(|(at, _)| *at)
    }

    pub fn has_failure_on(&self, path: &str) -> bool {
        let on_path = self.by_path.get(&fingerprint(path));
        on_path.is_some_and(|it| it.0.iter().any(|(at, _)| self.list[*at].failure.is_some()))
    }
}

impl Timeline {
    fn push(&mut self, at: usize, request: &TimedRequest) {
        self.0.push((at, self.0.last().map_or(request.end, |(_, end)| end.max(request.end))));
    }

    fn overlapping(&self, list: &[TimedRequest], from: f64, to: f64) -> Vec<usize> {
        let begun = &self.0[..self.0.partition_point(|(at, _)| list[*at].start <= to)];
        let recent = begun.iter().rev().take(MAX_CANDIDATES).take_while(|(_, end)| *end >= from);
        recent.map(|(at, _)| *at).filter(|at| list[*at].end >= from).collect()
    }
}

fn exact(recorded: &Recorded) -> Vec<TimedRequest<'_>> {
    let times = recorded.starts_us.iter().zip(&recorded.latencies_us);
    let rows = times.zip(recorded.statuses.iter().zip(&recorded.request_lines));
    let requests = rows.map(|((start, latency), (status, line))| {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let start = *start as f64 / 1e6;
        TimedRequest {
            start,
            end: start + *latency as f64 / 1e6,
            status: *status,
            method,
            path,
            failure: None,
        }
    });
    requests.collect()
}

/// Format 1 does not say when most answers ended, so each is taken to last until the next request.
fn estimated(recorded: &Recorded) -> Vec<TimedRequest<'_>> {
    let ends = recorded.times().skip(1).map(Some).chain([None]);
    let requests =
        recorded.times().zip(ends).zip(recorded.classes.bytes()).map(|((start, end), class)| {
            let status = char::from(class).to_digit(10).map_or(0, |digit| digit as u16 * 100);
            TimedRequest {
                start,
                end: end.unwrap_or(start + MAX_LAG),
                status,
                method: "",
                path: "",
                failure: None,
            }
        });
    requests.collect()
}

/// Servers decode and tidy a path in their own ways, but they keep its letters and digits.
fn fingerprint(path: &str) -> u64 {
    let path = &path[..path.floor_char_boundary(Recorded::PATH_BYTES)];
    let mut letters = Cow::from(percent_decode_str(path)).into_owned();
    letters.retain(u8::is_ascii_alphanumeric);
    FixedState::default().hash_one(letters)
}
