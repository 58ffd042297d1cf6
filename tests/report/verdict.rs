//! `--fail-if-worse`, and the recipe that `docs/verdict.md` gives for it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Desk, Run};

const GATE: &str =
    "report in out --baseline f@old --fail-if-worse defects --fail-if-worse operations_2xx";

/// Runs that reach about so many operations, and find no defect.
fn reaching(label: &str, operations: usize, runs: usize) -> Vec<Run> {
    let first = 10 * usize::from(label.as_bytes()[0]);
    let run = |number: usize| {
        let requests = Vec::from_iter((0..operations + number % 2).map(|it| (it, '2')));
        Run::new("f", "x", first + number).with("label", label).recording(&requests, 10)
    };
    (0..runs).map(run).collect()
}

fn against_old(runs: Vec<Run>) -> Desk {
    Desk::with(reaching("old", 25, 5).into_iter().chain(runs))
}

#[test]
fn a_fall_in_any_named_metric_fails_and_is_among_the_findings() {
    let desk = against_old(reaching("new", 12, 5));
    let verdict = desk.wafp(GATE, 1).stdout;
    assert!(
        verdict.starts_with("### Failed: worse than f\\@old in 1 of 2 comparisons\n"),
        "{verdict}"
    );
    let row = verdict.lines().nth(4).unwrap().replace(' ', "");
    assert_eq!(row, "|**worse**|operations\\_2xx|x|f\\@new|25.4(5)|12.4(5)|0.00|0.010||");
    assert_eq!(desk.text("verdict.md"), verdict);
    desk.wafp("report in out --baseline f@old --fail-if-worse defects", 0);

    let findings = desk.wafp("report in out --baseline f@old", 0).stdout;
    let finding = findings.lines().find(|line| line.starts_with("Operations that gave a 2xx: "));
    assert!(finding.unwrap().ends_with(": f@new has 12.4 to its 25.4 on x."), "{findings}");
    assert!(!desk.path("out/verdict.md").exists());
}

#[test]
fn an_equal_or_a_better_fuzzer_passes() {
    for (operations, result) in [(25, "| no difference shown"), (30, "| better")] {
        let verdict = against_old(reaching("new", operations, 5)).wafp(GATE, 0).stdout;
        assert!(verdict.starts_with("### Passed") && verdict.contains(result), "{verdict}");
    }
}

#[test]
fn what_cannot_be_told_is_never_a_pass() {
    let changed = |change: fn(Run) -> Run| reaching("new", 25, 5).into_iter().map(change).collect();
    // Five runs against four can differ, but not after Holm's adjustment for six pairs.
    let many = ["a", "b", "c"].into_iter().flat_map(|label| reaching(label, 25, 4)).collect();
    for (runs, result) in [
        (reaching("new", 25, 2), "**too few runs**"),
        (many, "**too few runs**"),
        (changed(|run| run.with("status", "crashed").with("tested", false)), "**crashed**"),
        (changed(|run| run.with("status", "truncated")), "**no value**"),
        (changed(|run| Run { traffic: None, ..run }), "**no value**"),
    ] {
        let verdict = against_old(runs).wafp(GATE, 1).stdout;
        assert!(verdict.starts_with("### Failed") && verdict.contains(result), "{verdict}");
    }
    let alone = against_old(Vec::new());
    let verdict = alone.wafp("report in out --baseline f --fail-if-worse defects", 1).stdout;
    assert!(verdict.contains("no other fuzzer"), "{verdict}");
    let error = alone.wafp("report in out --baseline f --fail-if-worse defect", 2).stderr;
    assert!(error.contains("the metrics are defects, "), "{error}");
    assert!(alone.wafp("report in out --fail-if-worse defects", 2).stderr.contains("--baseline"));
}

#[test]
fn where_lower_is_better_a_rise_is_worse() {
    let desk = Desk::with([]);
    let rows: String = (1..=4).map(|run| format!("x,old,{run}\nx,new,1{run}\n")).collect();
    fs::write(desk.path("runs.csv"), format!("target,fuzzer,cost\n{rows}")).unwrap();
    let gate = "compare runs.csv out --metric cost --baseline old --fail-if-worse cost";
    desk.wafp(gate, 0);
    desk.wafp(&format!("{gate} --lower-is-better"), 1);
}

/// The first block of this language in the manual's page.
fn documented(language: &str) -> String {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/verdict.md"));
    let page = page.unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

#[test]
#[ignore = "needs actionlint"]
fn the_documented_workflow_is_valid() {
    let desk = Desk::with([]);
    fs::write(desk.path("verdict.yml"), documented("yaml")).unwrap();
    let output =
        Command::new("actionlint").arg(desk.path("verdict.yml")).output().expect("actionlint");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

/// Runs the workflow's steps that call wafp, as GitHub does. Gives whether all succeeded, and the
/// summary of the job.
fn run_workflow(desk: &Desk) -> (bool, String) {
    let workflow = wafp_formats::yaml_to_json(&documented("yaml")).unwrap();
    let workflow: serde_json::Value = serde_json::from_slice(&workflow).unwrap();
    let steps = workflow["jobs"]["verdict"]["steps"].as_array().unwrap();
    let scripts = steps.iter().filter_map(|step| step["run"].as_str());
    let programs = Path::new(env!("CARGO_BIN_EXE_wafp")).parent().unwrap();
    let summary = desk.path("summary.md");
    fs::write(&summary, "").unwrap();
    let has_passed = scripts.filter(|script| script.starts_with("wafp ")).all(|script| {
        let mut shell = Command::new("bash");
        shell.args(["-e", "-c", script]).current_dir(desk.path(""));
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("GITHUB_STEP_SUMMARY", &summary).status().unwrap().success()
    });
    (has_passed, fs::read_to_string(summary).unwrap())
}

#[test]
#[ignore = "needs Docker"]
fn the_documented_workflow_passes_an_unchanged_fuzzer_and_fails_a_weakened_one() {
    let desk = Desk::with([]);
    for side in ["before", "after"] {
        desk.wafp(&format!("new fuzzer mytool --catalog {side}/ci/catalog"), 0);
    }
    // The least that can be tested.
    let study =
        documented("toml").replace("iterations = 10", "iterations = 4").replace("2000", "40");
    fs::write(desk.path("after/ci/study.toml"), study).unwrap();
    let (has_passed, summary) = run_workflow(&desk);
    assert!(has_passed && summary.starts_with("### Passed"), "{summary}");

    let program = desk.path("after/ci/catalog/fuzzers/mytool/fuzz.py");
    let source = fs::read_to_string(&program).unwrap();
    fs::write(program, source.replace("choices(paths,", "choices(paths[:1],")).unwrap();
    // The runs of the base commit are kept, which saves making them again.
    for iteration in 1..=4 {
        fs::remove_dir_all(desk.path(&format!("runs/mytool@after-pantry-{iteration}"))).unwrap();
    }
    let (has_passed, summary) = run_workflow(&desk);
    assert!(!has_passed && summary.starts_with("### Failed: worse"), "{summary}");
    assert!(desk.path("runs/study.toml").exists());
}
