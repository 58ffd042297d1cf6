//! Gives a run's occurrences their operations, and finds the answers that nothing accounts for.

use foldhash::HashMap;
use wafp_formats::Text;

use super::{Joiner, operation_key, operation_name};
use crate::answers::earliest;
use crate::key::Key;
use crate::run::{group_key, occurrence};
use crate::sample::{Sample, Shown};
use crate::{Evidence, Occurrence, Refusal, Source};

/// The answer to an exception. A 503 on the same operation is something else.
const EXCEPTION_STATUS: u16 = 500;

/// A run whose occurrences have their operations, and all their faults.
#[derive(Default)]
pub struct Resolved {
    pub occurrences: Vec<Occurrence>,
    pub faults: Vec<Key>,
    /// The operations of its events and tracebacks.
    failing: Failing,
    /// The samples of its bare answers, which are its last occurrences.
    pub bare: Vec<(u16, Sample)>,
    /// Its events were collected or downloaded, even if none shows a fault.
    has_all_events: bool,
    pub refusal: Option<Refusal>,
}

/// Methods and operations. Node's logs name no method, and neither do some fuzzers.
#[derive(Default)]
struct Failing(HashMap<Text, Vec<Option<Text>>>);

impl Failing {
    fn insert(&mut self, method: &Option<Text>, operation: &Text) {
        let methods = self.0.entry(operation.clone()).or_default();
        if !methods.contains(method) {
            methods.push(method.clone());
        }
    }

    fn has(&self, method: &Option<Text>, operation: &Text) -> bool {
        let same = |known: &Option<Text>| match (known, method) {
            (Some(known), Some(method)) => known.eq_ignore_ascii_case(method),
            _ => true,
        };
        self.0.get(operation).is_some_and(|methods| methods.iter().any(same))
    }
}

impl Joiner<'_> {
    /// Faults that were only ever seen as the less exact half of one other fault's occurrences.
    pub(super) fn aliases(&self) -> HashMap<Key, Key> {
        let mut sole: HashMap<Key, Option<Key>> = HashMap::default();
        for (from, to) in &self.shared.aliases {
            sole.entry(*from).and_modify(|known| *known = None).or_insert(Some(*to));
        }
        let stands_alone = |key: &Key| {
            self.shared
                .samples
                .get(key)
                .is_some_and(|s| s.shown.rank.0 == Source::Sentry && !s.shown.inexact)
        };
        sole.into_iter()
            .filter(|(from, _)| !stands_alone(from))
            .filter_map(|(from, to)| Some((from, to?)))
            .collect()
    }

    pub(super) fn resolve(&self, run: Evidence, aliases: &HashMap<Key, Key>) -> Resolved {
        let Evidence {
            mut occurrences,
            faults: own_faults,
            answers,
            no_traffic,
            has_all_events,
            ..
        } = run;
        let mut refusal = no_traffic.then_some(Refusal::NoTraffic);
        let has_events = occurrences.first().is_some_and(|first| first.source == Source::Sentry);
        let mut failing = Failing::default();
        let mut faults = Vec::with_capacity(own_faults.len());
        let mut own_faults = own_faults.into_iter();
        occurrences.retain_mut(|occurrence| {
            let own = own_faults.next().flatten().map(|key| *aliases.get(&key).unwrap_or(&key));
            let group = || occurrence.group_id.as_ref().map(|group| group_key(self.key, group));
            let fault = if self.shared.by_group { group() } else { own };
            if fault.is_none()
                && own.is_some()
                && (occurrence.source == Source::Sentry || !has_events)
            {
                refusal = Some(Refusal::NoGroups);
            }
            let path = occurrence.operation.as_ref().or(occurrence.path.as_ref());
            if let Some(path) = path.filter(|_| fault.or(own).is_some()) {
                let operation = self.operations.of(occurrence.method.as_deref(), path);
                failing.insert(&occurrence.method, &operation);
                occurrence.operation = Some(operation);
            }
            faults.extend(fault);
            fault.is_some()
        });

        let mut bare: Vec<(u16, Sample)> = Vec::new();
        let mut places: HashMap<Key, usize> = HashMap::default();
        let first_bare = occurrences.len();
        for answer in answers {
            let (method, status) =
                (answer.method.map(|m| Text::from(m.to_uppercase())), answer.status);
            let operation = self.operations.of(method.as_deref(), &answer.path);
            if status == EXCEPTION_STATUS && failing.has(&method, &operation) {
                continue;
            }
            let key = operation_key(self.key.with("response"), &method, &operation)
                .with_number(Some(status.into()));
            let at = *places.entry(key).or_insert_with(|| {
                bare.push((status, bare_sample(&method, &operation, status)));
                let first = occurrence(Source::Response, &method, &Some(answer.path), None);
                occurrences.push(Occurrence { operation: Some(operation), ..first });
                faults.push(key);
                bare.len() - 1
            });
            bare[at].1.add_requests(answer.request.as_deref());
            let time = &mut occurrences[first_bare + at].time;
            *time = earliest(*time, answer.time);
        }
        let has_all_events = has_all_events || has_events;
        Resolved { occurrences, faults, failing, bare, has_all_events, refusal }
    }
}

pub fn refuse_those_without_evidence(runs: &mut [Resolved]) {
    let mut failing = Failing::default();
    for (operation, methods) in runs.iter().flat_map(|run| &run.failing.0) {
        methods.iter().for_each(|method| failing.insert(method, operation));
    }
    let is_suspect =
        |run: &Resolved| !run.has_all_events && run.bare.len() == run.occurrences.len();
    for run in runs.iter_mut().filter(|run| is_suspect(run)) {
        let mut answers = run.bare.iter().zip(&run.occurrences);
        if answers.any(|((status, _), answer)| {
            *status == EXCEPTION_STATUS
                && answer.operation.as_ref().is_some_and(|o| failing.has(&answer.method, o))
        }) {
            // Its answers are not bare, so they must not be listed as if they were.
            *run = Resolved {
                refusal: run.refusal.or(Some(Refusal::EvidenceMissing)),
                ..Resolved::default()
            };
        }
    }
}

fn bare_sample(method: &Option<Text>, operation: &Text, status: u16) -> Sample {
    let location = operation_name(method, operation);
    let shown = Shown {
        rank: (Source::Response, 0, operation.clone()),
        title: format!("{status} from {location}"),
        location,
        why: "The same operation gave the same status, and no event or traceback accounts for it."
            .into(),
        lasting: None,
        inexact: false,
        stack: Vec::new(),
    };
    Sample { shown, requests: Vec::new() }
}
