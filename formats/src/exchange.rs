//! What the relay saw: a line of `traffic.jsonl`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Request, Text};

/// One request and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// On every line, since a record can be appended to and cut anywhere.
    pub format: u32,
    /// When the request's first byte arrived.
    #[serde(deserialize_with = "crate::time::deserialize")]
    pub time: Timestamp,
    /// Absent if the bytes do not begin like a request.
    pub method: Option<Text>,
    /// The path and query, with credentials masked.
    pub target: Option<String>,
    /// Absent if no HTTP answer came, and then `error` says why.
    pub status: Option<u16>,
    /// Seconds from `time` until the answer ended or the connection did.
    pub latency: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ExchangeError>,
    /// The request is so malformed that its end could not be told.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unparsed: bool,
    /// Kept for a failure, for a write, and for a read whose answer is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// The request's bytes up to its body, with credentials masked, where `request` cannot spell
    /// them: they are not UTF-8, or not well-formed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<ResponseStart>,
}

impl Exchange {
    pub const FORMAT: u32 = 1;
}

/// Why an answer is missing or incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExchangeError {
    /// No connection to the target could be made, so it never saw the request.
    Unreachable,
    /// It was sent on a connection that the target was already closing, and was not read.
    Unread,
    /// The target closed the connection.
    Closed,
    /// The target reset the connection.
    Reset,
    /// What the target sent is not HTTP.
    NotHttp,
    /// The client went away first, as it does on a timeout.
    Abandoned,
    /// The relay was shut down first.
    Stopped,
}

impl ExchangeError {
    /// Whether the request counts as one that the target got.
    pub fn reached_target(self) -> bool {
        !matches!(self, Self::Unreachable | Self::Unread)
    }
}

/// The start of a response, with credentials masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ResponseStart {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(Text, Text)>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}
