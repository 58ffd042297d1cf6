//! Processed runs, written and opened again. `format-1/` has some that release 0.1 wrote, with the
//! ids that it gave their defects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use wafp_formats::{Filter, ProcessedRun, Text, find_runs};

use crate::{findings, ids, run, sample};

fn open(folder: &Path) -> ProcessedRun {
    wafp_ingest::open_run(&find_runs(folder, &Filter::default()).unwrap().runs[0]).unwrap()
}

fn of_format_1(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/evidence/format-1").join(name)
}

#[test]
fn a_processed_run_keeps_every_fact() {
    for name in ["fastapi", "java-logback", "node-express"] {
        let written = run(sample(&format!("{name}.log")), sample(&format!("{name}.jsonl")));
        let folder = tempfile::tempdir().unwrap();
        written.write(&folder.path().join("any-shop-1")).unwrap();
        let read = open(folder.path());
        assert_eq!(read.events, written.events, "{name}");
        assert_eq!(read.log_failures, written.log_failures, "{name}");
        assert_eq!(read.other_errors, written.other_errors, "{name}");
    }
}

#[test]
fn ids_are_those_of_format_1_from_its_runs_and_from_raw_ones() {
    let known = fs::read_to_string(of_format_1("ids.txt")).unwrap();
    for line in known.lines() {
        let (name, wanted) = line.split_once(' ').unwrap();
        let wanted = BTreeSet::from_iter(wanted.split(' ').map(Text::from));
        let raw = run(sample(&format!("{name}.log")), sample(&format!("{name}.jsonl")));
        assert_eq!(ids(&raw), wanted, "{name}");
    }
    let stored = open(&of_format_1("any-shop-1"));
    assert_eq!(ids(&stored), ids(&run(sample("rust.log"), sample("rust.jsonl"))));
}

#[test]
fn a_run_of_format_1_is_judged_by_its_traffic() {
    let found = findings(&[&open(&of_format_1("poker-lab_handled-1"))], "");
    assert_eq!(
        (found.defects.len(), found.runs[0].other_errors[0].reason.as_str()),
        (0, "handled")
    );
}

#[test]
fn the_credentials_in_a_run_of_format_1_are_masked_as_it_is_opened() {
    let folder = of_format_1("tool-shop-1");
    assert!(fs::read_to_string(folder.join("sentry.json")).unwrap().contains("HDRSECRET55"));
    let run = open(&folder);
    assert_eq!((format!("{run:?}").matches("SECRET").count(), ids(&run).len()), (0, 1));
}

#[test]
fn the_text_of_a_traceback_that_wafp_kept_gives_the_same_ids() {
    let ours = run(sample("node.log"), "");
    let folder = tempfile::tempdir().unwrap();
    let failures = ours.log_failures.iter().map(|it| {
        serde_json::json!({"method": it.method, "path": it.path, "title": it.title, "traceback": it.traceback})
    });
    let metadata = r#"{"fuzzer": "any", "target": "shop", "run_id": "1", "duration": 1}"#;
    for (name, text) in [
        ("metadata.json", metadata.into()),
        ("fuzzer.json", "[]".into()),
        ("failures.json", serde_json::Value::from_iter(failures).to_string()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(ids(&open(folder.path())), ids(&ours));
}
