//! Runs that must not pass for results: those that lost evidence, and those whose fuzzer crashed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

const RUN: &str = "baseline-pantry-1";

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder with a copy of a real run, which has 60 requests and 13 events.
fn raw_copy() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let source = project("tests/data/study").join(RUN);
    assert!(
        Command::new("cp").arg("-R").args([&source, folder.path()]).status().unwrap().success()
    );
    let run = folder.path().join(RUN);
    (folder, run)
}

/// The one row of `data/runs.csv`, and what was printed on stderr.
fn report(run: &Path) -> (HashMap<String, String>, String) {
    let out = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    let output = command.arg("report").args([run, out.path()]).output().unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    let mut table = csv::Reader::from_path(out.path().join("data/runs.csv")).expect(&printed);
    (table.deserialize().next().unwrap().unwrap(), printed)
}

#[track_caller]
fn assert_not_counted(run: &Path, cause: &str) {
    let (row, printed) = report(run);
    assert_eq!((&*row["status"], &*row["counted"]), ("unreadable", "false"), "{cause}");
    assert!(printed.contains(&row["run"]) && printed.contains(cause), "{printed}");
}

fn set_key(run: &Path, key: &str, value: Value) {
    let file = run.join("metadata.json");
    let mut metadata: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    metadata[key] = value;
    fs::write(file, metadata.to_string()).unwrap();
}

#[test]
fn a_run_whose_events_and_log_are_gone_is_not_a_run_without_defects() {
    let run = project("tests/data/counting/baseline-pantry-3");
    assert_not_counted(&run, "11 events were stored, but 0 are there");
}

#[test]
fn each_kind_of_loss_is_named() {
    let (_folder, run) = raw_copy();
    assert_eq!(report(&run).0["counted"], "true");
    let event = fs::read_dir(run.join("sentry_events")).unwrap().next().unwrap().unwrap();
    fs::remove_file(event.path()).unwrap();
    assert_not_counted(&run, "13 events were stored, but 12 are there");

    let (_folder, run) = raw_copy();
    fs::remove_file(run.join("target/stdout.txt")).unwrap();
    assert_not_counted(&run, "the target's log was stored, but is gone");

    let (_folder, run) = raw_copy();
    let traffic = fs::read_to_string(run.join("traffic.jsonl")).unwrap();
    let start: String = traffic.split_inclusive('\n').take(50).collect();
    fs::write(run.join("traffic.jsonl"), start).unwrap();
    assert_not_counted(&run, "60 requests were recorded, but 50 are there");
}

#[test]
fn what_the_runner_could_not_store_costs_the_run_only_if_it_is_evidence() {
    let (_folder, run) = raw_copy();
    set_key(&run, "unstored", json!({"fuzzer": "the disk is full"}));
    assert_eq!(report(&run).0["counted"], "true");
    set_key(&run, "unstored", json!({"target": "the disk is full"}));
    assert_not_counted(&run, "target: it could not be stored whole: the disk is full");
}

#[test]
fn a_processed_run_that_lacks_any_of_its_files_is_not_counted() {
    let (raw, _) = raw_copy();
    let out = tempfile::tempdir().unwrap();
    let mut post = Command::new(env!("CARGO_BIN_EXE_wafp-post"));
    assert!(post.args([raw.path(), out.path()]).output().unwrap().status.success());
    let (run, aside) = (out.path().join(RUN), out.path().join("aside"));
    assert_eq!(report(&run).0["counted"], "true");

    let names = fs::read_dir(&run).unwrap().map(|entry| entry.unwrap().file_name());
    let names = Vec::from_iter(names.filter(|name| name != "metadata.json"));
    for name in &names {
        fs::rename(run.join(name), &aside).unwrap();
        assert_not_counted(&run, name.to_str().unwrap());
        fs::rename(&aside, run.join(name)).unwrap();
    }

    // An earlier release did not list the files.
    set_key(&run, "processed_files", json!([]));
    fs::remove_file(run.join("traffic.json")).unwrap();
    assert_not_counted(&run, "traffic.json");

    names.iter().for_each(|name| drop(fs::remove_file(run.join(name))));
    assert_not_counted(&run, "is gone");
}

#[test]
fn a_fuzzer_without_a_reader_is_judged_by_its_exit_code() {
    assert_eq!(report(&project("tests/data/counting/chain-kinto-1")).0["status"], "crashed");

    let (_folder, run) = raw_copy();
    set_key(&run, "exit_code", json!(1));
    assert_eq!(report(&run).0["status"], "budget", "the runner's interrupt is no crash");
    set_key(&run, "status", json!("complete"));
    assert_eq!(report(&run).0["status"], "crashed");
    set_key(&run, "ok_exit_codes", json!([0, 1]));
    assert_eq!(report(&run).0["status"], "complete");
}

#[test]
fn what_release_0_1_stored_still_opens() {
    let out = tempfile::tempdir().unwrap();
    let wafp = |args: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
        command.current_dir(project("tests/data/format-1")).args(args.split(' ')).arg(out.path());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let plan = wafp("suite study.toml --catalog catalog --dry-run --output-dir");
    assert!(plan.contains("asker-shares-1") && plan.contains("60 requests"), "{plan}");
    for runs in ["raw", "processed"] {
        wafp(&format!("report {runs}"));
        let defects = fs::read_to_string(out.path().join("data/defects.csv")).unwrap();
        let rows = Vec::from_iter(defects.lines().skip(1));
        let start =
            "de3f6132342d1,shares,log,ZeroDivisionError: integer division or modulo by zero,";
        assert!(rows.len() == 1 && rows[0].starts_with(start), "{defects}");
        let (row, _) = report(&project(&format!("tests/data/format-1/{runs}")));
        assert_eq!((&*row["requests"], &*row["counted"]), ("3", "true"));
    }
}

#[test]
fn the_readmes_study_counts_in_full_and_has_its_confirmed_defects() {
    let out = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    let output = command.arg("report").arg(project("fixtures/artifacts")).arg(out.path()).output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(
        printed.contains("found 67 defects (46 with all suggested merges), 66 of them confirmed"),
        "{printed}"
    );
    let runs = fs::read_to_string(out.path().join("data/runs.csv")).unwrap();
    assert_eq!(runs.matches(",budget,true,").count(), 60);
}
