//! Logs that have a JSON object on each line. Loggers name their fields as they like, so a trace is
//! known by its text, which is then read as if it had been logged plainly.

use std::fmt::Write;

use bstr::ByteSlice;
use serde::Deserialize;

use super::dialect::Dialect;
use super::go;
use super::requests::{Endpoint, request_in};
use crate::input::json::{self, Entries, Part, Str};

/// Deep enough for loguru's `record.level.name`.
const MAX_DEPTH: usize = 3;
const MESSAGES: [&str; 3] = ["message", "msg", "event"];
const PANIC_VALUES: [&str; 3] = ["error", "panic", "err"];
const LEVELS: [&str; 4] = ["level", "levelname", "severity", "log.level"];
const MINOR_LEVELS: [&str; 6] = ["trace", "debug", "info", "notice", "warn", "warning"];
/// The number that pino and Bunyan give an error.
const ERROR_LEVEL: u16 = 50;
const METHODS: [&str; 3] = ["method", "http.method", "request_method"];
const TARGETS: [&str; 6] = ["originalUrl", "path", "url", "uri", "http.url", "request_uri"];
const STATUSES: [&str; 4] = ["status", "statusCode", "status_code", "http.status_code"];

/// A record with a trace, as a plain log would have it.
pub struct Unfolded {
    pub text: String,
    pub request: Option<Endpoint>,
}

/// `None` for a line that is no record, or has no trace of a failure.
pub fn unfold(line: &[u8]) -> Option<Unfolded> {
    // Most records are ruled out without being parsed.
    if !line.starts_with(b"{") || !(line.contains_str("\\n") || line.contains_str("\"exc_type\"")) {
        return None;
    }
    let record = Record::parse(line)?;
    let refused = record.status().is_some_and(|status| (400..500).contains(&status));
    if refused || record.is_minor() {
        return None;
    }
    let trace = record.trace().or_else(|| record.structlog_trace())?;
    let is_go = trace.contains(go::PANIC_FILE);
    let lead = record.text(&PANIC_VALUES).filter(|_| is_go).or_else(|| record.text(&MESSAGES));
    let lead = lead.filter(|lead| **lead != trace).unwrap_or_default();
    Some(Unfolded { text: [lead.trim_end(), "\n", &trace].concat(), request: record.endpoint() })
}

/// The request that a record names, and its status if it has one.
pub fn request(line: &str) -> Option<(Endpoint, Option<u16>)> {
    let record = Record::parse(line.as_bytes())?;
    match record.endpoint() {
        Some(endpoint) => Some((endpoint, record.status())),
        None => request_in(record.text(&MESSAGES)?.trim_start_matches('{')),
    }
}

/// The fields of a record, and then those of the objects in it.
struct Record<'a>(Vec<(Str<'a>, Part<'a>)>);

impl<'a> Record<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (mut fields, mut start) = (json::parse::<Entries<Part>>(line).ok()?.0, 0);
        for _ in 1..MAX_DEPTH {
            let objects = fields[start..].iter().filter(|(_, value)| value.0.starts_with(b"{"));
            let inner = objects.filter_map(|(_, value)| value.parse::<Entries<Part>>());
            let inner: Vec<_> = inner.flat_map(|entries| entries.0).collect();
            start = fields.len();
            fields.extend(inner);
        }
        Some(Self(fields))
    }

    /// The values of the fields that have one of `names`, the outermost first.
    fn values(&self, names: &[&str]) -> impl Iterator<Item = Part<'a>> {
        self.0.iter().filter(|(name, _)| names.contains(&&**name)).map(|(_, value)| *value)
    }

    fn text(&self, names: &[&str]) -> Option<Str<'a>> {
        self.values(names).find_map(string)
    }

    fn status(&self) -> Option<u16> {
        self.values(&STATUSES).find_map(Part::parse)
    }

    fn endpoint(&self) -> Option<Endpoint> {
        let target = self.values(&TARGETS).filter_map(string).find(|it| it.starts_with('/'))?;
        Some(Endpoint::new(Some(&self.text(&METHODS)?), &target))
    }

    fn is_minor(&self) -> bool {
        let Some(level) = self.values(&LEVELS).next() else { return false };
        let name = string(level).or_else(|| Self::parse(level.0)?.text(&["name"]));
        match name {
            Some(name) => MINOR_LEVELS.iter().any(|minor| name.eq_ignore_ascii_case(minor)),
            None => level.parse::<u16>().is_some_and(|number| number < ERROR_LEVEL),
        }
    }

    /// The longest text that holds one, since some loggers repeat a part of it in the message.
    fn trace(&self) -> Option<String> {
        let texts = self.0.iter().filter(|(_, value)| value.0.contains_str("\\n"));
        let traces = texts.filter_map(|(_, value)| string(*value)).filter_map(|text| {
            if text.lines().any(|line| Dialect::opened_by(line.as_bytes()).is_some()) {
                return Some(text.0.into_owned());
            }
            text.contains(go::PANIC_FILE).then(|| zaps_as_goroutine(&text))
        });
        traces.max_by_key(String::len)
    }

    /// structlog's `dict_tracebacks` lists a chain with the cause last.
    fn structlog_trace(&self) -> Option<String> {
        let chain: Vec<Raised> = self.values(&["exception"]).find_map(Part::parse)?;
        let mut text = String::new();
        for Raised { exc_type, exc_value, frames } in chain.iter().rev() {
            if !text.is_empty() {
                text.push_str("\nThe above exception was the direct cause of the following:\n\n");
            }
            text.push_str("Traceback (most recent call last):\n");
            for Called { filename, lineno, name } in frames {
                writeln!(text, "  File \"{}\", line {lineno}, in {}", &**filename, &**name).ok()?;
            }
            writeln!(text, "{}: {}", &**exc_type, &**exc_value).ok()?;
        }
        Some(text)
    }
}

fn string(value: Part) -> Option<Str> {
    value.0.starts_with(b"\"").then(|| value.parse())?
}

/// zap prints a stack with no header and no arguments.
fn zaps_as_goroutine(stack: &str) -> String {
    let lines =
        stack.lines().map(|line| [line, if line.starts_with('\t') { "\n" } else { "()\n" }]);
    ["goroutine 0 [running]:\n"].into_iter().chain(lines.flatten()).collect()
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Raised<'a> {
    exc_type: Str<'a>,
    exc_value: Str<'a>,
    frames: Vec<Called<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Called<'a> {
    filename: Str<'a>,
    lineno: i64,
    name: Str<'a>,
}
