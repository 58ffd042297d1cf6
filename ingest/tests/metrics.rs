//! A run's own metrics and its code coverage, from a raw run to a processed one.

use std::fs;
use std::path::Path;

use serde_json::json;
use wafp_formats::{MetricValue, Point, ProcessedRun, Reach, Tally};

/// A run of 100 seconds that began at the Unix time 1800000000, with a second round after 60.
fn process(files: &[(&str, &str)]) -> ProcessedRun {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("mine-shop-1");
    let metadata = json!({
        "fuzzer": "mine", "target": "shop", "reader": "none", "duration": 100,
        "started_at": "2027-01-15T08:00:00Z",
        "rounds": [
            {"seed": 1, "start": 0, "duration": 59, "exit_code": 0},
            {"seed": 2, "start": 60, "duration": 40, "exit_code": 0},
        ],
    });
    let metadata = metadata.to_string();
    let always = [
        ("metadata.json", &metadata[..]),
        ("fuzzer/stdout.txt", ""),
        ("rounds/2/stdout.txt", ""),
        ("target/stdout.txt", ""),
    ];
    for (name, text) in always.iter().chain(files) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let find = |path: &Path| wafp_formats::find_runs(path, &Default::default()).unwrap().runs;
    let run = wafp_ingest::read_run(&find(&folder)[0]);
    run.write(&root.path().join("out/mine-shop-1")).unwrap();
    let stored = ProcessedRun::read(&find(&root.path().join("out"))[0]).unwrap();
    assert_eq!((&stored.metrics, &stored.coverage), (&run.metrics, &run.coverage));
    run
}

fn curve(points: &[(u32, u32)]) -> Vec<(f64, f64)> {
    points.iter().map(|&(seconds, value)| (seconds.into(), value.into())).collect()
}

#[test]
fn numbers_curves_and_descriptions_are_read() {
    let run = process(&[(
        "metrics.json",
        "\u{feff}{\"mutants\": 14, \"states\": [[50, 10], [0, 0]], \"unknown\": null,\r\n\
         \"memory\": {\"value\": 0.1, \"title\": \"NaN \\\"MB\\\"\", \"lower_is_better\": true}}",
    )]);
    assert_eq!(run.metadata.problems, [""; 0]);
    assert_eq!(Vec::from_iter(run.metrics.keys()), ["memory", "mutants", "states"]);
    assert_eq!(run.metrics["mutants"].value, MetricValue::Number(14.0));
    assert_eq!(run.metrics["states"].value, MetricValue::Curve(curve(&[(0, 0), (50, 10)])));
    assert_eq!(run.metrics["memory"].title.as_deref(), Some("NaN \"MB\""));
    assert!(run.metrics["memory"].lower_is_better && !run.metrics["mutants"].lower_is_better);
}

#[test]
fn a_bad_metric_is_named_and_costs_only_itself() {
    for (member, cause) in [
        (r#""x": "14""#, r#"`x`: "14" is neither a number nor a curve"#),
        (r#""x": NaN"#, r#"`x`: "NaN" is neither"#),
        (r#""x": 1e999"#, "`x`: number out of range"),
        (r#""x": [[1, -1.7e308]]"#, "`x`: -1.7e308 is beyond 1e150"),
        (r#""x": []"#, "`x`: the curve has no points"),
        (r#""x": [1, 2]"#, "`x`: 1 is not a pair"),
        (r#""x": [[1, -Infinity]]"#, "is not a pair"),
        (r#""x": [[-1, 2]]"#, "`x`: the time -1 is negative"),
        (r#""x": [[1800000000000, 2]]"#, "is not in seconds"),
        (r#""x": {"value": 1, "titel": ""}"#, "`x`: unknown field `titel`"),
        (r#""x": 1, "x": 2"#, "`x`: the file has this name twice"),
        (r#""../x": 1"#, "`../x`: a name is up to 64"),
    ] {
        let run = process(&[("metrics.json", &format!(r#"{{{member}, "good": 1}}"#))]);
        assert_eq!(Vec::from_iter(run.metrics.keys()), ["good"], "{member}");
        let [problem] = &run.metadata.problems[..] else { panic!("{:?}", run.metadata.problems) };
        assert!(
            problem.starts_with("metrics.json, metric") && problem.contains(cause),
            "{problem}"
        );
    }
    for text in ["[1]", r#"{"x": 1"#, r#"{"x": 1} {"x": 2}"#, ""] {
        let run = process(&[("metrics.json", text)]);
        assert!(run.metrics.is_empty() && run.metadata.problems[0].starts_with("metrics.json: "));
    }
}

#[test]
fn a_fuzzer_and_a_target_write_metrics_too() {
    let rows = r#"{"rows": [[1799999990, 1], [1799999999, 2], [1800000030, 5]], "states": 2}"#;
    let run =
        process(&[("fuzzer/metrics.json", r#"{"states": 1}"#), ("target/metrics.json", rows)]);
    assert_eq!(run.metrics["rows"].value, MetricValue::Curve(curve(&[(0, 2), (30, 5)])));
    assert_eq!(run.metrics["states"].value, MetricValue::Number(1.0));
    let taken = "target/metrics.json, metric `states`: fuzzer/metrics.json has taken this name";
    assert_eq!(run.metadata.problems, [taken]);
}

#[test]
fn rounds_are_joined_only_by_a_stated_rule() {
    let round = |number: u32| {
        let metrics = json!({
            "sent": {"value": [[10, number]], "across_rounds": "sum"},
            "depth": {"value": number, "across_rounds": "max"},
            "states": number,
        });
        metrics.to_string()
    };
    let run = process(&[("fuzzer/metrics.json", &round(5)), ("rounds/2/metrics.json", &round(3))]);
    assert_eq!(run.metrics["sent"].value, MetricValue::Curve(curve(&[(10, 5), (70, 8)])));
    assert_eq!(run.metrics["depth"].value, MetricValue::Number(5.0));
    assert!(!run.metrics.contains_key("states"));
    assert!(run.metadata.problems[0].contains("`states`: several rounds wrote it"));
}

const START_UP: &str = "TN:startup\nSF:a.py\nDA:1,1\nDA:2,0\nDA:3,0\nDA:4,0\nDA:5,0\n\
    BRDA:2,0,0,0\nBRDA:2,0,1,0\nend_of_record\nSF:b.py\nDA:1,0\nend_of_record\n";

#[test]
fn coverage_is_gained_at_its_first_hit_after_start_up() {
    let later = "TN:ms_100400\nSF:a.py\nDA:2,9\nDA:4,1\nend_of_record\n\
        TN:ms_2000\nSF:a.py\nDA:1,7\nDA:2,1\nDA:3,1\nBRDA:2,0,1,1\nend_of_record\n";
    let run = process(&[("coverage.lcov", &format!("{START_UP}{later}"))]);
    let coverage = run.coverage.unwrap();
    assert_eq!(coverage.lines(), Tally { start_up: 1, gained: 3, total: 6 });
    assert_eq!(coverage.branches(), Some(Tally { start_up: 0, gained: 1, total: 2 }));
    assert_eq!(coverage.files[0].branches[1], Point { line: 2, index: 1, reach: Reach::Gained });
    assert_eq!(coverage.lines_over_time, curve(&[(0, 0), (2, 2), (100, 3)]));
    assert_eq!(coverage.branches_over_time, Some(curve(&[(0, 0), (2, 1)])));
}

#[test]
fn coverage_that_is_in_doubt_is_unknown() {
    assert_eq!(process(&[]).coverage, None);
    let only_lines = process(&[("coverage.lcov", "TN:startup\nSF:a\nDA:1,1\nend_of_record")]);
    assert_eq!(only_lines.coverage.unwrap().branches(), None);
    for (file, text, cause) in [
        ("coverage.lcov", "", "no record with the test name `startup`"),
        ("coverage.lcov", "TN:ms_1\nSF:a\nDA:1,1\nend_of_record", "no record with the test name"),
        ("coverage.lcov", "SF:a\nDA:1,1\nend_of_record", "is neither `startup` nor a time"),
        ("coverage.lcov", &START_UP[..30], "line 4: expected DA"),
        ("coverage-failure.txt", "no probe ran\n", "coverage is unknown: no probe ran"),
    ] {
        let run = process(&[(file, text)]);
        assert_eq!(run.coverage, None);
        assert!(run.metadata.problems[0].contains(cause), "{:?}", run.metadata.problems);
    }
}
