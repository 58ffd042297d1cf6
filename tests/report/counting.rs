//! Which runs count, and what they come to.

use std::fs;

use serde_json::{Value, json};

use crate::{Desk, Run, files, finding};

fn crashed(run: Run, tested: bool) -> Run {
    run.with("status", "crashed").with("tested", tested)
}

#[test]
fn a_run_that_tested_nothing_is_no_zero() {
    let desk = Desk::with([
        finding("a", "x", 1, 3),
        crashed(finding("a", "x", 2, 1), true),
        crashed(finding("a", "x", 3, 0), false),
        finding("a", "x", 4, 9).with("status", "truncated"),
        finding("a", "x", 5, 0).with("status", "target_failed"),
        finding("a", "x", 6, 0).recording(&[], 1),
        finding("a", "x", 7, 0).reporting("/things0/{id}", "server_error", 500),
    ]);
    let printed = desk.report();
    let wanted = ["true 3", "true 1", "false 0", "false 9", "false ", "false ", "false "];
    assert_eq!(desk.data("runs", "", "counted defects"), wanted);
    assert_eq!(desk.data("summary", "defects", "n mean"), ["2 2.0"]);
    assert!(desk.text("tables/defect_identity.csv").ends_with("\nx,3,3,3,3,3\n"));
    assert!(printed.stderr.contains("traffic is empty: a-x-6."), "{}", printed.stderr);
    assert!(printed.stderr.contains("not downloaded: a-x-7."));

    desk.wafp("report in out --exclude-crashed", 0);
    assert_eq!(desk.data("summary", "defects", "n mean"), ["1 3.0"]);
}

#[test]
fn a_crash_ranks_last_and_a_gap_has_no_rank() {
    let desk = Desk::with([
        finding("a", "x", 1, 4),
        finding("b", "x", 1, 2),
        crashed(Run::new("c", "x", 1), false),
        finding("a", "x:Linked", 1, 1),
        finding("b", "x:Linked", 1, 5),
        finding("c", "x:Linked", 1, 0),
        finding("a", "y", 1, 1),
        finding("b:Default", "y", 1, 1),
        finding("c", "y", 1, 0),
        finding("d", "z", 1, 2),
    ]);
    let printed = desk.report();
    let wanted = "\
Target,a,a rank,b,b rank,c,c rank,d,d rank,Total,Lead,Ratio
x,4.0,1,2.0,2,crash,3,–,,4,2.0,2.00
x:Linked,1.0,2,5.0,1,0.0,3,–,,5,4.0,5.00
y,1.0,1.5,1.0,1.5,0.0,3,–,,1,tie,
z,–,,–,,–,,2.0,1,2,,
Total,5,,6,,0,,2,,8,,
Mean rank,1.25,,1.75,,3.00,,,,,,
Friedman,\"χ²(2) = 3.71, p = 0.156\",,,,,,,,,,
";
    assert_eq!(desk.text("tables/defects.csv"), wanted);
    let caption = desk.text("tables/defects.md");
    assert!(caption.contains("leaving out x:Linked and z") && caption.contains("without d"));
    assert!(
        printed.stdout.contains("*4.0 (1)") && printed.stdout.contains("too few runs"),
        "{}",
        printed.stdout
    );
}

#[test]
fn what_a_tool_cannot_say_is_unknown() {
    let silent = finding("b", "x", 1, 1).with("failures", Value::Null).with("reports", Value::Null);
    let told = finding("a", "x", 1, 2).reporting("/p", "server_error", 503).reporting(
        "/q",
        "use_after_free",
        200,
    );
    let desk = Desk::with([told.reporting("/r", "use_after_free", 200), silent]);
    desk.report();
    assert_eq!(desk.data("runs", "", "defects bare_5xx reports"), ["2 1 3", "1  "]);
    assert_eq!(desk.text("tables/reports_per_defect.csv"), "Target,a,b\nx,1.5,n/a\nAll,1.5,\n");
    let kinds = "Kind,a,b\nServer error,1.0,n/a\nUse after free,2.0,n/a\nAll,3.0,n/a\n";
    assert_eq!(desk.text("tables/reports_by_kind.csv"), kinds);
}

#[test]
fn runs_that_found_nothing_do_not_stand_in_for_those_without_times_or_groups() {
    let traffic = [(0, '2'); 3];
    let mut vague = finding("a", "x", 1, 1).recording(&traffic, 1000);
    (vague.events[0]["time"], vague.events[0]["group_id"]) = (Value::Null, Value::Null);
    let desk = Desk::with([
        vague,
        Run::new("a", "x", 2).recording(&traffic, 1000),
        Run::new("b", "x", 1).recording(&traffic[..1], 1000),
    ]);
    desk.report();
    assert_eq!(desk.data("summary", "defects", "fuzzer mean"), ["a 0.5", "b 0.0"]);
    assert_eq!(desk.data("summary", "defects_auc", "fuzzer"), ["b"]);
    assert_eq!(desk.data("summary", "defects_equal_requests", "fuzzer"), ["b"]);
    assert!(desk.data("summary", "defects_by_group", "fuzzer").is_empty());
}

#[test]
fn traffic_is_compared_over_time_and_at_equal_requests() {
    let short = [(0, '2'), (1, '4')];
    let long = [(0, '4'), (0, '5'), (1, '2'), (2, '2'), (1, '5')];
    let desk = Desk::with([
        Run::new("a", "x", 1).recording(&short, 1000),
        Run::new("b", "x", 1).recording(&long, 1000).finding(0, 2.01).finding(1, 5.01),
    ]);
    desk.report();
    let whole = "requests accepted operations_2xx operations_5xx operations_5xx_auc";
    assert_eq!(desk.data("runs", "", whole), ["2 0.5 1 0 0.0", "5 0.4 2 2 1.3"]);
    let early =
        "operations_2xx_equal_requests operations_5xx_equal_requests defects_equal_requests";
    assert_eq!(desk.data("runs", "", early), ["1 0 0", "0 1 1"]);
}

#[test]
fn a_fuzzer_that_gives_up_early_does_not_look_fast() {
    let quitters = (1..=3).map(|iteration| Run::new("a", "x", iteration).with("duration", 0.5));
    let finders = (1..=4).map(|iteration| finding("b", "x", iteration, 1));
    let desk = Desk::with(quitters.chain(finders).chain([finding("a", "x", 4, 1)]));
    let printed = desk.report();
    let columns = "fuzzer hits n median_time restricted_mean_time baseline";
    assert_eq!(desk.data("hits", "", columns), ["a 1 4  7.75 b", "b 4 4 1.0 1.0 b"]);
    let wanted = "Target,Defect,a Rate,a Interval,a p,b Rate,b Interval\n\
        x,D1 KeyError: no field 0 i…,25,5–70,0.143,100,51–100\n";
    assert_eq!(desk.text("tables/hit_rates.csv"), wanted);
    assert!(printed.stdout.contains("b is never significantly ahead or behind"));
    assert!(desk.wafp("report in out --baseline c", 2).stderr.contains("which are a and b"));
}

#[test]
fn a_miss_is_censored_early_only_if_its_run_had_less_time_than_others() {
    let stopped = |fuzzer, iteration, status: &str, seconds: u32| {
        let budget = json!({"seconds": seconds, "requests": 100});
        let run = Run::new(fuzzer, "x", iteration).with("duration", 2.0);
        run.with("status", status).with("budget", budget)
    };
    let cell = |fuzzer, status, seconds| {
        let misses = (1..=3).map(move |iteration| stopped(fuzzer, iteration, status, seconds));
        misses.chain([stopped(fuzzer, 4, "complete", 60).with("duration", 5.0).finding(0, 4.0)])
    };
    let cells = [cell("a", "budget", 60), cell("b", "budget", 2), cell("c", "target_died", 60)];
    let desk = Desk::with(cells.into_iter().flatten());
    desk.report();
    let times = desk.data("hits", "", "fuzzer median_time restricted_mean_time");
    assert_eq!(times, ["a  46.0", "b 4.0 4.0", "c 4.0 4.0"]);
}

#[test]
fn finding_a_bare_answer_does_not_decide_whether_a_run_has_a_count() {
    let only_reports = |run: Run| run.with("failures", Value::Null);
    let silent = |run: Run| only_reports(run).with("reports", Value::Null);
    let answer = |run: Run| run.reporting("/p", "server_error", 503);
    let desk = Desk::with([
        only_reports(answer(Run::new("a", "x", 1))),
        only_reports(Run::new("a", "x", 2)),
        silent(answer(Run::new("b", "x", 1))),
        silent(Run::new("b", "x", 2)),
        silent(Run::new("b", "y", 1)),
    ]);
    assert!(desk.report().stderr.contains("no errors from x,"));
    assert_eq!(desk.data("summary", "bare_5xx", "fuzzer n mean"), ["a 2 0.5"]);
    let table = desk.text("tables/bare_5xx.csv");
    assert!(table.contains("\ny,–,,n/a,\n"), "{table}");
}

#[test]
fn a_run_that_is_there_twice_counts_once() {
    let desk = Desk::with([finding("a", "x", 1, 1)]);
    finding("a", "x", 1, 1).write(&desk.path("in/backup"));
    finding("a", "x", 1, 3).with("run_id", "another").write(&desk.path("in/later"));
    assert!(desk.report().stderr.contains("Passed over 1 folder"));
    assert_eq!(desk.data("runs", "", "run defects"), ["a-x-1 1", "later/a-x-1 3"]);
}

#[test]
fn an_unreadable_run_is_named_and_the_rest_is_written() {
    let desk =
        Desk::with([finding("a", "x", 1, 1), finding("a", "x", 2, 1), finding("a", "x", 3, 1)]);
    fs::write(desk.path("in/a-x-2/sentry.json"), "[{").unwrap();
    fs::write(desk.path("in/a-x-3/metadata.json"), "").unwrap();
    let errors = desk.wafp("report in out", 1).stderr;
    assert!(
        errors.contains("error: a-x-2: sentry.json: ") && errors.contains("a-x-3/metadata.json"),
        "{errors}"
    );
    assert_eq!(
        desk.data("runs", "", "status counted defects"),
        ["complete true 1", "unreadable false "]
    );
}

#[test]
fn rules_change_the_counts() {
    let desk = Desk::with([finding("a", "x", 1, 3)]);
    desk.report();
    let ids = desk.data("defects", "", "defect");
    let rules = format!(
        "[defects.{}]\nname = 'Named'\nmerge = ['{}']\n[defects.{}]\nignore = true",
        ids[0], ids[1], ids[2]
    );
    fs::write(desk.path("defects.toml"), rules).unwrap();
    desk.wafp("report in out --defects defects.toml", 0);
    assert_eq!(desk.data("defects", "", "title"), ["Named"]);
    assert_eq!(desk.data("runs", "", "defects"), ["1"]);
}

#[test]
fn raw_and_processed_runs_give_the_same_bytes_on_any_number_of_threads() {
    let desk = Desk::with([]);
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/study");
    for (name, bytes) in files(&fixtures) {
        let path = desk.path("both/raw").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    desk.wafp("post both/raw both/processed", 0);
    desk.wafp("report both/raw out -j 3", 0);
    desk.wafp("report both/processed again -j 1", 0);
    assert!(desk.data("defects", "", "defect").len() > 1);
    assert!(files(&desk.path("out")) == files(&desk.path("again")));
    desk.wafp("report both again", 0);
    assert!(files(&desk.path("out/data")) == files(&desk.path("again/data")));
}

#[test]
fn what_a_run_cost_is_in_its_row() {
    let round = json!({"seed": 1, "start": 0.0, "duration": 5.0, "exit_code": 0});
    let usage = json!({
        "fuzzer": {"cpu_seconds": 1.5, "peak_memory": 1000},
        "target": {"cpu_seconds": 7.0, "peak_memory": 2000},
    });
    let recorded = Run::new("a", "x", 1).with("rounds", vec![round; 2]).with("usage", usage);
    let desk = Desk::with([recorded, Run::new("a", "x", 2)]);
    desk.report();
    let columns =
        "rounds fuzzer_cpu_seconds fuzzer_peak_memory target_cpu_seconds target_peak_memory";
    assert_eq!(desk.data("runs", "", columns), ["2 1.5 1000 7.0 2000", "    "]);
}
