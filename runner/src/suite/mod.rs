//! A study: every combination of some fuzzers and targets, many times, under equal conditions.

mod execute;
mod leave;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use wafp_formats::{Name, StudyFile};

pub use plan::{Plan, PlannedRun, Shard, folder_name};

use crate::catalog::source::Document;
use crate::{
    Budget, Catalog, Cpus, Error, Fuzzer, FuzzerOptions, Label, Limits, Memory, Seconds, Target,
};

const ITERATIONS: u64 = 30;
const BUDGET: Seconds = Seconds(600);
const CPUS: Cpus = Cpus(1.0);
const MEMORY: Memory = Memory(4 << 30);

#[derive(Clone, Debug)]
pub struct Suite {
    /// For each target, the fuzzers that are run against it.
    combinations: Vec<(Target, Vec<Fuzzer>)>,
    pub iterations: u64,
    /// Iteration N has this plus N as its seed.
    pub seed: u32,
    pub budget: Budget,
    pub limits: Limits,
    pub label: Option<Label>,
    /// Of its file, if it has one.
    text: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SuiteFile {
    format: Option<u32>,
    fuzzers: Option<Vec<Name>>,
    targets: Option<Vec<Name>>,
    skip: Vec<Skip>,
    options: BTreeMap<Name, FuzzerOptions>,
    iterations: Option<NonZeroU64>,
    seed: u32,
    budget: Budget,
    limits: Limits,
    // Only the report uses these keys. It reads them as a `StudyFile`.
    #[serde(rename = "names")]
    _names: IgnoredAny,
    #[serde(rename = "groups")]
    _groups: IgnoredAny,
    #[serde(rename = "ablations")]
    _ablations: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Skip {
    fuzzer: Name,
    target: Name,
}

impl Suite {
    /// With no file, every key has its default.
    pub fn load(path: Option<&Path>, catalog: &Catalog) -> Result<Self, Error> {
        let empty = || Ok(Document { path: "".into(), text: String::new() });
        let document = path.map_or_else(empty, Document::read)?;
        if path.is_some() && document.text.trim().is_empty() {
            return Err(document.mistake("", "the file is empty; for the whole catalog, name none"));
        }
        let file: SuiteFile = document.toml()?;
        document.check_format(file.format)?;
        let blame =
            |name: &Name, error: Error| document.mistake(name.as_spelled(), error.to_string());
        let fuzzer = |name| catalog.fuzzer(name).map_err(|error| blame(name, error));
        let target = |name| catalog.target(name).map_err(|error| blame(name, error));
        for names in [&file.fuzzers, &file.targets].into_iter().flatten() {
            if let Some((_, name)) =
                names.iter().enumerate().find(|(at, it)| names[..*at].contains(it))
            {
                return Err(document.mistake(name.as_spelled(), format!("{name} is listed twice")));
            }
        }
        // Checking these keys now saves the user from finding a mistake days later, in the report.
        let study: StudyFile = document.toml()?;
        let all_fuzzers =
            catalog.fuzzers().iter().map(Fuzzer::name).filter(|_| file.fuzzers.is_none());
        let all_targets =
            catalog.targets().iter().map(Target::name).filter(|_| file.targets.is_none());
        (study.check().and_then(|()| study.check_names(all_fuzzers, all_targets)))
            .map_err(|mistake| document.mistake(&mistake.culprit, mistake.message))?;
        for skip in &file.skip {
            fuzzer(&skip.fuzzer).and(target(&skip.target))?;
        }
        let fuzzers: Vec<_> = match &file.fuzzers {
            Some(names) => names.iter().map(fuzzer).collect::<Result<_, _>>()?,
            None => catalog.fuzzers().iter().filter(|it| it.is_in_default_suite()).collect(),
        };
        file.options.keys().try_for_each(|name| fuzzer(name).map(drop))?;
        let with_options = |fuzzer: &Fuzzer| {
            // Options for one variant override those for all variants, which sort first and so are
            // applied first.
            let own = file.options.iter().rfind(|(name, _)| name.selects(fuzzer.name()));
            fuzzer.with(own.map(|(_, options)| options.clone()).unwrap_or_default())
        };
        let fuzzers: Vec<_> = fuzzers.into_iter().map(with_options).collect::<Result<_, _>>()?;
        let targets: Vec<_> = match &file.targets {
            Some(names) => names.iter().map(target).collect::<Result<_, _>>()?,
            None => catalog.default_targets().collect(),
        };
        // A pair that the file names explicitly is run, even if it is known not to work.
        let is_spelled_out = file.fuzzers.is_some() && file.targets.is_some();
        let is_wanted = |fuzzer: &Fuzzer, target: &Target| {
            let is_it = |skip: &Skip| {
                skip.fuzzer.selects(fuzzer.name()) && skip.target.selects(target.name())
            };
            !file.skip.iter().any(is_it) && (is_spelled_out || !fuzzer.is_known_to_fail_on(target))
        };
        let combine = |target: &Target| {
            let wanted = fuzzers.iter().filter(|fuzzer| is_wanted(fuzzer, target));
            (target.clone(), wanted.cloned().collect())
        };
        Ok(Self {
            combinations: targets.into_iter().map(combine).collect(),
            iterations: file.iterations.map_or(ITERATIONS, u64::from),
            seed: file.seed,
            label: None,
            text: path.map(|_| document.text.clone()),
            budget: Budget { seconds: file.budget.seconds.or(Some(BUDGET)), ..file.budget },
            limits: Limits {
                cpus: file.limits.cpus.or(Some(CPUS)),
                memory: file.limits.memory.or(Some(MEMORY)),
            },
        })
    }
}
