//! Python's tracebacks, as Flask, Django, Tornado, Gunicorn and Uvicorn log them.

use std::borrow::Cow;
use std::cmp::Reverse;

use bstr::ByteSlice;
use percent_encoding::{AsciiSet, percent_encode};
use wafp_dedupe::frames::python_frame;
use wafp_formats::{Exception, Frame, Text};

use super::requests::{Endpoint, gunicorn_request, request_in};
use super::stacks::{Order, Stacks};
use super::trace::{Logged, Role, Trace, exception, looking_back};

const HEADER: &str = "Traceback (most recent call last):";
const UVICORN: &str = "Exception in ASGI application";
const JOINERS: [&str; 2] =
    ["The above exception was the direct cause", "During handling of the above exception"];
/// How the line before a traceback starts if that is no failure of the service's.
const HARMLESS: [&str; 5] =
    ["Exception ignored", "--- Logging error ---", "Bad Request", "Forbidden", "Not Found: /"];
/// How Tornado's formatter marks the levels below an error.
const MINOR_LEVELS: [&str; 3] = ["[W ", "[I ", "[D "];
const DECODED_PATH: &AsciiSet = &crate::events::PATH.add(b'%');

#[derive(Clone, Copy)]
pub struct Place {
    part: Part,
    /// Tornado's formatter, and so Jupyter, indents all lines of a record but the first.
    margin: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Header,
    Frames,
    Message,
    /// An exception group, where each line starts with a bar.
    Group,
}

pub fn opens(line: &[u8]) -> Option<Place> {
    let start = line.strip_suffix(HEADER.as_bytes())?;
    let part = if start.ends_with(b"Exception Group ") { Part::Group } else { Part::Header };
    Some(Place { part, margin: 0 })
}

impl Place {
    pub fn continues(&mut self, line: &[u8]) -> bool {
        if self.part == Part::Header && line.trim_ascii_start().starts_with(b"File \"") {
            let indent = line.len() - line.trim_ascii_start().len();
            *self = Self { part: Part::Frames, margin: indent.saturating_sub(2) };
        }
        let line = &line[self.margin_of(line)..];
        let indented = line.starts_with(b" ") || line.is_empty();
        match self.part {
            Part::Group => indented && matches!(line.trim_ascii_start(), [b'|' | b'+', ..]),
            Part::Message => indented && opens(line).is_none(),
            _ if indented => true,
            _ if opens(line).is_some() => false,
            // Threads and workers share the log, so another's line may land among the frames.
            _ => {
                if kind_and_message(&line.to_str_lossy()).is_some() {
                    self.part = Part::Message;
                }
                true
            }
        }
    }

    fn margin_of(self, line: &[u8]) -> usize {
        line.iter().take(self.margin).take_while(|byte| **byte == b' ').count()
    }
}

pub fn read(
    Logged { before, body, stacks, .. }: Logged,
    place: Place,
) -> Result<Trace, &'static str> {
    let (header, rest) = body.split_once('\n').unwrap_or_default();
    let exceptions = if place.part == Part::Group {
        group(body, stacks)
    } else if place.margin == 0 {
        one(rest, stacks).into_iter().collect()
    } else {
        let lines = rest.split_inclusive('\n').map(|it| &it[place.margin_of(it.as_bytes())..]);
        one(&lines.collect::<String>(), stacks).into_iter().collect()
    };
    let (last, _) = exceptions.last().ok_or("a traceback breaks off before its exception")?;
    let lead = looking_back(before).find(|line| !line.trim().is_empty()).unwrap_or_default();
    let role = if JOINERS.iter().any(|joiner| lead.trim_start().starts_with(joiner)) {
        Role::Effect
    } else {
        let (endpoint, kind) = (endpoint(before), last.kind.as_deref().unwrap_or_default());
        let stopping = ["KeyboardInterrupt", "SystemExit", "CancelledError"]
            .iter()
            .any(|it| kind.ends_with(it));
        let minor = if place.margin > 0 {
            let mut lines = [header.into()].into_iter().chain(looking_back(before));
            let first = lines.find(|line| !line.starts_with(' ')).unwrap_or_default();
            MINOR_LEVELS.iter().any(|level| first.starts_with(level))
        } else {
            // The line before may be another record's, but is then seldom a warning.
            endpoint.is_none() && lead.contains("WARNING")
        };
        let harmless = HARMLESS.iter().any(|start| lead.starts_with(start));
        if harmless || minor || (stopping && endpoint.is_none()) {
            Role::Harmless
        } else {
            Role::Failure(endpoint.unwrap_or_default())
        }
    };
    Ok(Trace { exceptions, role })
}

/// `text` follows the header.
fn one(text: &str, stacks: &mut Stacks) -> Option<(Exception, Text)> {
    let starts =
        std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
    let (at, (kind, message)) = starts
        .filter(|at| !text[*at..].starts_with(' '))
        .find_map(|at| Some((at, kind_and_message(&text[at..])?)))?;
    Some(exception(Some(kind), message, stacks.get(&text[..at], Order::OutermostFirst, frames)))
}

fn kind_and_message(text: &str) -> Option<(&str, &str)> {
    let end =
        text.find(|c: char| !c.is_alphanumeric() && !"._<>".contains(c)).unwrap_or(text.len());
    let (kind, rest) = text.split_at(end);
    let message = rest
        .strip_prefix(": ")
        .or((rest.is_empty() || rest.starts_with('\n') || rest == ":").then_some(""))?;
    let level = ["INFO", "DEBUG", "WARNING", "ERROR", "CRITICAL"].contains(&kind);
    (kind.starts_with(|c: char| c.is_alphabetic() || c == '_') && !level).then_some((kind, message))
}

fn frames(text: &str) -> Vec<(Frame, [&str; 2])> {
    // loguru marks the frame that caught the exception.
    let mut lines = text.lines().filter(|line| line.starts_with([' ', '>'])).peekable();
    let mut frames = Vec::new();
    while let Some(line) = lines.next() {
        let source = lines.peek().filter(|next| next.starts_with("    ")).map(|next| next.trim());
        let line = line.trim_start_matches('>').trim();
        frames.extend(
            python_frame(line, source).map(|frame| (frame, [line, source.unwrap_or_default()])),
        );
    }
    frames
}

/// A group's members count as its causes, and come in the order that Sentry's SDK gives them.
fn group(body: &str, stacks: &mut Stacks) -> Vec<(Exception, Text)> {
    let (mut parts, mut member) = (Vec::<(_, String)>::new(), 0);
    for line in body.lines() {
        let inside = line.trim_start();
        if inside.ends_with(HEADER) {
            parts.push((Reverse((line.len() - inside.len(), member)), String::new()));
        } else if let Some((text, (_, part))) = inside.strip_prefix("| ").zip(parts.last_mut()) {
            if !JOINERS.iter().any(|joiner| text.starts_with(joiner)) {
                part.extend([text, "\n"]);
            }
        } else if inside.starts_with('+') {
            member += 1;
        }
    }
    parts.sort_by_key(|(place, _)| *place);
    parts.iter().filter_map(|(_, text)| one(text, stacks)).collect()
}

/// Uvicorn answers an exception with 500, if it has not answered already.
pub fn follows_uvicorns_line(before: &[u8]) -> bool {
    before.trim_ascii_end().ends_with(UVICORN.as_bytes())
}

fn endpoint(before: &[u8]) -> Option<Endpoint> {
    // Flask and Django log the path decoded, so it may span lines.
    let decoded = |path| Text::from(Cow::from(percent_encode(path, DECODED_PATH)));
    let after = |marker: &str, text: &[u8]| text.rfind(marker).map(|at| at + marker.len() - 1);
    if let Some((head, method)) =
        before.strip_suffix(b"]\n").and_then(|text| text.rsplit_once_str(" ["))
        && method.iter().all(u8::is_ascii_uppercase)
        && let Some(at) = after("Exception on /", head)
    {
        return Some(Endpoint {
            method: Some(method.to_str_lossy().into()),
            path: Some(decoded(&head[at..])),
        });
    }
    let mut lines = looking_back(before);
    let lead = lines.next()?;
    if let Some((method, path)) = gunicorn_request(&lead) {
        Some(Endpoint { method, path: Some(path) })
    } else if lead.contains(UVICORN) {
        let answered = |line: &str| request_in(line).filter(|(_, status)| *status == Some(500));
        Some(lines.find_map(|line| answered(&line)).unwrap_or_default().0)
    } else if lead.trim_start().starts_with("HTTPServerRequest(") {
        Some(request_in(&lines.next()?)?.0)
    } else {
        let tail = &before[before.len().saturating_sub(lead.len() + 1024)..before.len() - 1];
        let at = after("Internal Server Error: /", tail)?;
        Some(Endpoint { method: None, path: Some(decoded(&tail[at..])) })
    }
}
