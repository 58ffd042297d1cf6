//! The metrics of a run's own `metrics.json`.

use std::fs;

use serde_json::{Value, json};

use crate::{Desk, files, finding};

/// Raw runs of 100 seconds on one target, each with its fuzzer and its `metrics.json`.
fn with_metrics(runs: impl IntoIterator<Item = (&'static str, Value)>) -> Desk {
    let desk = Desk::with([]);
    for (number, (fuzzer, metrics)) in runs.into_iter().enumerate() {
        let folder = desk.path(&format!("in/{fuzzer}-x-{number}"));
        fs::create_dir_all(folder.join("fuzzer")).unwrap();
        let metadata = json!({
            "fuzzer": fuzzer, "target": "x", "reader": "none", "run_id": number, "duration": 100,
        });
        fs::write(folder.join("metadata.json"), metadata.to_string()).unwrap();
        fs::write(folder.join("fuzzer/stdout.txt"), "done\n").unwrap();
        fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
    }
    desk
}

#[test]
fn a_number_and_a_curve_reach_every_table_test_and_figure() {
    let runs = [("a", 10), ("b", 20)].into_iter().flat_map(|(fuzzer, base)| {
        (1..=5).map(move |more| {
            let states = [[0, 0], [50, base], [100, base + more]];
            (fuzzer, json!({"mutants": base + more, "states": states}))
        })
    });
    let desk = with_metrics(runs);
    desk.report();
    assert_eq!(desk.data("runs", "", "mutants states states_auc")[0], "11 11 5.0");
    assert_eq!(desk.data("summary", "states", "mean rank"), ["13.0 2.0", "23.0 1.0"]);
    assert_eq!(desk.data("pairwise", "mutants", "p"), ["0.007936507936507936"]);
    assert_eq!(desk.data("samples", "states", "run time value")[1], "a-x-0 50.0 10.0");
    assert!(desk.text("tables/mean_ranks.csv").contains("\nMutants,2.00,1.00"));
    for name in ["mutants", "mutants_against_baseline", "states_auc"] {
        assert!(desk.path(&format!("out/tables/{name}.tex")).exists(), "{name}");
    }
    for name in ["states_over_time", "mutants_spread", "mutants_ranks"] {
        assert!(desk.path(&format!("out/figures/{name}.pdf")).exists(), "{name}");
    }

    desk.wafp("post in processed", 0);
    desk.wafp("report processed again", 0);
    assert!(files(&desk.path("out")) == files(&desk.path("again")));
}

#[test]
fn a_metric_has_its_own_title_and_direction() {
    let run = |fuzzer, curve: Value| {
        let mut run = finding(fuzzer, "x", 1, 0);
        let value = json!({"curve": curve});
        run.metrics =
            Some(json!({"gap": {"title": "Gap in ms", "lower_is_better": true, "value": value}}));
        run
    };
    let desk = Desk::with([run("a", json!([[2, 0.5], [5, -1.5]])), run("b", json!([[0, 0.25]]))]);
    desk.report();
    assert_eq!(desk.data("summary", "gap", "mean rank"), ["-1.5 1.0", "0.25 2.0"]);
    assert_eq!(desk.data("summary", "gap_auc", "mean rank"), ["-0.5 1.0", "0.25 2.0"]);
    assert!(desk.text("tables/gap.md").starts_with("**Gap in ms.**"));
    assert!(!desk.text("figures/gap_over_time.svg").contains("NaN"));
}

#[test]
fn a_run_without_the_metric_is_no_zero() {
    let desk =
        with_metrics([("a", json!({"states": [[50, 8]]})), ("a", json!({})), ("b", json!({}))]);
    desk.report();
    assert_eq!(desk.data("summary", "states", "fuzzer n mean"), ["a 1 8.0"]);
    assert_eq!(desk.data("summary", "states_auc", "fuzzer n mean"), ["a 1 4.0"]);
    assert!(desk.text("tables/states.csv").contains("n/a"));
}

#[test]
fn a_name_that_is_taken_is_named_and_replaces_nothing() {
    let metrics = json!({
        "Defects": 9, "status": 9, "lines_total": 9, "outcomes": 9, "own": [[1, 1]], "own_auc": 9,
    });
    let desk = with_metrics([("a", metrics)]);
    let warnings = desk.report().stderr;
    assert!(
        warnings.contains("of that name: Defects, lines_total, own_auc and status."),
        "{warnings}"
    );
    assert_eq!(desk.data("runs", "", "defects lines_total own_auc outcomes"), ["0  0.99 9"]);
    assert!(desk.text("tables/outcomes.md").starts_with("**Run outcomes."));
    assert!(desk.text("tables/outcomes_2.md").starts_with("**Outcomes."));
}
