//! One request of a case.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use wafp_formats::{MASK, Request, is_safe_method, path_of};

use crate::values::{check_name, in_quotes, in_url};
use crate::{Values, placeholder};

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
    /// The values to keep from its answer: each one's name, and its place there.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub keep: Values,
    /// Format 1 has these two in place of `keep`; see [`crate::Case::upgrade`].
    #[serde(skip_serializing)]
    pub creates: Option<String>,
    #[serde(skip_serializing)]
    pub id_at: Option<String>,
}

impl Step {
    pub fn new(request: &Request) -> Self {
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

    pub fn is_write(&self) -> bool {
        !is_safe_method(&self.method)
    }

    /// The step with each of these values in place of its placeholder.
    pub fn filled(&self, values: &Values) -> Self {
        let mut step = self.clone();
        let used = |name: &&String| self.uses(name);
        for name in values.keys().filter(used) {
            let (placeholder, value) = (placeholder(name), &values[name]);
            step.set_target(step.target.replace(&placeholder, &in_url(value)));
            for header in &mut step.headers {
                *header = header.replace(&placeholder, &in_quotes(value));
            }
            if let Some(body) = &mut step.body {
                let is_json = body.trim_start().starts_with(['{', '[', '"']);
                *body = body
                    .replace(&placeholder, &if is_json { in_quotes(value) } else { in_url(value) });
            }
        }
        step
    }

    /// Whether it has the placeholder of the value with this name.
    pub fn uses(&self, name: &str) -> bool {
        let placeholder = placeholder(name);
        let mut texts = [&self.target].into_iter().chain(&self.headers).chain(&self.body);
        texts.any(|text| text.contains(&placeholder))
    }

    /// Also changes the raw head, as far as the target spells it. The rest keeps its bytes.
    pub fn set_target(&mut self, target: String) {
        let old = std::mem::replace(&mut self.target, target);
        let spelled = |target: &str| target.split('\u{fffd}').next().unwrap_or_default().to_owned();
        let head = self.head_base64.as_ref().and_then(|head| BASE64_STANDARD.decode(head).ok());
        let [before, after] =
            [&old, &self.target].map(|it| format!("{} {}", self.method, spelled(it)));
        if let Some(rest) = head.as_ref().and_then(|head| head.strip_prefix(before.as_bytes())) {
            self.head_base64 = Some(BASE64_STANDARD.encode([after.as_bytes(), rest].concat()));
        }
    }

    /// In bytes, without its headers.
    pub fn size(&self) -> usize {
        let body = self.body.as_ref().or(self.body_base64.as_ref());
        self.target.len() + body.map_or(0, String::len)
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

    /// Refuses what an edit has left unsendable.
    pub(crate) fn check(&self) -> Result<(), String> {
        if let Some(header) = self.headers.iter().find(|header| !header.contains(':')) {
            return Err(format!("the header {header:?} is not `Name: value`"));
        }
        if self.body.is_some() && self.body_base64.is_some() {
            return Err("a request has both body and body_base64".into());
        }
        for encoded in self.body_base64.iter().chain(&self.head_base64) {
            BASE64_STANDARD.decode(encoded).map_err(|error| format!("bad base64: {error}"))?;
        }
        self.keep.keys().try_for_each(|name| check_name(name))
    }

    /// The names of the headers whose value was taken out.
    pub fn masked_headers(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().filter_map(|header| header.split_once(':'));
        headers.filter(|(_, value)| value.contains(MASK)).map(|(name, _)| name)
    }

    /// Whether a credential was taken out of a place that `-H` cannot fill.
    pub(crate) fn lacks_credential(&self) -> bool {
        let body = self.to_request().body_bytes().into_owned();
        [&*self.target, &String::from_utf8_lossy(&body)].iter().any(|text| text.contains(MASK))
            || self.target.contains("%5BFiltered%5D")
    }

    pub(crate) fn from_http(input: &[u8]) -> Option<Self> {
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
