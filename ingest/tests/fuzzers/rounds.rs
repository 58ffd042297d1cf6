//! A fuzzer that the runner started more than once.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wafp_formats::{ProcessedRun, Status, layout};

use crate::{fixtures, read, runs_in};

const START: &str = "2027-01-02T10:00:00Z";

/// Rounds of 10 seconds each, whose exit codes and files are given. The budget cut the last one.
fn run(keys: Value, rounds: &[(i32, &[(&str, &str)])]) -> ProcessedRun {
    let folder = tempfile::tempdir().unwrap();
    let mut metadata = json!({
        "fuzzer": "tool", "target": "shop", "status": "budget", "started_at": START, "rounds": []
    });
    metadata.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    for (index, (exit_code, files)) in rounds.iter().enumerate() {
        let round =
            json!({"seed": index, "start": 10 * index, "duration": 10, "exit_code": exit_code});
        metadata["rounds"].as_array_mut().unwrap().push(round);
        let output = folder.path().join(layout::round_dir(index + 1));
        for (name, text) in *files {
            fs::create_dir_all(&output).unwrap();
            fs::write(output.join(name), text).unwrap();
        }
    }
    fs::write(folder.path().join("metadata.json"), metadata.to_string()).unwrap();
    read(folder.path())
}

/// What a RAFT tool tells of its bugs, each with its path and its second of the run.
fn bugs(found: &[(&str, u8)]) -> String {
    let line = |(path, second): &(&str, u8)| {
        let details = json!({"method": "GET", "path": path, "status": 500});
        let time = format!("2027-01-02T10:00:{second:02}Z");
        json!({"EventType": "BugFound", "Time": time, "Message": {"bugDetails": details}})
    };
    found.iter().map(|bug| format!("{}\n", line(bug))).collect()
}

#[test]
fn cases_add_up_and_a_later_round_reports_only_what_is_new() {
    let first = bugs(&[("/a", 1), ("/a", 2)]);
    let second = bugs(&[("/a", 11), ("/b", 12)]);
    let cut = bugs(&[("/b", 21), ("/c", 22)]) + "{\"EventType\": \"BugF";
    let file = layout::RAFT_EVENTS;
    let rounds: [(i32, &[_]); 3] =
        [(0, &[(file, &*first)]), (0, &[(file, &*second)]), (130, &[(file, &*cut)])];
    let run = run(json!({"reader": "raft"}), &rounds);

    let reports = run.reports.iter().map(|it| (it.path.as_deref().unwrap(), it.time.unwrap()));
    assert_eq!(Vec::from_iter(reports), [("/a", 1.0), ("/a", 2.0), ("/b", 12.0), ("/c", 22.0)]);
    assert_eq!((run.metadata.failures, run.metadata.reports), (Some(6), Some(4)));
    assert_eq!((run.metadata.status(), run.metadata.problems), (Status::Budget, vec![]));
}

#[test]
fn a_last_round_that_printed_nothing_is_normal() {
    let rows = "Fetching open API from: s\nget | http://h/a |-| 500 | None | oops | curl\n\
        get | http://h/b |-| 200 | OK | fine | curl\n";
    let ended: (i32, &[_]) = (0, &[("stdout.txt", rows)]);
    let metadata = run(json!({"reader": "tnt_fuzzer"}), &[ended, ended, (130, &[])]).metadata;
    assert_eq!([metadata.requests, metadata.failures, metadata.reports], [4, 2, 1].map(Some));
    assert_eq!((metadata.status(), metadata.problems), (Status::Budget, vec![]));

    let lost = run(json!({"reader": "tnt_fuzzer"}), &[ended, (0, &[]), ended]).metadata;
    assert_eq!(lost.status(), Status::Unreadable);
    assert_eq!(lost.problems[0], "rounds/2: this round's output was stored, but is gone");
}

#[test]
fn the_run_is_crashed_if_no_round_came_to_its_end() {
    let status = |keys: Value, exit_codes: &[i32]| {
        let output: &[_] = &[("stdout.txt", "")];
        let rounds = Vec::from_iter(exit_codes.iter().map(|code| (*code, output)));
        let metadata = run(keys, &rounds).metadata;
        (metadata.status(), metadata.problems)
    };
    let none = json!({"reader": "none"});
    assert_eq!(status(none.clone(), &[1, 1, 130]).0, Status::Crashed);
    assert_eq!(status(none.clone(), &[130]), (Status::Budget, vec![]));
    let problem = "rounds/2: round 2 of the fuzzer is crashed".to_owned();
    assert_eq!(status(none, &[0, 1, 130]), (Status::Budget, vec![problem]));
    let lenient = json!({"reader": "none", "ok_exit_codes": [0, 1]});
    assert_eq!(status(lenient, &[1, 1, 130]), (Status::Budget, vec![]));
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

#[test]
fn every_tools_captured_output_twice_over_gives_twice_the_cases_and_the_same_reports() {
    for source in runs_in(&fixtures()) {
        let once = wafp_ingest::read_run(&source);
        if once.metadata.status() != Status::Complete || !source.path.join("fuzzer").exists() {
            continue;
        }
        let folder = tempfile::tempdir().unwrap();
        copy_folder(&source.path, folder.path());
        copy_folder(&source.path.join("fuzzer"), &folder.path().join("rounds/2"));
        let mut metadata = json!(source.metadata);
        metadata["started_at"] = Value::Null;
        metadata["rounds"] =
            json!([{"start": 0, "duration": 1e3}, {"start": 1e3, "duration": 1e3}]);
        fs::write(folder.path().join("metadata.json"), metadata.to_string()).unwrap();

        let (twice, name) = (read(folder.path()), source.name.display());
        assert_eq!(twice.metadata.status(), Status::Complete, "{name}");
        assert_eq!(twice.cases.len(), 2 * once.cases.len(), "{name}");
        assert_eq!(twice.metadata.reports, once.metadata.reports, "{name}");
        let (first, second) = twice.cases.split_at(once.cases.len());
        for (first, second) in first.iter().zip(second) {
            assert_eq!((&first.path, &first.result), (&second.path, &second.result), "{name}");
            let gap = second.time.zip(first.time).map(|(second, first)| second - first);
            assert!(gap.is_none_or(|gap| (gap - 1e3).abs() < 0.01), "{name}: {gap:?}");
        }
    }
}
