//! What Node, Java and .NET share: a title, and then indented frames that start with `at`.

use wafp_formats::Frame;

use super::Language;
use super::stacks::{Order, Parsed, TraceCache};
use super::trace::{Above, Link};

/// The last is a tab as rsyslog writes it. Such a frame is not read, but it is noticed.
pub const MARKS: &[&str] = &[" at ", "\tat ", "#011at "];
/// The most that a runtime indents its frames.
const INDENT: usize = 4;
/// How many foreign lines may cut a stack in two.
const MAX_LINES_BETWEEN: usize = 3;
/// What a title starts with if it belongs to the error above it.
const LINKS: [(&str, Link); 6] = [
    ("caused by:", Link::Cause),
    ("[cause]:", Link::Cause),
    ("wrapped by:", Link::Effect),
    ("causing:", Link::Effect),
    ("suppressed:", Link::Aside),
    ("from previous event:", Link::Aside),
];

pub type Parser = fn(&str) -> Option<Frame>;

/// The length of the margin, if `line` is a frame.
pub fn margin(line: &str, parse: Parser) -> Option<usize> {
    let mut starts = line.match_indices("at ").map(|(at, _)| at);
    let at = starts.find(|at| line[..*at].ends_with([' ', '\t']))?;
    let before = &line[..at];
    // One space after a word is how a sentence goes on.
    let is_prose = before.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphanumeric));
    if is_prose || parse(bare(&line[at..])).is_none() {
        return None;
    }
    let spaces = before.len() - before.trim_end_matches(' ').len();
    Some(at - spaces.clamp(1, INDENT))
}

pub fn continues(line: &[u8]) -> bool {
    let inside = line.trim_ascii_start();
    inside.len() < line.len() && (inside.starts_with(b"at ") || inside.starts_with(b"... "))
}

/// Node opens the error's properties on its last frame.
fn bare(line: &str) -> &str {
    line.trim().trim_end_matches(" {").trim_end_matches(',')
}

pub fn stack(language: &Language, frames: &str, parse: Parser, stacks: &mut TraceCache) -> Parsed {
    stacks.get(language, frames, Order::InnermostFirst, |text| {
        text.lines().map(bare).filter_map(|line| Some((parse(line)?, [line, ""]))).collect()
    })
}

pub struct Title<'a> {
    pub link: Link,
    pub kind: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> Title<'a> {
    /// A text that names no type is all message.
    pub fn of(text: &'a str) -> Self {
        let untyped = Self { link: Link::None, kind: None, message: text.trim() };
        Self::at_start(text).or_else(|| Self::inside(text)).unwrap_or(untyped)
    }

    fn at_start(text: &'a str) -> Option<Self> {
        let text = text.trim_start();
        let begins = |start: &str| {
            text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start))
        };
        let Some((start, link)) = LINKS.iter().find(|(start, _)| begins(start)) else {
            return Self::typed(text).filter(|title| title.kind.is_some_and(is_class_or_error));
        };
        let rest = text[start.len()..].trim_start();
        let untyped = Self { link: *link, kind: None, message: rest };
        Some(Self { link: *link, ..Self::typed(rest).unwrap_or(untyped) })
    }

    /// A logger may put the exception at the end of its own line.
    fn inside(text: &'a str) -> Option<Self> {
        let line = text.lines().next()?;
        let starts = line.match_indices([' ', '=']).map(|(at, _)| at + 1);
        let mut titles = starts.filter_map(|at| Self::typed(&text[at..]));
        titles.find(|title| title.kind.is_some_and(is_error))
    }

    /// `Type: message`, or a type alone.
    fn typed(text: &'a str) -> Option<Self> {
        let end = text.find(|c: char| !c.is_alphanumeric() && !"._$+`".contains(c));
        let (kind, after) = text.split_at(end.unwrap_or(text.len()));
        // Node and .NET put a code after the type: `TypeError [ERR_INVALID_URL]: ...`.
        let code_end = [(" [", ']'), (" (", ')')].into_iter().find_map(|(open, close)| {
            let code = after.strip_prefix(open)?;
            let end = code.find([close, ' ', '\n'])?;
            code[end..].strip_prefix(close)
        });
        let after = code_end.unwrap_or(after);
        let is_alone = after.is_empty() || after.starts_with('\n');
        let message = after.strip_prefix(':').or(is_alone.then_some(after))?.trim_start();
        (!kind.is_empty()).then_some(Self { link: Link::None, kind: Some(kind), message })
    }
}

fn is_error(kind: &str) -> bool {
    ["Error", "Exception"].iter().any(|end| kind.ends_with(end))
}

fn is_class_or_error(kind: &str) -> bool {
    let class = kind.rsplit_once('.').map(|(_, class)| class);
    is_error(kind) || class.is_some_and(|class| class.starts_with(char::is_uppercase))
}

/// The text of the title above a trace's frames, and how many lines it has. `None` if there is no
/// title, so that the frames are the rest of the last trace.
pub fn title_above(above: Above) -> Option<(String, usize)> {
    // A message's further lines may name a type too, but are then indented.
    let is_title = |line: &str| match Title::at_start(line) {
        Some(title) => title.link != Link::None || !line.starts_with("  "),
        None => !line.starts_with("  ") && Title::inside(line).is_some(),
    };
    let indented = || above.title(|line| Title::of(line).kind.is_some()).filter(|(_, n)| *n == 1);
    let untyped = || {
        let line = above.lines().next()?;
        let is_cut = above.lines().nth(MAX_LINES_BETWEEN).is_none() && !line.contains(": ");
        (!is_cut).then(|| (line.into(), 1))
    };
    above.title(is_title).or_else(indented).or_else(untyped)
}
