//! Joins the runs of each service.

mod counts;
mod defects;
mod resolve;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use rayon::prelude::*;
use wafp_formats::Text;

use crate::collector::Shared;
use crate::key::Key;
use crate::operations::Operations;
use crate::rules::Split;
use crate::templates::shape;
use crate::{Evidence, Findings, Rules, RunFindings, Service};
use counts::count;
pub use counts::distinct;
use resolve::refuse_those_without_evidence;

pub fn join_all(
    services: BTreeMap<Text, Shared>,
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
        let mut joiner = Joiner::new(name, shared, rules);
        let runs = joiner.join(evidence, &mut findings);
        known.extend(joiner.shared.samples.into_keys().chain(joiner.shared.split));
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
    shared: Shared,
    rules: &'a Rules,
    operations: Operations,
}

impl<'a> Joiner<'a> {
    fn new(name: Text, shared: Shared, rules: &'a Rules) -> Self {
        let listings = shared.schemas.iter().chain(&shared.fuzzers).chain([&shared.routes]);
        let operations = Operations::new(&listings.collect::<Vec<_>>());
        Self { key: Key::of(&name), name, shared, rules, operations }
    }

    fn join(&mut self, evidence: Vec<Evidence>, findings: &mut Findings) -> Vec<RunFindings> {
        let aliases = self.aliases();
        let mut runs: Vec<_> =
            evidence.into_par_iter().map(|run| self.resolve(run, &aliases)).collect();
        refuse_those_without_evidence(&mut runs);

        let mut used = HashSet::default();
        for run in &mut runs {
            let first_bare = run.faults.len() - run.bare.len();
            for ((_, sample), key) in run.bare.drain(..).zip(&run.faults[first_bare..]) {
                match self.shared.samples.get_mut(key) {
                    Some(known) => known.absorb(sample),
                    None => drop(self.shared.samples.insert(*key, sample)),
                }
            }
            for (fault, occurrence) in run.faults.iter_mut().zip(&run.occurrences) {
                if self.rules.split(*fault) == Some(Split::Operation) {
                    *fault = self.part_by_operation(*fault, occurrence);
                }
                used.insert(*fault);
            }
        }
        let places = self.list_defects(used, findings);
        let runs: Vec<_> = runs.into_par_iter().map(|run| count(run, &places)).collect();

        let counted = runs.iter().filter(|run| run.refusal.is_none());
        let (defects, groups, operations) = distinct(counted.flat_map(|run| &run.occurrences));
        let (name, by_group) = (self.name.clone(), self.shared.by_group);
        findings.services.push(Service { name, by_group, defects, groups, operations });
        runs
    }
}

/// The names of parameters depend on who shows the template, so they stay out of the key.
fn operation_key(base: Key, method: &Option<Text>, operation: &str) -> Key {
    base.with(method.as_deref().unwrap_or_default()).with(shape(operation))
}

fn operation_name(method: &Option<Text>, operation: &str) -> String {
    method.as_ref().map_or_else(|| operation.into(), |method| format!("{method} {operation}"))
}
