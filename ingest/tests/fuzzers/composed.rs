//! Outcomes that no captured run has. Their output is composed here, after the tools' sources.

use std::fs;

use serde_json::{Value, json};
use wafp_formats::{ProcessedRun, Status};

use crate::{in_words, read};

fn run_with(metadata: Value, files: &[(&str, &str)]) -> ProcessedRun {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("metadata.json"), metadata.to_string()).unwrap();
    for (name, text) in files {
        let path = folder.path().join("fuzzer").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    read(folder.path())
}

fn run(fuzzer: &str, files: &[(&str, &str)]) -> ProcessedRun {
    run_with(json!({"fuzzer": fuzzer, "target": "shop"}), files)
}

#[track_caller]
fn assert_read(run: &ProcessedRun, status: Status, verdicts: &[&str]) {
    let got: Vec<_> = run.cases.iter().map(|case| in_words(&case.result)).collect();
    assert_eq!(got, verdicts);
    assert_eq!(run.metadata.status(), status);
}

fn traceback(exception: &str) -> String {
    format!("Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n{exception}\n")
}

#[test]
fn api_fuzzer_transport_errors_are_no_passes() {
    let test = |number: u8, warnings: &str| {
        format!(
            "1 [INFO] kitty: Current test: {number}\n\
             1 [INFO] kitty: Request URL : b'GET' http://h/a\nb?q\n{warnings}"
        )
    };
    let failed =
        |reason| format!("1 [ERROR] kitty: {reason}\n1 [WARNING] kitty: Test 0 status: failed\n");
    let log = [
        test(0, &failed("Request failed, reason: (28, 'timed out')")),
        test(1, &failed("Request failed, reason: (52, 'Empty reply')")),
        test(2, "1 [WARNING] kitty: Failed to parse http response code\n"),
        test(3, ""),
        test(4, ""),
    ]
    .concat();
    let verdicts = ["failure request_timeout", "error internal", "error internal", "pass"];
    let killed = run("api_fuzzer", &[("stdout.txt", &log)]);
    assert_read(&killed, Status::Truncated, &verdicts);
    assert_eq!(killed.cases[0].path.as_deref(), Some("/a\nb"));

    let log = log + "1 [ERROR] kitty: Error occurred while fuzzing: x\nFailure count: 3\n";
    let verdicts = [&verdicts[..], &["error internal"]].concat();
    assert_read(&run("api_fuzzer", &[("stdout.txt", &log)]), Status::Crashed, &verdicts);
}

#[test]
fn api_fuzzer_is_not_taken_for_verbose_by_what_a_warning_quotes() {
    let log = "1 [WARNING] APIFuzzer.FuzzerTarget: Invalid header: PATH_INFO\n";
    assert_read(&run("api_fuzzer", &[("stdout.txt", log)]), Status::Complete, &[]);
    let log = format!("1 [   INFO] APIFuzzer.Fuzzer: Starting\n{log}");
    assert_read(&run("api_fuzzer", &[("stdout.txt", &log)]), Status::Truncated, &[]);
}

#[test]
fn cats_numbers_for_no_answer_are_no_statuses() {
    let test = |fuzzer, code: u16, details| {
        let response = json!({"responseCode": code, "httpMethod": "GET"});
        json!({"fuzzer": fuzzer, "result": "error", "resultDetails": details, "response": response})
            .to_string()
    };
    let files = [
        ("cats-report/Test2.json", &*test("EmptyBody", 954, "")),
        ("cats-report/Test3.json", &test("EmptyBody", 953, "")),
        ("cats-report/Test10.json", &test("PathCaseLinter", 999, "")),
        ("cats-report/Test11.json", &test("SqlInjectionInFields", 200, "The payload is reflected")),
        ("cats-report/cats-summary-report.js", r#"var summary = {"totalTests": 4}"#),
    ];
    let run = run("cats", &files);
    let verdicts = [
        "failure request_timeout",
        "error internal",
        "recommendation",
        "failure sql_injection_in_fields",
    ];
    assert_read(&run, Status::Complete, &verdicts);
    assert_eq!(run.metadata.requests, Some(1));
}

#[test]
fn restler_reads_every_part_and_loses_no_answer_to_an_unanswered_request() {
    let log = |lines: &[&str]| -> String {
        lines.iter().map(|line| format!("2021-01-01 10:00:00.000: {line}\n\n")).collect()
    };
    let send = r"Sending: 'GET /a/1 HTTP/1.1\r\n\r\n'";
    let ninth = log(&[send, "Reached max req_timeout_sec of 30.", send, "Connection reset", send]);
    let tenth = log(&[
        "Received: 'HTTP/1.1 429 Wait'",
        "Retrying request",
        r#"Sending: "GET /a/it's HTTP/1.1\r\n\r\n""#,
        r#"Received: "HTTP/1.1 502 It's bad""#,
    ]);
    let files = [
        ("Compile/grammar.py", "# Endpoint: /a/{id}, method: Get\n"),
        ("FuzzLean/EngineStdOut.txt", "Done.\n"),
        ("FuzzLean/RestlerResults/experiment1/logs/network.testing.5.9.txt", &ninth),
        ("FuzzLean/RestlerResults/experiment1/logs/network.testing.5.10.txt", &tenth),
    ];
    let run = run("restler", &files);
    let verdicts = ["failure request_timeout", "error internal", "failure server_error 502"];
    assert_read(&run, Status::Complete, &verdicts);
    assert_eq!((run.cases[2].path.as_deref(), run.metadata.requests), (Some("/a/{id}"), Some(4)));
}

const RESTLER_FILES: [(&str, &str); 2] = [
    ("Test/EngineStdOut.txt", "Done.\n"),
    (
        "Test/RestlerResults/experiment1/logs/network.testing.5.1.txt",
        "2021-01-01 10:00:07.500: Sending: 'GET /a HTTP/1.1\\r\\n'\n",
    ),
];

#[test]
fn restler_counts_the_time_that_it_compiled_unless_its_clock_is_in_another_zone() {
    for (start, time) in [("10:00:00Z", 7.5), ("10:00:00+01", 0.0), ("10:00:00-01", 0.0)] {
        let metadata = json!({"fuzzer": "restler", "target": "shop", "duration": 60,
            "started_at": format!("2021-01-01T{start}")});
        assert_eq!(run_with(metadata, &RESTLER_FILES).cases[0].time, Some(time), "{start}");
    }
}

#[test]
fn a_bug_whose_file_cannot_exist_costs_only_its_request() {
    for name in ["a\0.txt", &"a".repeat(300)] {
        let entry = format!("main_driver_500 - Bug was reproduced - {name}\n");
        let index = ("Test/RestlerResults/experiment1/bug_buckets/bug_buckets.txt", &*entry);
        let run = run("restler", &[&RESTLER_FILES[..], &[index]].concat());
        assert_eq!((run.metadata.status(), run.metadata.reports), (Status::Complete, Some(1)));
    }
}

#[test]
fn a_wfc_report_names_its_codes_and_gives_a_duration_that_the_metadata_lacks() {
    let fault = |code| json!({"operationId": "GET:/a", "faultCategories": [{"code": code}]});
    let faults = json!({"foundFaults": [fault(101), fault(300), fault(950)]});
    let report = json!({"schemaVersion": "0.7.0", "faults": faults, "executionTimeInSeconds": 61});
    let files = [("report.json", &*report.to_string())];
    let run = run("evomaster", &files);
    let kinds = [
        "failure http_status_no_non_standard_codes",
        "failure security_sql_injection",
        "failure wfc_0.7.0_950",
    ];
    assert_read(&run, Status::Complete, &kinds);
    assert_eq!(run.metadata.raw.duration, Some(61.0));
    let timed = run_with(json!({"fuzzer": "evomaster", "target": "shop", "duration": 70}), &files);
    assert_eq!(timed.metadata.raw.duration, Some(70.0));
}

#[test]
fn wfc_codes_are_read_by_their_version() {
    let report = |version| {
        let fault = |operation, code| json!({"operationId": operation, "faultCategories": [{"code": code}]});
        let covered = json!([{"endpointId": "GET:/a:b", "httpStatus": [null, 500, 503]}]);
        let faults = [fault("GET:/a:b", 100), fault("GET:/a:b", 100), fault("PUT:/c", 200)];
        json!({
            "schemaVersion": version,
            "faults": {"foundFaults": faults},
            "problemDetails": {"rest": {"evaluatedHttpCalls": 9, "coveredHttpStatus": covered}},
        })
        .to_string()
    };
    for (version, kind) in [
        ("0.6.0", "failure wfc_0.6.0_200"),
        ("0.7.0", "failure response_conformance"),
        ("0.10.0", "failure response_conformance"),
    ] {
        let run = run("evomaster", &[("generated_tests/report.json", &report(version))]);
        let fault = "failure server_error 500";
        assert_read(&run, Status::Complete, &[fault, fault, kind, "failure server_error 503"]);
        assert_eq!((run.cases[0].path.as_deref(), run.metadata.reports), (Some("/a:b"), Some(2)));
    }
}

#[test]
fn raft_bugs_are_read_in_the_words_of_each_tool() {
    let line = |kind, message: Value| {
        format!(
            "{}\n",
            json!({"EventType": kind, "Message": message, "Time": "2021-01-01T00:00:00Z"})
        )
    };
    let bug = |details: Value| line("BugFound", json!({"BugDetails": details}));
    let events = [
        line("JobStatus", json!({"state": "Running", "details": "a bare string"})),
        bug(
            json!({"alert": "SQL Injection", "Instance0-method": "GET", "Instance0-uri": "http://h/a?b"}),
        ),
        bug(json!({"name": "POST (201) /b"})),
        bug(json!({"BugBucket": "main_driver_500_1.txt"})),
        line("BugFound", Value::Null),
        line("JobStatus", json!({"state": "Error", "metrics": {"TotalRequestCount": 7}})),
    ];
    let metadata = json!({"fuzzer": "ZAP", "target": "shop", "reader": "raft"});
    let run = run_with(metadata, &[("raft-events.jsonl", &events.concat())]);
    let verdicts = ["failure sql_injection", "failure tool_finding", "failure server_error 500"];
    assert_read(&run, Status::Crashed, &verdicts);
    let paths: Vec<_> = run.reports.iter().map(|report| report.path.as_deref()).collect();
    assert_eq!(paths, [Some("/a"), Some("/b"), None]);
    assert_eq!((run.metadata.requests, run.metadata.problems.len()), (Some(7), 1));
}

#[test]
fn a_tool_stopped_before_its_list_has_an_unknown_number_of_reports() {
    let metadata = json!({"fuzzer": "evomaster", "target": "shop", "status": "budget"});
    let run = run_with(metadata, &[("stdout.txt", "* Consumed search budget: 40%\n")]);
    assert_read(&run, Status::Budget, &[]);
    assert_eq!((run.metadata.reports, run.metadata.failures), (None, None));
}

#[test]
fn a_tool_that_exits_before_its_end_mark_has_crashed() {
    let metadata = json!({"fuzzer": "schemathesis", "target": "shop", "status": "complete"});
    let run = run_with(metadata, &[("out.jsonl", "{\"event_type\": \"Initialized\"}\n")]);
    assert_read(&run, Status::Crashed, &[]);
}

#[test]
fn a_fuzzer_without_a_reader_is_complete_and_says_so() {
    let run = run("novel", &[("report.json", r#"{"its": "own format"}"#)]);
    assert_read(&run, Status::Complete, &[]);
    assert_eq!(run.metadata.problems, ["fuzzer: there is no reader for the fuzzer `novel`"]);
}

#[test]
fn schemathesis_4_tells_two_statuses_apart_and_sees_the_target_die() {
    let failure = json!({"failure": {"type": "ServerError", "operation": "GET /a"}});
    let check =
        json!([{"name": "not_a_server_error", "status": "failure", "failure_info": failure}]);
    let scenario = |status: u16| {
        json!({"FuzzScenarioFinished": {"recorder": {
            "cases": {"x": {"value": {"method": "GET", "path": "/a"}}},
            "checks": {"x": check},
            "interactions": {"x": {"response": {"status_code": status}}},
        }}})
    };
    let end = json!({"EngineFinished": {"stop_reason": "server_unavailable"}});
    let log = format!("{}\n{}\n{}\n{end}\n", scenario(500), scenario(500), scenario(503));
    let run = run("schemathesis4", &[("ndjson-1.ndjson", &log)]);
    assert_eq!((run.metadata.status(), run.metadata.reports), (Status::TargetDied, Some(2)));
}

#[test]
fn an_interrupted_schemathesis_3_is_not_complete() {
    let log = "{\"event_type\": \"Interrupted\"}\n{\"event_type\": \"Finished\"}\n";
    assert_read(&run("schemathesis", &[("out.jsonl", log)]), Status::Truncated, &[]);
}

#[test]
fn swagger_conformance_keeps_each_failure_of_one_operation() {
    let example = "Falsifying example: single_operation_test()\n";
    let stdout = [
        example,
        &traceback("AssertionError: Response code 500 not in {200}"),
        example,
        &traceback("KeyError: 'content-type'"),
        "Validation failed of operation: Operation(id='a', method='get', path='/a', params={})\n",
        &traceback("hypothesis.errors.MultipleFailures: Hypothesis found 2 distinct failures."),
        "Validation failed of operation: Operation(id='b', method='get', path='/b', params={})\n",
        &traceback("hypothesis.errors.Unsatisfiable: Unable to satisfy assumptions"),
        &traceback("Exception: 2 operation(s) failed conformance tests"),
    ];
    let verdicts =
        ["failure server_error 500", "failure missing_content_type", "error unsatisfiable"];
    let run = run("swagger_conformance", &[("stdout.txt", &stdout.concat())]);
    assert_read(&run, Status::Complete, &verdicts);
}

#[test]
fn swagger_fuzzer_transport_errors_and_flaky_failures() {
    let example = "Falsifying example: f()\nCurl command: curl -i -X GET -d '' 'https://h/a?b'\n";
    let (lost, flaky) = ("requests.exceptions.ConnectionError: x", "hypothesis.errors.Flaky: x");
    let stdout = [example, &traceback(lost), example, &traceback(flaky)].concat();
    let run = run("swagger_fuzzer", &[("stdout.txt", &stdout)]);
    assert_read(&run, Status::Complete, &["error internal", "error flaky"]);
    assert_eq!(run.cases[0].path.as_deref(), Some("/a"));
}

#[test]
fn got_swag_does_not_judge_another_operations_response() {
    let stdout = "Got Swag?\n    GET /a Monkey Test:\n      ✓ monkeyAuth()\n      1) monkeyTest()\n      \
        2) validate()\n\n  1 passing (2s)\n  2 failing\n\n  \
        1) Got Swag? s: GET /a Monkey Test: monkeyTest():\n     Error: Timeout of 2000ms exceeded\n  \
        2) Got Swag? s: GET /a Monkey Test: validate():\n     \
        Error: done() invoked with non-Error: Unexpected response status 500\n";
    let verdicts = ["pass", "failure request_timeout", "error internal"];
    assert_read(&run("got_swag", &[("stdout.txt", stdout)]), Status::Complete, &verdicts);
}

#[test]
fn fuzz_lightyear_names_its_plugins_finding_by_the_schemas_operation() {
    let stdout = "shop E\n Test Failures \n shop.get_order [IDORPlugin] \nRequest Sequence:\n[]\n \
        1 failed, 2 warnings in 0.1 seconds \n";
    let verdicts = ["failure object_level_authorization_violation"];
    let schema = r#"{"paths": {"/orders/{id}": {"get": {"operationId": "get-order"}}}}"#;
    let run = run("fuzz_lightyear", &[("stdout.txt", stdout), ("../schema.json", schema)]);
    assert_read(&run, Status::Complete, &verdicts);
    assert_eq!(run.reports[0].path.as_deref(), Some("/orders/{id}"));
}

#[test]
fn fuzzy_swagger_keeps_what_came_before_a_crash() {
    let open = "DEBUG:root:Checking path: /a, http method: get\n";
    let answer = "DEBUG:urllib3.connectionpool:http://h \"GET //a HTTP/1.1\" 500 2\n";
    let stdout = [open, answer, "DEBUG:root:------------------\n", open, &traceback("KeyError: 1")];
    let verdicts = ["failure server_error 500", "error internal"];
    assert_read(
        &run("fuzzy_swagger", &[("stdout.txt", &stdout.concat())]),
        Status::Crashed,
        &verdicts,
    );
}

#[test]
fn tnt_fuzzer_reads_a_description_of_two_lines_and_a_refused_schema() {
    let rows = "Fetching open API from: s\nget | http://h/a |-| 200 | All is\nwell | {} | curl\n";
    assert_read(&run("tnt_fuzzer", &[("stdout.txt", rows)]), Status::Complete, &["pass"]);
    let refusal =
        "None | s |-| 000 | Specification: no version | |\nError: Severe schema validation error\n";
    assert_read(&run("tnt_fuzzer", &[("stdout.txt", refusal)]), Status::Crashed, &["error schema"]);
}
