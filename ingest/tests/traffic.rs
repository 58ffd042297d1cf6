//! Recorded traffic and schemas, from a raw run to `traffic.json`.

use std::fs;

use serde_json::{Value, json};
use wafp_formats::{Moment, ProcessedRun, Recorded, Traffic};

const START: &str = "2026-01-01T00:00:00Z";

fn process(files: &[(&str, &str)]) -> ProcessedRun {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("mine-shop-1");
    fs::create_dir_all(folder.join("fuzzer")).unwrap();
    fs::create_dir_all(folder.join("target")).unwrap();
    let metadata = json!({"fuzzer": "mine", "target": "shop", "run_id": 1, "started_at": START});
    fs::write(folder.join("metadata.json"), metadata.to_string()).unwrap();
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
    }
    let find = |path: &std::path::Path| {
        wafp_formats::find_runs(path, &Default::default()).unwrap().runs.remove(0)
    };
    let run = wafp_ingest::read_run(&find(&folder));
    run.write(&root.path().join("out/mine-shop-1")).unwrap();
    assert_eq!(ProcessedRun::read(&find(&root.path().join("out"))).unwrap().traffic, run.traffic);
    run
}

/// A line such as the relay writes, `ms` into the run.
fn line(ms: i64, request: &str, status: impl Into<Value>) -> String {
    let (method, target) = request.split_once(' ').unwrap();
    let time = START.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_millis(ms);
    let mut line = json!({"format": 1, "time": time, "method": method, "target": target,
        "status": status.into(), "latency": 0.001});
    if method != "GET" || line["status"].as_u64().is_none_or(|status| status >= 500) {
        line["request"] = json!({"method": method, "target": target, "body": "sent"});
        line["response"] = json!({"body": "got"});
    }
    format!("{line}\n")
}

fn traffic(schema: &str, lines: &[String]) -> Traffic {
    process(&[("schema.json", schema), ("traffic.jsonl", &lines.concat())]).traffic.unwrap()
}

/// The operations that these requests cover if each gets a 200.
fn covered(schema: &str, requests: &[&str]) -> Vec<String> {
    let lines: Vec<_> = requests.iter().map(|request| line(0, request, 200)).collect();
    let operations = traffic(schema, &lines).operations.into_iter();
    let covered = operations.filter(|operation| operation.first_2xx.is_some());
    covered.map(|operation| format!("{} {}", operation.method, operation.path)).collect()
}

fn problems_of(run: &ProcessedRun, file: &str) -> Vec<String> {
    run.metadata.problems.iter().filter(|problem| problem.starts_with(file)).cloned().collect()
}

const SHOP: &str = r#"{"swagger": "2.0", "basePath": "/api/", "paths": {
    "/items": {"get": {}, "post": {}, "parameters": []},
    "/items/{id}": {"get": {}},
    "x-note": {"get": {}}}}"#;

#[test]
fn requests_are_numbered_by_their_start_and_counted_by_operation() {
    let lines = [
        line(1500, "GET /api/items/7?full=1", 500),
        line(1000, "POST /api/items", 201),
        line(1600, "GET /api/items/8", 200),
        line(1700, "GET /elsewhere", Value::Null),
        line(1800, "GET /api/items/9", 404),
        line(1900, "POST /api/items", 201),
        line(2000, "GET /api/items", Value::Null).replacen('{', r#"{"error":"unreachable","#, 1),
    ];
    let run = process(&[("schema.json", SHOP), ("traffic.jsonl", &lines.concat())]);
    assert_eq!((run.metadata.requests, run.metadata.tested), (Some(6), Some(true)));
    let Traffic { operations, recorded } = run.traffic.unwrap();
    let recorded = recorded.unwrap();
    assert_eq!(recorded.classes, "252-42");
    assert_eq!(recorded.gaps_ms, [1000, 500, 100, 100, 100, 100]);
    let [list, create, read] = &operations[..] else { panic!("{operations:?}") };
    assert_eq!((list.first_2xx, create.answers.accepted, read.answers.rejected), (None, 2, 1));
    assert_eq!(read.first_5xx, Some(Moment { number: 2, time: 1.5 }));
    assert_eq!(read.first_2xx, Some(Moment { number: 3, time: 1.6 }));
    let failures: Vec<_> =
        recorded.failures.iter().map(|f| (f.number, f.path.as_deref())).collect();
    assert_eq!(failures, [(2, Some("/items/{id}")), (4, None)]);
    assert_eq!(recorded.writes.iter().map(|write| write.number).collect::<Vec<_>>(), [1]);
}

#[test]
fn no_record_an_empty_one_and_noise_are_three_things() {
    assert_eq!(process(&[]).traffic, None);

    let unrecorded = process(&[("schema.json", SHOP)]);
    assert_eq!(unrecorded.metadata.requests, None);
    let Traffic { operations, recorded } = unrecorded.traffic.unwrap();
    assert_eq!((operations.len(), recorded), (3, None));

    let empty = process(&[("traffic.jsonl", "")]);
    assert_eq!((empty.metadata.requests, empty.metadata.tested), (Some(0), Some(false)));
    assert_eq!(empty.traffic.unwrap().recorded, Some(Recorded::default()));

    let newer = line(0, "GET /", 200).replace(r#""format":1"#, r#""format":2"#);
    let noise = process(&[("traffic.jsonl", &newer)]);
    assert_eq!(
        problems_of(&noise, "traffic"),
        ["traffic.jsonl, line 1: format 2 needs a newer wafp"]
    );
    assert_eq!((noise.metadata.requests, noise.traffic.unwrap().recorded), (None, None));
}

#[test]
fn a_cut_line_or_a_broken_schema_costs_only_itself() {
    let whole = line(0, "GET /api/items", 500);
    let record = format!("{whole}{}", &whole[..30]);
    let run = process(&[("schema.json", &SHOP[..50]), ("traffic.jsonl", &record)]);
    assert_eq!(problems_of(&run, "traffic.jsonl, line 2").len(), 1);
    assert_eq!(problems_of(&run, "schema.json").len(), 1);
    assert_eq!(run.traffic.unwrap().recorded.unwrap().failures.len(), 1);
}

#[test]
fn only_the_stated_or_the_usual_base_path_leads_to_an_operation() {
    let stated = ["GET /api/items/1", "GET http://shop/api/items/2", "GET /admin/items"];
    assert_eq!(covered(SHOP, &stated), ["GET /items/{id}"]);
    let other = ["GET /v2/items/1", "POST /v2/items", "GET /api/admin/items", "PUT /v2/items"];
    assert_eq!(covered(SHOP, &other), ["POST /items", "GET /items/{id}"]);
    assert_eq!(covered(SHOP, &["GET /items"]), ["GET /items"]);
}

const YAML: &str = "\u{feff}openapi: 3.1.0
servers:
  - url: https://{host}/shop/v{major}/
    variables: {host: {default: example.org}, major: {default: 2}}
paths:
  /: {get: &plain {responses: {200: {a: 99999999999999999999999, ~: .nan}}, x-none: ~}}
  /{slug}:
    $ref: '#/components/pathItems/a~1page'
    delete: *plain
  /files/{name}.json:
    servers: [{url: /cdn}]
    get: {maximum: .inf, minimum: -99999999999999999999999, a: 1, a: 2}
  /far: {$ref: 'other.yaml#/far'}
  /loop: {$ref: '#/paths/~1loop'}
components:
  pathItems:
    a/page: {get: *plain}
";

#[test]
fn openapi_3_in_yaml_has_servers_and_references() {
    let requests = ["GET /shop/v2", "GET /shop/v2/about", "GET /cdn/files/a.json"];
    let wanted = ["GET /", "GET /files/{name}.json", "GET /{slug}"];
    let run = process(&[("schema.yaml", YAML)]);
    let problems = [
        "schema.yaml, /far: other.yaml#/far is not in this file, so its operations are unknown",
        "schema.yaml, /loop: its `$ref`s go round in a circle",
    ];
    assert_eq!(problems_of(&run, "schema"), problems);
    assert_eq!(run.traffic.unwrap().operations.len(), 4);
    assert_eq!(covered(YAML, &requests), wanted);
    assert_eq!(covered(&YAML.replace('\n', "\r\n"), &requests), wanted);
}

#[test]
fn a_long_run_keeps_every_failure_and_the_writes_that_lead_to_one() {
    let mut lines: Vec<_> = (0..12_000).map(|ms| line(ms, "POST /api/items", 201)).collect();
    lines.extend((12_000..12_100).map(|ms| line(ms, "GET /api/items/1", 500)));
    let Recorded { failures, writes, .. } = traffic(SHOP, &lines).recorded.unwrap();
    assert_eq!(failures.iter().filter(|failure| failure.request.body.is_some()).count(), 100);
    assert_eq!(failures.iter().filter(|failure| failure.response.is_some()).count(), 50);
    assert!(writes.iter().map(|write| write.number).eq((1..=10_000).chain(11_981..=12_000)));
}

#[test]
fn a_rejected_request_is_kept_only_if_the_service_crashed_around_it() {
    let lines = [line(100, "POST /api/items", 404), line(900, "POST /api/items", 404)].concat();
    let log = "web_1 | 2026-01-01T00:00:00.902000000Z panic: runtime error: nil pointer\n\
               web_1 | 2026-01-01T00:00:00.902000000Z \n\
               web_1 | 2026-01-01T00:00:00.902000000Z goroutine 7 [running]:\n\
               web_1 | 2026-01-01T00:00:00.902000000Z main.create(0x0)\n\
               web_1 | 2026-01-01T00:00:00.902000000Z \t/app/main.go:12 +0x1d\n";
    let run = process(&[("traffic.jsonl", &lines), ("target/stdout.txt", log)]);
    let Recorded { near_crashes, writes, .. } = run.traffic.unwrap().recorded.unwrap();
    let kept =
        Vec::from_iter(near_crashes.iter().map(|it| (it.number, it.request.body.as_deref())));
    assert_eq!((kept, writes.len()), (vec![(2, Some("sent"))], 0));
}
