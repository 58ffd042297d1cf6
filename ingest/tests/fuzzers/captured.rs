//! Real output of each tool. A run in `tests/data/` has what it should give in `expected.json`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{fixtures, in_words, read, runs_in};

#[test]
fn every_fixture_gives_its_expected_counts() {
    for folder in runs_in(&fixtures()) {
        let run = wafp_ingest::read_run(&folder);
        let mut verdicts = BTreeMap::<_, u64>::new();
        for case in &run.cases {
            *verdicts.entry(in_words(&case.result)).or_default() += 1;
        }
        let got = json!({
            "status": run.metadata.status(),
            "requests": run.metadata.requests,
            "reports": run.metadata.reports,
            "verdicts": verdicts,
        });
        let expected = std::fs::read(folder.path.join("expected.json")).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        assert_eq!(got, expected, "{}", folder.name.display());
        assert_eq!(run.metadata.problems, [""; 0], "{}", folder.name.display());
    }
}

fn last_report(fixture: &str) -> String {
    let report = read(&fixtures().join(fixture)).reports.pop().unwrap();
    let request = report.request.unwrap();
    let body = request.body.unwrap_or_default();
    format!("{} {}: {} {body}", report.method.unwrap(), report.path.unwrap(), request.target)
}

#[test]
fn a_report_has_its_template_and_the_request_as_sent() {
    assert_eq!(last_report("restler-7"), "GET /stock/{sku}: /stock/fuzzstring ");
    assert_eq!(
        last_report("offat-trimmed"),
        r#"POST /recipes/scale: /recipes/scale {"days":17,"error":"O@^HIGjBW)","grams":76,"servings":74}"#
    );
    assert_eq!(last_report("cats-5"), "GET /reports/{day}: /reports/%20hY8do ");
    assert_eq!(
        last_report("schemathesis-3.19-pytest"),
        r#"POST /items: /items {"name": "", "quantity": 200}"#
    );
}

#[test]
fn a_linked_step_is_blamed_and_not_the_links_source() {
    let run = read(&fixtures().join("schemathesis-3.19-pytest-native"));
    assert_eq!(run.cases[0].path.as_deref(), Some("/items/{item_id}/label"));
}

#[test]
fn a_run_that_crashed_at_the_start_has_tested_nothing() {
    let tested = |name| read(&fixtures().join(name)).metadata.tested;
    assert_eq!(tested("schemathesis-4-crash"), Some(false));
    assert_eq!(tested("tnt_fuzzer-crash"), Some(true));
}
