//! Gathers what each run shows.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};

use wafp_formats::{ProcessedRun, Text};

use crate::run::{self, Evidence, ServiceEvidence};
use crate::{Findings, Rules, service};

/// Gathers evidence from runs. Samples and templates are kept once for each service, so that
/// memory grows only with the occurrences.
#[derive(Default)]
pub struct Collector {
    rules: Rules,
    services: Mutex<BTreeMap<Text, ServiceEvidence>>,
}

impl Collector {
    pub fn new(rules: Rules) -> Self {
        Self { rules, services: Mutex::default() }
    }

    /// A collector with all that this one has learnt of `service`. It gives a further run the ids
    /// that it would have among the earlier ones, which need not be judged again.
    pub fn copy_for(&self, service: &str) -> Self {
        let services = self.services.lock().unwrap_or_else(PoisonError::into_inner);
        let known = services.get(service).map(|shared| (service.into(), shared.clone()));
        Self { rules: self.rules.clone(), services: Mutex::new(known.into_iter().collect()) }
    }

    /// `name` is the run's folder's. It only decides between equally good samples.
    pub fn add(&self, name: &str, run: &ProcessedRun) -> Evidence {
        let service = run.metadata.raw.target.base();
        let (evidence, found) = run::read(name, run, &self.rules);
        let mut services = self.services.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = services.entry(service.into()).or_default();
        for (key, sample) in found.samples {
            match shared.samples.entry(key) {
                Entry::Occupied(mut known) => known.get_mut().absorb(sample),
                Entry::Vacant(place) => drop(place.insert(sample)),
            }
        }
        shared.schemas.extend(found.schemas);
        shared.fuzzers.extend(found.fuzzers);
        shared.routes.extend(found.routes);
        shared.aliases.extend(found.aliases);
        shared.by_group |= found.by_group;
        evidence
    }

    /// Joins the evidence that [`Collector::add`] returned.
    pub fn finish(self, evidence: Vec<Evidence>) -> Findings {
        let services = self.services.into_inner().unwrap_or_else(PoisonError::into_inner);
        service::join_all(services, evidence, &self.rules)
    }
}
