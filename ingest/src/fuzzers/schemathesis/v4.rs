//! The NDJSON report of Schemathesis 4: a line per event, with a scenario's cases in one.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;
use serde::Deserialize;
use serde::de::IgnoredAny;
use wafp_formats::{Case, ErrorKind, Failure, Report, Status, Text, Verdict};

use super::recorded::{RecordedRequest, scan_events};
use crate::fuzzers::{Reading, ReportSource, console};
use crate::input::json::{self, Entries, Str, Unparsed};
use crate::input::{Problems, RunPath};

pub fn read(log: &RunPath, problems: &mut Problems) -> (Reading, bool) {
    let mut reading = Reading::new(Status::Truncated, ReportSource::Own);
    let (mut requests, mut failures, mut errors) = (0, HashSet::default(), HashSet::default());
    let is_cut = scan_events(log, problems, parse_event, |step| match step {
        Step::Started(time) => reading.started = Some(time),
        Step::Scenario(scenario) => {
            requests += scenario.requests;
            for (case, count) in scenario.cases {
                reading.cases.extend(std::iter::repeat_n(case, count));
            }
            let new = scenario.reports.into_iter().filter(|(key, _)| failures.insert(key.clone()));
            reading.reports.extend(new.map(|(_, report)| report));
        }
        // An operation's error is told again in each phase.
        Step::Error(key, case) => reading.cases.extend(errors.insert(key).then_some(case)),
        Step::Ended(status) if reading.status != Status::Crashed => reading.status = status,
        Step::Ended(_) => {}
    });
    reading.requests = Some(requests);
    is_cut.map_or((Reading::unreadable(), false), |is_cut| (reading, is_cut))
}

enum Step {
    Started(f64),
    Scenario(Scenario),
    Error((Text, Text), Case),
    Ended(Status),
}

/// What makes a failure unique to the tool: its type, its operation, and a detail.
type FailureKey = [Text; 3];

#[derive(Default)]
struct Scenario {
    /// Each with how often it stands in a row.
    cases: Vec<(Case, usize)>,
    reports: Vec<(FailureKey, Report)>,
    requests: u64,
}

/// An object whose one key is the event's name.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EngineEvent<'a> {
    loading_started: Option<Stamped>,
    #[serde(borrow, alias = "FuzzScenarioFinished")]
    scenario_finished: Option<ScenarioFinished<'a>>,
    non_fatal_error: Option<NonFatalError<'a>>,
    fatal_error: Option<IgnoredAny>,
    engine_finished: Option<EngineFinished<'a>>,
}

#[derive(Deserialize)]
struct Stamped {
    timestamp: f64,
}

#[derive(Deserialize)]
struct EngineFinished<'a> {
    #[serde(borrow)]
    stop_reason: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct NonFatalError<'a> {
    #[serde(borrow, default)]
    label: Str<'a>,
    value: Typed<'a>,
    timestamp: Option<f64>,
}

#[derive(Deserialize)]
struct Typed<'a> {
    #[serde(borrow, rename = "type")]
    class: Str<'a>,
}

#[derive(Deserialize)]
struct ScenarioFinished<'a> {
    #[serde(borrow)]
    recorder: Option<Recorder<'a>>,
}

/// Three maps by the id of a case. Empty ones are left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Recorder<'a> {
    #[serde(borrow)]
    cases: Entries<'a, CaseNode<'a>>,
    /// Each is a list of [`Check`].
    checks: HashMap<Str<'a>, Unparsed<'a>>,
    interactions: HashMap<Str<'a>, Interaction<'a>>,
}

#[derive(Deserialize)]
struct CaseNode<'a> {
    #[serde(borrow)]
    value: Operation<'a>,
}

#[derive(Deserialize)]
struct Operation<'a> {
    #[serde(borrow)]
    method: Str<'a>,
    path: Str<'a>,
}

#[derive(Deserialize)]
struct Check<'a> {
    name: CheckName,
    status: CheckStatus,
    #[serde(borrow)]
    failure_info: Option<Box<FailureInfo<'a>>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum CheckName {
    NotAServerError,
    ResponseHeadersConformance,
    #[serde(other)]
    Other,
}

#[derive(PartialEq, Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum CheckStatus {
    Success,
    Failure,
    #[serde(other)]
    Error,
}

#[derive(Deserialize)]
struct FailureInfo<'a> {
    #[serde(borrow)]
    failure: CheckFailure<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckFailure<'a> {
    #[serde(borrow, rename = "type")]
    class: Str<'a>,
    operation: Option<Str<'a>>,
    title: Str<'a>,
    message: Str<'a>,
}

#[derive(Deserialize)]
struct Interaction<'a> {
    #[serde(borrow)]
    request: Option<Unparsed<'a>>,
    response: Option<Response>,
    timestamp: Option<f64>,
}

#[derive(Deserialize)]
struct Response {
    status_code: u16,
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow, rename = "$base64")]
    base64: Str<'a>,
}

impl AsRef<str> for Body<'_> {
    fn as_ref(&self) -> &str {
        &self.base64
    }
}

fn parse_event(line: &[u8]) -> Result<Option<Step>, String> {
    let event: EngineEvent = json::parse(line)?;
    Ok(if let Some(finished) = event.scenario_finished {
        finished.recorder.as_ref().map(scenario).transpose()?.map(Step::Scenario)
    } else if let Some(error) = event.non_fatal_error {
        let operation = error.label.split_once(' ').filter(|(_, path)| path.starts_with('/'));
        let (method, path) = operation.map(|(method, path)| (method.into(), path.into())).unzip();
        let verdict = Verdict::error(console::error_kind(&error.value.class));
        let case = Case { time: error.timestamp, ..Case::new(method, path, verdict) };
        Some(Step::Error((error.label.text(), error.value.class.text()), case))
    } else if let Some(finished) = event.engine_finished {
        Some(Step::Ended(match finished.stop_reason.as_deref() {
            Some("interrupted") => Status::Truncated,
            Some("server_unavailable") => Status::TargetDied,
            _ => Status::Complete,
        }))
    } else if event.fatal_error.is_some() {
        Some(Step::Ended(Status::Crashed))
    } else {
        event.loading_started.map(|started| Step::Started(started.timestamp))
    })
}

fn scenario(recorder: &Recorder) -> Result<Scenario, String> {
    let mut scenario = Scenario::default();
    scenario.cases.reserve(recorder.cases.0.len());
    // Most requests pass the same dozen checks, so each distinct list is parsed once.
    let mut lists = HashMap::<Unparsed, Vec<Check>>::default();
    let mut seen = HashSet::default();
    for (index, (id, node)) in recorder.cases.0.iter().enumerate() {
        let interaction = recorder.interactions.get(id);
        let status = interaction.and_then(|i| i.response.as_ref()).map(|r| r.status_code);
        let (method, path) = (node.value.method.text(), node.value.path.text());
        let case = |result| Case {
            method: Some(method.clone()),
            path: Some(path.clone()),
            result,
            status,
            time: interaction.and_then(|interaction| interaction.timestamp),
        };
        scenario.requests += u64::from(interaction.is_some());
        let checks = match lists.entry(recorder.checks.get(id).copied().unwrap_or(Unparsed(b"[]")))
        {
            Entry::Occupied(known) => &*known.into_mut(),
            Entry::Vacant(new) => {
                let checks = json::parse(new.key().0);
                new.insert(checks.map_err(|cause| format!("in the checks of {}, {cause}", &**id))?)
            }
        };
        // The stateful phase leaves out a check whose failure it has seen before.
        if !checks.iter().any(|check| check.name == CheckName::NotAServerError) {
            scenario
                .cases
                .extend(status.and_then(Verdict::if_server_error).map(|it| (case(it), 1)));
        }
        let passed = |check: &Check| check.status == CheckStatus::Success;
        for alike in checks.chunk_by(|a, b| passed(a) && passed(b)) {
            let check = &alike[0];
            let case = case(check.verdict(status));
            if let (Some(info), Some(_)) = (&check.failure_info, case.failure())
                && let key = info.failure.key(status)
                && seen.insert(key.clone())
            {
                let accepted = (recorder.cases.0[..index].iter())
                    .filter_map(|(id, _)| recorder.interactions.get(id))
                    .filter(|i| i.response.as_ref().is_some_and(|r| r.status_code / 100 == 2))
                    .filter_map(Interaction::to_request);
                let request = interaction.and_then(Interaction::to_request);
                scenario.reports.push((key, Report::new(case.clone(), request).after(accepted)));
            }
            scenario.cases.push((case, alike.len()));
        }
    }
    Ok(scenario)
}

impl Interaction<'_> {
    fn to_request(&self) -> Option<wafp_formats::Request> {
        Some(self.request?.parse::<RecordedRequest<Body>>()?.to_request())
    }
}

impl Check<'_> {
    fn verdict(&self, status: Option<u16>) -> Verdict {
        let class = match (&self.status, &self.failure_info) {
            (CheckStatus::Success, _) => return Verdict::Pass,
            (CheckStatus::Failure, Some(info)) => &*info.failure.class,
            _ => return Verdict::error(ErrorKind::Internal),
        };
        match class {
            "ServerError" | "ContentTypeServerError" => {
                Verdict::with_status(Failure::SERVER_ERROR, status)
            }
            "UndefinedStatusCode" => Verdict::with_status(Failure::UNEXPECTED_STATUS_CODE, status),
            "UndefinedContentType" => Verdict::failure(Failure::CONTENT_TYPE_CONFORMANCE),
            _ if self.name == CheckName::ResponseHeadersConformance => {
                Verdict::failure(Failure::RESPONSE_HEADERS_CONFORMANCE)
            }
            "JsonSchemaError"
            | "MalformedJson"
            | "ContentDeserializationError"
            | "DiscriminatorMismatch" => Verdict::failure(Failure::RESPONSE_CONFORMANCE),
            // This spells the rest as version 3 does: `missing_content_type`, `use_after_free`.
            _ => Verdict::failure(&class.replace("GraphQL", "Graphql").to_snake_case()),
        }
    }
}

impl CheckFailure<'_> {
    /// The tool does not write its key, but the message holds what the key is made of.
    fn key(&self, status: Option<u16>) -> FailureKey {
        let message = &*self.message;
        let after = |marker| message.split_once(marker).map_or("", |(_, rest)| rest);
        let first_line = |text: &str| Text::new(text.lines().next().unwrap_or_default());
        let detail = match &*self.class {
            "ServerError"
            | "ContentTypeServerError"
            | "UndefinedStatusCode"
            | "AcceptedNegativeData"
            | "RejectedPositiveData" => format!("{status:?}").into(),
            "UndefinedContentType" | "MalformedMediaType" => first_line(after("Received: ")),
            "MissingHeaders" => message.into(),
            "MissingHeaderNotRejected" => after("'").split('\'').next().unwrap_or_default().into(),
            "UnsupportedMethodResponse" if message.starts_with("Unsupported") => "status".into(),
            "AllowHeaderMismatch" => first_line(after("does not match the schema")),
            // The schema's path, and then the schema with the failing keyword first.
            "JsonSchemaError" => {
                let mut lines = after("\n\nSchema").lines();
                let (path, keyword) =
                    (lines.next(), lines.nth(2).and_then(|l| l.split(':').next()));
                [path, keyword].into_iter().flatten().collect()
            }
            "CustomFailure" => self.title.text(),
            _ => Text::default(),
        };
        [self.class.text(), self.operation.as_ref().map(Str::text).unwrap_or_default(), detail]
    }
}
