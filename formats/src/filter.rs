use std::collections::BTreeSet;

use crate::Name;

/// Which runs a command works on. An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub fuzzers: Vec<Name>,
    pub targets: Vec<Name>,
    pub iterations: Vec<u64>,
}

impl Filter {
    pub fn selects_names(&self, fuzzer: &Name, target: &Name) -> bool {
        any_or_empty(&self.fuzzers, |wanted| wanted.selects(fuzzer))
            && any_or_empty(&self.targets, |wanted| wanted.selects(target))
    }

    pub fn selects_iteration(&self, iteration: Option<u64>) -> bool {
        any_or_empty(&self.iterations, |wanted| Some(*wanted) == iteration)
    }

    /// For a run whose metadata cannot be read: whether its folder's name suggests a selected run.
    pub(crate) fn may_select_folder(&self, folder: &str) -> bool {
        let named = |wanted: &Name| folder.contains(wanted.base());
        any_or_empty(&self.fuzzers, named) && any_or_empty(&self.targets, named)
    }
}

/// The values of a filter that no run has matched yet. One that stays unmatched is most likely a
/// typing error, which would leave a fuzzer or a target out of a study without a word.
#[derive(Debug)]
pub struct Unmatched {
    values: Filter,
    seen_fuzzers: BTreeSet<Name>,
    seen_targets: BTreeSet<Name>,
}

impl Unmatched {
    pub fn new(filter: &Filter) -> Self {
        Self {
            values: filter.clone(),
            seen_fuzzers: BTreeSet::new(),
            seen_targets: BTreeSet::new(),
        }
    }

    /// To be called for every run there is, whether it is selected or not.
    pub fn see_names(&mut self, fuzzer: &Name, target: &Name) {
        self.values.fuzzers.retain(|wanted| !wanted.selects(fuzzer));
        self.values.targets.retain(|wanted| !wanted.selects(target));
        self.seen_fuzzers.insert(fuzzer.clone());
        self.seen_targets.insert(target.clone());
    }

    pub fn see_iteration(&mut self, iteration: Option<u64>) {
        self.values.iterations.retain(|wanted| Some(*wanted) != iteration);
    }

    /// For a run whose metadata cannot be read.
    pub(crate) fn see_folder(&mut self, folder: &str) {
        self.values.fuzzers.retain(|wanted| !folder.contains(wanted.base()));
        self.values.targets.retain(|wanted| !folder.contains(wanted.base()));
    }

    pub(crate) fn has_names(&self) -> bool {
        !self.values.fuzzers.is_empty() || !self.values.targets.is_empty()
    }

    /// The error names the first value that matched nothing.
    pub fn check(&self) -> Result<(), String> {
        for (kind, unmatched, seen) in [
            ("fuzzer", &self.values.fuzzers, &self.seen_fuzzers),
            ("target", &self.values.targets, &self.seen_targets),
        ] {
            if let Some(name) = unmatched.first() {
                let seen = Vec::from_iter(seen.iter().map(Name::to_string)).join(", ");
                let seen = if seen.is_empty() { "none" } else { &seen };
                return Err(format!(
                    "no runs have the {kind} `{}` (filters match whole names); the {kind}s are: {seen}",
                    name.as_spelled()
                ));
            }
        }
        match self.values.iterations.first() {
            Some(iteration) => Err(format!("no runs have the iteration {iteration}")),
            None => Ok(()),
        }
    }
}

fn any_or_empty<T>(wanted: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}
