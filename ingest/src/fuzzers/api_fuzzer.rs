//! APIFuzzer's log. Payloads are logged raw, so a record can hold any byte and span lines.

use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;
use wafp_formats::{
    Case, ErrorKind, Failure, Request, Status, Text, Verdict, layout, path_of, target_of,
};

use super::console::{self, number_after, pattern};
use super::{Reading, ReportSource, http};
use crate::input::{Problems, RawRecord, RunPath, scan_records};

/// Old versions log everything twice, and only the second form has this colon.
const TEST_START: &[u8] = b": Current test: ";
const SENDS_PER_TEST: u64 = 3;

enum Part {
    /// What stands before the first test. In a log of warnings only, that is everything.
    Preamble {
        cases: Vec<Case>,
        end: Option<Status>,
    },
    Test(Test),
}

struct Test {
    /// `None` for the warm-up, and for a test that was cut off before its verdict.
    case: Option<Case>,
    /// Kept for a failure whose request is all in its URL.
    url: Option<Vec<u8>>,
    was_sent: bool,
    end: Option<Status>,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let mut reading = Reading::new(Status::Complete, ReportSource::Derived);
    let take = |part| match part {
        Part::Preamble { cases, end } => {
            cases.into_iter().for_each(|case| reading.add(case, || None));
            reading.status = end.unwrap_or(Status::Truncated);
        }
        Part::Test(Test { case, url, was_sent, end }) => {
            *reading.requests.get_or_insert(0) += SENDS_PER_TEST * u64::from(was_sent);
            reading.status = end.unwrap_or(Status::Truncated);
            let Some(case) = case else { return };
            let method = case.method.clone();
            reading.add(case, || {
                let url = url.as_ref()?.to_str_lossy();
                Some(Request::new(&method?, &target_of(&url), http::NO_HEADERS, b""))
            });
        }
    };
    let parse = |record: RawRecord| Ok(Some(parse_part(record)));
    let is_read = scan_records(&folder.join(layout::STDOUT), TEST_START, problems, parse, take);
    if is_read { reading } else { Reading::unreadable() }
}

fn parse_part(record: RawRecord) -> Part {
    let first_line = record.bytes.lines().next().unwrap_or_default();
    match first_line.to_str().ok().and_then(|number| number.trim_end().parse::<i64>().ok()) {
        Some(number) => Part::Test(parse_test(record, number)),
        None => parse_preamble(record),
    }
}

fn parse_preamble(record: RawRecord) -> Part {
    let text = record.bytes.to_str_lossy();
    let verdicts = text.split_inclusive("!! Failure detected !!").map(str::as_bytes).map(verdict);
    let cases =
        verdicts.filter(|verdict| *verdict != Verdict::Pass).map(|v| Case::new(None, None, v));
    let gave_up = text.contains("\nUnexpected exception happened during fuzz test");
    let end = if gave_up || console::ends_in_traceback(&text) {
        Some(Status::Crashed)
    } else {
        // The default log of 0.9 has only warnings, and no end mark.
        let is_verbose = pattern!(r"(?m)^[0-9]* ?\[ *INFO *\]").is_match(&text);
        (!record.terminated && !is_verbose).then_some(Status::Complete)
    };
    Part::Preamble { cases: cases.collect(), end }
}

fn parse_test(record: RawRecord, number: i64) -> Test {
    static REQUEST: LazyLock<Finder> = LazyLock::new(|| Finder::new("Request URL : b'"));
    let text = record.bytes;
    let end = (!record.terminated).then(|| ending(text)).flatten();
    let request = REQUEST.find(text).and_then(|at| {
        let (method, url) = text[at + REQUEST.needle().len()..].split_once_str("' ")?;
        Some((&text[..at], Text::from(method.to_str_lossy()), message(url)))
    });
    let result = match verdict(text) {
        // Silence means a pass only if the tool went on.
        Verdict::Pass if !record.terminated && end.is_none() => None,
        Verdict::Pass if request.is_none() || end == Some(Status::Crashed) => {
            Some(Verdict::error(ErrorKind::Internal))
        }
        verdict => Some(verdict),
    };
    let was_sent =
        request.is_some() && matches!(result, Some(Verdict::Pass | Verdict::Failure { .. }));
    let mut url = None;
    let case = result.filter(|_| number >= 0).map(|result| {
        let Some((before, method, concrete)) = request else {
            return Case::new(None, None, result);
        };
        if matches!(result, Verdict::Failure { .. }) && !text.contains_str("Request data:") {
            url = after(text, "URL to be used: ").map(|rest| message(rest).to_vec());
        }
        let template =
            after(before, "Compiled url in ").and_then(|rest| rest.split_once_str(", out: "));
        let shown = template.map_or(concrete, |(template, _)| template);
        Case::new(Some(method), Some(path_of(&shown.to_str_lossy()).into()), result)
    });
    Test { case, url, was_sent, end }
}

fn ending(last_test: &[u8]) -> Option<Status> {
    if last_test.contains_str("Error occurred while fuzzing") {
        Some(Status::Crashed)
    } else {
        last_test.contains_str("Failure count: ").then_some(Status::Complete)
    }
}

fn verdict(test: &[u8]) -> Verdict {
    static MARKS: LazyLock<[Finder; 3]> = LazyLock::new(|| {
        [" status: ", "is not in the expected list:', ", "Failed to parse http response code"]
            .map(Finder::new)
    });
    let [not_passed, bad_status, no_status] = &*MARKS;
    let Some(end) = not_passed.find(test).or_else(|| no_status.find(test)) else {
        return Verdict::Pass;
    };
    let test = &test[..end];
    let status =
        bad_status.find(test).and_then(|at| number_after(&test[at..].to_str_lossy(), "', "));
    match status {
        Some(status) => Verdict::bad_status(status),
        // 28 is curl's number for a time-out.
        None if test.contains_str("reason: (28,") || test.contains_str("because of (28,") => {
            Verdict::failure(Failure::REQUEST_TIMEOUT)
        }
        None => Verdict::error(ErrorKind::Internal),
    }
}

fn after<'a>(text: &'a [u8], marker: &str) -> Option<&'a [u8]> {
    text.split_once_str(marker).map(|(_, rest)| rest)
}

/// Up to where the next record starts, with `[LEVEL` or `PID [LEVEL`.
fn message(text: &[u8]) -> &[u8] {
    let starts_record = |line: &[u8]| {
        let line = &line[line.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        let level = line
            .strip_prefix(b" ")
            .unwrap_or(line)
            .strip_prefix(b"[")
            .map(<[u8]>::trim_ascii_start);
        let levels: [&[u8]; 4] = [b"INFO", b"WARNING", b"ERROR", b"DEBUG"];
        level.is_some_and(|level| levels.iter().any(|name| level.starts_with(name)))
    };
    let end = memchr::memchr_iter(b'\n', text).find(|at| starts_record(&text[at + 1..]));
    let message = &text[..end.unwrap_or(text.len())];
    message.strip_suffix(b"\r").unwrap_or(message)
}
