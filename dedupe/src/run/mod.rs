//! One run: which of its errors count, reduced to what joining it with the others needs.

mod answers;
mod evidence;
mod incident;
mod join;
mod pairing;
mod requests;
mod routes;
mod samples;
mod unrecorded;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use wafp_formats::{ProcessedRun, Recorded, path_of};

pub use answers::{Answer, AnswerKind, Explained, earliest};
pub use evidence::Evidence;
pub(crate) use evidence::{ServiceEvidence, Uncounted};
pub use samples::group_key;
pub use unrecorded::log_shows_failure;

use crate::fault::Blames;
use crate::key::Key;
use crate::operations::has_parameter;
use crate::{Occurrence, Reason, Rules};
use incident::Incident;
use join::Ends;
use requests::{Requests, TimedRequest};
use samples::Samples;

/// Without recorded traffic, an error this long after the fuzzer's end may still be its doing.
const SECONDS_TO_SHUTDOWN: f64 = 0.25;

/// What an incident comes to. A request is an index into the recorded ones.
#[derive(Clone, Copy)]
enum Ruling {
    Defect {
        request: Option<usize>,
    },
    /// It is further evidence of an occurrence that another incident stands for.
    Repeated,
    Other {
        reason: Reason,
        request: Option<usize>,
    },
}

/// What belongs to the run, and what it adds to the knowledge of its service.
pub fn read(name: &str, run: &ProcessedRun, rules: &Rules) -> (Evidence, ServiceEvidence) {
    let metadata = &run.metadata.raw;
    let (service, recorded) = (metadata.target.base(), recorded(run));
    let service_key = Key::of(service);
    let mut blames = Blames::new(rules.ownership(service, &metadata.record.own));
    let mut found = ServiceEvidence::default();

    let [events, logged] = incident::all(run, service_key, &mut blames);
    let has_times = events.iter().chain(&logged).all(|it| it.time().is_some());
    let with_message = rules.splits_by_message();
    let mut incidents =
        merge(events, logged, recorded.is_some() && has_times, with_message, &mut found);
    // An error without a time cannot be joined, which must not keep the others from it.
    if !has_times {
        incidents.sort_by_key(|it| it.time().is_none());
    }
    let timed = &incidents[..incidents.partition_point(|it| it.time().is_some())];

    let has_requests = |recorded: &&Recorded| recorded.requests() > 0 && !timed.is_empty();
    let requests = recorded.filter(has_requests).map(Requests::new);
    let ends = Ends {
        budget: metadata.record.budget.as_ref().and_then(|it| it.seconds).unwrap_or(f64::INFINITY),
        fuzzer: metadata.duration.unwrap_or(0.0),
    };
    let joined = requests.as_ref().and_then(|requests| join::judge(timed, requests, ends));
    // A start that was estimated, or that is on another clock, shows nothing to be outside the run.
    let has_start = metadata.started_at.is_some() && requests.is_none();
    let end = metadata.duration.map_or(f64::INFINITY, |it| it + SECONDS_TO_SHUTDOWN);
    let mut verdicts = joined.unwrap_or_default();
    let unjoined = &incidents[verdicts.len()..];
    verdicts.extend(judge_unrecorded(unjoined, has_start.then_some((0.0, end))));

    let mut reducer = Reducer {
        requests: requests.as_ref().map_or(&[], |it| &it.list),
        service: service_key,
        keeps_all_others: rules.counts_any(),
        ..Reducer::default()
    };
    for (incident, verdict) in incidents.iter().zip(verdicts) {
        reducer.add(incident, incident.fault.variant(incident.key, with_message), verdict);
    }
    reducer.guess_requests(run);
    let Reducer { samples, occurrences, others, explained, joined, .. } = reducer;
    found.samples = samples.finish(name, service_key, &mut blames);
    found.by_group = run.metadata.is_from_wafp() && !run.events.is_empty();
    routes::keep_templates(run, &mut found);

    let answers = match recorded {
        Some(recorded) => answers::recorded(recorded.failures.iter().filter(|kept| {
            !joined.contains(&kept.number) && kept.time + kept.latency <= ends.budget
        })),
        None => answers::reported(run),
    };
    let log_has_all = !explained.is_empty() && explained.iter().all(|it| !it.is_only_sent);
    let evidence = Evidence {
        service: service.into(),
        occurrences,
        others: others.into_values().collect(),
        answers,
        explained: explained.into_iter().collect(),
        no_traffic: recorded.is_some_and(|recorded| recorded.requests() == 0),
        was_collected: metadata.lost_events() == Some(0) || !run.events.is_empty(),
        has_lost_events: metadata.lost_events() > Some(0) && !log_has_all,
    };
    (evidence, found)
}

fn recorded(run: &ProcessedRun) -> Option<&Recorded> {
    run.traffic.as_ref()?.recorded.as_ref()
}

/// Makes one incident of each event and the logged error that is the same. Where their faults
/// differ, the more exact one decides, and `found` learns that for the runs that have only the other.
fn merge<'a>(
    mut events: Vec<Incident<'a>>,
    mut logged: Vec<Incident<'a>>,
    trusts_clocks: bool,
    with_message: bool,
    found: &mut ServiceEvidence,
) -> Vec<Incident<'a>> {
    pairing::mark_echoes(&mut events);
    pairing::mark_echoes(&mut logged);
    let partners = pairing::pair(&events, &logged, trusts_clocks);
    for (mut logged, partner) in logged.into_iter().zip(partners) {
        let Some(event) = partner.map(|at| &mut events[at]) else {
            events.push(logged);
            continue;
        };
        if logged.key != event.key {
            if logged.fault.knows_better_than(&event.fault) {
                std::mem::swap(&mut logged.fault, &mut event.fault);
                std::mem::swap(&mut logged.key, &mut event.key);
            }
            found.aliases.insert((logged.key, event.fault.variant(event.key, with_message)));
        }
        event.logged = logged.logged;
        event.is_echo &= logged.is_echo;
    }
    events
}

fn judge_unrecorded(incidents: &[Incident], span: Option<(f64, f64)>) -> Vec<Ruling> {
    let mut verdicts = Vec::from_iter(incidents.iter().map(|it| unrecorded::judge(it, span)));
    let counted =
        incidents.iter().zip(&verdicts).filter(|(_, it)| matches!(it, Ruling::Defect { .. }));
    let shown = HashSet::from_iter(counted.filter(|(it, _)| !it.is_echo).map(|(it, _)| it.key));
    for (incident, verdict) in incidents.iter().zip(&mut verdicts) {
        if incident.is_echo && shown.contains(&incident.key) {
            *verdict = Ruling::Repeated;
        }
    }
    verdicts
}

/// Keeps what is needed of the judged incidents.
#[derive(Default)]
struct Reducer<'a, 'b> {
    requests: &'b [TimedRequest<'a>],
    service: Key,
    keeps_all_others: bool,
    samples: Samples<'a, 'b>,
    occurrences: Vec<(Key, Occurrence)>,
    others: BTreeMap<(Key, Reason), Uncounted>,
    explained: BTreeSet<Explained>,
    /// The numbers of the failed requests that have evidence.
    joined: HashSet<u64>,
}

impl<'a, 'b> Reducer<'a, 'b> {
    fn add(&mut self, incident: &'b Incident<'a>, variant: Key, verdict: Ruling) {
        // An alias may lead to a variant that only a repeated error has.
        self.samples.add(variant, None, incident);
        match verdict {
            Ruling::Repeated => {}
            Ruling::Defect { request } => self.add_occurrence(incident, variant, request),
            Ruling::Other { reason, request } => {
                let logged = incident.logged.and_then(|it| it.status.or(it.status_nearby));
                let status = request.map(|at| self.requests[at].status).or(logged);
                let first =
                    Uncounted { variant, reason, count: 0, status, occurrences: Vec::new() };
                let other = self.others.entry((variant, reason)).or_insert(first);
                other.count += 1;
                if other.count == 1 || self.keeps_all_others {
                    other
                        .occurrences
                        .push(occurrence(incident, request.map(|at| (at, &self.requests[at]))));
                }
            }
        }
    }

    fn add_occurrence(&mut self, incident: &'b Incident<'a>, variant: Key, request: Option<usize>) {
        let request = request.map(|at| (at, &self.requests[at]));
        let failure = request.and_then(|(_, request)| request.failure);
        // The record has the bytes that were sent, and an event what the framework made of them.
        let sent = incident.event.and_then(|event| event.request.as_ref());
        let sample = failure.map(|kept| &kept.request).filter(|it| !it.truncated).or(sent);
        let sample = sample.or(failure.map(|kept| &kept.request));
        self.samples.add_request(variant, sample);
        if let Some(group) = incident.event.and_then(|event| event.group_id.as_ref()) {
            let key = group_key(self.service, group);
            self.samples.add(key, Some(group), incident);
            self.samples.add_request(key, sample);
        }
        self.joined.extend(failure.map(|kept| kept.number));
        let is_only_sent = incident.logged.is_none();
        let kind = failure.and_then(AnswerKind::of);
        self.explained.extend(kind.map(|kind| Explained { kind, variant, is_only_sent }));
        self.occurrences.push((variant, occurrence(incident, request)));
    }

    /// A trace that was not joined has no request, but one that got a 500 fits if its path shows no
    /// other fault.
    fn guess_requests(&mut self, run: &'a ProcessedRun) {
        if !run.events.is_empty() || !self.joined.is_empty() {
            return;
        }
        let mut sole: HashMap<Option<&str>, Option<Key>> = HashMap::default();
        for (variant, occurrence) in &self.occurrences {
            let known = sole.entry(occurrence.path.as_deref()).or_insert(Some(*variant));
            *known = known.filter(|known| known == variant);
        }
        for request in answers::failed_requests(run) {
            if let Some(Some(variant)) = sole.get(&Some(path_of(&request.target))) {
                self.samples.add_request(*variant, Some(request));
            }
        }
    }
}

fn occurrence(incident: &Incident, request: Option<(usize, &TimedRequest)>) -> Occurrence {
    let (method, path) = incident.endpoint();
    let mut occurrence = Occurrence::new(samples::source(incident), method.cloned(), path.cloned());
    occurrence.time = incident.time();
    if let Some(event) = incident.event {
        (occurrence.event_id, occurrence.group_id) =
            (Some(event.event_id.clone()), event.group_id.clone());
        // Sentry rewrites odd paths, such as one with a backslash, so the route is surer.
        occurrence.operation =
            routes::route(event).map(|(_, it)| it).filter(|it| has_parameter(it)).map(Into::into);
    }
    if let Some((at, request)) = request {
        occurrence.request = Some(at as u64 + 1);
        occurrence.time = occurrence.time.map(|time| time.min(request.end).max(request.start));
        let kept =
            request.failure.map(|kept| (&*kept.request.method, path_of(&kept.request.target)));
        let (method, path) = kept.unwrap_or((request.method, request.path));
        if !method.is_empty() {
            (occurrence.method, occurrence.path) = (Some(method.into()), Some(path.into()));
            occurrence.operation = request.failure.and_then(|kept| kept.path.clone());
        }
    }
    occurrence.time = occurrence.time.map(|time| (time * 1e3).round() / 1e3);
    occurrence
}
