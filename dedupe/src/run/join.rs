//! Joins each error to its recorded request, and so decides whether it counts.
//!
//! A failed request takes one error as its evidence, the strongest first. Time alone can mislead,
//! since requests overlap, lines are stamped late, and a job may fail during any request. So an
//! error that names no request is joined only as far as the other errors of its fault bear it out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;
use wafp_formats::{Escape, Level};

use super::Ruling;
use super::incident::Incident;
use super::requests::{Candidates, MAX_LAG, Requests, TimedRequest};
use crate::Reason;
use crate::fault::Strength;
use crate::key::Key;

/// What share of a fault's errors, or of an operation's failures, is nearly all of them.
const NEARLY_ALL: f64 = 0.8;
/// How late an error may be if nothing else speaks for its fault.
const SHORT_LAG: f64 = 0.05;
/// A coincidence that is this unlikely is none.
const UNLIKELY: f64 = 0.05;

/// When the fuzzer's time ran out, and when it was gone.
#[derive(Clone, Copy)]
pub struct Ends {
    pub budget: f64,
    pub fuzzer: f64,
}

/// The verdict on each incident. `None` if they cannot be joined: one has no time, or the clock of
/// the service is plainly not that of the record.
pub fn judge(incidents: &[Incident], requests: &Requests, ends: Ends) -> Option<Vec<Ruling>> {
    let mut join = Join::new(incidents, requests, ends)?;
    for strength in [Strength::Stack, Strength::Location, Strength::Message] {
        join.join_trusted(strength);
        join.join_doubtful(strength);
        join.join_rest(strength);
    }
    Some((0..incidents.len()).map(|at| join.verdict(at)).collect())
}

struct Join<'a> {
    incidents: &'a [Incident<'a>],
    requests: &'a Requests<'a>,
    ends: Ends,
    /// When the last request ended, or the fuzzer if that is later.
    last_moment: f64,
    /// By incident.
    times: Vec<f64>,
    candidates: Vec<Candidates>,
    joined: Vec<Option<usize>>,
    /// By request: the incident that is its evidence.
    evidence: Vec<Option<usize>>,
    /// The requests during which, and no other, a line of code logged an error.
    located: HashSet<usize>,
    faults: BTreeMap<Key, FaultVotes>,
}

/// What the errors of one fault say together.
#[derive(Default)]
struct FaultVotes {
    incidents: Vec<usize>,
    /// How many came while only failed requests were under way, and while none that failed was.
    surely_failed: usize,
    surely_not_failed: usize,
    /// Of the latter, how many came while no request was under way at all.
    idle: usize,
    /// The rest, and how many of them lie nearest to the answer of a failed request.
    unsure: usize,
    likely_failed: usize,
    has_escaped: bool,
    /// One of them is a failed request's evidence.
    is_shown: bool,
}

impl FaultVotes {
    /// The share of its errors that belong to failed requests. The sure joins decide, unless they
    /// are few: among many requests, it is easier to be sure that none failed than that all did.
    fn failing_share(&self) -> f64 {
        let sure = self.surely_failed + self.surely_not_failed;
        if sure >= self.unsure {
            self.surely_failed as f64 / sure.max(1) as f64
        } else {
            (self.surely_failed + self.likely_failed) as f64 / (sure + self.unsure) as f64
        }
    }

    fn is_trusted(&self) -> bool {
        self.has_escaped || self.failing_share() >= NEARLY_ALL
    }
}

impl<'a> Join<'a> {
    fn new(incidents: &'a [Incident<'a>], requests: &'a Requests<'a>, ends: Ends) -> Option<Self> {
        let times: Vec<f64> = incidents.iter().map(Incident::time).collect::<Option<_>>()?;
        let candidates =
            incidents.iter().zip(&times).map(|(it, time)| requests.candidates(it, *time));
        let mut join = Self {
            candidates: candidates.collect(),
            joined: vec![None; incidents.len()],
            evidence: vec![None; requests.list.len()],
            located: HashSet::default(),
            faults: BTreeMap::new(),
            last_moment: requests.list.iter().map(|it| it.end).fold(ends.fuzzer, f64::max),
            incidents,
            requests,
            ends,
            times,
        };
        if join.is_on_another_clock() {
            return None;
        }
        for at in 0..incidents.len() {
            // What the end of the budget broke off is not the fuzzer's doing.
            if join.times[at] > ends.budget {
                let Candidates { during, failed_before, .. } = &mut join.candidates[at];
                during.retain(|it| requests.list[*it].end <= ends.budget);
                failed_before.retain(|it| requests.list[*it].end <= ends.budget);
            }
            join.tally(at);
        }
        Some(join)
    }

    /// Errors name paths on which requests failed, and yet none of them is near such a request.
    fn is_on_another_clock(&self) -> bool {
        let mut paths = self.incidents.iter().filter_map(Incident::named_path).take(100);
        !self.candidates.iter().any(|it| it.is_by_path)
            && paths.any(|path| self.requests.has_failure_on(path))
    }

    fn request(&self, at: usize) -> &'a TimedRequest<'a> {
        &self.requests.list[at]
    }

    /// Whether its request failed, if all that were under way agree on that.
    fn sure_outcome(&self, at: usize) -> Option<bool> {
        let mut outcomes =
            self.candidates[at].during.iter().map(|it| self.request(*it).failure.is_some());
        let first = outcomes.next().unwrap_or(false);
        outcomes.all(|outcome| outcome == first).then_some(first)
    }

    /// The request under way whose answer is nearest in time.
    fn likeliest(&self, at: usize) -> Option<usize> {
        let distance = |request: &usize| (self.request(*request).end - self.times[at]).abs();
        self.candidates[at]
            .during
            .iter()
            .copied()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    fn tally(&mut self, at: usize) {
        let incident = &self.incidents[at];
        let outcome = self.sure_outcome(at);
        let is_likely = self.likeliest(at).is_some_and(|it| self.request(it).failure.is_some());
        let is_idle = self.candidates[at].during.is_empty();
        if let (Strength::Location, [request]) =
            (incident.fault.strength(), &self.candidates[at].during[..])
        {
            self.located.insert(*request);
        }
        let tally = self.faults.entry(incident.key).or_default();
        tally.incidents.push(at);
        tally.has_escaped |= incident.escape().is_some();
        match outcome {
            _ if incident.is_echo => {}
            Some(true) => tally.surely_failed += 1,
            Some(false) => tally.surely_not_failed += 1,
            None => {
                tally.unsure += 1;
                tally.likely_failed += usize::from(is_likely);
            }
        }
        tally.idle += usize::from(is_idle);
    }

    fn is_open(&self, request: usize) -> bool {
        self.request(request).failure.is_some() && self.evidence[request].is_none()
    }

    /// Whether it is only a library's view of an exception that already explains a request under
    /// way, as when a task logs what it then passes on to the handler.
    fn is_partial_view(&self, at: usize) -> bool {
        let incident = &self.incidents[at];
        let is_same_exception = |other: &Incident| {
            other.key != incident.key
                && other.last_kind() == incident.last_kind()
                && other.last_message() == incident.last_message()
        };
        let mut explanations =
            self.candidates[at].during.iter().filter_map(|it| self.evidence[*it]);
        incident.escape().is_none()
            && incident.fault.call().is_some_and(|call| !call.is_own())
            && explanations.any(|other| is_same_exception(&self.incidents[other]))
    }

    /// The open requests that it may belong to: those under way, and then earlier ones.
    fn open_near(&self, at: usize) -> impl Iterator<Item = usize> {
        let during = self.candidates[at].during.iter().copied().filter(|it| self.is_open(*it));
        during.chain(self.open_before(at)).filter(move |_| !self.is_partial_view(at))
    }

    /// The open requests that it may be a late error of. One that has its own is left alone, unless
    /// a server reports this one, as servers do after the answer.
    fn open_before(&self, at: usize) -> impl Iterator<Item = usize> {
        let is_uncaught = self.incidents[at].escape() == Some(Escape::Uncaught);
        let before = self.candidates[at].failed_before.iter().copied();
        before.filter(move |it| self.is_open(*it) && (is_uncaught || !self.located.contains(it)))
    }

    fn join(&mut self, at: usize, request: usize) {
        (self.joined[at], self.evidence[request]) = (Some(request), Some(at));
        self.faults.entry(self.incidents[at].key).or_default().is_shown = true;
    }

    fn join_trusted(&mut self, strength: Strength) {
        let is_own_word = |at: usize| {
            self.incidents[at].named_path().is_some() && self.sure_outcome(at) == Some(true)
        };
        let is_trusted =
            |at: &usize| is_own_word(*at) || self.faults[&self.incidents[*at].key].is_trusted();
        let of_strength =
            (0..self.incidents.len()).filter(|at| self.incidents[*at].fault.strength() == strength);
        let mut trusted = Vec::from_iter(of_strength.filter(is_trusted));
        trusted.sort_by_cached_key(|at| {
            let incident = &self.incidents[*at];
            let is_own = incident.fault.call().is_some_and(|call| call.is_own());
            let is_error = incident.level() >= Level::Error;
            let claims = (
                !incident.is_echo,
                self.candidates[*at].is_by_path,
                incident.escape(),
                is_error,
                is_own,
            );
            // A first trace is the cause of any later one. A last record is the handler's own.
            let time = (self.times[*at] * 1e6) as i64;
            (Reverse(claims), if strength == Strength::Stack { time } else { -time })
        });
        for at in trusted {
            if self.is_partial_view(at) {
                continue;
            }
            // Among many requests, one that is not the likeliest may well have its own error.
            let during = &self.candidates[at].during;
            let is_crowded = during.len() > 2;
            let mut open = during.iter().copied().filter(|it| self.is_open(*it));
            let request = open.find(|it| !is_crowded || Some(*it) == self.likeliest(at));
            request.into_iter().for_each(|request| self.join(at, request));
        }
    }

    /// The requests that still lack evidence go to faults that are known to fail requests.
    fn join_rest(&mut self, strength: Strength) {
        for at in 0..self.incidents.len() {
            let incident = &self.incidents[at];
            let tally = &self.faults[&incident.key];
            let is_known =
                tally.has_escaped || (tally.is_shown && tally.failing_share() > 1.0 - NEARLY_ALL);
            if is_known && self.joined[at].is_none() && incident.fault.strength() == strength {
                let request = self.open_near(at).next();
                request.into_iter().for_each(|request| self.join(at, request));
            }
        }
    }

    /// A fault whose errors do not plainly belong to failed requests gets those that still lack
    /// evidence, if it goes with them too well for chance.
    fn join_doubtful(&mut self, strength: Strength) {
        let is_free = |at: &usize| {
            self.joined[*at].is_none() && self.incidents[*at].fault.strength() == strength
        };
        let mut faults = Vec::from_iter(self.faults.iter().filter_map(|(key, tally)| {
            let free = Vec::from_iter(tally.incidents.iter().copied().filter(is_free));
            let is_settled = tally.is_shown && tally.is_trusted();
            (!free.is_empty() && !is_settled).then(|| (tally.failing_share(), *key, free))
        }));
        faults.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, key, free) in faults {
            let tally = &self.faults[&key];
            let near = self.possible_joins(&free, |at, request| {
                self.candidates[at].is_by_path || self.times[at] - request.end <= SHORT_LAG
            });
            if near.is_empty() {
                continue;
            }
            let inside = self.possible_joins(&free, |at, request| {
                self.sure_outcome(at) == Some(true) && request.end >= self.times[at]
            });
            let originals =
                tally.incidents.iter().filter(|at| !self.incidents[**at].is_echo).count();
            let joined = tally.incidents.iter().filter(|at| self.joined[**at].is_some()).count();
            let is_usual = (joined + near.len()) as f64 >= NEARLY_ALL * originals as f64;
            let is_only_late = is_usual
                && (tally.failing_share() >= 0.5
                    || tally.surely_not_failed * 10 <= originals
                    || self.chance_of_hit(SHORT_LAG) < 1.0 - NEARLY_ALL
                    || self.explains_operations(&near));
            let by_chance = self.chance_of_hit(0.0) * originals as f64;
            let is_no_chance = by_chance <= UNLIKELY * inside.len() as f64
                || (inside.len() > 2 && self.explains_operations(&inside));
            let joins = match (is_only_late, is_no_chance) {
                (true, _) => near,
                (false, true) => inside,
                (false, false) => continue,
            };
            joins.into_iter().for_each(|(at, request)| self.join(at, request));
        }
    }

    /// Each incident with a failed request that lacks evidence and `fits` it. None is used twice.
    fn possible_joins(
        &self,
        incidents: &[usize],
        fits: impl Fn(usize, &TimedRequest) -> bool,
    ) -> Vec<(usize, usize)> {
        let mut used = HashSet::default();
        let joins = incidents.iter().filter_map(|at| {
            let mut open = self.open_near(*at);
            Some((*at, open.find(|it| fits(*at, self.request(*it)) && used.insert(*it))?))
        });
        joins.collect()
    }

    fn open_requests(&self) -> impl Iterator<Item = &'a TimedRequest<'a>> {
        self.requests.failed().filter(|at| self.is_open(*at)).map(|at| self.request(at))
    }

    /// How likely a random moment is in a failed request that lacks evidence, or `lag` after one.
    fn chance_of_hit(&self, lag: f64) -> f64 {
        let covered: f64 = self.open_requests().map(|it| it.end - it.start + lag).sum();
        covered / (self.last_moment - self.request(0).start)
    }

    /// Whether `joins` account for nearly all that lacks evidence on the operations that they touch.
    fn explains_operations(&self, joins: &[(usize, usize)]) -> bool {
        let kind = |it: &'a TimedRequest| {
            (
                it.method,
                it.failure.and_then(|kept| kept.path.as_deref()).unwrap_or(it.path),
                it.status,
            )
        };
        let touched =
            HashSet::from_iter(joins.iter().map(|(_, request)| kind(self.request(*request))));
        let open = self.open_requests().filter(|it| touched.contains(&kind(it))).count();
        joins.len() as f64 >= NEARLY_ALL * open as f64
    }

    fn verdict(&self, at: usize) -> Ruling {
        if self.joined[at].is_some() {
            return Ruling::Defect { request: self.joined[at] };
        }
        let (incident, request) = (&self.incidents[at], self.likeliest(at));
        let tally = &self.faults[&incident.key];
        if self.is_outside(at) {
            return Ruling::Other { reason: Reason::Outside, request: None };
        }
        let is_named = incident.named_path().is_some();
        let is_sure = self.sure_outcome(at).is_some() && self.candidates[at].during.len() < 2;
        let status = request.map(|it| self.request(it).status);
        let has_failed = request.is_some_and(|it| self.request(it).failure.is_some());
        let is_crash = match incident.escape() {
            Some(Escape::Crash) => true,
            // It cannot have led to that answer, so it came after it. A 4xx is how it was handled.
            Some(Escape::Uncaught) => {
                !tally.is_shown && !status.is_some_and(|it| (400..500).contains(&it))
            }
            None => false,
        };
        let is_more_evidence = if incident.fault.strength() == Strength::None {
            has_failed || !self.candidates[at].failed_before.is_empty()
        } else if has_failed {
            (is_named || tally.is_trusted()) && (is_sure || tally.is_shown || !is_crash)
        } else {
            tally.is_shown
                && !is_crash
                && (incident.is_echo || !is_sure || (tally.is_trusted() && !is_named))
        };
        if is_more_evidence || (incident.is_echo && tally.is_shown) {
            Ruling::Repeated
        } else if is_crash {
            Ruling::Defect { request }
        } else if is_named || tally.idle * 4 <= tally.incidents.len() {
            Ruling::Other { reason: Reason::Handled, request }
        } else {
            Ruling::Other { reason: Reason::Background, request: None }
        }
    }

    fn is_outside(&self, at: usize) -> bool {
        let (incident, time) = (&self.incidents[at], self.times[at]);
        let is_early = self.requests.latest_time(incident, time) < self.request(0).start;
        let lag = if incident.escape().is_some() { MAX_LAG } else { 0.0 };
        let is_late = time > self.ends.budget.min(self.last_moment + lag);
        is_early || (is_late && self.candidates[at].during.is_empty())
    }
}
