//! `out.jsonl` of Schemathesis 3: a line per event, with all of an operation's checks in one.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Deserialize;
use wafp_formats::{
    Case, ErrorKind, Failure, Report, Request, SkipKind, Status, Text, Verdict, path_of, target_of,
    unix_seconds,
};

use super::recorded::{RecordedRequest, decode_body, scan_events};
use crate::fuzzers::{Reading, ReportSource, console, http};
use crate::input::json::{self, Str, Unparsed};
use crate::input::{Problems, RunPath};

pub fn read(log: &RunPath, problems: &mut Problems) -> (Reading, bool) {
    let mut reading = Reading::new(Status::Truncated, ReportSource::Own);
    let (mut requests, mut checks, mut interrupted) = (0, 0, false);
    let mut own_total = None;
    let is_cut = scan_events(log, problems, parse_event, |step| match step {
        Step::Started(time) => reading.started = time,
        Step::Executed(execution) => {
            // 3.9 does not say when it started.
            reading.started =
                reading.started.or(execution.cases.first().and_then(|case| case.time));
            requests += execution.requests;
            checks += execution.checks;
            reading.cases.extend(execution.cases);
            reading.reports.extend(execution.reports);
        }
        Step::Interrupted => interrupted = true,
        Step::Crashed => reading.status = Status::Crashed,
        Step::Finished { checks, errors } => {
            own_total = Some(checks);
            reading.cases.extend(errors);
            if !interrupted && reading.status != Status::Crashed {
                reading.status = Status::Complete;
            }
        }
    });
    if let Some(total) = own_total.filter(|total| *total != checks) {
        problems.add(log, format_args!("holds {checks} checks, but its own total is {total}"));
    }
    reading.requests = Some(requests);
    is_cut.map_or((Reading::unreadable(), false), |is_cut| (reading, is_cut))
}

enum Step {
    Started(Option<f64>),
    Executed(Execution),
    Interrupted,
    Crashed,
    Finished { checks: u64, errors: Vec<Case> },
}

#[derive(Default)]
struct Execution {
    cases: Vec<Case>,
    reports: Vec<Report>,
    requests: u64,
    checks: u64,
}

#[derive(Deserialize)]
struct EngineEvent<'a> {
    /// 3.39 misspells this key on one line.
    #[serde(borrow, default)]
    event_type: Str<'a>,
    started_at: Option<jiff::Timestamp>,
    /// The template without the base path.
    relative_path: Option<Str<'a>>,
    result: Option<TestResult<'a>>,
    #[serde(default)]
    total: BTreeMap<String, Total>,
    #[serde(default)]
    generic_errors: Vec<ToolError<'a>>,
}

#[derive(Deserialize)]
struct Total {
    #[serde(default)]
    total: u64,
}

#[derive(Deserialize)]
struct TestResult<'a> {
    #[serde(borrow)]
    method: Option<Str<'a>>,
    checks: Vec<Check<'a>>,
    #[serde(default)]
    errors: Vec<ToolError<'a>>,
    #[serde(default)]
    is_errored: bool,
    /// Absent in 3.9, which is how that version is told.
    is_skipped: Option<bool>,
    skip_reason: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct ToolError<'a> {
    #[serde(borrow)]
    exception: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct Check<'a> {
    #[serde(borrow)]
    name: Str<'a>,
    value: Outcome,
    response: Option<Unparsed<'a>>,
    context: Option<Context<'a>>,
    message: Option<Unparsed<'a>>,
    request: Option<Unparsed<'a>>,
    example: Option<Unparsed<'a>>,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Outcome {
    Success,
    Failure,
    Skip,
    #[serde(other)]
    Error,
}

#[derive(Deserialize)]
struct Response<'a> {
    status_code: u16,
    #[serde(borrow)]
    headers: Option<Unparsed<'a>>,
}

#[derive(Deserialize)]
struct DateHeader<'a> {
    #[serde(borrow, rename = "Date", alias = "date")]
    date: [Str<'a>; 1],
}

#[derive(Deserialize)]
struct Context<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Str<'a>>,
    schema_path: Option<Unparsed<'a>>,
}

/// The generated case. Versions before 3.39 give it as a command.
#[derive(Default, Deserialize)]
struct Example<'a> {
    #[serde(borrow)]
    curl_code: Option<Str<'a>>,
    path_template: Option<Str<'a>>,
    method: Option<Str<'a>>,
    url: Option<Str<'a>>,
    body: Option<Str<'a>>,
    media_type: Option<Str<'a>>,
}

fn parse_event(line: &[u8]) -> Result<Option<Step>, String> {
    let event: EngineEvent = json::parse(line)?;
    Ok(Some(match &*event.event_type {
        "Initialized" => Step::Started(event.started_at.map(unix_seconds)),
        "AfterExecution" | "AfterStatefulExecution" => {
            let result = event.result.ok_or("an execution without a result")?;
            Step::Executed(execution(event.relative_path.map(|path| path.text()), &result)?)
        }
        "Interrupted" => Step::Interrupted,
        "InternalError" => Step::Crashed,
        "Finished" => Step::Finished {
            checks: event.total.values().map(|check| check.total).fold(0, u64::saturating_add),
            errors: event
                .generic_errors
                .iter()
                .map(|e| Case::new(None, None, e.verdict()))
                .collect(),
        },
        _ => return Ok(None),
    }))
}

/// `path` is unknown for the stateful phase, whose one result mixes operations.
fn execution(path: Option<Text>, result: &TestResult) -> Result<Execution, String> {
    let method = path.as_ref().and(result.method.as_ref()).map(Str::text);
    let mut execution = Execution { checks: result.checks.len() as u64, ..Execution::default() };
    execution.cases.reserve(result.checks.len());
    let mut answer = Answer::default();
    for check in &result.checks {
        answer.update(check.response)?;
        let Answer { status, time, .. } = answer;
        let result = check.verdict(status);
        let mut case = Case { method: method.clone(), path: path.clone(), result, status, time };
        if path.is_none() {
            let example: Example = check.example.and_then(Unparsed::parse).unwrap_or_default();
            case.method = example.method.as_ref().map(Str::text);
            case.path = example.path_template.as_ref().map(Str::text);
        }
        execution.cases.push(case);
    }
    execution.requests = count_requests(&result.checks);
    if !result.is_errored {
        execution.reports = unique_failures(result, &execution.cases);
    }
    let skip = (result.is_skipped == Some(true)).then(|| {
        Verdict::skip(SkipKind::CanNotTest, result.skip_reason.as_deref().unwrap_or("Skipped"))
    });
    let others = result.errors.iter().map(ToolError::verdict).chain(skip);
    execution.cases.extend(others.map(|verdict| Case::new(method.clone(), path.clone(), verdict)));
    Ok(execution)
}

/// What the latest response says. All checks of a request repeat it, and neighbouring requests
/// mostly get the same headers, so each is parsed only when it changes.
#[derive(Default)]
struct Answer<'a> {
    response: Option<Unparsed<'a>>,
    headers: Option<Unparsed<'a>>,
    status: Option<u16>,
    /// The server's date, which is the only time that a request has.
    time: Option<f64>,
}

impl<'a> Answer<'a> {
    fn update(&mut self, response: Option<Unparsed<'a>>) -> Result<(), String> {
        if std::mem::replace(&mut self.response, response) == response {
            return Ok(());
        }
        let response = response.map(|text| json::parse::<Response>(text.0)).transpose();
        let response = response.map_err(|cause| format!("in a response, {cause}"))?;
        self.status = response.as_ref().map(|response| response.status_code);
        let headers = response.and_then(|response| response.headers);
        if std::mem::replace(&mut self.headers, headers) != headers {
            let date = headers.and_then(Unparsed::parse::<DateHeader>);
            self.time = date.and_then(|header| http::parse_date(&header.date[0]));
        }
        Ok(())
    }
}

/// Every answered request goes through the same checks, and an unanswered one through none.
fn count_requests(checks: &[Check]) -> u64 {
    const TIMEOUT: &str = "request_timeout";
    let count = |name: &str| checks.iter().filter(|check| *check.name == *name).count() as u64;
    let first = checks.iter().find(|check| *check.name != *TIMEOUT);
    count(TIMEOUT) + first.map_or(0, |check| count(&check.name))
}

/// The list that the tool prints under FAILURES: the last failed check of each key, last first.
fn unique_failures(result: &TestResult, cases: &[Case]) -> Vec<Report> {
    let is_3_9 = result.is_skipped.is_none();
    let (mut seen, mut reports) = (HashSet::default(), Vec::new());
    for (check, case) in result.checks.iter().zip(cases).rev() {
        let message = check.message;
        let key = match check.context_kind() {
            _ if case.failure().is_none() => continue,
            Some("json_schema") => (check.context.as_ref().and_then(|c| c.schema_path), None),
            Some("json_decode") if !is_3_9 => (None, None),
            Some("accepted_negative_data") => (message, case.status),
            _ => (message, None),
        };
        if seen.insert((is_3_9.then_some(&*check.name), key)) {
            let mut case = case.clone();
            // Two checks raise this failure, and the printed list does not say which.
            if check.context_kind() == Some(Failure::MISSING_CONTENT_TYPE) {
                case.result = Verdict::failure(Failure::MISSING_CONTENT_TYPE);
            }
            reports.push(Report::new(case, check.first_request()));
        }
    }
    reports
}

impl Check<'_> {
    fn context_kind(&self) -> Option<&str> {
        self.context.as_ref()?.kind.as_deref()
    }

    fn verdict(&self, status: Option<u16>) -> Verdict {
        match self.value {
            Outcome::Success => return Verdict::Pass,
            Outcome::Failure => {}
            Outcome::Skip => return Verdict::skip(SkipKind::CanNotTest, &self.name),
            Outcome::Error => return Verdict::error(ErrorKind::Internal),
        }
        match (&*self.name, self.context_kind()) {
            ("not_a_server_error", None | Some(Failure::SERVER_ERROR)) => {
                Verdict::with_status(Failure::SERVER_ERROR, status)
            }
            ("status_code_conformance", _) => {
                Verdict::with_status(Failure::UNEXPECTED_STATUS_CODE, status)
            }
            ("content_type_conformance", Some("undefined_content_type"))
            | (Failure::RESPONSE_HEADERS_CONFORMANCE, _) => Verdict::failure(&self.name),
            ("response_schema_conformance", _) => Verdict::failure(Failure::RESPONSE_CONFORMANCE),
            (name, kind) => Verdict::failure(kind.unwrap_or(name)),
        }
    }

    /// The recorded request is the last of a chain of redirects. The example is the first.
    fn first_request(&self) -> Option<Request> {
        let last = self.request.and_then(Unparsed::parse::<RecordedRequest<Str>>)?.to_request();
        let first = self.example.and_then(Unparsed::parse).and_then(|example: Example| {
            match &example.curl_code {
                Some(command) => http::from_curl(command),
                None => Some(Request::new(
                    example.method.as_ref()?,
                    &target_of(example.url.as_ref()?),
                    example.media_type.as_ref().map(|media_type| ("Content-Type", media_type)),
                    &decode_body(example.body.as_deref()),
                )),
            }
        });
        let path = |request: &Request| path_of(&request.target).to_owned();
        Some(first.filter(|first| path(first) != path(&last)).unwrap_or(last))
    }
}

impl ToolError<'_> {
    fn verdict(&self) -> Verdict {
        Verdict::error(console::error_kind(self.exception.as_deref().unwrap_or_default()))
    }
}
