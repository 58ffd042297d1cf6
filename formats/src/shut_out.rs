//! Telling from a run's answers that its fuzzer was shut out of the target.
//!
//! The rule needs only each request's time and status, and keeps no list of them. So a suite can
//! ask it while a run is under way, and the report gets the same verdict afterwards.

use std::fmt;

/// The status that stands for a request with no answer.
const NO_ANSWER: u16 = 0;

/// An answer that is no refusal outweighs this many refusals. So a stretch of refusals lasts for
/// as long as more than nine in ten of its answers are refusals.
const WEIGHT_OF_OTHER_ANSWERS: u64 = 9;
/// A stretch that is the whole run needs only this many answers.
const FEWEST_IN_A_WHOLE_RUN: u64 = 5;
/// A stretch of this many answers is enough, however long the run was before it.
const ALWAYS_ENOUGH: u64 = 2000;

/// Silence for this many seconds is a hang. So is silence for a share of a short run.
const LONG_SILENCE: f64 = 30.0;
const SILENT_SHARE: f64 = 0.25;
const SHORTEST_SILENCE: f64 = 2.0;

/// From some moment until its end, a run got nothing of use from the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShutOut {
    pub cause: ShutOutCause,
    /// The number of the request with which it began, counted from 1.
    pub request: u64,
    /// When that request began, in seconds into the run.
    pub time: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShutOutCause {
    /// Nearly all answers are 401 or 403.
    Denied,
    /// Nearly all answers are 404, or those mixed with 401 and 403.
    NotFound,
    /// No request gets an answer.
    Hang,
    /// The credentials were refused, and the runner could not log in again. Only the run's record
    /// tells of this, so it is never a watch's verdict.
    LoginFailed,
}

impl fmt::Display for ShutOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.cause {
            ShutOutCause::Denied => "nearly all answers are 401 or 403",
            ShutOutCause::NotFound => "nearly all answers are 401, 403 or 404",
            ShutOutCause::Hang => "the target gives no answer",
            ShutOutCause::LoginFailed => "logging in again failed, so it has no credentials",
        })?;
        match self.request {
            1 => write!(f, " from the start"),
            request => write!(f, " from second {:.1} (request {request}) on", self.time),
        }
    }
}

/// Follows the requests of one run.
#[derive(Clone, Debug, Default)]
pub struct ShutOutWatch {
    requests: u64,
    answers: u64,
    denied: Stretch,
    not_found: Stretch,
    /// The first of the unanswered requests with which the run ends so far.
    silent_since: Option<Start>,
}

#[derive(Clone, Copy, Debug)]
struct Start {
    request: u64,
    time: f64,
}

/// The answers at the end of the run so far in which refusals outweigh the rest by most.
#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    start: Option<Start>,
    answers: u64,
    surplus: u64,
}

impl ShutOutWatch {
    /// Takes the next request: when it began, in seconds into the run, and its status, or 0 if it
    /// got no answer.
    pub fn add(&mut self, time: f64, status: u16) {
        self.requests += 1;
        let here = Start { request: self.requests, time };
        if status == NO_ANSWER {
            self.silent_since.get_or_insert(here);
            return;
        }
        self.silent_since = None;
        self.answers += 1;
        self.denied.add(here, matches!(status, 401 | 403));
        self.not_found.add(here, matches!(status, 401 | 403 | 404));
    }

    /// Whether the run is shut out, if it ends `now` seconds after its start.
    pub fn verdict(&self, now: f64) -> Option<ShutOut> {
        // A healthy fuzzer gets long rows of 404 while it guesses the ids of one operation, so
        // those must take up more of the run than a row of 401 or 403.
        let causes = [
            (ShutOutCause::Denied, self.denied.start_if_long(self.answers, 10, 0.1)),
            (ShutOutCause::NotFound, self.not_found.start_if_long(self.answers, 20, 0.33)),
            (ShutOutCause::Hang, self.silent_since.filter(|start| is_hang(now - start.time, now))),
        ];
        let found = causes.into_iter().filter_map(|(cause, start)| {
            start.map(|Start { request, time }| ShutOut { cause, request, time })
        });
        found.min_by_key(|shut_out| shut_out.request)
    }
}

impl Stretch {
    fn add(&mut self, here: Start, is_refusal: bool) {
        self.answers += 1;
        if is_refusal {
            self.start.get_or_insert(here);
            self.surplus += 1;
        } else if self.surplus > WEIGHT_OF_OTHER_ANSWERS {
            self.surplus -= WEIGHT_OF_OTHER_ANSWERS;
        } else {
            *self = Self::default();
        }
    }

    /// Its start, if it has at least the `fewest` answers and this `share` of all the run's.
    fn start_if_long(&self, all_answers: u64, fewest: u64, share: f64) -> Option<Start> {
        let is_whole_run = self.answers == all_answers && self.answers >= FEWEST_IN_A_WHOLE_RUN;
        let is_large_part =
            self.answers >= fewest && self.answers as f64 >= share * all_answers as f64;
        self.start.filter(|_| is_whole_run || is_large_part || self.answers >= ALWAYS_ENOUGH)
    }
}

fn is_hang(silence: f64, duration: f64) -> bool {
    silence >= (SILENT_SHARE * duration).clamp(SHORTEST_SILENCE, LONG_SILENCE)
}

#[cfg(test)]
mod tests {
    use super::ShutOutCause::{Denied, Hang, NotFound};
    use super::*;

    /// Each part is some statuses and how often they repeat. Ten requests begin each second, and
    /// the run ends `idle` seconds after the last.
    fn verdict(parts: &[(&[u16], usize)], idle: f64) -> Option<(ShutOutCause, u64)> {
        let mut watch = ShutOutWatch::default();
        let mut now = 0.0;
        for status in parts.iter().flat_map(|(statuses, times)| statuses.repeat(*times)) {
            now += 0.1;
            watch.add(now, status);
        }
        watch.verdict(now + idle).map(|shut_out| (shut_out.cause, shut_out.request))
    }

    #[test]
    fn refusals_until_the_end_are_found_with_their_first_request() {
        assert_eq!(verdict(&[(&[401], 6)], 0.0), Some((Denied, 1)));
        assert_eq!(verdict(&[(&[404, 403], 15)], 0.0), Some((NotFound, 1)));
        assert_eq!(verdict(&[(&[200], 500), (&[401], 100)], 0.0), Some((Denied, 501)));
        assert_eq!(verdict(&[(&[200], 50), (&[404], 5000)], 0.0), Some((NotFound, 51)));
        assert_eq!(verdict(&[(&[200], 90_000), (&[403], 2000)], 0.0), Some((Denied, 90_001)));
    }

    #[test]
    fn a_public_operation_does_not_hide_the_refusals() {
        let mut mostly_denied = [401; 20];
        mostly_denied[19] = 200;
        assert_eq!(verdict(&[(&[200], 100), (&mostly_denied, 10)], 0.0), Some((Denied, 101)));
    }

    #[test]
    fn the_refusals_of_a_healthy_run_are_no_verdict() {
        assert_eq!(verdict(&[], 60.0), None);
        assert_eq!(verdict(&[(&[404], 2)], 0.0), None);
        assert_eq!(verdict(&[(&[404, 404, 404, 404, 404, 200], 300)], 0.0), None);
        assert_eq!(verdict(&[(&[200], 107), (&[404], 31)], 0.0), None);
        assert_eq!(verdict(&[(&[200], 800), (&[403], 26)], 0.0), None);
        // It logged in again.
        assert_eq!(verdict(&[(&[200], 100), (&[401], 100), (&[200], 100)], 0.0), None);
    }

    #[test]
    fn only_a_long_silence_at_the_end_is_a_hang() {
        assert_eq!(verdict(&[(&[200], 3), (&[0], 2)], 4.0), Some((Hang, 4)));
        assert_eq!(verdict(&[(&[200], 36_000), (&[0], 1)], 40.0), Some((Hang, 36_001)));
        assert_eq!(verdict(&[(&[200], 600), (&[0], 8)], 1.0), None);
        assert_eq!(verdict(&[(&[0], 100), (&[200], 1)], 60.0), None);
    }
}
