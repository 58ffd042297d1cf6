//! What a defect's file holds.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use wafp_formats::{MASK, Request, path_of};

/// Headers that tie a request to the run that made it.
const TRACING_HEADERS: [&str; 5] = [
    "baggage",
    "sentry-trace",
    "traceparent",
    "x-restler-sequence-id",
    "x-schemathesis-testcaseid",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    /// As in the report.
    pub id: String,
    /// Recognises the defect after a commit has moved its line.
    pub lasting_id: Option<String>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub location: String,
    #[serde(default, rename = "case")]
    pub cases: Vec<Case>,
}

impl Defect {
    /// Its cases are numbered after the id.
    pub fn with_id(mut self, id: &str) -> Self {
        for (case, number) in self.cases.iter_mut().zip(1..) {
            case.id = format!("{id}-{number}");
        }
        Self { id: id.into(), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(default)]
    pub id: String,
    /// The run, and its record that gave the request.
    pub from: Option<String>,
    /// Why this case cannot be known to reproduce the defect.
    pub doubt: Option<String>,
    /// Why the user wants it left out.
    pub skip: Option<String>,
    /// The answer that showed the defect.
    pub seen: Option<Status>,
    pub seen_body: Option<String>,
    /// Without it, any answer will do that is not a failure.
    pub expect: Option<Status>,
    /// The setup is known not to work, so the expected answer may show nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub setup_fails: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<Step>,
    pub request: Step,
}

impl Case {
    /// Reads a case in TOML, or a request in HTTP's own form.
    pub fn parse(input: &[u8]) -> Result<Self, String> {
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input).trim_ascii_start();
        let mut case = match Step::from_http(input) {
            Some(request) => Self { request, ..Self::default() },
            None => toml::from_slice(input).map_err(|error| {
                format!("neither a request such as `GET /path` nor a case in TOML: {error}")
            })?,
        };
        case.skip = None;
        case.check().map(|()| case)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).expect("a case holds only what TOML has")
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain([&self.request])
    }

    pub fn accepts(&self, answer: Status) -> bool {
        self.expect.map_or(!answer.is_failure(), |expected| expected == answer)
    }

    /// Refuses what an edit has left unsendable.
    pub(crate) fn check(&self) -> Result<(), String> {
        for step in self.steps() {
            if let Some(header) = step.headers.iter().find(|header| !header.contains(':')) {
                return Err(format!("the header {header:?} is not `Name: value`"));
            }
            if step.body.is_some() && step.body_base64.is_some() {
                return Err("a request has both body and body_base64".into());
            }
            for encoded in step.body_base64.iter().chain(&step.head_base64) {
                BASE64_STANDARD.decode(encoded).map_err(|error| format!("bad base64: {error}"))?;
            }
        }
        Ok(())
    }
}

/// An HTTP status, or 0 for a connection that ended or timed out without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Status(pub u16);

impl Status {
    pub const NO_ANSWER: Self = Self(0);

    pub fn is_failure(self) -> bool {
        matches!(self.0, 0 | 500..600)
    }

    pub fn is_accepted(self) -> bool {
        matches!(self.0, 200..400)
    }

    pub(crate) fn denies_access(self) -> bool {
        matches!(self.0, 401 | 403 | 407)
    }
}

impl From<Option<u16>> for Status {
    fn from(status: Option<u16>) -> Self {
        status.map_or(Self::NO_ANSWER, Self)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NO_ANSWER { f.write_str("no answer") } else { self.0.fmt(f) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub method: String,
    /// The path and query, which are sent as they stand.
    pub target: String,
    /// Each is `Name: value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    pub body: Option<String>,
    pub body_base64: Option<String>,
    /// Is sent in place of the method, target and headers, which cannot spell its bytes.
    pub head_base64: Option<String>,
    /// In later steps, this path stands for whatever this step creates.
    pub creates: Option<String>,
    /// A JSON pointer to the new id in the answer, if it is not in a usual place.
    pub id_at: Option<String>,
}

impl Step {
    pub(crate) fn new(request: &Request) -> Self {
        let is_noise = |name: &str, value: &str| {
            TRACING_HEADERS.iter().any(|tracing| name.eq_ignore_ascii_case(tracing))
                // What HTTP clients add by themselves would make answers unreadable.
                || name.eq_ignore_ascii_case("accept-encoding") && value.starts_with("gzip")
        };
        let headers = request.portable_headers().filter(|(name, value)| !is_noise(name, value));
        Self {
            method: request.method.to_string(),
            target: request.target.clone(),
            headers: headers.map(|(name, value)| format!("{name}: {value}")).collect(),
            body: request.body.clone(),
            body_base64: request.body_base64.clone(),
            ..Self::default()
        }
    }

    pub fn path(&self) -> &str {
        path_of(&self.target)
    }

    pub fn to_request(&self) -> Request {
        let headers = self.headers.iter().filter_map(|header| header.split_once(':'));
        Request {
            method: self.method.as_str().into(),
            target: self.target.clone(),
            headers: headers
                .map(|(name, value)| (name.into(), value.trim_start().into()))
                .collect(),
            body: self.body.clone(),
            body_base64: self.body_base64.clone(),
            truncated: false,
        }
    }

    /// The names of the headers whose value was taken out.
    pub(crate) fn masked_headers(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().filter_map(|header| header.split_once(':'));
        headers.filter(|(_, value)| value.trim() == MASK).map(|(name, _)| name)
    }

    /// Whether a credential was taken out of a place that `-H` cannot fill.
    pub(crate) fn lacks_credential(&self) -> bool {
        let body = self.to_request().body_bytes().into_owned();
        [&*self.target, &String::from_utf8_lossy(&body)].iter().any(|text| text.contains(MASK))
            || self.target.contains("%5BFiltered%5D")
    }

    fn from_http(input: &[u8]) -> Option<Self> {
        let mut lines = input.split_inclusive(|&byte| byte == b'\n');
        let mut head_length = 0;
        let head: Vec<_> = (lines.by_ref().inspect(|line| head_length += line.len()))
            .map(|line| String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
            .take_while(|line| !line.is_empty())
            .collect();
        let (method, rest) = head.first()?.split_once(' ')?;
        if !method.bytes().all(|byte| byte.is_ascii_alphabetic()) || !rest.starts_with(['/', '*']) {
            return None;
        }
        let (head_bytes, body) = input.split_at(head_length);
        let text = str::from_utf8(body).ok();
        Some(Self {
            method: method.into(),
            target: rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target).into(),
            headers: head[1..].to_vec(),
            body: text.filter(|text| !text.is_empty()).map(Into::into),
            body_base64: text.is_none().then(|| BASE64_STANDARD.encode(body)),
            head_base64: str::from_utf8(head_bytes)
                .err()
                .map(|_| BASE64_STANDARD.encode(head_bytes)),
            ..Self::default()
        })
    }
}

/// The method and the target, cut to fit a line.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.target[..self.target.floor_char_boundary(120)];
        let more = if shown.len() < self.target.len() { "…" } else { "" };
        f.write_str(&format!("{} {shown}{more}", self.method).replace(char::is_control, "\u{fffd}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_read_from_http_or_from_its_own_toml() {
        let case = Case::parse(b"POST /a b HTTP/1.1\r\nX-A: 1\r\n\r\n{\0}\n").unwrap();
        assert_eq!((&*case.request.target, &*case.request.headers[0]), ("/a b", "X-A: 1"));
        assert_eq!(case.request.body.as_deref(), Some("{\0}\n"));
        assert_eq!(Case::parse(case.to_toml().as_bytes()).unwrap(), case);
        assert!(case.accepts(Status(404)) && !case.accepts(Status(500)));
        assert!(Case::parse(b"expcet = 200").unwrap_err().contains("expcet"));
    }
}
