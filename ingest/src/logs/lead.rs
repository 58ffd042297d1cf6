//! The record that a trace was logged under, and what its words say.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;
use wafp_formats::{Escape, Level, LoggedError};

use super::fields::request_in;
use super::record::LogRecord;
use super::requests::{NamedRequest, path_in};
use crate::languages::{Above, TracePart};

/// How many indented lines of one record may stand above its trace.
const MAX_RECORD_LINES: usize = 60;
const MAX_FOREIGN_LINES: usize = 2;
/// Django logs a refusal as its reason and the path.
const REFUSALS: [(&str, u16); 3] = [("Bad Request", 400), ("Forbidden", 403), ("Not Found", 404)];

static UNCAUGHT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "uncaught|unhandled|threw exception|handleexception";
    Regex::new(&format!("(?i-u){words}")).expect("a valid pattern")
});
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i-u)error|exception|fail|retry|cannot|could not|unable|invalid|ignor")
        .expect("a valid pattern")
});

/// The record above a trace, and how many lines above the frames it is. `opener` is the line that
/// opened the trace, and `read` reads a line as a record.
pub fn find(
    part: &TracePart,
    above: Above,
    opener: &[u8],
    read: impl Fn(&str) -> Option<LogRecord>,
) -> Option<(LogRecord, usize)> {
    let mut lines =
        [opener].into_iter().chain(above.text.lines().rev()).enumerate().skip(part.height);
    let (_, title) = lines.next()?;
    let title = title.to_str_lossy();
    if let Some(record) = read(&title).or_else(|| unlevelled(&title, false)) {
        return Some((record, part.height));
    }
    // Some loggers indent all lines of a record but the first.
    let is_indented = title.starts_with(' ');
    let is_inside = |line: &[u8]| {
        let is_blank = above.margin.strip(line).unwrap_or(line).trim_ascii().is_empty();
        is_blank || (is_indented && line.starts_with(b" "))
    };
    let mut firsts = lines.take(MAX_RECORD_LINES).filter(|(_, line)| !is_inside(line));
    let record_at = |(height, line): (usize, &[u8])| {
        let line = line.to_str_lossy();
        Some((read(&line).or_else(|| unlevelled(&line, true))?, height))
    };
    let nearest = record_at(firsts.next()?);
    if is_indented {
        let (mut record, height) = nearest?;
        let inside = above.lines().take(height - 1).skip(part.height);
        inside.for_each(|line| record.message.extend(["\n", line.trim()]));
        return Some((record, height));
    }
    // Foreign lines may have come between a trace and a record that plainly announces one.
    let announces = |(record, _): &(LogRecord, usize)| {
        record.level >= Some(Level::Error) && record.message.contains("xception")
    };
    let further = || firsts.take(MAX_FOREIGN_LINES).filter_map(record_at).find(announces);
    nearest.filter(|(record, _)| is_about_trace(record, part)).or_else(further)
}

/// The line above may be about something else, if the trace was printed and not logged.
fn is_about_trace(record: &LogRecord, part: &TracePart) -> bool {
    match record.level {
        _ if record.is_access_line => false,
        None | Some(Level::Error | Level::Fatal) => true,
        _ if part.stands_alone => false,
        Some(Level::Warning | Level::Debug) => true,
        Some(Level::Info) => TROUBLE.is_match(&record.message),
    }
}

/// Python's loggers write only the message unless they are set up.
fn unlevelled(line: &str, is_above_title: bool) -> Option<LogRecord> {
    let is_refusal = is_above_title && refusal_status(line).is_some();
    // What follows a colon may be the client's text.
    let own_words = || line.split_once(": ").map_or(line, |(words, _)| words);
    let is_uncaught = || UNCAUGHT.is_match(line) && UNCAUGHT.is_match(own_words());
    if !is_refusal && !is_uncaught() {
        return None;
    }
    let NamedRequest { endpoint, status } = request_in(line).unwrap_or_default();
    Some(LogRecord { message: line.into(), endpoint, status, ..LogRecord::default() })
}

fn refusal_status(message: &str) -> Option<u16> {
    let (_, status) = REFUSALS.iter().find(|(reason, _)| message.starts_with(reason))?;
    message.contains(": /").then_some(*status)
}

/// An error with what `record` says of it.
pub fn error_of(record: LogRecord) -> LoggedError {
    let LogRecord { level, logger, location, message, endpoint, status, .. } = record;
    let first_line = message.lines().next().unwrap_or_default();
    let is_uncaught = UNCAUGHT.is_match(&message);
    let status =
        status.or_else(|| refusal_status(first_line)).or_else(|| status_property(&message));
    // Any message may name a file, so only one about a request is searched for a path.
    let in_words = || {
        let about_request = ["request", "Request", " uri"].iter().any(|it| first_line.contains(it));
        path_in(first_line).filter(|_| about_request || is_uncaught || status.is_some())
    };
    let (method, path) = endpoint.or_else(in_words).map(|it| (it.method, it.path)).unzip();
    LoggedError {
        method: method.flatten(),
        path,
        level,
        logger,
        location: location.map(Box::new),
        escape: is_uncaught.then_some(Escape::Uncaught),
        status,
        ..LoggedError::default()
    }
}

/// A record that is printed as an object has its status on a line of its own.
fn status_property(message: &str) -> Option<u16> {
    message.lines().skip(1).find_map(|line| {
        let (name, value) = line.split_once(": ")?;
        let is_status = ["status", "statusCode"].contains(&name.trim_matches('"'));
        value.trim_end_matches(',').parse().ok().filter(|_| is_status)
    })
}
