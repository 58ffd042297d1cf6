//! What a fuzzer said: `fuzzer.json` and `deduplicated_cases.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Request, Text};

/// One verdict of a fuzzer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub method: Option<Text>,
    /// The template where the tool or the schema gives one, else the concrete path.
    pub path: Option<Text>,
    pub result: Verdict,
    /// The response's HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Seconds into the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
}

impl Case {
    pub fn new(method: Option<Text>, path: Option<Text>, result: Verdict) -> Self {
        let status = match &result {
            Verdict::Failure { kind } => kind.status_code,
            _ => None,
        };
        Self { method, path, result, status, time: None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.result {
            Verdict::Failure { kind } => Some(kind),
            _ => None,
        }
    }
}

/// A failure that a person would have to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub method: Option<Text>,
    pub path: Option<Text>,
    /// WAFP's files have only this or only `failures`.
    pub result: Option<Verdict>,
    /// Counts by [`Failure::kind`].
    #[serde(default)]
    pub failures: BTreeMap<Text, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// For a 5xx, the latest writes before `request` in the tool's own sequence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Request>,
}

impl Report {
    pub fn new(case: Case, request: Option<Request>) -> Self {
        let failures =
            case.failure().map(|failure| (failure.kind.clone(), 1)).into_iter().collect();
        let Case { method, path, result, status, time } = case;
        Self {
            method,
            path,
            result: Some(result),
            failures,
            status,
            time,
            request,
            earlier: Vec::new(),
        }
    }

    /// Keeps what may have set up a server error, from the accepted requests that came before it.
    pub fn after(mut self, accepted: impl DoubleEndedIterator<Item = Request>) -> Self {
        const MAX_EARLIER: usize = 8;
        if self.failures.contains_key(Failure::SERVER_ERROR) {
            let is_read = |request: &Request| crate::is_safe_method(&request.method);
            self.earlier = accepted.rev().filter(|it| !is_read(it)).take(MAX_EARLIER).collect();
            self.earlier.reverse();
        }
        self
    }

    /// How many failures of each kind this entry stands for, whichever form it has.
    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        let only_result = match &self.result {
            Some(Verdict::Failure { kind }) if self.failures.is_empty() => Some((&*kind.kind, 1)),
            _ => None,
        };
        self.failures.iter().map(|(kind, count)| (kind.as_str(), *count)).chain(only_result)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Skip { kind: SkipKind, reason: Text },
    Recommendation { kind: Text },
    Error { kind: ErrorKind },
    Failure { kind: Failure },
}

impl Verdict {
    pub fn skip(kind: SkipKind, reason: &str) -> Self {
        Self::Skip { kind, reason: reason.into() }
    }

    pub fn error(kind: ErrorKind) -> Self {
        Self::Error { kind }
    }

    /// A failure of a kind that carries no status.
    pub fn failure(kind: &str) -> Self {
        Self::with_status(kind, None)
    }

    pub fn with_status(kind: &str, status_code: Option<u16>) -> Self {
        Self::Failure { kind: Failure { kind: kind.into(), status_code } }
    }

    /// The failure for a status that the tool did not accept. A 5xx is always a server error.
    pub fn bad_status(status: u16) -> Self {
        Self::if_server_error(status)
            .unwrap_or_else(|| Self::with_status(Failure::UNEXPECTED_STATUS_CODE, Some(status)))
    }

    pub fn if_server_error(status: u16) -> Option<Self> {
        (500..600).contains(&status).then(|| Self::with_status(Failure::SERVER_ERROR, Some(status)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SkipKind {
    InvalidAssumption,
    CanNotTest,
    NotInteresting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ErrorKind {
    Flaky,
    Unsatisfiable,
    Schema,
    Internal,
}

/// The kinds are an open set, since newer tools add their own. The constants are WAFP's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Failure {
    #[serde(rename = "type")]
    pub kind: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_code: Option<u16>,
}

impl Failure {
    pub const SERVER_ERROR: &str = "server_error";
    pub const UNEXPECTED_STATUS_CODE: &str = "unexpected_status_code";
    pub const RESPONSE_CONFORMANCE: &str = "response_conformance";
    pub const RESPONSE_HEADERS_CONFORMANCE: &str = "response_headers_conformance";
    pub const CONTENT_TYPE_CONFORMANCE: &str = "content_type_conformance";
    pub const REQUEST_TIMEOUT: &str = "request_timeout";
    pub const MISSING_CONTENT_TYPE: &str = "missing_content_type";
    pub const MALFORMED_MEDIA_TYPE: &str = "malformed_media_type";
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(status: u16, methods: &[&str]) -> Report {
        let request = |(number, method): (usize, &&str)| Request {
            method: (*method).into(),
            target: format!("/{number}"),
            ..Request::default()
        };
        let case = Case::new(None, None, Verdict::bad_status(status));
        Report::new(case, None).after(methods.iter().enumerate().map(request))
    }

    #[test]
    fn a_server_error_keeps_the_latest_writes_in_their_order() {
        let mut methods = ["POST"; 12];
        (methods[4], methods[6], methods[11]) = ("DELETE", "GET", "HEAD");
        let report = report(500, &methods);
        let targets: Vec<_> = report.earlier.iter().map(|request| &*request.target).collect();
        assert_eq!(targets, ["/2", "/3", "/4", "/5", "/7", "/8", "/9", "/10"]);
        let stored = serde_json::to_string(&report).unwrap();
        assert_eq!(serde_json::from_str::<Report>(&stored).unwrap(), report);
    }

    #[test]
    fn another_failure_stores_no_earlier_requests() {
        assert!(!serde_json::to_string(&report(404, &["POST"])).unwrap().contains("earlier"));
    }
}
