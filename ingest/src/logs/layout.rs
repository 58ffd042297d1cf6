//! Reads a line as a record.
//!
//! Every logger orders the parts in its own way, so they are known by their looks. A target's entry can
//! give a pattern for a layout that this misses.

use regex::Regex;
use wafp_formats::{Level, Text};

use super::fields::{Fields, request_in};
use super::location::location_in;
use super::record::LogRecord;
use super::requests::{Endpoint, NamedRequest};
use crate::languages::frame_at;
use crate::level::{glogs_level, level_named, level_of_letter};

/// A level stands within this much of a line's start, and after at most so many plain words.
const MAX_HEAD_BYTES: usize = 200;
const MAX_PLAIN_WORDS: usize = 3;

/// How a service lays out its records.
#[derive(Default)]
pub struct Layout {
    pattern: Option<Regex>,
}

impl Layout {
    pub fn new(pattern: Option<&str>) -> Result<Self, regex::Error> {
        Ok(Self { pattern: pattern.map(Regex::new).transpose()? })
    }

    /// Whether any line may be a record, whatever marks it holds.
    pub fn is_unusual(&self) -> bool {
        self.pattern.is_some()
    }

    /// `None` for a line that has no level.
    pub fn record(&self, line: &str) -> Option<LogRecord> {
        self.record_whole_from(Level::Debug, line)
    }

    /// As [`Self::record`], but one of a level under `least` may have nothing but that level. Most
    /// lines are harmless, and their other parts are slow to find.
    pub fn record_whole_from(&self, least: Level, line: &str) -> Option<LogRecord> {
        if let Some(record) = self.pattern.as_ref().and_then(|pattern| by_pattern(pattern, line)) {
            return Some(record);
        }
        let in_fields = Fields::parse(line).map(|fields| fields.record());
        if let Some(record) = in_fields.filter(|record| record.level.is_some()) {
            return Some(record);
        }
        let (level, end) = find_level(line)?;
        let bare = LogRecord { level: Some(level), ..LogRecord::default() };
        Some(if level < least { bare } else { by_looks(bare, line, end) })
    }
}

/// A pattern without a level matches only errors.
fn by_pattern(pattern: &Regex, line: &str) -> Option<LogRecord> {
    let found = pattern.captures(line)?;
    let group = |name| found.name(name).map(|it| it.as_str().trim());
    let level = match group("level") {
        Some(name) => level_named(name).or_else(|| level_of_letter(name))?,
        None => Level::Error,
    };
    let line_no = group("line").and_then(|number| number.parse().ok());
    Some(LogRecord {
        level: Some(level),
        logger: group("logger").map(Into::into),
        location: group("file").map(|file| frame_at(file, line_no, group("function"))),
        message: group("message").unwrap_or(&line[found.get_match().end()..]).trim().into(),
        endpoint: group("path").map(|path| Endpoint::new(group("method"), path)),
        ..LogRecord::default()
    })
}

/// Fills in `record` from a line whose level ends at `end`.
fn by_looks(mut record: LogRecord, line: &str, end: usize) -> LogRecord {
    let mut rest = &line[end..];
    // The level may share its brackets with a time and a logger: `[E 12:00:00 ServerApp]`.
    if line[..end].rfind('[') > line[..end].rfind(']')
        && let Some((inside, after)) = rest.split_once(']')
    {
        let last = inside.rsplit(' ').next();
        record.logger = last.filter(|it| it.starts_with(char::is_alphabetic)).map(Into::into);
        rest = after;
    } else if let Some((logger, message)) = rest.strip_prefix(':').and_then(|it| it.split_once(':'))
        && !logger.contains(' ')
    {
        // Python's default: `ERROR:shop:message`.
        (record.logger, rest) = (Some(logger.into()), message);
    }
    let message = past_decorations(rest, &mut record.logger);
    record.location = location_in(&line[..line.len() - message.len()]);
    record.message = message.trim_end().into();
    if let Some(NamedRequest { endpoint, status }) = request_in(line) {
        record.is_access_line = status.is_some();
        (record.endpoint, record.status) = (endpoint, status);
    }
    record
}

/// The level in the head of `line`, and where it ends.
fn find_level(line: &str) -> Option<(Level, usize)> {
    if let Some(level) = glogs_level(line.as_bytes()) {
        return Some((level, 1));
    }
    let head = &line.as_bytes()[..line.len().min(MAX_HEAD_BYTES)];
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut at, mut plain_words, mut depth) = (0, 0, 0);
    while at < head.len() && plain_words <= MAX_PLAIN_WORDS {
        let length = head[at..].iter().take_while(|byte| is_in_word(byte)).count();
        let (before, after) = (at.checked_sub(1).map(|at| head[at]), &head[at + length..]);
        if length == 0 {
            match head[at] {
                // What is quoted, and a request's path, is the client's text.
                b'"' | b'\'' => return None,
                b'/' if before == Some(b' ') && !line.contains(".go:") => return None,
                b'[' | b'(' => depth += 1,
                b']' | b')' => depth -= 1,
                _ => {}
            }
            at += 1;
            continue;
        }
        let word = &line[at..at + length];
        at += length;
        let is_bracketed = before == Some(b'[') && after.trim_ascii_start().starts_with(b"]");
        let is_label =
            plain_words == 0 && matches!(before, None | Some(b' ')) && after.starts_with(b": ");
        let is_column = before == Some(b'\t') && after.starts_with(b"\t");
        let level = if word.starts_with(|c: char| c.is_ascii_digit()) {
            None
        } else if word.len() == 1 {
            let is_opening = before == Some(b'[') && matches!(after, [b']' | b' ', ..]);
            level_of_letter(word).filter(|_| is_opening)
        } else {
            let is_upper = word.bytes().all(|byte| byte.is_ascii_uppercase());
            let is_lower = word.bytes().all(|byte| byte.is_ascii_lowercase());
            let stands_out = is_upper || is_bracketed || (is_lower && (is_label || is_column));
            if stands_out { level_named(word) } else { None }
        };
        if let Some(level) = level {
            return Some((level, at));
        }
        // What follows an exception's type is its message.
        if after.starts_with(b":") && is_exception(word) {
            return None;
        }
        let is_plain = matches!(before, None | Some(b' ')) && after.starts_with(b" ");
        plain_words += usize::from(is_plain && depth <= 0 && word.starts_with(char::is_alphabetic));
    }
    None
}

fn is_exception(word: &str) -> bool {
    word.ends_with("Error") || word.ends_with("Exception")
}

/// Passes over the times, threads, loggers and places between a level and the message.
fn past_decorations<'a>(mut rest: &'a str, logger: &mut Option<Text>) -> &'a str {
    loop {
        rest = rest.trim_start_matches([' ', '\t', ':', '|', '-']);
        let closer = [('[', ']'), ('(', ')')].iter().find(|(open, _)| rest.starts_with(*open));
        let end = match closer {
            Some((_, close)) => rest.find(*close).map(|at| at + 1),
            None => rest.find([' ', '\t']),
        };
        let Some((word, after)) = end.map(|end| rest.split_at(end)) else { return rest };
        let name = word.trim_matches(['[', ']', '(', ')', ':', '{', '}']);
        let is_name = name.starts_with(char::is_alphabetic) && !is_exception(name);
        let is_qualified = is_name
            && name.contains(['.', ':'])
            && !name.contains(['/', ' '])
            && !name.ends_with('.');
        let is_set_off = is_name && [" - ", " : ", " | "].iter().any(|it| after.starts_with(it));
        let is_number = word.starts_with(|c: char| c.is_ascii_digit())
            && !word.contains(char::is_lowercase)
            && (word.len() != 3 || after.starts_with(" -"));
        // Flask: `ERROR in app: message`.
        if word == "in"
            && let Some((name, message)) = after.split_once(": ")
            && !name.trim().contains(' ')
        {
            *logger = Some(name.trim().into());
            return message;
        }
        if location_in(word).is_none() {
            if is_qualified || is_set_off {
                logger.get_or_insert_with(|| name.into());
            } else if closer.is_none() && !is_number {
                return rest;
            }
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(line: &str) -> Option<String> {
        let LogRecord { level, logger, location, message, .. } = Layout::default().record(line)?;
        let location = location.map(|it| format!("{}:{}", it.file(), it.line_no.unwrap()));
        let (logger, location) = (logger.unwrap_or_default(), location.unwrap_or_default());
        Some(format!("{:?}|{logger}|{location}|{message}", level?))
    }

    #[test]
    fn the_parts_of_a_record_are_found_in_any_order() {
        for (line, wanted) in [
            (
                "2027/01/02 16:19:11 api/team.go:226:Create() [E] no team",
                "Error||api/team.go:226|no team",
            ),
            ("[E 2027-01-02 16:09:43.116 ServerApp] no team", "Error|ServerApp||no team"),
            (
                "[2027-01-02 16:23:17,970] {teams.py:216} ERROR - no team",
                "Error||teams.py:216|no team",
            ),
            ("16:15:27.592 | ERROR   | shop.server - no team", "Error|shop.server||no team"),
            ("[2027-01-02 16:09:38,910] ERROR in app: no team", "Error|app||no team"),
            ("WARNING:shop:no team", "Warning|shop||no team"),
            (
                "10:00:00.1  WARN 1 --- [  exec-1] n.k.Teams   : no team",
                "Warning|n.k.Teams||no team",
            ),
            ("E0102 15:04:05.000000       1 team.go:12] no team", "Error||team.go:12|no team"),
            ("10:00:00Z\terror\tapi/team.go:7\tno team", "Error||api/team.go:7|no team"),
            ("E, [2027-01-02T12:53:17 #7] ERROR -- : no team", "Error|||no team"),
            ("[10:00:00] production.ERROR: no team", "Error|||no team"),
            ("10:00:00 [error    ] no team", "Error|||no team"),
            ("Mar 01 10:00:00 host shop[12]: ERROR no team", "Error|||no team"),
            (r#"ts=1 level=error caller=team.go:7 msg="no team""#, "Error||team.go:7|no team"),
            (r#"0|shop | {"level":50,"name":"shop","msg":"no team"}"#, "Error|shop||no team"),
        ] {
            assert_eq!(parts(line).as_deref(), Some(wanted), "{line}");
        }
    }

    #[test]
    fn a_level_in_a_message_or_a_request_is_none() {
        for line in [
            r#"::1 - - [02/Jan/2027] "GET /a?b=[error] HTTP/1.1" 200"#,
            "GET /ERROR 404",
            "org.postgresql.util.PSQLException: ERROR: duplicate key",
            "the client has sent us an ERROR",
            "Error: no team",
        ] {
            assert_eq!(parts(line), None, "{line}");
        }
    }
}
