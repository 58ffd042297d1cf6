//! Python's tracebacks. Each exception of a chain is a part of its own, linked to the one before.

mod frameworks;
mod group;
mod rich;

use bstr::ByteSlice;
use wafp_formats::{Escape, Frame, Level};

pub use frameworks::{name_handler, structlogs_as_traceback};

use super::stacks::{Frames, Order, TraceCache, source_line};
use super::trace::{Above, Link, LoggedTrace, Opening, Raised, Taken, Trace, TracePart, exception};
use super::{Language, frame_at};

pub const LANGUAGE: Language = Language {
    name: "python",
    platforms: &["python"],
    extensions: &["py"],
    marks: &[FRAME, HEADER],
    open: |line| group::open(line).or_else(|| rich::open(line)).or_else(|| open(line)),
};

const FRAME: &str = "File \"";
/// These are cut to 32 bytes, up to which a search for a text is at its fastest.
const HEADER: &str = "Traceback (most recent call last";
const JOINERS: [&str; 2] = ["The above exception was the", "During handling of the above"];
/// How many foreign lines may come between two lines of a traceback.
const MAX_LINES_BETWEEN: usize = 4;

#[derive(Default)]
struct PlainTraceback {
    has_title: bool,
}

fn open(line: &str) -> Option<Opening> {
    // `contains` is much faster than `find`, and most lines are no frames.
    if !line.contains(FRAME) {
        return None;
    }
    let at = line.find(FRAME)?;
    // loguru marks the frame that caught the exception.
    let margin = line[..at].strip_suffix("  ").or(line[..at].strip_suffix("> "))?;
    frame(&line[at..], None).map(|_| Opening::new(margin.len(), PlainTraceback::default()))
}

impl Trace for PlainTraceback {
    fn takes(&mut self, line: &[u8]) -> Taken {
        if is_header(line) {
            Taken::NoMore
        } else if line.is_empty() || line.starts_with(b" ") {
            Taken::Yes
        } else if self.has_title {
            Taken::No
        } else if line.starts_with(b"> ") {
            Taken::Yes
        } else {
            self.has_title = kind_and_message(&line.to_str_lossy()).is_some();
            if self.has_title { Taken::Yes } else { Taken::NotThisOne }
        }
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let header = above.lines().take(MAX_LINES_BETWEEN).position(|line| line.contains(HEADER));
        let is_dump = |line: &str| line.ends_with("Call stack:") || line.contains("Stack (most");
        if header.is_none() && above.lines().next().is_some_and(|line| is_dump(&line)) {
            return Ok(TracePart::aside());
        }
        let raised = raised(body, stacks).ok_or("a traceback breaks off before its exception")?;
        Ok(part(vec![raised], above, header.map_or(0, |at| at + 1)))
    }
}

fn is_header(line: &[u8]) -> bool {
    line.strip_suffix(b"):").is_some_and(|line| line.ends_with_str(HEADER))
}

/// `height` is how many of the lines above reach up to the header.
fn part(mut exceptions: Vec<Raised>, above: Above, height: usize) -> TracePart {
    exceptions.iter_mut().for_each(|(exception, _)| name_handler(exception));
    let filled = || above.lines().skip(height).filter(|line| !line.trim().is_empty());
    let is_joined =
        filled().take(MAX_LINES_BETWEEN).any(|line| JOINERS.iter().any(|it| line.contains(it)));
    // Under `--- Logging error ---`, a logger adds its own failure to what it was to report.
    let catcher = exceptions.last().and_then(|(exception, _)| exception.frames().first());
    let is_loggers = catcher.is_some_and(|frame| {
        frame.function.as_deref() == Some("emit") && frame.file().contains("/logging/")
    });
    if is_joined {
        let link = if is_loggers { Link::Aside } else { Link::Effect };
        return TracePart { exceptions, link, ..TracePart::default() };
    }
    let lead = filled().next().unwrap_or_default();
    let is_ignored = is_loggers || lead.starts_with("Exception ignored");
    let mut part = TracePart {
        exceptions,
        height,
        level: is_ignored.then_some(Level::Warning),
        escape: lead.starts_with("Exception in thread ").then_some(Escape::Crash),
        ..TracePart::default()
    };
    frameworks::read_lead(&mut part, above);
    part
}

/// `text` is frames, and then a title.
fn raised(text: &str, stacks: &mut TraceCache) -> Option<Raised> {
    let mut at = 0;
    let (kind, message) = loop {
        let rest = &text[at..];
        if !rest.starts_with(' ')
            && let Some(title) = kind_and_message(rest)
        {
            break title;
        }
        at += memchr::memchr(b'\n', rest.as_bytes())? + 1;
    };
    let stack = stacks.get(&LANGUAGE, &text[..at], Order::OutermostFirst, frames);
    Some(exception(Some(kind), message, stack))
}

fn kind_and_message(text: &str) -> Option<(&str, &str)> {
    let end =
        text.find(|c: char| !c.is_alphanumeric() && !"._<>".contains(c)).unwrap_or(text.len());
    let (kind, rest) = text.split_at(end);
    let is_alone = rest.is_empty() || rest.starts_with('\n') || rest == ":";
    let message = rest.strip_prefix(": ").or(is_alone.then_some(""))?;
    let is_level = ["INFO", "DEBUG", "WARNING", "ERROR", "CRITICAL"].contains(&kind);
    let is_name = kind.starts_with(|c: char| c.is_alphabetic() || c == '_');
    (is_name && !is_level).then_some((kind, message))
}

fn frames(text: &str) -> Frames<'_> {
    let mut lines = text.lines().filter(|line| line.starts_with([' ', '>'])).peekable();
    let mut frames = Vec::new();
    while let Some(line) = lines.next() {
        let source = lines.peek().filter(|next| next.starts_with("    ")).map(|next| next.trim());
        let line = line.trim_start_matches('>').trim();
        frames.extend(frame(line, source).map(|frame| (frame, [line, source.unwrap_or_default()])));
    }
    frames
}

/// `File "/app/main.py", line 7, in handler`, and the line of source below it.
fn frame(line: &str, source: Option<&str>) -> Option<Frame> {
    let (file, rest) = line.strip_prefix(FRAME)?.rsplit_once("\", line ")?;
    let (number, function) = rest.split_once(", in ").map_or((rest, None), |(n, f)| (n, Some(f)));
    let frame = frame_at(file, Some(number.parse().ok()?), function);
    Some(Frame { source: source.and_then(source_line), ..frame })
}
