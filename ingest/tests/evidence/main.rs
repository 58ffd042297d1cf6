//! Events and logs, from a raw run to its defects. `services/` records the Python samples.

mod blame;
mod cases;
mod damage;
mod dialects;
mod joining;
mod languages;
mod layouts;
mod requests;
mod servers;
mod simulation;
mod stored;
mod suggestions;
mod verdicts;

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::json;
use wafp_dedupe::{Collector, Findings, Rules};
use wafp_formats::{Filter, ProcessedRun, Text, find_runs};

fn sample(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/evidence/{name}.gz"));
    let mut text = String::new();
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

/// A run of the service `shop`. `events` has one on each line.
fn run(log: impl AsRef<[u8]>, events: impl AsRef<[u8]>) -> ProcessedRun {
    run_with(log, events, &[])
}

/// The same, with further files by name.
fn run_with(
    log: impl AsRef<[u8]>,
    events: impl AsRef<[u8]>,
    files: &[(&str, &str)],
) -> ProcessedRun {
    let folder = tempfile::tempdir().unwrap();
    let target = folder.path().join("any-shop-1/target");
    fs::create_dir_all(&target).unwrap();
    let metadata = json!({"fuzzer": "any", "target": "shop", "run_id": "1", "duration": 60});
    fs::write(target.with_file_name("metadata.json"), metadata.to_string()).unwrap();
    fs::write(target.join("stdout.txt"), log).unwrap();
    for (name, text) in files {
        fs::write(target.with_file_name(name), text).unwrap();
    }
    let events = events.as_ref().split(|byte| *byte == b'\n').filter(|event| !event.is_empty());
    for (number, event) in events.enumerate() {
        fs::write(target.join(format!("sentry_event_{number}.json")), event).unwrap();
    }
    wafp_ingest::read_run(&find_runs(folder.path(), &Filter::default()).unwrap().runs[0])
}

fn findings(runs: &[&ProcessedRun], rules: &str) -> Findings {
    let collector = Collector::new(Rules::parse(rules).unwrap());
    let evidence = runs.iter().map(|run| collector.add("run", run)).collect();
    collector.finish(evidence)
}

fn ids(run: &ProcessedRun) -> BTreeSet<Text> {
    findings(&[run], "").defects.into_iter().map(|defect| defect.id).collect()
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
