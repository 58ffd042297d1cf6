//! What a run did to its target, in order: the writes that were accepted, and the failures.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use wafp_formats::{ExchangeError, KeptRequest, Recorded, Request, layout, path_of};
use wafp_ingest::input::{Problems, Record, RunPath, scan_lines};

use crate::{Status, Step};

#[derive(Default)]
pub struct History {
    pub writes: Vec<Write>,
    pub failures: Vec<Failure>,
    /// Paths that were read with success, and so existed at some time.
    pub read: HashSet<String>,
    pub is_recorded: bool,
}

#[derive(Clone)]
pub struct Write {
    pub step: Step,
    /// An access log has no bodies, and a record cuts long ones.
    pub whole: bool,
    /// The `Location` header and the start of the body that it was answered with.
    pub answer: Option<(Option<String>, String)>,
}

pub struct Failure {
    pub step: Step,
    pub whole: bool,
    pub status: Status,
    pub body: Option<String>,
    /// When it began and ended, in seconds into the run.
    pub span: Option<(f64, f64)>,
    pub writes_before: usize,
}

impl Write {
    pub fn new(request: &Request) -> Self {
        Self { step: Step::new(request), whole: !request.truncated, answer: None }
    }
}

impl History {
    pub fn from_traffic(recorded: &Recorded) -> Self {
        let step = |kept: &KeptRequest| Step {
            head_base64: kept.head_base64.clone(),
            ..Step::new(&kept.request)
        };
        let write = |kept: &KeptRequest| Write {
            step: step(kept),
            whole: !kept.request.truncated,
            answer: kept.response.as_ref().map(|it| (crate::wire::location(it), it.body.clone())),
        };
        let failure = |kept: &KeptRequest| Failure {
            step: step(kept),
            whole: !kept.request.truncated,
            status: kept.status.into(),
            body: kept.response.as_ref().map(|response| response.body.clone()),
            span: Some((kept.time, kept.time + kept.latency)),
            writes_before: recorded.writes.partition_point(|write| write.number < kept.number),
        };
        let is_targets_doing = |kept: &&KeptRequest| {
            kept.status.is_some()
                || matches!(kept.error, Some(ExchangeError::Closed | ExchangeError::Reset))
        };
        Self {
            writes: recorded.writes.iter().map(write).collect(),
            failures: recorded.failures.iter().filter(is_targets_doing).map(failure).collect(),
            read: HashSet::new(),
            is_recorded: true,
        }
    }

    /// Reads the lines of the target's log that are in the Common Log Format, or close to it.
    pub fn from_access_log(run: &Path) -> Self {
        let log = RunPath::new(run).join(layout::TARGET_DIR).join(layout::STDOUT);
        let mut history = Self::default();
        let parse = |line: Record| Ok::<_, String>(access_line(line.bytes));
        let take = |(step, status): (Step, Status)| {
            let whole = matches!(&*step.method, "GET" | "HEAD" | "OPTIONS" | "TRACE" | "DELETE");
            if status.is_failure() {
                let writes_before = history.writes.len();
                let failure =
                    Failure { step, whole, status, body: None, span: None, writes_before };
                history.failures.push(failure);
            } else if step.method == "GET" {
                history.read.insert(path_of(&step.target).to_owned());
            } else if !whole || step.method == "DELETE" {
                history.writes.push(Write { step, whole, answer: None });
            }
        };
        // Reading the run has already named what is wrong with its log.
        scan_lines(&log, &mut Problems::default(), parse, take);
        history
    }
}

fn access_line(line: &[u8]) -> Option<(Step, Status)> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        // Werkzeug colours the request. A backslash is the log's escape, not what was sent.
        let pattern = r#""(?:\x1b\[[0-9;]*m)*([A-Z]+) (/[!-\[\]-~]*) HTTP/[0-9.]+(?:\x1b\[0m)?" ([25][0-9]{2})(?: |\r?$)"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let (_, parts) = PATTERN.captures(line)?.extract();
    let [method, target, status] = parts.map(|part| str::from_utf8(part).unwrap_or_default());
    let request = Request::new(method, target, None::<(&str, &str)>, b"");
    Some((Step::new(&request), Status(status.parse().ok()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn access_lines_of_gunicorn_uvicorn_and_werkzeug_are_read_without_credentials() {
        for line in [
            r#"web_1  | 10.0.0.1 - - [02/Jan/2027:08:40:03 +0000] "DELETE /a/6?token=s HTTP/1.1" 204 0"#,
            r#"INFO:     10.0.0.1:5 - "DELETE /a/6?token=s HTTP/1.1" 204 No Content"#,
            "10.0.0.1 - - [x] \"\x1b[35m\x1b[1mDELETE /a/6?token=s HTTP/1.1\x1b[0m\" 204 -",
        ] {
            let (step, status) = access_line(line.as_bytes()).unwrap();
            assert_eq!((&*step.to_string(), status), ("DELETE /a/6?token=[Filtered]", Status(204)));
        }
    }
}
