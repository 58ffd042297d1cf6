//! Small runs that are easy to misread. Each folder of `cases/` has one with its right values.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use wafp_dedupe::Source;
use wafp_formats::{Filter, find_runs};

use crate::findings;

#[derive(Deserialize)]
struct Expected {
    why: String,
    defects: usize,
    /// A file of rules beside it.
    rules: Option<String>,
    #[serde(default)]
    blamed: Vec<String>,
    #[serde(default)]
    titles: Vec<String>,
    /// What must not be in the processed run.
    #[serde(default)]
    absent: Vec<String>,
}

#[test]
fn each_case_gives_its_defects() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/evidence/cases");
    for case in fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let Expected { why, defects, rules, blamed, titles, absent } =
            serde_json::from_slice(&fs::read(case.join("expect.json")).unwrap()).unwrap();
        let rules = rules.map(|file| fs::read_to_string(case.join(file)).unwrap());
        let run = wafp_ingest::read_run(&find_runs(&case, &Filter::default()).unwrap().runs[0]);
        let mut found = findings(&[&run], &rules.unwrap_or_default()).defects;
        found.retain(|defect| defect.source != Source::Response);

        assert_eq!(found.len(), defects, "{why}");
        for place in blamed {
            assert!(found.iter().any(|it| it.location.contains(&place)), "{why}: {place}");
        }
        for title in titles {
            assert!(found.iter().any(|it| it.title.starts_with(&title)), "{why}: {title}");
        }
        for secret in absent {
            assert!(!format!("{run:?}").contains(&secret), "{why}: {secret}");
        }
        assert!(!run.metadata.problems.iter().any(|it| it.contains("target/")), "{why}");
    }
}
