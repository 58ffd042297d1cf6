//! `wafp-post` as users call it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use wafp_formats::Lock;

const FILES: [&str; 7] = [
    "deduplicated_cases.json",
    "fuzzer.json",
    "metadata.json",
    "other_errors.json",
    "sentry.json",
    "stacks.json",
    "target.json",
];
const ROW: &str = "Fetching open API from: s\nget | http://h/a |-| 500 | None | oops | curl\n";

/// The exit code, and all that was printed.
fn post(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp-post"));
    let output = command.current_dir(folder).args(arguments).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

fn make_run(folder: &Path, target: &str) {
    fs::create_dir_all(folder.join("fuzzer")).unwrap();
    fs::write(folder.join("fuzzer/stdout.txt"), ROW).unwrap();
    let metadata = json!({"fuzzer": "tnt_fuzzer", "target": target, "run_id": 7, "mine": [1]});
    fs::write(folder.join("metadata.json"), metadata.to_string()).unwrap();
}

fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_fixtures_give_the_same_bytes_on_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let artifacts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/study");
    for jobs in ["1", "4"] {
        let (code, printed) = post(folder.path(), &[artifacts, jobs, "--jobs", jobs]);
        assert!(code == 0 && printed.contains(" complete\n"), "{printed}");
    }
    assert_eq!(names(folder.path().join("1")), names(artifacts));
    for run in names(artifacts) {
        for file in FILES {
            let read = |jobs| fs::read(folder.path().join(jobs).join(&run).join(file)).unwrap();
            assert!(read("1") == read("4"), "{run}/{file}");
        }
    }
}

#[test]
fn a_single_run_keeps_its_name_and_its_own_keys() {
    let folder = tempfile::tempdir().unwrap();
    make_run(&folder.path().join("mine-3"), "shop");
    assert_eq!(post(folder.path(), &["mine-3", "out"]).0, 0);
    assert_eq!(names(folder.path().join("out/mine-3")), FILES);
    let metadata = fs::read(folder.path().join("out/mine-3/metadata.json")).unwrap();
    let metadata: Value = serde_json::from_slice(&metadata).unwrap();
    let keys = ["run_id", "mine", "iteration", "format", "status"].map(|key| metadata[key].clone());
    assert_eq!(keys, [json!(7), json!([1]), json!(3), json!(2), json!("complete")]);
}

#[test]
fn filters_match_whole_names_at_any_depth() {
    let folder = tempfile::tempdir().unwrap();
    for (run, target) in
        [("a-1", "shop:Big"), ("a-10", "shop"), ("b-1", "shop2"), ("old/a-1", "shop")]
    {
        make_run(&folder.path().join("in").join(run), target);
    }
    assert_eq!(post(folder.path(), &["in", "out", "-t", "shop", "-i", "1"]).0, 0);
    assert_eq!(names(folder.path().join("out")), ["a-1", "old"]);
}

#[test]
fn a_filter_that_matches_nothing_is_an_error_even_beside_one_that_does() {
    let folder = tempfile::tempdir().unwrap();
    make_run(&folder.path().join("in/a-1"), "shop");
    make_run(&folder.path().join("in/b-2"), "bank");
    for (filters, message) in [
        ("-f tnt", "no runs have the fuzzer `tnt`"),
        ("-t shop -t bnak", "`bnak` (filters match whole names); the targets are: bank, shop"),
        ("-i 1 -i 3", "no runs have the iteration 3"),
        ("-t bank -i 1", "no runs found"),
    ] {
        let arguments = Vec::from_iter(["in", "out"].into_iter().chain(filters.split(' ')));
        let (code, printed) = post(folder.path(), &arguments);
        assert!(code == 2 && printed.contains(message), "{filters}: {printed}");
    }
    assert!(!folder.path().join("out").exists());
    assert_eq!(post(folder.path(), &["in", "out", "-t", "shop", "-t", "bank", "-i", "1"]).0, 0);
}

#[test]
fn a_second_pass_waits_until_the_folder_is_free() {
    let folder = tempfile::tempdir().unwrap();
    make_run(&folder.path().join("in/a-1"), "shop");
    let out = folder.path().join("out");
    let first = Lock::folder(&out, || {}).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp-post"));
    command.current_dir(folder.path()).args(["in", "out"]).stdout(Stdio::null());
    let mut second = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut note = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
    assert!(note.contains("waiting for another wafp"), "{note}");
    assert!(!out.join("a-1").exists());

    drop(first);
    assert!(second.wait().unwrap().success());
    assert_eq!(names(&out), ["a-1"]);
    assert_eq!(names(out.join("a-1")), FILES);
}

#[test]
fn a_broken_run_is_named_and_its_earlier_result_does_not_stay() {
    let folder = tempfile::tempdir().unwrap();
    for run in ["in/a-1", "in/a-2", "in/a-3"] {
        make_run(&folder.path().join(run), "shop");
    }
    assert_eq!(post(folder.path(), &["in", "out"]).0, 0);
    fs::write(folder.path().join("in/a-2/metadata.json"), "{\"fuzzer\": ").unwrap();
    fs::remove_file(folder.path().join("in/a-3/fuzzer/stdout.txt")).unwrap();
    let (code, printed) = post(folder.path(), &["in", "out"]);
    assert_eq!(code, 1);
    for part in ["a-2/metadata.json: EOF", "error: a-3: fuzzer/stdout.txt", "1 unreadable"] {
        assert!(printed.contains(part), "{printed}");
    }
    assert_eq!(names(folder.path().join("out")), ["a-1", "a-3"]);
}

#[test]
fn raw_runs_are_never_written_over() {
    let folder = tempfile::tempdir().unwrap();
    for run in ["in/a-1", "copy/a-1"] {
        make_run(&folder.path().join(run), "shop");
    }
    for out in ["in", "in/new/out", "new/../in/out"] {
        assert_eq!(post(folder.path(), &["in", out]).0, 2, "{out}");
    }
    assert_eq!(post(folder.path(), &["in", "copy"]).0, 1);
    assert_eq!(post(folder.path(), &["in/a-1", "in"]).0, 1);
    for run in ["in/a-1", "copy/a-1"] {
        assert_eq!(names(folder.path().join(run)), ["fuzzer", "metadata.json"]);
    }
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_no_part_of_the_run() {
    let folder = tempfile::tempdir().unwrap();
    make_run(&folder.path().join("in/a-1"), "shop");
    let script = "trap '' XFSZ; ulimit -f 0; exec \"$0\" in out";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_wafp-post")]).current_dir(folder.path());
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("out/a-1/fuzzer.json: "));
    assert_eq!(names(folder.path().join("out")), [""; 0]);
}

#[test]
fn the_studys_file_and_its_confirmed_defects_go_along_and_replace_nothing() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    make_run(&path("in/tnt_fuzzer-shop-1"), "shop");
    fs::create_dir_all(path("in/confirmed/shop")).unwrap();
    fs::write(path("in/confirmed/shop/suite.toml"), "format = 2").unwrap();
    fs::write(path("in/study.toml"), "iterations = 1").unwrap();
    assert_eq!(post(root.path(), &["in", "out"]).0, 0);
    assert_eq!(fs::read(path("out/confirmed/shop/suite.toml")).unwrap(), b"format = 2");
    assert_eq!(fs::read(path("out/study.toml")).unwrap(), b"iterations = 1");

    fs::write(path("out/study.toml"), "# mine").unwrap();
    let (code, printed) = post(root.path(), &["in", "out"]);
    assert!(code == 0 && printed.contains("out/study.toml is kept"), "{printed}");
    assert_eq!(fs::read(path("out/study.toml")).unwrap(), b"# mine");
}
