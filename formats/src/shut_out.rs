//! Tells from a run's answers whether its fuzzer was shut out of the target.
//!
//! Many refusals do not show that by themselves. A fuzzer with working credentials gets 403 or 404
//! for every id that it makes up, and on some services that is nearly every request. So a long
//! stretch of refusals counts only with further evidence: either requests that used to be accepted
//! are now refused, or hardly anything was accepted for most of the run.
//!
//! The rule takes one request at a time. So a suite can apply it while a run is under way, and the
//! report comes to the same result afterwards.

use std::collections::HashMap;
use std::fmt;

/// The status that stands for a request with no answer.
const NO_ANSWER: u16 = 0;

/// An answer that is no refusal outweighs this many refusals. So a stretch of refusals lasts for
/// as long as more than nine in ten of its answers are refusals.
const WEIGHT_OF_OTHER_ANSWERS: u64 = 9;
/// A stretch that is the whole run needs only this many answers.
const FEWEST_IN_A_WHOLE_RUN: u64 = 5;
/// A stretch of this many answers is long, however long the run was before it.
const ALWAYS_LONG: u64 = 2000;
/// A healthy fuzzer also loses a path or two, as when it tries one without its credentials.
const FEWEST_LOST_PATHS: usize = 3;

/// When a stretch of certain statuses means that the fuzzer was shut out.
struct Rule {
    cause: ShutOutCause,
    /// The statuses that count as refusals.
    statuses: &'static [u16],
    /// Whether these statuses can only be about the credentials, and never about an id.
    is_about_credentials: bool,
    /// The stretch must have at least this many answers, and this share of the run's.
    fewest_answers: u64,
    least_share: f64,
    /// If no paths were lost, the stretch must have this larger share of the run's answers.
    least_share_without_loss: f64,
    /// It may then hold accepted requests to this many paths, which may need no credentials.
    most_public_paths: usize,
}

/// A 401 speaks of the credentials, but a 403 often speaks of the id, and a 404 nearly always does.
/// So each rule asks for more than the one before it.
const RULES: [Rule; 3] = [
    Rule {
        cause: ShutOutCause::Denied,
        statuses: &[401],
        is_about_credentials: true,
        fewest_answers: 10,
        least_share: 0.1,
        least_share_without_loss: 0.5,
        most_public_paths: usize::MAX,
    },
    Rule {
        cause: ShutOutCause::Denied,
        statuses: &[401, 403],
        is_about_credentials: false,
        fewest_answers: 10,
        least_share: 0.1,
        least_share_without_loss: 0.9,
        most_public_paths: 2,
    },
    Rule {
        cause: ShutOutCause::NotFound,
        statuses: &[401, 403, 404],
        is_about_credentials: false,
        fewest_answers: 20,
        least_share: 0.33,
        least_share_without_loss: 0.9,
        most_public_paths: 0,
    },
];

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
    /// tells of this, so a [`ShutOutWatch`] never gives it.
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
    /// One for each of the [`RULES`].
    stretches: [Stretch; RULES.len()],
    /// Every path that was ever accepted, by its request line.
    accepted_paths: HashMap<String, PathHistory>,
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
    refuses_get: bool,
    refuses_other_methods: bool,
}

/// The numbers of the latest requests to one path that were accepted, and refused by each rule.
#[derive(Clone, Copy, Debug, Default)]
struct PathHistory {
    last_accepted: u64,
    last_refused: [u64; RULES.len()],
}

impl ShutOutWatch {
    /// Takes the next request: when it began, in seconds into the run; its method and its path
    /// without the query; and its status, or 0 if it got no answer.
    pub fn add(&mut self, time: f64, request_line: &str, status: u16) {
        self.requests += 1;
        let here = Start { request: self.requests, time };
        if status == NO_ANSWER {
            self.silent_since.get_or_insert(here);
            return;
        }
        self.silent_since = None;
        self.answers += 1;

        if (200..300).contains(&status) {
            self.accepted_paths.entry(request_line.into()).or_default().last_accepted =
                here.request;
        }
        for (index, rule) in RULES.iter().enumerate() {
            let is_refusal = rule.statuses.contains(&status);
            self.stretches[index].add(here, request_line, is_refusal);
            if is_refusal && let Some(history) = self.accepted_paths.get_mut(request_line) {
                history.last_refused[index] = here.request;
            }
        }
    }

    /// Whether the run is shut out, if it ends `now` seconds after its start.
    pub fn shut_out(&self, now: f64) -> Option<ShutOut> {
        let refused = (0..RULES.len()).map(|index| (RULES[index].cause, self.refused_since(index)));
        let silent = self.silent_since.filter(|start| is_hang(now - start.time, now));
        let found = refused.chain([(ShutOutCause::Hang, silent)]).filter_map(|(cause, start)| {
            start.map(|Start { request, time }| ShutOut { cause, request, time })
        });
        found.min_by_key(|shut_out| shut_out.request)
    }

    /// The start of the stretch of the rule with this index, if it shows a shut-out.
    fn refused_since(&self, index: usize) -> Option<Start> {
        let (rule, stretch) = (&RULES[index], self.stretches[index]);
        let start = stretch.start?;
        let share = stretch.answers as f64 / self.answers as f64;
        let is_whole_run = stretch.answers == self.answers && self.answers >= FEWEST_IN_A_WHOLE_RUN;
        let is_large_part = stretch.answers >= rule.fewest_answers && share >= rule.least_share;
        if !(is_whole_run || is_large_part || stretch.answers >= ALWAYS_LONG) {
            return None;
        }

        // A path is lost if it was accepted before the stretch, and is only refused within it.
        let (mut still_accepted, mut lost) = (0, 0);
        for (request_line, history) in &self.accepted_paths {
            if history.last_accepted >= start.request {
                still_accepted += 1;
            } else if history.last_refused[index] >= start.request
                && (rule.is_about_credentials || !self.was_deleted(request_line))
            {
                lost += 1;
            }
        }
        let has_lost_access = lost >= FEWEST_LOST_PATHS && lost > still_accepted;
        let hardly_had_access =
            share >= rule.least_share_without_loss && still_accepted <= rule.most_public_paths;
        // A fuzzer that takes one operation after another may never come back to an earlier path.
        // Operations that try out logins also give rows of 401, but not for reads and writes alike.
        let refuses_everything = rule.is_about_credentials
            && stretch.refuses_get
            && stretch.refuses_other_methods
            && still_accepted == 0;
        (has_lost_access || hardly_had_access || refuses_everything).then_some(start)
    }

    /// Whether the fuzzer itself has deleted the path of this request, or one above it.
    fn was_deleted(&self, request_line: &str) -> bool {
        let (_method, path) = request_line.split_once(' ').unwrap_or_default();
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        ends.any(|end| self.accepted_paths.contains_key(&format!("DELETE {}", &path[..end])))
    }
}

impl Stretch {
    fn add(&mut self, here: Start, request_line: &str, is_refusal: bool) {
        self.answers += 1;
        if is_refusal {
            self.start.get_or_insert(here);
            self.surplus += 1;
            let is_get = request_line.starts_with("GET ");
            self.refuses_get |= is_get;
            self.refuses_other_methods |= !is_get;
        } else if self.surplus > WEIGHT_OF_OTHER_ANSWERS {
            self.surplus -= WEIGHT_OF_OTHER_ANSWERS;
        } else {
            *self = Self::default();
        }
    }
}

fn is_hang(silence: f64, duration: f64) -> bool {
    silence >= (SILENT_SHARE * duration).clamp(SHORTEST_SILENCE, LONG_SILENCE)
}

#[cfg(test)]
mod tests {
    use super::ShutOutCause::{Denied, Hang, NotFound};
    use super::*;

    /// A request line and its status.
    type Answer = (String, u16);

    /// Ten requests begin each second, and the run ends `idle` seconds after the last.
    fn watch(answers: &[Answer], idle: f64) -> Option<(ShutOutCause, u64)> {
        let mut watch = ShutOutWatch::default();
        let mut now = 0.0;
        for (request_line, status) in answers {
            now += 0.1;
            watch.add(now, request_line, *status);
        }
        watch.shut_out(now + idle).map(|shut_out| (shut_out.cause, shut_out.request))
    }

    /// Each part is some statuses and how often they repeat. The requests go round five paths.
    fn shut_out(parts: &[(&[u16], usize)], idle: f64) -> Option<(ShutOutCause, u64)> {
        let statuses = parts.iter().flat_map(|(statuses, times)| statuses.repeat(*times));
        let paths = (0..5).cycle().map(|path| format!("GET /list{path}"));
        watch(&Vec::from_iter(paths.zip(statuses)), idle)
    }

    /// Requests to `count` different paths below `prefix`, which all get this status.
    fn ids(prefix: &str, count: usize, status: u16) -> Vec<Answer> {
        (0..count).map(|id| (format!("GET /{prefix}/{id}"), status)).collect()
    }

    #[test]
    fn refusals_until_the_end_are_found_with_their_first_request() {
        assert_eq!(shut_out(&[(&[401], 6)], 0.0), Some((Denied, 1)));
        assert_eq!(shut_out(&[(&[404, 403], 15)], 0.0), Some((NotFound, 1)));
        assert_eq!(shut_out(&[(&[200], 500), (&[401], 100)], 0.0), Some((Denied, 501)));
        assert_eq!(shut_out(&[(&[200], 50), (&[404], 5000)], 0.0), Some((NotFound, 51)));
        assert_eq!(shut_out(&[(&[200], 90_000), (&[403], 2000)], 0.0), Some((Denied, 90_001)));
    }

    #[test]
    fn a_public_operation_does_not_hide_the_refusals() {
        let mut mostly_denied = [401; 20];
        mostly_denied[19] = 200;
        assert_eq!(shut_out(&[(&[200], 100), (&mostly_denied, 10)], 0.0), Some((Denied, 101)));
    }

    #[test]
    fn the_refusals_of_a_healthy_run_are_no_shut_out() {
        assert_eq!(shut_out(&[], 60.0), None);
        assert_eq!(shut_out(&[(&[404], 2)], 0.0), None);
        assert_eq!(shut_out(&[(&[404, 404, 404, 404, 404, 200], 300)], 0.0), None);
        assert_eq!(shut_out(&[(&[200], 107), (&[404], 31)], 0.0), None);
        assert_eq!(shut_out(&[(&[200], 800), (&[403], 26)], 0.0), None);
        // It logged in again.
        assert_eq!(shut_out(&[(&[200], 100), (&[401], 100), (&[200], 100)], 0.0), None);
    }

    #[test]
    fn made_up_ids_are_no_shut_out_while_other_requests_are_accepted() {
        // As on PowerDNS, where nearly every path begins with the id of a server.
        let not_found = [ids("servers", 30, 404), ids("list", 1, 200)].concat();
        assert_eq!(watch(&vec![not_found; 100].concat(), 0.0), None);
        // As on Kinto, which answers 403 for a bucket that does not exist.
        let forbidden = [ids("buckets", 90, 403), ids("list", 4, 200)].concat();
        assert_eq!(watch(&vec![forbidden; 100].concat(), 0.0), None);
    }

    #[test]
    fn a_run_may_end_in_operations_that_never_accepted_anything() {
        // A fuzzer that takes one operation after another ends wherever its budget does.
        let ending_in = |last: Vec<Answer>| watch(&[ids("list", 1000, 200), last].concat(), 0.0);
        assert_eq!(ending_in(ids("repos", 5000, 404)), None);
        assert_eq!(ending_in(ids("buckets", 5000, 403)), None);
        assert_eq!(ending_in(ids("digest-auth", 500, 401)), None);
        // Two lost paths are too few.
        assert_eq!(ending_in([ids("list", 2, 404), ids("repos", 5000, 404)].concat()), None);
    }

    #[test]
    fn refusing_what_was_accepted_before_is_a_shut_out() {
        for (status, cause) in [(401, Denied), (403, Denied), (404, NotFound)] {
            let later = [ids("list", 3, status), ids("items", 600, status), ids("health", 1, 200)];
            let answers = [ids("list", 1000, 200), later.concat()].concat();
            assert_eq!(watch(&answers, 0.0), Some((cause, 1001)));
        }
    }

    #[test]
    fn what_the_fuzzer_has_deleted_is_not_lost() {
        let after_deleting = |status| {
            let deletion = vec![("DELETE /bucket".into(), 200)];
            let before = [ids("list", 500, 200), ids("bucket", 10, 200), deletion].concat();
            watch(&[before, ids("bucket", 400, status)].concat(), 0.0)
        };
        assert_eq!([after_deleting(403), after_deleting(404)], [None, None]);
        // A 401 means that it has deleted its own account.
        assert_eq!(after_deleting(401), Some((Denied, 512)));
    }

    #[test]
    fn a_token_that_expires_is_found_although_no_path_is_tried_again() {
        let write = vec![("POST /items".into(), 401)];
        let answers = [ids("list", 1000, 200), ids("items", 200, 401), write].concat();
        assert_eq!(watch(&answers, 0.0), Some((Denied, 1001)));
    }

    #[test]
    fn wrong_credentials_are_found_although_a_public_path_answers() {
        for status in [401, 403] {
            let round = [ids("items", 30, status), ids("health", 1, 200)].concat();
            assert_eq!(watch(&vec![round; 10].concat(), 0.0), Some((Denied, 1)));
        }
    }

    #[test]
    fn only_a_long_silence_at_the_end_is_a_hang() {
        assert_eq!(shut_out(&[(&[200], 3), (&[0], 2)], 4.0), Some((Hang, 4)));
        assert_eq!(shut_out(&[(&[200], 36_000), (&[0], 1)], 40.0), Some((Hang, 36_001)));
        assert_eq!(shut_out(&[(&[200], 600), (&[0], 8)], 1.0), None);
        assert_eq!(shut_out(&[(&[0], 100), (&[200], 1)], 60.0), None);
    }
}
