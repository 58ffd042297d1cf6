//! What a run did to its target, in order: the writes that were accepted, and the failures.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use wafp_formats::{ExchangeError, Files, KeptRequest, Recorded, Request, layout, path_of};

use crate::access_log::{self, AccessLine};
use crate::ids::{self, Id};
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
    /// What its answer may call the thing that it created.
    pub ids: Vec<Id>,
}

pub struct Failure {
    pub step: Step,
    pub whole: bool,
    pub status: Status,
    pub body: Option<String>,
    /// When it began and ended, in seconds into the run.
    pub span: Option<(f64, f64)>,
    /// The places of the writes that led up to it with none missing between them.
    pub past: Range<usize>,
}

impl Write {
    pub fn new(request: &Request) -> Self {
        Self { step: Step::new(request), whole: !request.truncated, ids: Vec::new() }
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
            ids: match &kept.response {
                Some(answer) if kept.request.method == "POST" => ids::possible(answer),
                _ => Vec::new(),
            },
        };
        let failure = |kept: &KeptRequest| Failure {
            step: step(kept),
            whole: !kept.request.truncated,
            status: kept.status.into(),
            body: kept.response.as_ref().map(|response| response.body.clone()),
            span: Some((kept.time, kept.time + kept.latency)),
            past: past(recorded, kept),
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

    /// For a run whose traffic was not recorded.
    pub fn from_access_log(files: &Files, run: &Path) -> Self {
        let mut history = Self::default();
        let take = |line: AccessLine| {
            if line.method == "GET" && !line.status.is_failure() {
                history.read.insert(path_of(line.target).to_owned());
                return;
            }
            let request = Request::new(line.method, line.target, None::<(&str, &str)>, b"");
            let is_safe = matches!(line.method, "GET" | "HEAD" | "OPTIONS" | "TRACE");
            let whole = !request.truncated && (is_safe || line.method == "DELETE");
            let (step, status) = (Step::new(&request), line.status);
            if status.is_failure() {
                let past = 0..history.writes.len();
                let failure = Failure { step, whole, status, body: None, span: None, past };
                history.failures.push(failure);
            } else if !is_safe {
                history.writes.push(Write { step, whole, ids: Vec::new() });
            }
        };
        // Reading the run has already named what is wrong with its log.
        let log = files.open(&run.join(layout::TARGET_DIR).join(layout::STDOUT));
        log.and_then(|(log, _)| access_log::read(log, take)).ok();
        history
    }
}

/// Of a long run's writes, the record keeps only the first and those just before some failures.
fn past(recorded: &Recorded, failure: &KeptRequest) -> Range<usize> {
    let end = recorded.writes.partition_point(|write| write.number < failure.number);
    match &failure.response {
        _ if end < Recorded::FIRST_WRITES => 0..end,
        Some(_) => end - Recorded::WRITES_BEFORE_FAILURE..end,
        None => end..end,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gives_no_credential_and_says_what_was_cut() {
        let run = tempfile::tempdir().unwrap();
        let log: String = ["/a?token=s".to_owned(), "/a".repeat(10_000)]
            .map(|target| format!("::1 - - [x] \"GET {target} HTTP/1.1\" 500 0\n"))
            .concat();
        std::fs::create_dir(run.path().join("target")).unwrap();
        std::fs::write(run.path().join("target/stdout.txt"), log).unwrap();
        let failures = History::from_access_log(&Files::DISK, run.path()).failures;
        assert_eq!(failures[0].step.target, "/a?token=[Filtered]");
        assert_eq!((failures[0].whole, failures[1].whole), (true, false));
    }
}
