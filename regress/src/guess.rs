//! Cases that are made from sightings alone, without trying them.

use std::collections::BTreeSet;

use crate::sighting::Origin;
use crate::{Case, Defect, Sighted, Sighting, Status, Step};

const MAX_CASES: usize = 3;
const AMPLE_BYTES: usize = 64;

impl Sighting {
    /// Its request after `setup`, which are places in its history.
    pub fn case(&self, setup: &BTreeSet<usize>) -> Case {
        let mut case = self.history.case(setup, self.at);
        let record = match self.origin {
            Origin::Traffic => "recorded traffic",
            Origin::Fuzzer => "the fuzzer's report",
            Origin::Event => "an event",
            Origin::Log => "the log",
        };
        case.from = Some(format!("{}, {record}", self.history.run));
        case.set_seen(self.status.unwrap_or(Status(500)), &self.body);
        case.expect_crash = self.is_silent.then_some(true);
        // The record has no headers of a read that was rejected.
        case.exact_headers = self.origin == Origin::Traffic && !case.request.headers.is_empty();
        let doubt = if !self.is_whole {
            Some("a part of its request is unknown or was cut")
        } else if case.steps().any(Step::lacks_credential) {
            Some("a credential in a query or body is masked as [Filtered]")
        } else if self.status.is_none() {
            Some("nothing recorded its answer, so 500 is assumed")
        } else {
            None
        };
        Case { doubt: doubt.map(Into::into), ..case }
    }

    /// Its request after the writes that are likely to be its cause.
    pub fn guess(&self) -> Case {
        self.case(&self.history.with_sources(self.history.likely_causes(self.at), self.at))
    }
}

impl Sighted {
    /// The defect with a few small cases, on different routes if there are several.
    pub fn guess(&self) -> Defect {
        let guesses = self.sightings.iter().map(|sighting| (sighting.origin, sighting.guess()));
        Defect { cases: choose(guesses.collect()), ..self.defect.clone() }.with_id(&self.defect.id)
    }
}

/// A doubtful case is a last resort.
fn choose(mut candidates: Vec<(Origin, Case)>) -> Vec<Case> {
    if candidates.iter().any(|(_, case)| case.doubt.is_none()) {
        candidates.retain(|(_, case)| case.doubt.is_none());
    }
    let total = |case: &Case| case.steps().map(Step::size).sum::<usize>();
    candidates.sort_by_cached_key(|(origin, case)| (*origin, total(case)));
    let smallest = candidates.iter().map(|(_, case)| total(case)).min().unwrap_or(0);
    let cases = candidates.iter().map(|(_, case)| case);
    // The smallest may lie on a threshold that another machine or build has elsewhere.
    let ample = (cases.clone().filter(|case| total(case) <= smallest + AMPLE_BYTES))
        .max_by_key(|case| case.request.size());
    let mut chosen: Vec<Case> = Vec::new();
    let mut consider = |case: &Case, is_alike: fn(&Step, &Step) -> bool| {
        let is_new = || !chosen.iter().any(|other| is_alike(&other.request, &case.request));
        if chosen.len() < MAX_CASES && is_new() {
            chosen.push(case.clone());
        }
    };
    cases.clone().for_each(|case| consider(case, same_route));
    ample.into_iter().chain(cases).for_each(|case| consider(case, same_input));
    chosen
}

/// Without templates at hand: the same method, and paths that differ in one segment at most.
fn same_route(a: &Step, b: &Step) -> bool {
    let [a_path, b_path] = [a, b].map(|step| step.path().split('/').collect::<Vec<_>>());
    a.method == b.method
        && a_path.len() == b_path.len()
        && a_path.get(1) == b_path.get(1)
        && a_path.iter().zip(&b_path).filter(|(a, b)| a != b).count() <= 1
}

fn same_input(a: &Step, b: &Step) -> bool {
    (&a.method, &a.target, &a.body, &a.body_base64)
        == (&b.method, &b.target, &b.body, &b.body_base64)
}
