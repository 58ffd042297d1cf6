//! The fuzzers' readers, through `read_run`.

mod captured;
mod composed;
mod damaged;
mod rounds;

use std::path::{Path, PathBuf};

use wafp_formats::{Filter, ProcessedRun, RunFolder, Verdict, find_runs};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data")
}

fn runs_in(folder: &Path) -> Vec<RunFolder> {
    let found = find_runs(folder, &Filter::default()).unwrap();
    assert!(found.broken.is_empty() && !found.runs.is_empty());
    found.runs
}

fn read(folder: &Path) -> ProcessedRun {
    wafp_ingest::read_run(&runs_in(folder)[0])
}

/// A verdict in a few words, such as `failure server_error 500`.
fn in_words(verdict: &Verdict) -> String {
    let json = serde_json::to_value(verdict).unwrap();
    let words = [&json["type"], &json["kind"]["type"], &json["kind"]["status_code"]];
    let words = words.iter().filter(|word| !word.is_null()).map(|word| word.to_string());
    words.collect::<Vec<_>>().join(" ").replace('"', "")
}

/// Property tests draw the same cases every time, so that a failure can be repeated.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
