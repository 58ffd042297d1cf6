//! OFFAT writes `results.json` at its end, with a row for each request that it sent.

use std::collections::BTreeMap;

use heck::ToSnakeCase;
use serde::Deserialize;
use serde_json::Value;
use url::{Position, Url};
use wafp_formats::{Case, ErrorKind, Request, Status, Verdict, path_of};

use super::{Reading, ReportSource, console};
use crate::input::json::{self, Str};
use crate::input::{Problems, RunPath};

/// The start of a test's name, and the kind of failure that the test finds.
const KINDS: [(&str, &str); 8] = [
    ("UnSupported HTTP Method", "undocumented_method"),
    ("SQLi", "sql_injection"),
    ("OS Command Injection", "command_injection"),
    ("XSS", "cross_site_scripting"),
    ("SSTI", "template_injection"),
    ("BOLA", "broken_object_authorization"),
    ("BOPLA", "mass_assignment"),
    ("Missing Authentication", "missing_authentication"),
];

#[derive(Deserialize)]
struct Results<'a> {
    #[serde(borrow)]
    results: Vec<Test<'a>>,
}

#[derive(Deserialize)]
struct Test<'a> {
    test_name: String,
    method: String,
    #[serde(borrow)]
    url: Str<'a>,
    #[serde(default)]
    query_params: Vec<Parameter>,
    #[serde(default)]
    body_params: Vec<Parameter>,
    /// An empty list if there was no answer.
    #[serde(default)]
    request_headers: Value,
    /// -1 if there was no answer.
    response_status_code: i32,
    #[serde(default)]
    vulnerable: bool,
    /// What looks like personal data or a key in the answer, by its kind.
    #[serde(default)]
    data_leak: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Parameter {
    name: Option<String>,
    #[serde(default)]
    value: Value,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let file = folder.join("results.json");
    if !file.exists() {
        return without_results(folder, problems);
    }
    let Some(bytes) = problems.check(&file, file.read()) else { return Reading::unreadable() };
    let Some(Results { results }) = problems.check(&file, json::parse(&bytes)) else {
        return Reading::unreadable();
    };
    let mut reading = Reading::new(Status::Complete, ReportSource::Derived);
    for test in &results {
        reading.add(test.case(), || test.request());
    }
    reading.requests = Some(results.iter().filter_map(Test::status).count() as u64);
    reading
}

/// The tool prints no verdict before its end, so all that it found is lost.
fn without_results(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(text) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    let has_begun = text.contains("Tests Generated");
    let was_interrupted = text.contains("KeyboardInterrupt") || text.contains("User Interruption");
    let has_failed = text.contains(console::TRACEBACK) || !has_begun && text.contains(" ERROR ");
    match (has_failed && !was_interrupted, has_begun) {
        (true, false) => Reading::crashed_at_start(),
        (true, true) => Reading::new(Status::Crashed, ReportSource::NoVerdicts),
        (false, _) => Reading::new(Status::Truncated, ReportSource::NoVerdicts),
    }
}

impl Test<'_> {
    fn status(&self) -> Option<u16> {
        self.response_status_code.try_into().ok()
    }

    fn case(&self) -> Case {
        let result = match self.status() {
            None => Verdict::error(ErrorKind::Internal),
            // A 500 is all the evidence that the tool has of an SQL injection.
            Some(status) if self.vulnerable => {
                Verdict::if_server_error(status).unwrap_or_else(|| Verdict::failure(&self.kind()))
            }
            Some(_) if !self.data_leak.is_empty() => Verdict::failure("data_leak"),
            Some(_) => Verdict::Pass,
        };
        let (method, path) = (self.method.to_uppercase(), path_of(&self.url));
        Case { status: self.status(), ..Case::new(Some(method.into()), Some(path.into()), result) }
    }

    fn kind(&self) -> String {
        let known = KINDS.iter().find(|(start, _)| self.test_name.starts_with(start));
        known.map_or_else(|| self.test_name.to_snake_case(), |(_, kind)| (*kind).into())
    }

    /// The row's `curl_command` is not quoted for a shell, and differs from what was sent.
    fn request(&self) -> Option<Request> {
        let method = self.method.to_uppercase();
        let mut url = Url::parse(&self.url).ok()?;
        for (name, value) in by_name(&self.query_params) {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            url.query_pairs_mut().append_pair(name, &text);
        }
        let has_body = !self.body_params.is_empty() && !matches!(&*method, "GET" | "OPTIONS");
        let body = has_body.then(|| serde_json::to_vec(&by_name(&self.body_params)).ok()).flatten();
        let headers = self.request_headers.as_object().into_iter().flatten();
        let headers = headers.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let target = &url[Position::BeforePath..Position::AfterQuery];
        Some(Request::new(&method, target, headers, &body.unwrap_or_default()))
    }
}

/// Of two parameters with one name, the tool sends the last.
fn by_name(parameters: &[Parameter]) -> BTreeMap<&str, &Value> {
    parameters.iter().filter_map(|it| Some((it.name.as_deref()?, &it.value))).collect()
}
