//! The network logs, which hold every request and answer.

use bstr::ByteSlice;
use jiff::civil::DateTime;
use wafp_formats::{Case, ErrorKind, Failure, Text, Verdict};

use super::operations::GrammarOperations;
use super::{bugs, message};
use crate::input::{Problems, RawRecord, RunPath, scan_lines};

/// `YYYY-MM-DD HH:MM:SS.mmm`
const TIME_BYTES: usize = 23;

enum Entry {
    /// The hash of the operation that the next requests test.
    UnderTest(Text),
    Sending {
        method: Text,
        path: Text,
        time: Option<DateTime>,
    },
    Received(u16),
    /// The last request went to a closed socket, and is sent again.
    NotDelivered,
    /// The last request was told to wait, and is sent again.
    Retrying,
    TimedOut,
    Replaying(bool),
    Checker(Text),
    /// The checker objects to the last answer.
    Suspect,
}

/// Follows the log's entries and makes a case of each request that is no repeat.
pub struct NetworkLog<'a> {
    pub cases: Vec<Case>,
    /// All that reached the target: replays, retries and clean-up too.
    pub requests: u64,
    /// When the first request was sent. The log names no time zone.
    pub start: Option<DateTime>,
    operations: &'a GrammarOperations,
    under_test: Text,
    checker: Text,
    replaying: bool,
    /// Whether the last case still waits for its answer.
    waiting: bool,
}

impl<'a> NetworkLog<'a> {
    pub fn new(operations: &'a GrammarOperations) -> Self {
        let (cases, requests, start, under_test, checker, replaying, waiting) = Default::default();
        Self { cases, requests, operations, start, under_test, checker, replaying, waiting }
    }

    /// Returns whether there was a log of tests.
    pub fn read(&mut self, logs: &RunPath, problems: &mut Problems) -> bool {
        let mut files = logs.list(|name| name.starts_with("network."), problems);
        // `network.<kind>.<thread>.<part>.txt`, where part 10 comes after part 9.
        files.sort_by_cached_key(|file| {
            file.name().split('.').map(|word| word.parse().unwrap_or(0)).collect::<Vec<u64>>()
        });
        let (tests, clean_ups): (Vec<_>, _) =
            files.iter().partition(|file| file.name().starts_with("network.testing."));
        (self.replaying, self.waiting) = (false, false);
        for file in &tests {
            scan_lines(file, problems, parse_line, |entry| self.follow(entry));
        }
        self.replaying = true;
        for file in clean_ups {
            scan_lines(file, problems, parse_line, |entry| self.follow(entry));
        }
        !tests.is_empty()
    }

    fn follow(&mut self, entry: Entry) {
        match entry {
            Entry::Sending { .. } => self.requests += 1,
            Entry::NotDelivered => self.requests = self.requests.saturating_sub(1),
            _ => {}
        }
        match entry {
            Entry::Replaying(replaying) => self.replaying = replaying,
            _ if self.replaying => {}
            Entry::UnderTest(hash) => self.under_test = hash,
            Entry::Checker(name) => self.checker = name,
            Entry::Sending { method, path, time } => {
                self.start = self.start.or(time);
                let path = self.operations.template(&method, path, &self.under_test);
                // It stays an error unless an answer follows.
                let mut case =
                    Case::new(Some(method), Some(path), Verdict::error(ErrorKind::Internal));
                case.time =
                    time.zip(self.start).map(|(t, start)| t.duration_since(start).as_secs_f64());
                self.cases.push(case);
                self.waiting = true;
            }
            Entry::Received(status) => {
                self.answer(
                    Verdict::if_server_error(status).unwrap_or(Verdict::Pass),
                    Some(status),
                );
            }
            Entry::TimedOut => self.answer(Verdict::failure(Failure::REQUEST_TIMEOUT), None),
            Entry::NotDelivered if !self.waiting => {}
            Entry::NotDelivered | Entry::Retrying => {
                self.cases.pop();
                self.waiting = false;
            }
            Entry::Suspect => {
                if let Some(case) =
                    self.cases.last_mut().filter(|case| case.result == Verdict::Pass)
                {
                    case.result = bugs::checker_finding(&self.checker);
                }
            }
        }
    }

    fn answer(&mut self, result: Verdict, status: Option<u16>) {
        if let Some(case) = self.cases.last_mut().filter(|_| self.waiting) {
            (case.result, case.status) = (result, status);
        }
        self.waiting = false;
    }
}

fn parse_line(line: RawRecord) -> Result<Option<Entry>, String> {
    let line = line.bytes;
    if !line.first().is_some_and(u8::is_ascii_digit) {
        return Ok(match line.strip_prefix(b"\tRequest hash: ") {
            Some(hash) => Some(Entry::UnderTest(hash.to_str_lossy().into())),
            None => line.starts_with(b"Suspect sequence: ").then_some(Entry::Suspect),
        });
    }
    let Some((time, text)) = line.split_at_checked(TIME_BYTES) else { return Ok(None) };
    let Some(text) = text.strip_prefix(b": ") else { return Ok(None) };
    // A message is in single or double quotes, whichever needs fewer escapes.
    let quoted_after = |label: &[u8]| text.strip_prefix(label)?.get(1..);
    Ok(if let Some(message) = quoted_after(b"Sending: ") {
        let (method, path) = message::method_and_path(message).ok_or("no request line")?;
        let time = jiff::fmt::temporal::DateTimeParser::new().parse_datetime(time).ok();
        Some(Entry::Sending { method, path, time })
    } else if let Some(message) = quoted_after(b"Received: ") {
        let status = message.strip_prefix(b"HTTP/").and_then(|rest| rest.get(4..7));
        status.and_then(|status| status.to_str().ok()?.parse().ok()).map(Entry::Received)
    } else if let Some(name) = text.strip_prefix(b"Checker: ") {
        name.strip_suffix(b" kicks in").map(|name| Entry::Checker(name.to_str_lossy().into()))
    } else if text.starts_with(b"Empty response received") {
        Some(Entry::NotDelivered)
    } else if text.starts_with(b"Retrying request") {
        Some(Entry::Retrying)
    } else if text.starts_with(b"Attempting to reproduce bug") {
        Some(Entry::Replaying(true))
    } else if text.starts_with(b"Done replaying sequence") {
        Some(Entry::Replaying(false))
    } else {
        text.contains_str("Reached max req_timeout_sec").then_some(Entry::TimedOut)
    })
}
