//! The log has only concrete paths. Templates come from whichever of three other files exist.

use std::collections::HashMap;

use serde::Deserialize;
use wafp_dedupe::Templates;
use wafp_formats::Text;

use crate::fuzzers::console::pattern;
use crate::input::json::{self, Entries};
use crate::input::{Problems, RunPath};

pub struct GrammarOperations {
    templates: Templates,
    by_hash: HashMap<Text, (Text, Text)>,
}

/// An entry of `speccov.json`, or a bug's file in 9.x.
#[derive(Deserialize)]
struct Endpoint {
    verb: Option<Text>,
    endpoint: Option<Text>,
}

impl GrammarOperations {
    pub fn read<'a>(
        folder: &RunPath,
        experiments: impl Iterator<Item = &'a RunPath<'a>>,
        problems: &mut Problems,
    ) -> Self {
        let (mut known, mut by_hash) = (from_grammar(folder), HashMap::new());
        for experiment in experiments {
            let coverage = experiment.join("logs/speccov.json");
            if let Ok(bytes) = coverage.read() {
                let entries: Option<Entries<Endpoint>> =
                    problems.check(&coverage, json::parse(&bytes));
                for (key, entry) in entries.unwrap_or_default().0 {
                    let Some(operation) = entry.verb.zip(entry.endpoint) else { continue };
                    let hash = key.split('_').next().unwrap_or_default();
                    by_hash.insert(hash.into(), operation.clone());
                    known.push(operation);
                }
                continue;
            }
            let is_bug = |name: &str| name.ends_with(".json") && name.contains(char::is_numeric);
            for file in experiment.join("bug_buckets").list(is_bug, problems) {
                let bytes = problems.check(&file, file.read()).unwrap_or_default();
                let bug: Option<Endpoint> = problems.check(&file, json::parse(&bytes));
                known.extend(bug.and_then(|bug| bug.verb.zip(bug.endpoint)));
            }
        }
        let templates = Templates::new(known.iter().map(|(verb, path)| (&**verb, &**path)));
        Self { templates, by_hash }
    }

    /// `hash` names the operation under test. It settles paths that a payload made unlike any
    /// template.
    pub fn template(&self, method: &str, path: Text, hash: &str) -> Text {
        let under_test = || self.by_hash.get(hash).filter(|(verb, _)| verb == method);
        let template = self.templates.find(method, &path).or_else(|| Some(&under_test()?.1));
        template.cloned().unwrap_or(path)
    }
}

fn from_grammar(folder: &RunPath) -> Vec<(Text, Text)> {
    let Ok(grammar) = folder.join("Compile/grammar.py").read() else { return Vec::new() };
    let comments = pattern!(r"(?m)^# Endpoint: (.+), method: (\w+)");
    let grammar = String::from_utf8_lossy(&grammar);
    comments.captures_iter(&grammar).map(|c| (c[2].to_uppercase().into(), c[1].into())).collect()
}
