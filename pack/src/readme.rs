//! The pack's README.

use std::collections::BTreeSet;

use wafp_formats::{Found, MASK, Name, layout};

pub fn text(found: &Found, has_rules: bool) -> String {
    let count = |name: fn(&wafp_formats::Metadata) -> &Name| {
        BTreeSet::from_iter(found.runs.iter().map(|run| name(&run.metadata))).len()
    };
    let runs = found.runs.len();
    let fuzzers = count(|run| &run.fuzzer);
    let targets = count(|run| &run.target);
    let version = env!("CARGO_PKG_VERSION");
    let rules = if has_rules { format!(" --defects {}", crate::RULES) } else { String::new() };
    let mut text = format!(
        "# Replication package\n\
         \n\
         This is a study of Web API fuzzers, packed by wafp {version}. Fuzzers: {fuzzers}. \
         Targets: {targets}. Runs: {runs}.\n\
         \n\
         To rebuild its data, tables and figures, run this in the folder of this file:\n\
         \n    wafp report . ../report{rules}\n\
         \n\
         Then open `../report/index.html`. The data is in `../report/data`.\n\
         \n\
         - Each folder with a `metadata.json` is one run.\n"
    );
    for (name, meaning) in [
        (layout::STUDY, "states the study: its fuzzers, targets and budgets."),
        (layout::STUDY_CATALOG, "has the fuzzers' and targets' entries, as they were used."),
    ] {
        if found.files.exists(&found.root.join(name)) {
            text += &format!("- `{name}` {meaning}\n");
        }
    }
    text + &format!("- Credentials read `{MASK}`. To make new runs, put your own in their place.\n")
}
