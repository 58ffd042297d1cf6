//! Runs that share a name, but not a version or a build.

use serde_json::{Value, json};

use crate::{Desk, Run, finding};

/// A build whose files have the hash `names`, and whose images the hash `layers`.
fn build(names: &str, layers: &str) -> Value {
    json!({"names": names, "layers": layers})
}

fn of_fuzzer(iteration: usize, version: &str, names: &str, layers: &str) -> Run {
    let run = Run::new("f", "x", iteration).with("versions", json!({"fuzzer": version}));
    run.with("builds", json!({"fuzzer": build(names, layers)}))
}

fn names(runs: impl IntoIterator<Item = Run>) -> Vec<String> {
    let desk = Desk::with(runs);
    desk.report();
    desk.data("runs", "", "fuzzer target")
}

#[test]
fn two_versions_of_a_fuzzer_are_two_samples() {
    let desk = Desk::with_case("two-versions");
    let printed = desk.wafp("report in out --baseline chain@0.1", 0);
    assert_eq!(desk.data("summary", "defects", "fuzzer n"), ["chain@0.1 2", "chain@0.2 2"]);
    assert!(printed.stderr.contains("of one fuzzer: chain@0.1 and chain@0.2."));
}

#[test]
fn one_edition_keeps_its_name() {
    let built_elsewhere = of_fuzzer(2, "1.0", "aaaa", "2222");
    let runs = [of_fuzzer(1, "1.0", "aaaa", "1111"), built_elsewhere, Run::new("f", "x", 3)];
    assert_eq!(names(runs), ["f x"; 3]);
    assert_eq!(names([Run::new("f", "x", 1).with("label", "only")]), ["f x"]);
}

#[test]
fn an_edit_under_the_same_version_is_told_by_its_label_or_its_hash() {
    let runs = || [of_fuzzer(1, "1.0", "aaaa", "1111"), of_fuzzer(2, "1.0", "bbbb", "2222")];
    assert_eq!(names(runs()), ["f@1.0+aaaa x", "f@1.0+bbbb x"]);
    let [old, new] = runs();
    assert_eq!(names([old, new.with("label", "new")]), ["f@1.0 x", "f@new x"]);
}

#[test]
fn an_edit_of_a_mounted_file_is_another_build() {
    let mounting = |iteration, hash: &str| {
        let build = json!({"names": "aaaa", "layers": "1111", "inputs": hash});
        Run::new("f", "x", iteration).with("builds", json!({"fuzzer": build}))
    };
    assert_eq!(names([mounting(1, "old"), mounting(2, "new")]), ["f@aaaa x", "f@aaaa.2 x"]);
}

#[test]
fn a_run_of_unknown_version_joins_neither_of_two() {
    let runs =
        [of_fuzzer(1, "1", "aa", "11"), of_fuzzer(2, "2", "bb", "22"), Run::new("f", "x", 3)];
    assert_eq!(names(runs), ["f@1 x", "f@2 x", "f x"]);
}

#[test]
fn labels_that_no_build_explains_keep_the_fuzzers_runs_apart() {
    let labelled =
        |iteration, label: &str| of_fuzzer(iteration, "1", "aa", "11").with("label", label);
    assert_eq!(names([labelled(1, "slow"), labelled(2, "fast")]), ["f@slow x", "f@fast x"]);
}

#[test]
fn two_builds_of_a_target_are_two_targets_but_one_service() {
    let run = |fuzzer, iteration, label: &str, defects| {
        let builds = json!({"target": build(label, label)});
        finding(fuzzer, "x", iteration, defects).with("builds", builds).with("label", label)
    };
    let desk = Desk::with([
        run("f", 1, "before", 3),
        run("g", 1, "before", 2),
        run("f", 2, "after", 1),
        run("g", 2, "after", 0),
    ]);
    assert!(desk.report().stderr.contains("of one target: x@after and x@before."));
    let wanted = ["x@after f 1.0", "x@after g 0.0", "x@before f 3.0", "x@before g 2.0"];
    assert_eq!(desk.data("summary", "defects", "target fuzzer mean"), wanted);
    assert_eq!(desk.data("defects", "", "service"), ["x"; 3]);
    assert_eq!(desk.data("friedman", "defects", "targets"), ["1"]);
}
