//! Tracebacks that name no request, and the answers that belong to them.

use serde_json::json;
use wafp_dedupe::{Refusal, Source};
use wafp_formats::ProcessedRun;

use crate::{findings, run, run_with, sample};

const TRACE: &str =
    "Traceback (most recent call last):\n  File \"/app/shop.py\", line 7, in share\nKeyError: 1\n";

/// `T` is a bare traceback, `U` one of Uvicorn's, and `a500` the access line of `GET /a`.
fn log(words: &str) -> String {
    let text = |word: &str| match word.split_at(1) {
        ("T", _) => TRACE.into(),
        ("U", _) => format!("ERROR:    Exception in ASGI application\n{TRACE}"),
        ("F", path) => format!("ERROR in app: Exception on /{path} [GET]\n{TRACE}"),
        ("D", path) => format!("Internal Server Error: /{path}\n{TRACE}"),
        (path, status) => format!("127.0.0.1 - - \"GET /{path}?n=0 HTTP/1.1\" {status} -\n"),
    };
    words.split(' ').map(text).collect()
}

fn requests(run: &ProcessedRun) -> String {
    let parts = run.log_failures.iter().flat_map(|it| [&it.method, &it.path]);
    parts.map(|part| part.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

/// A run with `log` at `second` into it, and a request at each `(second, path, status)`.
fn recorded(
    log: &str,
    second: f64,
    answers: &[(f64, &str, u16)],
    events: serde_json::Value,
) -> ProcessedRun {
    let stamp = |second: f64| format!("2027-01-01T00:00:{second:012.9}Z");
    let log: String =
        log.lines().map(|line| format!("web-1 | {} {line}\n", stamp(second))).collect();
    let exchange = |(second, path, status): &(f64, &str, u16)| {
        let exchange = json!({
            "format": 1, "time": stamp(*second), "latency": 0.5, "status": status,
            "method": "GET", "target": path, "request": {"method": "GET", "target": path},
        });
        format!("{exchange}\n")
    };
    let metadata =
        json!({"fuzzer": "any", "target": "shop", "started_at": stamp(0.0), "events": events});
    let traffic: String = answers.iter().map(exchange).collect();
    run_with(log, "", &[("metadata.json", &metadata.to_string()), ("traffic.jsonl", &traffic)])
}

#[test]
fn a_traceback_takes_the_request_of_its_access_line() {
    for (words, wanted) in [
        ("a200 T b500 T c500", "GET /b GET /c"),
        ("a500 T b500 T c200", "GET /a GET /b"),
        ("a503 T b500 c200 T d500", "GET /b GET /d"),
        ("a500 U b200 U c500 d500 U", "GET /a GET /c GET /d"),
        ("a200 U b500 U", "- - GET /b"),
        ("a200 U b503", "- -"),
        ("a500 b200 T c200 d500", "- -"),
        ("Fa a500 T", "GET /a - -"),
        ("Da a500 Db c500", "GET /a - /b"),
    ] {
        assert_eq!(requests(&run(log(words), "")), wanted, "{words}");
    }
    let django = run(sample("django.log"), "").log_failures;
    assert!(django.iter().all(|failure| failure.method.as_deref() == Some("GET")));
}

#[test]
fn a_traceback_takes_the_one_recorded_failure_of_its_time() {
    let answers = [(1.0, "/a?n=0", 500), (3.0, "/b", 500), (3.1, "/c", 500)];
    let at = |second| recorded(TRACE, second, &answers, json!(null));
    let path_at = |second| {
        let run = findings(&[&at(second)], "").runs.remove(0);
        run.occurrences.into_iter().find(|it| it.source == Source::Log)?.path
    };
    assert_eq!([1.2, 1.52, 2.5].map(path_at), [Some("/a".into()), Some("/a".into()), None]);
    let found = findings(&[&at(1.2)], "");
    let listed =
        Vec::from_iter(found.defects.iter().map(|it| (it.source, &*it.requests[0].target)));
    assert_eq!(
        listed,
        [(Source::Log, "/a?n=0"), (Source::Response, "/b"), (Source::Response, "/c")]
    );
}

#[test]
fn recorded_answers_are_bare_once_for_each_operation_and_status() {
    let answers = [(1.0, "/a", 200), (2.0, "/a?n=1", 503), (3.0, "/a", 503), (4.0, "/a", 500)];
    let found = findings(&[&recorded("", 0.0, &answers, json!(null))], "");
    let run = &found.runs[0];
    let rows = Vec::from_iter(
        run.occurrences.iter().map(|it| (&*found.defects[it.defect].title, it.time)),
    );
    assert_eq!(rows, [("503 from GET /a", Some(2.0)), ("500 from GET /a", Some(4.0))]);
    assert_eq!((run.counts.defects, run.bare_5xx, run.refusal), (0, 2, None));
}

#[test]
fn a_run_with_empty_traffic_is_refused() {
    let found = findings(&[&recorded("", 0.0, &[], json!(null)), &run("", "")], "");
    assert_eq!([0, 1].map(|at| found.runs[at].refusal), [Some(Refusal::NoTraffic), None]);
}

#[test]
fn a_run_whose_events_the_runner_collected_misses_none_unless_it_says_so() {
    let failing = run(log("Fa"), "");
    let outcome = |events| {
        let silent = recorded("", 0.0, &[(1.0, "/a", 500)], events);
        let found = findings(&[&silent, &failing], "").runs.remove(0);
        let told = silent.metadata.problems.iter().any(|it| it.contains("3 of the service's"));
        (found.bare_5xx, found.refusal, told)
    };
    let missing = Some(Refusal::EvidenceMissing);
    assert_eq!(outcome(json!({"stored": 0, "lost": 0})), (1, None, false));
    assert_eq!(outcome(json!({"stored": 0, "lost": 3})), (0, missing, true));
    assert_eq!(outcome(json!(null)), (0, missing, false));
}
