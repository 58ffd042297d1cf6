//! Code coverage.

use serde_json::json;

use crate::{Desk, Run};

/// Gives a run its coverage. Each file has a letter for each of its lines, and one for each branch
/// of its first line: `s` for start-up, `g` for gained and `-` for missed. All is gained after five
/// of the run's ten seconds.
pub fn covering(mut run: Run, files: &[(&str, &str, &str)]) -> Run {
    let (mut records, mut gained_lines, mut gained_branches) = (Vec::new(), 0, 0);
    for (path, lines, branches) in files {
        records.push(json!({
            "path": path,
            "lines": {"at": Vec::from_iter(1..=lines.len()), "reach": lines},
            "branches": {"at": vec![1; branches.len()], "reach": branches},
        }));
        gained_lines += lines.matches('g').count();
        gained_branches += branches.matches('g').count();
    }
    let has_branches = files.iter().any(|(_, _, branches)| !branches.is_empty());
    run.coverage = Some(json!({
        "files": records,
        "lines_over_time": [[0, 0], [5, gained_lines]],
        "branches_over_time": has_branches.then_some([[0, 0], [5, gained_branches]]),
    }));
    run
}

/// `b` reaches line 2 of the settings at start-up, so `a` is not alone there.
pub fn two_fuzzers() -> Vec<Run> {
    let run = |fuzzer, iteration, settings, views, branches| {
        let files = [("shop/settings.py", settings, ""), ("shop/views.py", views, branches)];
        covering(Run::new(fuzzer, "x", iteration), &files)
    };
    vec![
        run("a", 1, "sg", "sgg---", "g-"),
        run("a", 2, "s-", "s-ggg-", "gg"),
        run("b", 1, "ss", "sg---g", "--"),
        run("b", 2, "ss", "sggggg", "gg").with("status", "truncated"),
    ]
}

#[test]
fn lines_and_branches_are_metrics_like_any_other() {
    let desk = Desk::with(two_fuzzers());
    assert!(desk.report().stdout.contains("Lines gained: a ranks first on x; next: b."));
    let lines = desk.data("runs", "", "lines lines_share lines_auc lines_startup lines_total");
    assert_eq!(lines[..3], ["3 0.375 1.5 2 8", "3 0.375 1.5 2 8", "2 0.25 1.0 3 8"]);
    let branches = desk.data("runs", "", "branches branches_share branches_startup branches_total");
    assert_eq!(branches[..3], ["1 0.5 0 2", "2 1.0 0 2", "0 0.0 0 2"]);
    assert_eq!(desk.data("pairwise", "branches_auc", "a12"), ["1.0"]);
    let table = desk.text("tables/lines.csv");
    assert!(
        table.starts_with("Target,a,a rank,b,b rank,Start-up,Total\nx,3.0,1,2.0,2,2,8\n"),
        "{table}"
    );
    assert!(desk.path("out/figures/branches_over_time.pdf").exists());
}

#[test]
fn counted_runs_are_joined_into_each_fuzzers_union() {
    let desk = Desk::with(two_fuzzers());
    desk.report();
    assert_eq!(desk.text("tables/lines_alone.csv"), "Target,a,a gained,b,b gained\nx,3,5,1,2\n");
    let alone =
        ["a shop/views.py 3", "a shop/views.py 4", "a shop/views.py 5", "b shop/views.py 6"];
    assert_eq!(desk.data("lines_alone", "", "fuzzer file line"), alone);
    let files =
        desk.data("coverage_files", "", "fuzzer file lines lines_alone lines_total branches");
    assert_eq!(files[..2], ["a shop/settings.py 1 0 2 0", "a shop/views.py 4 3 6 2"]);
    let wanted = "TN:b\nSF:shop/views.py\nBRDA:1,0,0,0\nBRDA:1,0,1,0\nBRF:2\nBRH:0\n\
        DA:1,1\nDA:2,1\nDA:3,0\nDA:4,0\nDA:5,0\nDA:6,1\nLF:6\nLH:3\nend_of_record\n";
    assert!(desk.text("coverage/x-b.lcov").ends_with(wanted));

    desk.wafp("report in out -f a", 0);
    assert!(!desk.path("out/coverage/x-b.lcov").exists());
    assert_eq!(desk.data("coverage_files", "", "lines lines_alone"), ["1 ", "4 "]);
}

#[test]
fn runs_that_list_different_files_are_joined_by_path_and_line() {
    let desk = Desk::with([
        covering(Run::new("a", "x", 1), &[("b.js", "g-", "")]),
        covering(Run::new("a", "x", 2), &[("a.js", "g", ""), ("b.js", "--g", "")]),
    ]);
    desk.report();
    let files = desk.data("coverage_files", "", "file lines lines_total branches");
    assert_eq!(files, ["a.js 1 1 ", "b.js 2 3 "]);
    assert_eq!(desk.data("runs", "", "lines branches branches_total"), ["1  ", "2  "]);
}

#[test]
fn unknown_coverage_is_never_zero() {
    let mut runs = two_fuzzers();
    runs.extend([Run::new("a", "x", 3), Run::new("c", "x", 1), Run::new("a", "y", 1)]);
    let desk = Desk::with(runs);
    assert!(desk.report().stderr.contains("leave out a-x-3 and c-x-1, whose coverage is unknown"));
    assert_eq!(desk.data("summary", "lines", "fuzzer n mean"), ["a 2 3.0", "b 1 2.0"]);
    assert_eq!(desk.data("summary", "lines_auc", "fuzzer n"), ["a 2", "b 1"]);
    assert!(desk.text("tables/lines_alone.csv").ends_with("x,3,5,1,2,n/a\ny,n/a,,–,,–\n"));
    assert!(!desk.path("out/coverage/x-c.lcov").exists());
}
