//! Gathers what each run shows.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use wafp_formats::{ProcessedRun, Text};

use crate::key::Key;
use crate::operations::Listing;
use crate::run::{Answer, Explained};
use crate::sample::Sample;
use crate::{Findings, Occurrence, Reason, Rules, run, service};

/// Gathers evidence from runs. Samples and templates are kept once for each service, so that
/// memory grows only with the occurrences.
#[derive(Default)]
pub struct Collector {
    rules: Rules,
    services: Mutex<BTreeMap<Text, Shared>>,
}

/// What the runs of one service have in common.
#[derive(Clone, Default)]
pub(crate) struct Shared {
    /// By variant of a fault, and by Sentry group.
    pub samples: HashMap<Key, Sample>,
    pub schemas: BTreeSet<Listing>,
    pub fuzzers: BTreeSet<Listing>,
    pub routes: Listing,
    /// The key of a fault, and the variant that the other half of the same error shows more exactly.
    pub aliases: BTreeSet<(Key, Key)>,
    pub by_group: bool,
}

/// One run's part of the evidence.
pub struct Evidence {
    pub(crate) service: Text,
    /// Each with the variant of its fault.
    pub(crate) occurrences: Vec<(Key, Occurrence)>,
    pub(crate) others: Vec<Other>,
    /// The 5xx answers that the join has found no error for. Without a join, all of them.
    pub(crate) answers: Vec<Answer>,
    pub(crate) explained: Vec<Explained>,
    pub(crate) no_traffic: bool,
    /// It has events, or our runner collected them and lost none. So no download is missing.
    pub(crate) was_collected: bool,
    /// Our runner knows that it lost events which the log may not make up for.
    pub(crate) has_lost_events: bool,
}

/// A run's errors of one variant of a fault that do not count for one reason.
pub(crate) struct Other {
    pub variant: Key,
    pub reason: Reason,
    pub count: usize,
    /// Of the first of them.
    pub status: Option<u16>,
    /// Only the first, unless a rule may count them.
    pub occurrences: Vec<Occurrence>,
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
