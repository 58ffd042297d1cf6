//! What a suite's file says of how its study is presented.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Name;

/// The keys of a suite's file that shape its report.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct StudyFile {
    pub format: Option<u32>,
    /// In the order of the report, as are the targets.
    pub fuzzers: Vec<Name>,
    pub targets: Vec<Name>,
    /// How fuzzers and targets are printed.
    pub names: BTreeMap<Name, String>,
    /// The targets of each group, by its title.
    pub groups: BTreeMap<String, Vec<Name>>,
    /// The ablations of each fuzzer.
    pub ablations: BTreeMap<Name, Vec<Name>>,
    #[serde(flatten)]
    other: BTreeMap<String, IgnoredAny>,
}

/// What is wrong with a [`StudyFile`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct StudyMistake {
    /// The word to look for in the file.
    pub culprit: String,
    pub message: String,
}

impl StudyFile {
    /// The keys that only the runner reads.
    const CONDITIONS: [&str; 6] = ["skip", "options", "iterations", "seed", "budget", "limits"];

    /// Refuses a file that contradicts itself.
    pub fn check(&self) -> Result<(), StudyMistake> {
        if self.format.is_some_and(|format| format != 1) {
            return refuse("format", "must be 1, the only one that this release reads");
        }
        if let Some(key) = self.other.keys().find(|key| !Self::CONDITIONS.contains(&key.as_str())) {
            return refuse(key, "is no key of a suite's file");
        }
        if let Some((name, _)) = self.names.iter().find(|(_, title)| title.trim().is_empty()) {
            return refuse(name.as_spelled(), "has an empty name");
        }
        let mut grouped = BTreeSet::new();
        if let Some(name) = self.groups.values().flatten().find(|name| !grouped.insert(*name)) {
            return refuse(name.as_spelled(), "is in two groups");
        }
        let mut ablations = BTreeSet::new();
        for name in self.ablations.values().flatten() {
            if !ablations.insert(name) {
                return refuse(name.as_spelled(), "is listed twice as an ablation");
            }
            if self.ablations.contains_key(name) {
                return refuse(name.as_spelled(), "is an ablation, so it cannot have ablations");
            }
        }
        Ok(())
    }

    /// Refuses a name that is neither in the file's lists nor among those given. A misspelt one
    /// must not pass, or an ablation would be ranked as a rival without a word.
    pub fn check_names<'a>(
        &'a self,
        fuzzers: impl Iterator<Item = &'a Name>,
        targets: impl Iterator<Item = &'a Name>,
    ) -> Result<(), StudyMistake> {
        let spellings = |name: &Name| {
            let bare = name.without_edition();
            [bare.base().into(), bare]
        };
        let fuzzers: BTreeSet<Name> = fuzzers.chain(&self.fuzzers).flat_map(spellings).collect();
        let targets: BTreeSet<Name> = targets.chain(&self.targets).flat_map(spellings).collect();
        let is_fuzzer = |name: &&Name| fuzzers.contains(&name.without_edition());
        let is_target = |name: &&Name| targets.contains(&name.without_edition());

        let mut ablations = self.ablations.keys().chain(self.ablations.values().flatten());
        if let Some(name) = ablations.find(|name| !is_fuzzer(name)) {
            return refuse(name.as_spelled(), "in [ablations] is none of the study's fuzzers");
        }
        if let Some(name) = self.groups.values().flatten().find(|name| !is_target(name)) {
            return refuse(name.as_spelled(), "in [groups] is none of the study's targets");
        }
        if let Some(name) = self.names.keys().find(|name| !is_fuzzer(name) && !is_target(name)) {
            return refuse(name.as_spelled(), "in [names] is none of its fuzzers and targets");
        }
        Ok(())
    }
}

fn refuse(culprit: &str, what: &str) -> Result<(), StudyMistake> {
    Err(StudyMistake { culprit: culprit.into(), message: format!("`{culprit}` {what}") })
}
