//! Which runs of a suite are still to be made, and in which order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use serde_json::json;
use wafp_formats::{Filter, Metadata, Name, RunFolder, Stage, Status, find_runs};

use crate::catalog::entry::Entry;
use crate::docker::Prepared;
use crate::{Error, Fuzzer, Kind, Run, Subject, Suite, Target, TargetOptions};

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
    /// The folders of the selected runs that are there already.
    pub finished: Vec<(PathBuf, Option<Status>)>,
    /// Every run in the output folder, selected or not.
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
                 or name another folder",
                run.path.display()
            ))),
        }
    }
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
        let stored = self.stored_runs(output)?;
        let (mut to_do, mut finished) = (Vec::new(), Vec::new());
        let (mut blocks, mut folders) = (0, HashSet::new());
        // One iteration of one target is a block, whose runs follow each other on one machine, so
        // that neither drift nor hardware favours a fuzzer. Each takes its turn at going first.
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
                    let name = format!("{}-{}-{iteration}", fuzzer.name(), target.name());
                    let folder = output.join(&name);
                    if !folders.insert(name) {
                        return Err(Error::Suite(format!(
                            "two pairs would share {}",
                            folder.display()
                        )));
                    }
                    match stored.get(&(fuzzer.name().clone(), target.name().clone(), iteration)) {
                        Some(run) => finished.push((run.path.clone(), run.metadata.status)),
                        None => to_do.push(PlannedRun { fuzzer, target, iteration, folder }),
                    }
                }
            }
        }
        if blocks == 0 {
            return Err(Error::Suite(
                "no run of the suite is selected (filters match whole names)".into(),
            ));
        }
        let mut stored: Vec<_> = stored.into_values().collect();
        stored.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Plan { suite: self, to_do, finished, stored })
    }

    /// By their metadata, since WAFP spells some folders' names differently.
    fn stored_runs(&self, output: &Path) -> Result<HashMap<(Name, Name, u64), RunFolder>, Error> {
        let mut stored = HashMap::new();
        if !output.exists() {
            return Ok(stored);
        }
        for run in find_runs(output, &Filter::default())?.runs {
            if run.path == output
                || run.stage == Stage::Processed && run.path.parent() == Some(output)
            {
                let what =
                    if run.path == output { "is itself a run" } else { "holds processed runs" };
                return Err(Error::Suite(format!(
                    "{} {what}; name another folder",
                    output.display()
                )));
            }
            if let Some(iteration) = run.iteration.filter(|_| run.path.parent() == Some(output)) {
                self.check_conditions(&run, iteration)?;
                let Metadata { fuzzer, target, .. } = run.metadata.clone();
                stored.insert((fuzzer, target, iteration), run);
            }
        }
        Ok(stored)
    }

    /// Runs under different conditions would be compared as if they were alike.
    fn check_conditions(&self, run: &RunFolder, iteration: u64) -> Result<(), Error> {
        let seed = self.seed_of(iteration);
        let mut fuzzers = self.combinations.iter().flat_map(|(_, fuzzers)| fuzzers);
        let fuzzer = fuzzers.find(|fuzzer| *fuzzer.name() == run.metadata.fuzzer);
        let then = &run.metadata.record;
        check_same(run, "budget", &then.budget, self.budget.recorded())?;
        check_same(run, "limits", &then.limits, self.limits.recorded())?;
        check_same(run, "seed", &then.seed, seed.into())?;
        if let Some(fuzzer) = fuzzer {
            check_same(run, "fuzzer_options", &then.fuzzer_options, fuzzer.options.recorded())?;
            check_same(run, "fuzzer_settings", &then.fuzzer_settings, fuzzer.settings())?;
        }
        Ok(())
    }

    fn seed_of(&self, iteration: u64) -> u32 {
        self.seed.wrapping_add(iteration as u32)
    }

    pub(super) fn run_of(&self, planned: &PlannedRun) -> Run {
        let sentry_dsn = planned.target.sentry_dsn_from_environment();
        let options = TargetOptions { sentry_dsn, ..TargetOptions::default() };
        Run {
            fuzzer: planned.fuzzer.clone(),
            subject: Subject::Target(planned.target.clone().into(), options),
            headers: Vec::new(),
            seed: self.seed_of(planned.iteration),
            budget: self.budget,
            limits: self.limits,
        }
    }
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
