//! What a service said of itself: its Sentry events, and the errors in its log.
//!
//! These are facts. Whose code a frame is, and whether an error counts, is decided later.

use serde::{Deserialize, Serialize};

use crate::stack::{self, Exception, Frame};
use crate::{Request, Text, Traceback};

/// A Sentry event, of any platform, whether it came from the API or straight from an SDK.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub event_id: Text,
    /// Only a Sentry server assigns groups.
    pub group_id: Option<Text>,
    pub title: Text,
    pub message: String,
    pub culprit: Text,
    pub transaction: Option<Text>,
    pub method: Option<Text>,
    pub path: Option<Text>,
    /// Each inner list is a chain, with the cause first.
    #[serde(serialize_with = "stack::write_with_outlines")]
    pub exceptions: Vec<Vec<Exception>>,
    pub metadata: EventSummary,
    /// Seconds into the run. It is negative before the fuzzer started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    /// The time was cut to the whole second, as Sentry's API does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub time_is_cut: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logger: Option<Text>,
    /// The message before its values were filled in, such as `no item %s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<Text>,
    /// Whether the SDK says that the service caught the exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
}

impl Event {
    /// The exceptions, with the cause first.
    pub fn chain(&self) -> &[Exception] {
        self.exceptions.first().map_or(&[], Vec::as_slice)
    }
}

/// `type` and `value` for an exception, otherwise `title`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventSummary {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

/// An error in the target's log: a trace, or a record of level error that has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoggedError {
    pub method: Option<Text>,
    pub path: Option<Text>,
    /// The type and message of what was raised last, or else the record's message.
    pub title: Text,
    /// The frames as they were logged, each trimmed and on a line of its own.
    pub traceback: Traceback,
    /// Seconds into the run. It is negative before the fuzzer started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    /// The chain, with the cause first. WAFP's files have none.
    #[serde(default, serialize_with = "stack::write_with_ids")]
    pub exceptions: Vec<Exception>,
    /// Where it starts in the log. Format 1 has neither this nor any key below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logger: Option<Text>,
    /// The line of code that wrote the record, if the record says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Box<Frame>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escape: Option<Escape>,
    /// The method and path are from a nearby line, which may be about another request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub request_is_guessed: bool,
    /// The status that the error's own record gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The status of the access line that seems to be its request's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_nearby: Option<u16>,
}

/// The errors that have no place in WAFP's two files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherErrors {
    /// The events that WAFP leaves out of `sentry.json`.
    pub events: Vec<Event>,
    /// Records without a trace, and the traces that the log itself shows to be harmless.
    pub logged: Vec<LoggedError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

/// How far an error got without the service's code catching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Escape {
    /// A framework or server caught it, and calls it uncaught.
    Uncaught,
    /// It was a panic, or it ended a thread or the process.
    Crash,
}
