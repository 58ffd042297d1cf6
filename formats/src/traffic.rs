//! `traffic.json`: a run's operations, and what reached them.
//!
//! Requests are numbered from 1 in the order in which they began. Times are seconds into the run.

use serde::{Deserialize, Serialize};

use crate::{ExchangeError, Request, ResponseStart, Text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    /// Those of the schema, by path and method. Empty if the run has no readable schema.
    pub operations: Vec<Operation>,
    /// Null if the traffic was not recorded, which is not the same as a record of no requests.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub method: Text,
    /// The template as the schema spells it, without the base path.
    pub path: Text,
    pub answers: Answers,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_2xx: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_5xx: Option<Moment>,
}

/// A request's number, and when it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub number: u64,
    pub time: f64,
}

/// How many requests got each class of answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answers {
    #[serde(rename = "2xx")]
    pub accepted: u64,
    #[serde(rename = "3xx")]
    pub redirected: u64,
    #[serde(rename = "4xx")]
    pub rejected: u64,
    #[serde(rename = "5xx")]
    pub server_errors: u64,
    /// Any other status.
    pub other: u64,
    pub unanswered: u64,
}

impl Answers {
    /// The character that stands for an answer in [`Recorded::classes`].
    pub fn class(status: Option<u16>) -> u8 {
        status.map_or(b'-', |status| b'0' + (status / 100).min(9) as u8)
    }

    pub fn add(&mut self, class: u8) {
        let count = match class {
            b'2' => &mut self.accepted,
            b'3' => &mut self.redirected,
            b'4' => &mut self.rejected,
            b'5' => &mut self.server_errors,
            b'-' => &mut self.unanswered,
            _ => &mut self.other,
        };
        *count += 1;
    }
}

/// The requests that reached the target, whether or not they match an operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// A character for each request: the first digit of its status, or `-` for no answer.
    pub classes: String,
    /// For each request, the milliseconds since the one before it or the start of the run.
    pub gaps_ms: Vec<u32>,
    /// For each request, its status, or 0 for no answer. Format 1 lacks this and the next three.
    #[serde(default)]
    pub statuses: Vec<u16>,
    /// For each request, the microseconds into the run at which it began.
    #[serde(default)]
    pub starts_us: Vec<i64>,
    /// For each request, the microseconds until its answer ended.
    #[serde(default)]
    pub latencies_us: Vec<u64>,
    /// For each request, its method, a space, and the start of its path.
    #[serde(default)]
    pub request_lines: Vec<Text>,
    /// Every request that [failed](has_failed), in order.
    pub failures: Vec<KeptRequest>,
    /// Accepted requests that may have set up the state behind a failure, in order.
    pub writes: Vec<KeptRequest>,
    /// The reads that the record kept, whose answers may have given a failure its values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<KeptRequest>,
    /// Requests that did not fail, but around which the service reported a crash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub near_crashes: Vec<KeptRequest>,
}

impl Recorded {
    /// Most defects first show early, so this many of a run's first writes are all kept.
    pub const FIRST_WRITES: usize = 10_000;
    /// Of later ones, this many before each failure that keeps its response.
    pub const WRITES_BEFORE_FAILURE: usize = 20;
    /// How many seconds after its answer a request is still near a crash.
    pub const CRASH_DELAY: f64 = 0.05;
    /// How much of a path is in [`Recorded::request_lines`].
    pub const PATH_BYTES: usize = 200;

    pub fn requests(&self) -> u64 {
        self.classes.len() as u64
    }

    /// The answers to the first `count` requests. `u64::MAX` gives all.
    pub fn answers(&self, count: u64) -> Answers {
        let mut answers = Answers::default();
        self.classes.bytes().zip(0..count).for_each(|(class, _)| answers.add(class));
        answers
    }

    /// When each request began, to the millisecond.
    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.gaps_ms.iter().scan(0, |elapsed, gap| {
            *elapsed += u64::from(*gap);
            Some(*elapsed as f64 / 1e3)
        })
    }

    /// What happened before this time is owed to the first `count` requests. It is when the next
    /// one began, and infinite if there was none.
    pub fn time_after(&self, count: u64) -> f64 {
        self.times().nth(count as usize).unwrap_or(f64::INFINITY)
    }
}

/// Whether a request got a 5xx, no answer, or an answer that the target broke off.
pub fn has_failed(status: Option<u16>, error: Option<ExchangeError>) -> bool {
    use ExchangeError::{Closed, NotHttp, Reset};
    let is_broken_off = matches!(error, Some(Closed | Reset | NotHttp));
    is_broken_off || status.is_none_or(|status| (500..600).contains(&status))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeptRequest {
    pub number: u64,
    /// When it began.
    pub time: f64,
    /// Seconds until its answer ended.
    pub latency: f64,
    /// The template of its operation, if it matches one. The method is the request's.
    pub path: Option<Text>,
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ExchangeError>,
    pub request: Request,
    /// As [`crate::Exchange::head_base64`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<ResponseStart>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_requests_gives_their_answers_and_a_time() {
        let recorded = Recorded {
            classes: "245-1".into(),
            gaps_ms: vec![500, 0, 1000, 250, 1],
            ..Recorded::default()
        };
        assert_eq!(recorded.answers(2), Answers { accepted: 1, rejected: 1, ..Answers::default() });
        let all = recorded.answers(u64::MAX);
        assert_eq!((all.server_errors, all.unanswered, all.other), (1, 1, 1));
        assert_eq!([2, 3, 5].map(|count| recorded.time_after(count)), [1.5, 1.75, f64::INFINITY]);
    }
}
