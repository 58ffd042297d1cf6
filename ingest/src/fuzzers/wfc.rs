//! The Web Fuzzing Commons report, which EvoMaster and Schemathesis 4 write.

use std::collections::HashSet;

use serde::Deserialize;
use wafp_formats::{Case, Failure, Report, Status, Text, Verdict};

use super::console::{self, number_after};
use super::{Reading, ReportSource};
use crate::input::json::{self, Str};
use crate::input::{Problems, RunPath};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WfcReport<'a> {
    schema_version: Text,
    #[serde(borrow)]
    faults: Faults<'a>,
    problem_details: Option<ProblemDetails>,
    execution_time_in_seconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Faults<'a> {
    #[serde(borrow, default)]
    found_faults: Vec<Fault<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fault<'a> {
    #[serde(alias = "endpointId")]
    operation_id: Option<Text>,
    #[serde(borrow)]
    fault_categories: Vec<Category<'a>>,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Category<'a> {
    code: Option<u32>,
    /// Unlike the code, this means the same in every version.
    id: Option<Text>,
    #[serde(borrow)]
    context: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct ProblemDetails {
    rest: Option<Rest>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Rest {
    evaluated_http_calls: Option<u64>,
    covered_http_status: Vec<Covered>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Covered {
    endpoint_id: Option<Text>,
    http_status: Option<Vec<Option<u16>>>,
}

/// For a tool that is known to write this report, which it does last.
pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    read_if_present(folder, problems).unwrap_or_else(|| {
        problems.add(folder, "there is no report.json");
        let status = match console::read_stdout(folder, problems) {
            None => Status::Unreadable,
            Some(stdout) if stdout.contains("process has completed successfully") => {
                Status::Complete
            }
            Some(stdout) if stdout.contains("[ERROR]") => Status::Crashed,
            Some(_) => Status::Truncated,
        };
        Reading::new(status, ReportSource::NoVerdicts)
    })
}

/// `None` if there is no such report. Another tool's `report.json` is none.
pub fn read_if_present(folder: &RunPath, problems: &mut Problems) -> Option<Reading> {
    let is_report =
        |name: &str| name == "report.json" || (name.starts_with("wfc-") && name.ends_with(".json"));
    let mut files = folder.join("generated_tests").list(is_report, problems);
    files.extend(folder.list(is_report, problems));
    let file = files.pop()?;
    let Some(bytes) = problems.check(&file, file.read()) else {
        return Some(Reading::unreadable());
    };
    let mentions = |key: &str| memchr::memmem::find(&bytes, key.as_bytes()).is_some();
    match json::parse(&bytes) {
        Ok(report) => Some(reading(report)),
        Err(_) if !bytes.is_empty() && !mentions("\"toolName\"") => None,
        Err(cause) => {
            problems.add(&file, cause);
            let is_whole = json::parse::<serde::de::IgnoredAny>(&bytes).is_ok();
            let status = if is_whole { Status::Unreadable } else { Status::Truncated };
            Some(Reading::new(status, ReportSource::NoVerdicts))
        }
    }
}

fn reading(report: WfcReport) -> Reading {
    let rest = report.problem_details.and_then(|details| details.rest).unwrap_or_default();
    // A tool that could not load the schema can still write a report that looks clean.
    let status =
        if rest.evaluated_http_calls == Some(0) { Status::Crashed } else { Status::Complete };
    let mut reading = Reading::new(status, ReportSource::Own);
    reading.requests = rest.evaluated_http_calls;
    reading.duration = report.execution_time_in_seconds.filter(|seconds| *seconds > 0.0);
    let (mut faults, mut verdicts) = (HashSet::new(), HashSet::new());
    for fault in &report.faults.found_faults {
        for category in &fault.fault_categories {
            let case = case(&fault.operation_id, verdict(category, &report.schema_version));
            // One fault stands once for each kept test that shows it.
            if faults.insert((&fault.operation_id, category)) {
                reading.reports.push(Report::new(case.clone(), None));
            }
            verdicts.insert((&fault.operation_id, case.result.clone()));
            reading.cases.push(case);
        }
    }
    // To EvoMaster only 500 is a fault. Here any 5xx is a server error, though not a report.
    for covered in &rest.covered_http_status {
        let statuses = covered.http_status.iter().flatten().flatten();
        for verdict in statuses.copied().filter_map(Verdict::if_server_error) {
            if verdicts.insert((&covered.endpoint_id, verdict.clone())) {
                reading.cases.push(case(&covered.endpoint_id, verdict));
            }
        }
    }
    reading
}

fn case(operation_id: &Option<Text>, verdict: Verdict) -> Case {
    let operation = operation_id.as_ref().and_then(|id| id.split_once(':'));
    let (method, path) = operation.map(|(method, path)| (method.into(), path.into())).unzip();
    Case::new(method, path, verdict)
}

/// The kinds of ours that some faults of the catalogue are. Any other goes by its id.
const KINDS: [(&str, &str); 11] = [
    ("HTTP_STATUS_NO_405_IF_NO_ALLOW", "unsupported_method_response"),
    ("HTTP_NONWORKING_DELETE", "use_after_free"),
    ("HTTP_OTHER_STATUS_5XX", Failure::SERVER_ERROR),
    ("HTTP_CREATED_RESOURCE_NOT_FOUND", "ensure_resource_availability"),
    ("SCHEMA_INVALID_RESPONSE", Failure::RESPONSE_CONFORMANCE),
    ("SCHEMA_INVALID_ALLOW", "allow_header_mismatch"),
    ("SCHEMA_STATUS_HAS_406_IF_ACCEPT", "rejected_positive_data"),
    ("SCHEMA_STATUS_NO_501_IF_IMPLEMENTED", Failure::SERVER_ERROR),
    ("SCHEMA_VALIDATION_BYPASS", "accepted_negative_data"),
    ("SCHEMA_VALID_INPUT_REJECTED", "rejected_positive_data"),
    ("SECURITY_DECLARED_AUTH_NOT_ENFORCED", "ignored_auth"),
];

/// The codes that meant the same in all catalogues before 0.7.
const OLD_CODES: [(u32, &str); 3] = [
    (101, "SCHEMA_INVALID_RESPONSE"),
    (102, "SCHEMA_VALIDATION_BYPASS"),
    (103, "HTTP_NONWORKING_DELETE"),
];

/// The catalogue from 0.7 on. Later versions have only added to it.
const CODES: [(u32, &str); 43] = [
    (101, "HTTP_STATUS_NO_NON_STANDARD_CODES"),
    (102, "HTTP_STATUS_NO_201_IF_DELETE"),
    (103, "HTTP_STATUS_NO_201_IF_GET"),
    (104, "HTTP_STATUS_NO_201_IF_PATCH"),
    (105, "HTTP_STATUS_NO_204_IF_CONTENT"),
    (106, "HTTP_STATUS_NO_413_IF_NO_PAYLOAD"),
    (107, "HTTP_STATUS_NO_415_IF_NO_PAYLOAD"),
    (108, "HTTP_STATUS_NO_304_IF_NO_GET_OR_HEAD"),
    (109, "HTTP_STATUS_NO_401_IF_NO_WWW_AUTHENTICATE"),
    (110, "HTTP_STATUS_NO_405_IF_NO_ALLOW"),
    (111, "HTTP_STATUS_NO_205_IF_CONTENT"),
    (112, "HTTP_STATUS_NO_426_IF_NO_UPGRADE"),
    (113, "HTTP_NONWORKING_DELETE"),
    (114, "HTTP_SIDE_EFFECTS_FAILED_MODIFICATION"),
    (115, "HTTP_REPEATED_CREATE_PUT"),
    (116, "HTTP_MISLEADING_CREATE_PUT"),
    (117, "HTTP_PARTIAL_UPDATE_PUT"),
    (118, "HTTP_NON_IDEMPOTENT_PUT"),
    (119, "HTTP_INVALID_MERGE_PATCH"),
    (120, "HTTP_INVALID_LOCATION"),
    (121, "HTTP_OTHER_STATUS_5XX"),
    (122, "HTTP_CREATED_RESOURCE_NOT_FOUND"),
    (200, "SCHEMA_INVALID_RESPONSE"),
    (201, "SCHEMA_INVALID_ALLOW"),
    (202, "SCHEMA_STATUS_NO_401_IF_NO_AUTH"),
    (203, "SCHEMA_STATUS_NO_403_IF_NO_401"),
    (204, "SCHEMA_STATUS_HAS_406_IF_ACCEPT"),
    (205, "SCHEMA_STATUS_NO_501_IF_IMPLEMENTED"),
    (206, "SCHEMA_VALIDATION_BYPASS"),
    (207, "SCHEMA_VALID_INPUT_REJECTED"),
    (300, "SECURITY_SQL_INJECTION"),
    (301, "SECURITY_XSS_INJECTION"),
    (302, "SECURITY_SSRF"),
    (303, "SECURITY_MASS_ASSIGNMENT"),
    (304, "SECURITY_EXISTENCE_LEAKAGE"),
    (305, "SECURITY_NOT_RECOGNIZED_AUTHENTICATED"),
    (306, "SECURITY_INCONSISTENT_WRITE_AUTHORIZATION"),
    (307, "SECURITY_IGNORE_ANONYMOUS"),
    (308, "SECURITY_ANONYMOUS_MODIFICATIONS"),
    (309, "SECURITY_LEAKED_STACK_TRACES"),
    (310, "SECURITY_HIDDEN_ACCESSIBLE_ENDPOINT"),
    (311, "SECURITY_DECLARED_AUTH_NOT_ENFORCED"),
    (312, "SECURITY_CALL_TIMEOUT"),
];

fn id_of(code: u32, schema_version: &str) -> Option<&'static str> {
    let version: Vec<u32> = schema_version.split('.').map_while(|part| part.parse().ok()).collect();
    let catalogue: &[(u32, &str)] = match version[..] {
        [] => &[],
        [0, 0..7, ..] => &OLD_CODES,
        _ => &CODES,
    };
    catalogue.iter().find(|(known, _)| *known == code).map(|(_, id)| *id)
}

fn verdict(category: &Category, schema_version: &str) -> Verdict {
    if category.code == Some(100) || category.id.as_deref() == Some("HTTP_STATUS_500") {
        return Verdict::bad_status(500);
    }
    let code = category.code.unwrap_or(0);
    let Some(id) = category.id.as_deref().or_else(|| id_of(code, schema_version)) else {
        // Codes were renumbered, so one that we cannot name keeps its version.
        return Verdict::failure(&format!("wfc_{schema_version}_{code}"));
    };
    match KINDS.iter().find(|(known, _)| *known == id) {
        Some((_, Failure::SERVER_ERROR)) => {
            let status = category.context.as_ref().and_then(|text| number_after(text, "(status "));
            Verdict::with_status(Failure::SERVER_ERROR, status)
        }
        Some((_, kind)) => Verdict::failure(kind),
        None => Verdict::failure(&id.to_lowercase()),
    }
}
