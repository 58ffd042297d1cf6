//! Generated studies of processed runs, for the report's tests and its benchmark.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

pub const FUZZERS: [&str; 12] = [
    "api_fuzzer",
    "cats",
    "fuzz_lightyear",
    "got_swag",
    "restler",
    "schemathesis:AllChecks",
    "schemathesis:Default",
    "schemathesis:Negative",
    "schemathesis:StatefulNew",
    "schemathesis:StatefulOld",
    "swagger_conformance",
    "tnt_fuzzer",
];

pub const TARGETS: [&str; 18] = [
    "age_of_empires_2_api",
    "cccatalog_api",
    "covid19_japan_web_api",
    "disease_sh",
    "gitlab",
    "httpbin",
    "jupyter_server",
    "jupyterhub",
    "jupyterhub:Linked",
    "mailhog",
    "open_fec",
    "opentopodata",
    "otto_parser",
    "pslab_webapp",
    "pulpcore",
    "request_baskets",
    "request_baskets:Linked",
    "worklog",
];

const OPERATIONS: usize = 40;
const KINDS: [&str; 4] = ["KeyError", "ValueError", "OverflowError", "IntegrityError"];

/// One processed run. Its fields are the files' contents, for a test to change before writing.
pub struct Run {
    pub metadata: Value,
    pub cases: Vec<Value>,
    pub reports: Vec<Value>,
    pub events: Vec<Value>,
    pub tracebacks: Vec<Value>,
    pub traffic: Option<Value>,
    pub metrics: Option<Value>,
    pub coverage: Option<Value>,
}

impl Run {
    /// A complete run of ten seconds that found nothing.
    pub fn new(fuzzer: &str, target: &str, iteration: usize) -> Self {
        let metadata = json!({
            "fuzzer": fuzzer, "target": target, "run_id": iteration.to_string(), "duration": 10.0,
            "format": 1, "iteration": iteration, "status": "complete", "tested": true,
            "requests": 100, "failures": 0, "reports": 0, "problems": [],
        });
        Self {
            metadata,
            cases: vec![],
            reports: vec![],
            events: vec![],
            tracebacks: vec![],
            traffic: None,
            metrics: None,
            coverage: None,
        }
    }

    /// Sets a key of its metadata.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata[key] = value.into();
        self
    }

    /// Adds an event of the service's defect with this number, as Flask and Sentry would give it.
    pub fn finding(mut self, defect: usize, time: f64) -> Self {
        let serial = self.events.len();
        let frame = |filename: &str, function: &str, line: usize, in_app: bool| json!({"line_no": line, "col_no": null, "function": function, "filename": filename, "in_app": in_app});
        let frames = [
            frame("flask/app.py", "wsgi_app", 1511, false),
            frame("flask/app.py", "full_dispatch_request", 919, false),
            frame("flask/app.py", "full_dispatch_request", 917, false),
            frame("flask/app.py", "dispatch_request", 902, false),
            frame("service/views.py", &format!("handle_{defect}"), 100 + 10 * defect, true),
        ];
        let (kind, value) =
            (KINDS[defect % KINDS.len()], format!("no field {defect} in item {serial}"));
        let path = format!("/things{defect}/{serial}");
        self.events.push(json!({
            "event_id": format!("{:032x}", u128::from(time.to_bits()) * 0x9e37_79b9_7f4a_7c15 + serial as u128),
            "group_id": (2 * defect + serial % 2).to_string(),
            "title": format!("{kind}: {value}"), "message": "", "culprit": format!("handle_{defect}"),
            "transaction": format!("/things{defect}/{{id}}"), "method": "POST", "path": path,
            "exceptions": [[{"type": kind, "value": value, "stacktrace": {"frames": frames}}]],
            "metadata": {"type": kind, "value": value}, "time": time,
            "request": {
                "method": "POST", "target": path, "body": format!(r#"{{"size": {serial}}}"#),
                "headers": [["Accept", "*/*"], ["Content-Type", "application/json"], ["User-Agent", "fuzzer/1.0"]],
            },
        }));
        self
    }

    /// Adds each event's traceback to the log.
    fn logging(mut self) -> Self {
        for event in &self.events {
            let frames = event["exceptions"][0][0]["stacktrace"]["frames"].as_array().unwrap();
            let line = |frame: &Value| {
                let (file, line, function) =
                    (&frame["filename"], &frame["line_no"], &frame["function"]);
                format!(
                    "File {file}, line {line}, in {function}\nresponse = self.dispatch(request)\n"
                )
            };
            self.tracebacks.push(json!({
                "method": "POST", "path": event["path"], "title": event["title"], "time": event["time"],
                "traceback": frames.iter().map(line).collect::<String>(), "exceptions": event["exceptions"][0],
            }));
        }
        self
    }

    /// Adds a failing case that the fuzzer also reports.
    pub fn reporting(mut self, path: &str, kind: &str, status: u16) -> Self {
        let result = json!({"type": "failure", "kind": {"type": kind, "status_code": status}});
        let case = json!({"method": "POST", "path": path, "result": result, "status": status});
        self.reports.push(case.clone());
        self.cases.push(case);
        let count = self.reports.len();
        self.with("reports", count).with("failures", count)
    }

    /// Adds recorded traffic: for each request its operation and the first digit of its status.
    pub fn recording(mut self, requests: &[(usize, char)], gap_ms: u32) -> Self {
        let operation = |number: usize| {
            let first = |class| {
                let place = requests.iter().position(|request| *request == (number, class))? + 1;
                Some(json!({"number": place, "time": place as f64 * f64::from(gap_ms) / 1e3}))
            };
            let answers =
                json!({"2xx": 0, "3xx": 0, "4xx": 0, "5xx": 0, "other": 0, "unanswered": 0});
            let path = format!("/things{number}/{{id}}");
            json!({"method": "POST", "path": path, "answers": answers, "first_2xx": first('2'), "first_5xx": first('5')})
        };
        let kept = |(number, (operation, _)): (u32, &(usize, char))| {
            json!({
                "number": number, "time": f64::from(number * gap_ms) / 1e3, "latency": 0.01, "status": 500,
                "path": format!("/things{operation}/{{id}}"),
                "request": {"method": "POST", "target": format!("/things{operation}/1")},
            })
        };
        let failures: Vec<_> =
            (1..).zip(requests).filter(|(_, request)| request.1 == '5').map(kept).collect();
        let classes: String = requests.iter().map(|request| request.1).collect();
        self.traffic = Some(json!({
            "operations": (0..OPERATIONS).map(operation).collect::<Vec<_>>(),
            "recorded": {"classes": classes, "gaps_ms": vec![gap_ms; requests.len()], "failures": failures, "writes": []},
        }));
        self.with("requests", requests.len())
    }

    pub fn write(&self, root: &Path) -> PathBuf {
        let [fuzzer, target, iteration] =
            ["fuzzer", "target", "iteration"].map(|key| self.metadata[key].to_string());
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "");
        let folder = root.join(format!("{}-{}-{iteration}", plain(&fuzzer), plain(&target)));
        fs::create_dir_all(&folder).unwrap();
        let write = |name: &str, json: serde_json::Result<Vec<u8>>| {
            fs::write(folder.join(name), json.unwrap()).unwrap()
        };
        write("metadata.json", serde_json::to_vec(&self.metadata));
        write("fuzzer.json", serde_json::to_vec(&self.cases));
        write("deduplicated_cases.json", serde_json::to_vec(&self.reports));
        write("sentry.json", serde_json::to_vec(&self.events));
        write("target.json", serde_json::to_vec(&self.tracebacks));
        let optional = [
            ("traffic.json", &self.traffic),
            ("user_metrics.json", &self.metrics),
            ("coverage.json", &self.coverage),
        ];
        for (name, content) in optional.into_iter().filter(|(_, content)| content.is_some()) {
            write(name, serde_json::to_vec(content));
        }
        folder
    }
}

/// Writes twelve fuzzers on eighteen targets, with a few gaps and crashes. A run has about
/// `events` events with their tracebacks, and twice as many cases and requests.
pub fn write_paper(root: &Path, iterations: usize, events: usize) {
    (0..FUZZERS.len() * TARGETS.len() * iterations).into_par_iter().for_each(|number| {
        let (cell, iteration) = (number / iterations, number % iterations + 1);
        let (fuzzer, target) = (cell % FUZZERS.len(), cell / FUZZERS.len());
        let run = Run::new(FUZZERS[fuzzer], TARGETS[target], iteration);
        match (fuzzer, target) {
            (3, 4 | 14) | (10, 4) => return,
            (2, 1 | 7) | (11, 10) => run.with("status", "crashed").with("tested", false),
            _ => fuzz(run, fuzzer, target, events, fastrand::Rng::with_seed(number as u64)),
        }
        .write(root);
    });
}

fn fuzz(
    mut run: Run,
    fuzzer: usize,
    target: usize,
    events: usize,
    mut random: fastrand::Rng,
) -> Run {
    const SKILLS: [f64; 12] = [0.35, 0.55, 0.2, 0.08, 0.6, 0.9, 0.8, 0.7, 0.95, 0.85, 0.25, 0.15];
    let skill = SKILLS[fuzzer] * (0.7 + 0.3 * ((fuzzer * 7 + target * 5) % 11) as f64 / 10.0);
    let seconds = (40.0 + 30.0 * target as f64) * (0.3 + skill) * (0.8 + 0.4 * random.f64());
    let defects = 3 + target * 7 % 23;
    let is_found = |defect: &usize| {
        *defect == 0 || random.f64() < 2.0 * skill - 1.2 * *defect as f64 / defects as f64
    };
    let found: Vec<usize> = (0..defects).filter(is_found).collect();
    for &defect in &found {
        run = run.reporting(&format!("/things{defect}/{{id}}"), "server_error", 500);
    }
    for (kind, status) in
        [("response_conformance", 200), ("unexpected_status_code", 404), ("server_error", 503)]
    {
        for number in 0..random.usize(0..=(fuzzer + usize::from(status)) % 5) {
            run = run.reporting(&format!("/things{number}/{{id}}"), kind, status);
        }
    }
    let request = |_| {
        let operation = random.usize(0..OPERATIONS);
        let is_valid = random.f64() < skill - operation as f64 / 80.0;
        (
            operation,
            if !is_valid {
                '4'
            } else if operation > 36 && random.bool() {
                '5'
            } else {
                '2'
            },
        )
    };
    let mut requests: Vec<_> =
        (0..(events as f64 * (1.0 + 2.0 * skill)) as usize + 50).map(request).collect();
    for &defect in &found {
        let first = (requests.len() as f64 * random.f64().powi(2)) as usize;
        for _ in 0..events.div_ceil(found.len()) {
            requests.insert(random.usize(first..=requests.len()), (defect, '5'));
        }
    }
    let gap_ms = (1e3 * seconds / requests.len() as f64) as u32;
    for (number, (operation, class)) in (1..).zip(&requests) {
        if *class == '5' && found.contains(operation) {
            run = run.finding(*operation, f64::from(number * gap_ms + 1) / 1e3);
        }
    }
    run.cases.extend(requests.iter().map(|(operation, _)| {
        json!({"method": "POST", "path": format!("/things{operation}/{{id}}"), "result": {"type": "pass"}, "status": 200})
    }));
    let info = json!({
        "language": "Python", "framework": "Flask 3.1", "schema_version": "OpenAPI 3.0.3",
        "schema_origin": "generated", "validates_input": target.is_multiple_of(3),
    });
    let status = if random.u8(..50) == 0 { "truncated" } else { "complete" };
    run.logging()
        .recording(&requests, gap_ms)
        .with("duration", seconds)
        .with("status", status)
        .with("target_info", info)
}
