//! Gives a run's occurrences their ids and operations, and finds the answers that nothing accounts for.

use foldhash::HashMap;
use wafp_formats::Text;

use super::{Joiner, operation_key, operation_name};
use crate::key::Key;
use crate::run::Uncounted;
use crate::run::{Answer, AnswerKind, Explained, earliest, group_key};
use crate::sample::{Sample, Shown, Traits};
use crate::{Evidence, Occurrence, Refusal, Source};

/// The answer to an exception. A 503 on the same operation may be something else.
pub const EXCEPTION_STATUS: u16 = 500;

/// A run whose occurrences have their operations and ids.
#[derive(Default)]
pub struct Resolved {
    /// With the bare answers last.
    pub occurrences: Vec<Identified>,
    pub others: Vec<Uncounted>,
    /// The samples of its bare answers, by id.
    pub bare: Vec<(Key, Sample)>,
    /// The kinds of answer that lack evidence, and how many of each. Their paths are operations.
    pub unexplained: Vec<(AnswerKind, usize)>,
    pub explained: Vec<Explained>,
    pub was_collected: bool,
    pub has_lost_events: bool,
    pub lacking_evidence: usize,
    pub refusal: Option<Refusal>,
}

pub struct Identified {
    pub id: Key,
    /// The variant or the group whose sample stands for it.
    pub sample: Key,
    pub occurrence: Occurrence,
}

/// Methods and operations. Node's logs name no method, and neither do some fuzzers.
#[derive(Default)]
pub struct Failing<'a>(HashMap<&'a Text, Vec<&'a Option<Text>>>);

impl<'a> Failing<'a> {
    pub fn of(occurrences: impl Iterator<Item = &'a Occurrence>) -> Self {
        let mut failing = Self::default();
        for Occurrence { method, operation, .. } in occurrences {
            let Some(operation) = operation else { continue };
            let methods = failing.0.entry(operation).or_default();
            if !methods.contains(&method) {
                methods.push(method);
            }
        }
        failing
    }

    /// Whether an exception on the answer's operation may have led to it.
    pub fn may_explain(&self, answer: &AnswerKind) -> bool {
        let is_same = |known: &&Option<Text>| match (known, &answer.method) {
            (Some(known), Some(method)) => known.eq_ignore_ascii_case(method),
            _ => true,
        };
        answer.status == EXCEPTION_STATUS
            && self.0.get(&answer.path).is_some_and(|methods| methods.iter().any(is_same))
    }
}

impl Joiner<'_> {
    pub(super) fn resolve(&self, run: Evidence) -> Resolved {
        let Evidence { mut occurrences, mut others, mut answers, mut explained, .. } = run;
        let is_counted =
            |other: &mut Uncounted| self.rules.counts(self.identities[&other.variant].id);
        for Uncounted { variant, occurrences: counted, .. } in others.extract_if(.., is_counted) {
            occurrences.extend(counted.into_iter().map(|occurrence| (variant, occurrence)));
        }
        for (_, occurrence) in &mut occurrences {
            let path = occurrence.operation.as_ref().or(occurrence.path.as_ref());
            occurrence.operation =
                path.map(|path| self.operations.of(occurrence.method.as_deref(), path));
            occurrence.time = occurrence.time.map(|time| time.max(0.0));
        }
        let kinds = answers.iter_mut().map(|it| &mut it.kind);
        for kind in kinds.chain(explained.iter_mut().map(|it| &mut it.kind)) {
            kind.method = kind.method.as_ref().map(|method| method.to_uppercase().into());
        }
        explained.iter_mut().for_each(|it| it.kind = self.by_operation(&it.kind));

        // Where no request is known for an error, its operation has to tell which answers it explains.
        let failing =
            Failing::of(occurrences.iter().map(|(_, it)| it).filter(|it| it.request.is_none()));
        answers.retain(|answer| !failing.may_explain(&self.by_operation(&answer.kind)));

        let mut resolved = Resolved {
            others,
            explained,
            was_collected: run.was_collected,
            has_lost_events: run.has_lost_events,
            refusal: run.no_traffic.then_some(Refusal::NoTraffic),
            ..Resolved::default()
        };
        self.identify(occurrences, &mut resolved);
        self.add_bare(answers, &mut resolved);
        resolved
    }

    fn by_operation(&self, kind: &AnswerKind) -> AnswerKind {
        AnswerKind { path: self.operations.of(kind.method.as_deref(), &kind.path), ..kind.clone() }
    }

    fn identify(&self, occurrences: Vec<(Key, Occurrence)>, run: &mut Resolved) {
        let has_events = occurrences.iter().any(|(_, it)| it.source == Source::Sentry);
        run.occurrences.reserve(occurrences.len() + 4);
        for (variant, occurrence) in occurrences {
            let group = || occurrence.group_id.as_ref().map(|group| group_key(self.key, group));
            let key = if self.shared.by_group { group() } else { Some(variant) };
            match key.and_then(|key| self.identities.get(&key)) {
                Some(it) => {
                    run.occurrences.push(Identified { id: it.id, sample: it.sample, occurrence })
                }
                None if occurrence.source == Source::Sentry || !has_events => {
                    run.refusal = Some(Refusal::NoGroups);
                }
                None => {}
            }
        }
    }

    fn add_bare(&self, answers: Vec<Answer>, run: &mut Resolved) {
        let mut places: HashMap<Key, usize> = HashMap::default();
        let first = run.occurrences.len();
        for answer in answers {
            let kind = self.by_operation(&answer.kind);
            let id = operation_key(self.key.with("response"), &kind.method, &kind.path)
                .with_number(Some(kind.status.into()));
            let at = *places.entry(id).or_insert_with(|| {
                let occurrence = Occurrence {
                    operation: Some(kind.path.clone()),
                    request: answer.number,
                    bare_status: Some(kind.status),
                    ..Occurrence::new(Source::Response, kind.method.clone(), Some(answer.kind.path))
                };
                run.occurrences.push(Identified { id, sample: id, occurrence });
                run.bare.push((id, bare_sample(id, &kind)));
                run.bare.len() - 1
            });
            run.bare[at].1.add_requests(answer.request.as_deref());
            let time = &mut run.occurrences[first + at].occurrence.time;
            *time = earliest(*time, answer.time);
            run.unexplained.push((kind, answer.count));
        }
    }
}

fn bare_sample(id: Key, AnswerKind { method, path, status, .. }: &AnswerKind) -> Sample {
    let location = operation_name(method, path);
    let shown = Shown {
        rank: (Source::Response, 0, path.clone(), id),
        title: format!("{status} from {location}"),
        location,
        why: "The same operation gave the same status, and no error accounts for it.".into(),
        lasting: None,
        inexact: false,
        stack: Vec::new(),
    };
    Sample { shown, traits: Traits { key: id, ..Traits::default() }, requests: Vec::new() }
}
