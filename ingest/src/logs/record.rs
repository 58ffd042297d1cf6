//! What a logger writes for one message: a level, a logger or a place in the code, and the text.
//!
//! Every logger orders these in its own way, so they are known by their looks. A target's entry can
//! give a pattern for a layout that this misses.

use std::sync::LazyLock;

use regex::Regex;
use wafp_formats::{Frame, Level, Text};

use super::fields::Fields;
use super::requests::{Endpoint, Named, request_in};
use crate::languages::{self, frame_at};

/// A line of level error or worse holds one of these, or starts as glog's do.
pub const MARKS: [&str; 17] = [
    "ERR",
    "rror",
    "FATAL",
    "atal",
    "FTL",
    "CRIT",
    "crit",
    "Crit",
    "SEVERE",
    "PANIC",
    "panic",
    "[E",
    "[C",
    "[F",
    "fail:",
    "\"level\":5",
    "\"level\":6",
];
/// A level stands within this much of a line's start, and after at most so many plain words.
const MAX_HEAD_BYTES: usize = 200;
const MAX_PLAIN_WORDS: usize = 3;

#[derive(Clone, Default)]
pub struct Record {
    pub level: Option<Level>,
    pub logger: Option<Text>,
    pub location: Option<Frame>,
    pub message: String,
    pub endpoint: Option<Endpoint>,
    pub status: Option<u16>,
    /// It tells how a request was answered, and nothing of why.
    pub is_access_line: bool,
}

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
    pub fn record(&self, line: &str) -> Option<Record> {
        let given = self.pattern.as_ref().and_then(|pattern| by_pattern(pattern, line));
        let in_fields = || Some(Fields::parse(line)?.record()).filter(|it| it.level.is_some());
        given.or_else(in_fields).or_else(|| by_looks(line))
    }
}

/// A pattern without a level matches only errors.
fn by_pattern(pattern: &Regex, line: &str) -> Option<Record> {
    let found = pattern.captures(line)?;
    let group = |name| found.name(name).map(|it| it.as_str().trim());
    let level = match group("level") {
        Some(name) => level_named(name).or_else(|| level_of_letter(name))?,
        None => Level::Error,
    };
    let line_no = group("line").and_then(|number| number.parse().ok());
    Some(Record {
        level: Some(level),
        logger: group("logger").map(Into::into),
        location: group("file").map(|file| frame_at(file, line_no, group("function"))),
        message: group("message").unwrap_or(&line[found.get_match().end()..]).trim().into(),
        endpoint: group("path").map(|path| Endpoint::new(group("method"), path)),
        ..Record::default()
    })
}

fn by_looks(line: &str) -> Option<Record> {
    let (level, end) = find_level(line)?;
    let mut record = Record { level: Some(level), ..Record::default() };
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
    if let Some(Named { endpoint, status }) = request_in(line) {
        record.is_access_line = status.is_some();
        (record.endpoint, record.status) = (endpoint, status);
    }
    Some(record)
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
        let word = str::from_utf8(&head[at..at + length]).unwrap_or_default();
        at += length;
        let is_bracketed = before == Some(b'[') && after.trim_ascii_start().starts_with(b"]");
        let is_label =
            plain_words == 0 && matches!(before, None | Some(b' ')) && after.starts_with(b": ");
        let is_column = before == Some(b'\t') && after.starts_with(b"\t");
        let level = if word.len() == 1 {
            let is_opening = before == Some(b'[') && matches!(after, [b']' | b' ', ..]);
            level_of_letter(word).filter(|_| is_opening)
        } else {
            let is_upper = word.bytes().all(|byte| byte.is_ascii_uppercase());
            let is_lower = word.bytes().all(|byte| byte.is_ascii_lowercase());
            level_named(word)
                .filter(|_| is_upper || is_bracketed || (is_lower && (is_label || is_column)))
        };
        if let Some(level) = level {
            return Some((level, at));
        }
        // What follows an exception's type is its message.
        if is_exception(word) && after.starts_with(b":") {
            return None;
        }
        let is_plain = matches!(before, None | Some(b' ')) && after.starts_with(b" ");
        plain_words += usize::from(is_plain && depth <= 0 && word.starts_with(char::is_alphabetic));
    }
    None
}

/// `E0102 15:04:05.000000`.
pub fn glogs_level(line: &[u8]) -> Option<Level> {
    let [letter, rest @ ..] = line.get(..9)? else { return None };
    let is_glogs = rest[..4].iter().all(u8::is_ascii_digit) && rest[4] == b' ' && rest[7] == b':';
    level_of_letter(str::from_utf8(&[*letter]).ok()?).filter(|_| is_glogs)
}

pub fn level_named(name: &str) -> Option<Level> {
    let mut lower = [0; 11];
    let lower = lower.get_mut(..name.len())?;
    lower.copy_from_slice(name.as_bytes());
    lower.make_ascii_lowercase();
    Some(match &*lower {
        b"trace" | b"trce" | b"debug" | b"dbug" | b"dbg" | b"fine" => Level::Debug,
        b"info" | b"inf" | b"information" | b"notice" => Level::Info,
        b"warning" | b"warn" | b"wrn" => Level::Warning,
        b"error" | b"err" | b"erro" | b"severe" | b"fail" => Level::Error,
        b"fatal" | b"ftl" | b"critical" | b"crit" | b"panic" => Level::Fatal,
        _ => return None,
    })
}

fn level_of_letter(letter: &str) -> Option<Level> {
    Some(match letter {
        "D" | "T" => Level::Debug,
        "I" => Level::Info,
        "W" => Level::Warning,
        "E" => Level::Error,
        "C" | "F" => Level::Fatal,
        _ => return None,
    })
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
        let flasks =
            after.split_once(": ").filter(|(it, _)| word == "in" && !it.trim().contains(' '));
        if let Some((name, message)) = flasks {
            *logger = Some(name.trim().into());
            return message;
        } else if location_in(word).is_some() {
        } else if is_qualified || is_set_off {
            logger.get_or_insert_with(|| name.into());
        } else if closer.is_none() && !is_number {
            return rest;
        }
        rest = after;
    }
}

/// `routers/team.go:226`, perhaps followed by `:CreateTeam()`.
pub fn location_in(text: &str) -> Option<Frame> {
    static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)([\w./@-]+\.[a-z]+):(\d+)(?::([\w.*()\[\]]+)\(\))?")
            .expect("a valid pattern")
    });
    if !text.contains('.') || !text.contains(':') {
        return None;
    }
    let found = LOCATION.captures(text)?;
    // A host and its port look alike.
    let is_c = [".c", ".cc", ".cpp"].iter().any(|extension| found[1].ends_with(extension));
    let is_source = is_c || languages::of_file(&found[1]).is_some();
    let function = found.get(3).map(|it| it.as_str());
    is_source.then(|| frame_at(&found[1], found[2].parse().ok(), function))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(line: &str) -> Option<String> {
        let Record { level, logger, location, message, .. } = Layout::default().record(line)?;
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
