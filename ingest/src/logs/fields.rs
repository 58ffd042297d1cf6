//! Records that name their parts: a JSON object on each line, or `key=value` pairs.

use std::sync::LazyLock;

use regex::Regex;
use wafp_formats::{Frame, Level};

use super::location::location_in;
use super::record::LogRecord;
use super::requests::{Endpoint, NamedRequest, request_in_words};
use crate::input::json::{self, Entries, Str, Unparsed};
use crate::languages::{self, frame_at};
use crate::level::level_named;

/// Deep enough for loguru's `record.level.name`.
const MAX_DEPTH: usize = 3;
/// How much a process manager may put before a record.
const MAX_MARGIN_BYTES: usize = 120;

pub const MESSAGES: &[&str] = &["message", "msg", "event"];
pub const ERRORS: &[&str] = &["error", "panic", "err"];
const LEVELS: &[&str] = &["level", "lvl", "levelname", "severity", "log.level", "loglevel"];
const LOGGERS: &[&str] = &["logger", "logger_name", "log.logger", "category", "target", "name"];
const CALLERS: &[&str] = &["caller", "source", "file"];
const FILES: &[&str] = &["file", "pathname", "filename"];
const LINES: &[&str] = &["line", "lineno", "line_number"];
const METHODS: &[&str] = &["method", "http.method", "request_method"];
const TARGETS: &[&str] = &["originalUrl", "path", "url", "uri", "http.url", "request_uri"];
const STATUSES: &[&str] = &["status", "statusCode", "status_code", "http.status_code"];

/// The fields of a record, and then those of the objects in it.
pub struct Fields<'a>(Vec<(Str<'a>, Unparsed<'a>)>);

impl<'a> Fields<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_end();
        let head = &line[..line.floor_char_boundary(MAX_MARGIN_BYTES)];
        let is_after_margin =
            |at: &usize| *at == 0 || [": ", "| "].iter().any(|it| line[..*at].ends_with(it));
        let object = line.ends_with('}').then(|| head.find("{\"")).flatten();
        match object.filter(is_after_margin) {
            Some(at) => Self::of_json(&line.as_bytes()[at..]),
            None if has_level_pair(head) => Self::of_pairs(line),
            None => None,
        }
    }

    fn of_json(object: &'a [u8]) -> Option<Self> {
        let (mut fields, mut start) = (json::parse::<Entries<Unparsed>>(object).ok()?.0, 0);
        for _ in 1..MAX_DEPTH {
            let objects = fields[start..].iter().filter(|(_, value)| value.0.starts_with(b"{"));
            let inner = objects.filter_map(|(_, value)| value.parse::<Entries<Unparsed>>());
            let inner: Vec<_> = inner.flat_map(|entries| entries.0).collect();
            start = fields.len();
            fields.extend(inner);
        }
        Some(Self(fields))
    }

    fn of_pairs(line: &'a str) -> Option<Self> {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^| )([A-Za-z_.]+)=("(?:[^"\\]|\\.)*"|[^ ]*)"#)
                .expect("a valid pattern")
        });
        let pairs = PAIR.captures_iter(line).map(|pair| pair.extract().1);
        let fields = pairs.map(|[name, value]| (Str(name.into()), Unparsed(value.as_bytes())));
        Some(Self(fields.collect())).filter(|fields| fields.level().is_some())
    }

    /// The values of the fields that have one of `names`, the outermost first.
    pub fn values(&self, names: &[&str]) -> impl Iterator<Item = Unparsed<'a>> {
        let is_wanted = |name: &str| names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        self.0.iter().filter(move |(name, _)| is_wanted(name)).map(|(_, value)| *value)
    }

    pub fn text(&self, names: &[&str]) -> Option<Str<'a>> {
        self.values(names).filter_map(scalar).find(|text| !text.is_empty())
    }

    pub fn record(&self) -> LogRecord {
        let error = self.text(ERRORS);
        let texts = Vec::from_iter([self.text(MESSAGES), error.clone()].into_iter().flatten());
        let lines = texts.iter().filter_map(|text| text.lines().next());
        let NamedRequest { endpoint, status } = self.request().unwrap_or_default();
        let answers = endpoint.is_some() && status.is_some();
        LogRecord {
            level: self.level(),
            logger: self.text(LOGGERS).map(|name| name.text()),
            // A middleware writes the records of all answers from one line.
            location: self.location().filter(|_| !answers),
            message: Vec::from_iter(lines).join(": "),
            is_access_line: answers && error.is_none(),
            endpoint,
            status: status.or_else(|| self.status()),
        }
    }

    /// The request that the fields or the message name.
    fn request(&self) -> Option<NamedRequest> {
        let mut targets = self.values(TARGETS).filter_map(scalar);
        match self.text(METHODS).zip(targets.find(|target| target.starts_with('/'))) {
            Some((method, target)) => {
                let endpoint = Some(Endpoint::new(Some(&method), &target));
                Some(NamedRequest { endpoint, status: self.status() })
            }
            None => request_in(self.text(MESSAGES)?.lines().next()?.trim_start_matches('{')),
        }
    }

    fn status(&self) -> Option<u16> {
        let mut numbers = self.values(STATUSES).filter_map(|it| scalar(it)?.parse().ok());
        numbers.find(|status| (100..600).contains(status))
    }

    fn level(&self) -> Option<Level> {
        let value = self.values(LEVELS).next()?;
        let name = scalar(value).or_else(|| Self::of_json(value.0)?.text(&["name"]))?;
        // pino and Bunyan count in tens, and Monolog in hundreds.
        match name.parse::<u16>() {
            Ok(..30 | 100..200) => Some(Level::Debug),
            Ok(30..40 | 200..300) => Some(Level::Info),
            Ok(40..50 | 300..400) => Some(Level::Warning),
            Ok(50..60 | 400..500) => Some(Level::Error),
            Ok(_) => Some(Level::Fatal),
            Err(_) => level_named(&name),
        }
    }

    fn location(&self) -> Option<Frame> {
        let mut callers = self.values(CALLERS).filter_map(scalar);
        callers.find_map(|caller| location_in(&caller)).or_else(|| {
            let file = self.text(FILES).filter(|file| languages::of_file(file).is_some())?;
            Some(frame_at(&file, Some(self.text(LINES)?.parse().ok()?), None))
        })
    }

    /// The text of every field that is no object or list.
    pub fn texts(&self) -> impl Iterator<Item = Str<'a>> {
        self.0.iter().filter_map(|(_, value)| scalar(*value))
    }
}

/// The request that a line names, in its fields or in its words.
pub fn request_in(line: &str) -> Option<NamedRequest> {
    match Fields::parse(line) {
        Some(fields) => fields.request(),
        None => request_in_words(line),
    }
}

fn has_level_pair(text: &str) -> bool {
    let mut names = memchr::memchr_iter(b'=', text.as_bytes()).map(|at| &text[..at]);
    names.any(|name| name.ends_with("level") || name.ends_with("lvl"))
}

/// The text of a string, a number or a bare word.
fn scalar(value: Unparsed) -> Option<Str> {
    match value.0 {
        [b'"', ..] => value.parse(),
        [b'{' | b'[', ..] | b"null" => None,
        bare => Some(Str(String::from_utf8_lossy(bare))),
    }
}
