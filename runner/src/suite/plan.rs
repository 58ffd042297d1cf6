//! Which runs of a suite are still to be made, and in which order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use wafp_formats::{Filter, Metadata, Name, RunFolder, Stage, Unmatched, find_runs};

use crate::catalog::entry::Entry;
use crate::docker::Prepared;
use crate::{Budget, Error, Fuzzer, Kind, Label, Run, Subject, Suite, Target, TargetOptions};

const MAX_ITERATIONS: u64 = 100_000;

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 1, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        text.split_once('/')
            .and_then(parse)
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("expected I/N with I from 1 to N, such as 2/8")
    }
}

#[derive(Debug)]
pub struct Plan<'a> {
    pub suite: &'a Suite,
    /// In the order in which they start.
    pub to_do: Vec<PlannedRun<'a>>,
    /// The selected runs that are there already.
    pub finished: Vec<RunFolder>,
    /// The suite's budget. Unless the suite says whether to restart, that follows the runs in the
    /// folder.
    pub budget: Budget,
    pub(super) output: PathBuf,
    /// Of the selected runs, finished or not.
    pub(super) entries: Vec<&'a Entry>,
    /// Every run in the output folder with the suite's label, selected or not.
    stored: Vec<RunFolder>,
}

impl Plan<'_> {
    /// An edited fuzzer is another fuzzer, and an edit that moves a target's lines would make each
    /// of its defects count twice.
    pub(super) fn check_build(&self, prepared: &Prepared) -> Result<(), Error> {
        let Entry { kind, name, .. } = &prepared.entry;
        let is_older = |run: &&RunFolder| {
            let Metadata { fuzzer, target, record, .. } = &run.metadata;
            let Some(builds) = &record.builds else { return false };
            let (name_then, build_then) = match kind {
                Kind::Fuzzer => (fuzzer, &builds.fuzzer),
                Kind::Target => (target, &builds.target),
            };
            name == name_then
                && build_then.as_ref().is_some_and(|then| prepared.build.is_edit_of(then))
        };
        match self.stored.iter().find(is_older) {
            None => Ok(()),
            Some(run) => Err(Error::Suite(format!(
                "the {kind} {name} has been edited since {} was made; undo that, delete its runs, \
                 or give the new runs a --label or another folder",
                run.path.display()
            ))),
        }
    }

    pub(super) fn run_of(&self, planned: &PlannedRun) -> Run {
        let sentry_dsn = planned.target.sentry_dsn_from_environment();
        let options = TargetOptions { sentry_dsn, ..TargetOptions::default() };
        Run {
            fuzzer: planned.fuzzer.clone(),
            subject: Subject::Target(planned.target.clone().into(), options),
            headers: Vec::new(),
            seed: self.suite.seed_of(planned.iteration),
            budget: self.budget,
            limits: self.suite.limits,
            label: self.suite.label.clone(),
        }
    }
}

/// A variant follows a `+`, since Windows and CI uploads refuse a `:` in a name.
pub fn folder_name(fuzzer: &Name, label: Option<&Label>, target: &Name, iteration: u64) -> String {
    let label = label.map(|label| format!("@{}", label.0)).unwrap_or_default();
    format!("{fuzzer}{label}-{target}-{iteration}").replace(':', "+")
}

#[derive(Clone, Debug)]
pub struct PlannedRun<'a> {
    pub fuzzer: &'a Fuzzer,
    pub target: &'a Target,
    pub iteration: u64,
    pub folder: PathBuf,
}

impl Suite {
    pub fn plan(&self, output: &Path, filter: &Filter, shard: Shard) -> Result<Plan<'_>, Error> {
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::Suite(format!("a suite has at most {MAX_ITERATIONS} iterations")));
        }
        self.check_filter(filter)?;
        let mut stored = stored_runs(output)?;
        // A resumed study keeps the setting that it began with. Runs that do not record it had no
        // restarts.
        let earlier = stored.iter().find_map(|run| run.metadata.record.budget.as_ref());
        let restart = self.budget.restart.or(earlier.map(|budget| budget.restart == Some(true)));
        let budget = Budget { restart, ..self.budget };
        stored.iter().try_for_each(|run| self.check_conditions(run, budget))?;
        stored.retain(|run| self.has_label_of(run));
        // By their metadata, since WAFP and earlier releases spell some folders' names differently.
        let by_key: HashMap<_, _> = (stored.iter())
            .map(|run| ((&run.metadata.fuzzer, &run.metadata.target, run.iteration), run))
            .collect();
        let mut entries = IndexMap::new();
        let (mut to_do, mut finished) = (Vec::new(), Vec::new());
        let (mut blocks, mut folders) = (0, HashSet::new());
        // The runs of one iteration on one target form a block. They follow each other on one
        // machine, so that neither changing load nor hardware favours a fuzzer. The fuzzers take
        // turns at going first.
        for iteration in (1..=self.iterations).filter(|it| filter.selects_iteration(Some(*it))) {
            for (target, fuzzers) in &self.combinations {
                let is_selected = |it: &&Fuzzer| filter.selects_names(it.name(), target.name());
                let mut block: Vec<_> = fuzzers.iter().filter(is_selected).collect();
                blocks += u64::from(!block.is_empty());
                if block.is_empty() || (blocks - 1) % shard.count != shard.index - 1 {
                    continue;
                }
                let turn = (iteration - 1) as usize % block.len();
                block.rotate_left(turn);
                for fuzzer in block {
                    entries
                        .extend([&target.entry, &fuzzer.entry].map(|it| ((it.kind, &it.name), it)));
                    let name =
                        folder_name(fuzzer.name(), self.label.as_ref(), target.name(), iteration);
                    let folder = output.join(&name);
                    if !folders.insert(name) {
                        return Err(Error::Suite(format!(
                            "two pairs would share {}",
                            folder.display()
                        )));
                    }
                    match by_key.get(&(fuzzer.name(), target.name(), Some(iteration))) {
                        Some(run) => finished.push(RunFolder::clone(run)),
                        None => to_do.push(PlannedRun { fuzzer, target, iteration, folder }),
                    }
                }
            }
        }
        if blocks == 0 {
            return Err(Error::Suite("no run of the suite is selected".into()));
        }
        let entries = entries.into_values().collect();
        Ok(Plan { suite: self, to_do, finished, budget, output: output.into(), entries, stored })
    }

    fn check_filter(&self, filter: &Filter) -> Result<(), Error> {
        let mut unmatched = Unmatched::new(filter);
        for (target, fuzzers) in &self.combinations {
            fuzzers.iter().for_each(|fuzzer| unmatched.see_names(fuzzer.name(), target.name()));
        }
        (1..=self.iterations).for_each(|iteration| unmatched.see_iteration(Some(iteration)));
        unmatched.check().map_err(Error::Suite)
    }

    fn has_label_of(&self, run: &RunFolder) -> bool {
        run.metadata.record.label.as_ref() == self.label.as_ref().map(|label| &label.0)
    }

    /// Runs under different conditions would be compared as if they were alike.
    fn check_conditions(&self, run: &RunFolder, budget: Budget) -> Result<(), Error> {
        let seed = self.seed_of(run.iteration.unwrap_or(0));
        let mut fuzzers = self.combinations.iter().flat_map(|(_, fuzzers)| fuzzers);
        let fuzzer = fuzzers.find(|fuzzer| *fuzzer.name() == run.metadata.fuzzer);
        let then = &run.metadata.record;
        let mut budget_then = then.budget.clone();
        budget_then.iter_mut().for_each(|budget| budget.restart = budget.restart.or(Some(false)));
        check_same(run, "budget", &budget_then, budget.recorded())?;
        check_same(run, "limits", &then.limits, self.limits.recorded())?;
        check_same(run, "seed", &then.seed, seed.into())?;
        if let Some(fuzzer) = fuzzer.filter(|_| self.has_label_of(run)) {
            let version = then.versions.as_ref().map(|versions| versions.fuzzer.as_deref());
            check_same(run, "fuzzer's version", &version, fuzzer.version())?;
            check_same(run, "fuzzer_options", &then.fuzzer_options, fuzzer.options.recorded())?;
            check_same(run, "fuzzer_settings", &then.fuzzer_settings, fuzzer.settings())?;
        }
        Ok(())
    }

    fn seed_of(&self, iteration: u64) -> u32 {
        self.seed.wrapping_add(iteration as u32)
    }
}

/// The numbered runs that lie directly in `output`, in order of name.
fn stored_runs(output: &Path) -> Result<Vec<RunFolder>, Error> {
    if !output.exists() {
        return Ok(Vec::new());
    }
    let refuse = |what| Error::Suite(format!("{} {what}; name another folder", output.display()));
    let mut runs = find_runs(output, &Filter::default())?.runs;
    if runs.iter().any(|run| run.path == output) {
        return Err(refuse("is itself a run"));
    }
    runs.retain(|run| run.path.parent() == Some(output));
    if runs.iter().any(|run| run.stage == Stage::Processed) {
        return Err(refuse("holds processed runs"));
    }
    runs.retain(|run| run.iteration.is_some());
    Ok(runs)
}

/// Fails if `run` recorded the condition `key`, and it was not what it is `now`.
fn check_same<T>(run: &RunFolder, key: &str, then: &Option<T>, now: T) -> Result<(), Error>
where
    T: PartialEq + Serialize,
{
    match then {
        Some(then) if *then != now => Err(Error::Suite(format!(
            "{} was made with the {key} {}, but this suite has {}; one folder holds runs under \
             equal conditions, so repeat the first command or name another folder",
            run.path.display(),
            json!(then),
            json!(now)
        ))),
        _ => Ok(()),
    }
}
