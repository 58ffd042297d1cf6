//! Joins the runs of each service.

mod counts;
mod defects;
mod identity;
mod losses;
mod resolve;
mod suggestions;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use wafp_formats::Text;

use crate::key::Key;
use crate::operations::Operations;
use crate::rules::Split;
use crate::run::earliest;
use crate::run::{ServiceEvidence, Uncounted};
use crate::templates::shape;
use crate::{Evidence, Findings, Occurrence, OtherError, Rules, RunFindings, Service, Source};
pub use counts::counts;
use defects::Members;
use identity::{Identity, identities};
use resolve::{Identified, Resolved};
use suggestions::Accepted;

pub fn join_all(
    services: BTreeMap<Text, ServiceEvidence>,
    evidence: Vec<Evidence>,
    rules: &Rules,
) -> Findings {
    let mut findings = Findings::default();
    findings.runs.resize_with(evidence.len(), RunFindings::default);
    let mut by_service: BTreeMap<Text, (Vec<usize>, Vec<Evidence>)> = BTreeMap::new();
    for (at, run) in evidence.into_iter().enumerate() {
        let (places, runs) = by_service.entry(run.service.clone()).or_default();
        places.push(at);
        runs.push(run);
    }
    let mut known = BTreeSet::new();
    for (name, shared) in services {
        let (places, evidence) = by_service.remove(&name).unwrap_or_default();
        let mut joiner = Joiner::new(name, shared, rules, &mut known);
        let runs = joiner.join(evidence, &mut findings, &mut known);
        for (at, run) in places.into_iter().zip(runs) {
            findings.runs[at] = run;
        }
    }
    let ids = rules
        .ids()
        .filter(|id| !known.contains(id))
        .map(|id| format!("no run shows the defect {id}"));
    let absent = |name: &&String| findings.services.iter().all(|service| service.name != **name);
    let names =
        rules.services.keys().filter(absent).map(|name| format!("no run is of the service {name}"));
    findings.unused_rules = ids.chain(names).collect();
    findings
}

struct Joiner<'a> {
    name: Text,
    key: Key,
    shared: ServiceEvidence,
    rules: &'a Rules,
    operations: Operations,
    /// By variant, and by Sentry group.
    identities: HashMap<Key, Identity>,
    /// By id: what sets apart each part of a fault that the rules split.
    parts: HashMap<Key, String>,
}

/// Where in the findings each id went.
struct Places {
    defects: HashMap<Key, usize>,
    other_faults: HashMap<Key, usize>,
    accepted: Accepted,
}

impl<'a> Joiner<'a> {
    /// `known` gathers every id that the runs show.
    fn new(
        name: Text,
        shared: ServiceEvidence,
        rules: &'a Rules,
        known: &mut BTreeSet<Key>,
    ) -> Self {
        let listings = shared.schemas.iter().chain(&shared.fuzzers).chain([&shared.routes]);
        let operations = Operations::new(&listings.collect::<Vec<_>>());
        let identities = identities(&shared, rules, known);
        let parts = identities.values().filter_map(|it| Some((it.id, it.part.clone()?))).collect();
        Self { key: Key::of(&name), name, shared, rules, operations, identities, parts }
    }

    fn join(
        &mut self,
        evidence: Vec<Evidence>,
        findings: &mut Findings,
        known: &mut BTreeSet<Key>,
    ) -> Vec<RunFindings> {
        let mut runs: Vec<_> = evidence.into_par_iter().map(|run| self.resolve(run)).collect();
        losses::refuse_those_without_evidence(&mut runs);
        self.refuse_those_that_lost_events(&mut runs);

        let (mut defects, mut others) = (Members::new(), Members::new());
        for run in &mut runs {
            self.gather(run, &mut defects, &mut others);
        }
        known.extend(defects.keys().chain(others.keys()));
        let places = self.list_defects(&defects, findings);
        let (suggestions, accepted) = self.suggest(&defects, &places);
        findings.suggestions.extend(suggestions);
        let places = Places {
            defects: places,
            other_faults: self.list_other_faults(others, findings),
            accepted,
        };
        let runs: Vec<_> = runs.into_par_iter().map(|run| self.finish(run, &places)).collect();

        let counted = runs.iter().filter(|run| run.refusal.is_none());
        let counts = counts(counted.flat_map(|run| &run.occurrences));
        let (name, by_group) = (self.name.clone(), self.shared.by_group);
        findings.services.push(Service { name, by_group, counts });
        runs
    }

    /// Notes the ids that the run shows, with their samples.
    fn gather(&mut self, run: &mut Resolved, defects: &mut Members, others: &mut Members) {
        for (id, sample) in run.bare.drain(..) {
            match self.shared.samples.get_mut(&id) {
                Some(known) => known.absorb(sample),
                None => drop(self.shared.samples.insert(id, sample)),
            }
        }
        let mut shown = HashSet::default();
        for identified in &mut run.occurrences {
            if matches!(self.rules.split(identified.id), Some((Split::Operation, _))) {
                self.part_by_operation(identified);
            }
            if shown.insert((identified.id, identified.sample)) {
                defects.entry(identified.id).or_default().insert(identified.sample);
            }
        }
        for identity in run.others.iter().map(|other| &self.identities[&other.variant]) {
            others.entry(identity.id).or_default().insert(identity.sample);
        }
    }

    fn finish(&self, run: Resolved, places: &Places) -> RunFindings {
        let place = |Identified { id, sample, occurrence }| {
            let defect = *places.defects.get(&id)?;
            let part = places.accepted.parts.get(&sample).copied().unwrap_or(0);
            Some(Occurrence {
                defect,
                merged_defect: places.accepted.merged_defect(defect),
                part,
                ..occurrence
            })
        };
        let occurrences = Vec::from_iter(run.occurrences.into_iter().filter_map(place));
        let bare = occurrences.iter().filter(|occurrence| occurrence.source == Source::Response);
        RunFindings {
            bare_5xx: HashSet::from_iter(bare.map(|occurrence| occurrence.defect)).len(),
            other_errors: self.other_errors(run.others, places),
            lacking_evidence: run.lacking_evidence,
            refusal: run.refusal,
            counts: counts(occurrences.iter()),
            occurrences,
        }
    }

    /// One for each fault and reason.
    fn other_errors(&self, others: Vec<Uncounted>, places: &Places) -> Vec<OtherError> {
        let mut errors = BTreeMap::new();
        for Uncounted { variant, reason, count, status, occurrences } in others {
            let fault = places.other_faults[&self.identities[&variant].id];
            let Some(Occurrence { time, method, path, .. }) = occurrences.into_iter().next() else {
                continue;
            };
            let first = OtherError { fault, reason, count: 0, time, method, path, status };
            let error = errors.entry((fault, reason)).or_insert_with(|| first.clone());
            if earliest(error.time, time) != error.time {
                *error = OtherError { count: error.count, ..first };
            }
            error.count += count;
        }
        errors.into_values().collect()
    }
}

/// The names of parameters depend on who shows the template, so they stay out of the key.
fn operation_key(base: Key, method: &Option<Text>, operation: &str) -> Key {
    base.with(method.as_deref().unwrap_or_default()).with(shape(operation))
}

fn operation_name(method: &Option<Text>, operation: &str) -> String {
    method.as_ref().map_or_else(|| operation.into(), |method| format!("{method} {operation}"))
}
