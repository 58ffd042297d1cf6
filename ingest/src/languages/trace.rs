//! What a language is given of one trace, and what it makes of it.

use std::borrow::Cow;

use bstr::ByteSlice;
use wafp_formats::{Escape, Exception, Level, Text, Traceback};

use super::stacks::{Parsed, TraceCache};

const MAX_MESSAGE_BYTES: usize = 2 << 10;
/// How far above its frames a title may be.
pub const MAX_MESSAGE_LINES: usize = 100;

pub struct Opening {
    /// How many bytes of the line come before the trace's own text. See [`Margin`].
    pub margin: usize,
    pub trace: Box<dyn Trace>,
}

impl Opening {
    pub fn new(margin: usize, trace: impl Trace + 'static) -> Self {
        Self { margin, trace: Box::new(trace) }
    }
}

/// A trace that is being read.
pub trait Trace {
    /// Is given each line after the one that opened it, without the margin.
    fn takes(&mut self, line: &[u8]) -> Taken;

    /// Whether its next line is a message, so that it cannot tell a foreign line from its own.
    fn awaits_message(&self) -> bool {
        false
    }

    fn read(&self, logged: LoggedTrace) -> Result<TracePart, &'static str>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Taken {
    Yes,
    /// The trace is over, unless the line is plainly from another stream or request.
    No,
    /// The line is something else, but the trace surely goes on after it.
    NotThisOne,
    /// The trace is over, whatever the line is.
    NoMore,
}

impl From<bool> for Taken {
    fn from(is_taken: bool) -> Self {
        if is_taken { Self::Yes } else { Self::No }
    }
}

pub struct LoggedTrace<'a> {
    pub above: Above<'a>,
    /// The line that opened the trace and those that it took, without the margin.
    pub body: &'a str,
    pub stacks: &'a mut TraceCache,
    /// Whether a line is plainly another request's or stream's, and so no title.
    pub is_foreign: &'a dyn Fn(&str) -> bool,
}

/// What a process manager or a logger puts before each line of a trace, such as a time and a name,
/// or an indent. From line to line only its numbers change.
#[derive(Default)]
pub struct Margin {
    text: Vec<u8>,
    /// The white space after the text.
    indent: usize,
    ends_in_tab: bool,
}

impl Margin {
    pub fn new(margin: &[u8]) -> Self {
        let text = margin.trim_ascii_end();
        Self {
            text: text.into(),
            indent: margin.len() - text.len(),
            ends_in_tab: margin.ends_with(b"\t"),
        }
    }

    pub fn ends_in_tab(&self) -> bool {
        self.ends_in_tab
    }

    /// The rest of `line`, if it starts with this margin. It may be indented less.
    pub fn strip<'a>(&self, mut line: &'a [u8]) -> Option<&'a [u8]> {
        fn past_number(text: &[u8]) -> &[u8] {
            &text[text.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
        }
        let mut margin = &self.text[..];
        while let Some(wanted) = margin.first() {
            let found = line.first()?;
            if wanted.is_ascii_digit() && found.is_ascii_digit() {
                (margin, line) = (past_number(margin), past_number(line));
            } else if wanted == found {
                (margin, line) = (&margin[1..], &line[1..]);
            } else {
                return None;
            }
        }
        let indent = line.iter().take(self.indent).take_while(|byte| byte.is_ascii_whitespace());
        Some(&line[indent.count()..])
    }
}

/// The lines between the last trace and this one.
#[derive(Clone, Copy)]
pub struct Above<'a> {
    pub text: &'a [u8],
    pub margin: &'a Margin,
}

impl<'a> Above<'a> {
    /// The nearest first, without the margin where they have it.
    pub fn lines(self) -> impl Iterator<Item = Cow<'a, str>> {
        let lines = self.text.lines().rev();
        lines.map(|line| self.margin.strip(line).unwrap_or(line).to_str_lossy())
    }

    /// The text from the nearest title down, and how many lines that is.
    pub fn title(self, is_title: impl Fn(&str) -> bool) -> Option<(String, usize)> {
        let height = self.lines().take(MAX_MESSAGE_LINES).position(|line| is_title(&line))? + 1;
        let mut lines = Vec::from_iter(self.lines().take(height));
        lines.reverse();
        Some((lines.join("\n"), height))
    }
}

/// An exception, with the text of its frames.
pub type Raised = (Exception, Traceback);

/// One run of frames with its title. An error is one part, or a chain of them.
#[derive(Default)]
pub struct TracePart {
    /// The cause first.
    pub exceptions: Vec<Raised>,
    pub link: Link,
    /// How many lines above the frames are the trace's own.
    pub height: usize,
    /// The runtime may print such a trace by itself, so a warning above it is about something else.
    pub stands_alone: bool,
    /// The server logs its answer before the trace.
    pub follows_answer: bool,
    // What the trace itself tells of the error.
    pub escape: Option<Escape>,
    pub level: Option<Level>,
    pub status: Option<u16>,
    pub method: Option<Text>,
    pub path: Option<Text>,
}

/// What a part is to the error before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Link {
    /// It starts another error.
    #[default]
    None,
    /// It wraps that error, or was raised while that was handled.
    Effect,
    Cause,
    /// It has the outer frames of the last part, which a foreign line has cut off.
    Rest,
    /// It has all the frames of the last part, which had only some.
    Whole,
    /// It is no error, and says nothing of one's cause.
    Aside,
}

impl TracePart {
    pub fn aside() -> Self {
        Self { link: Link::Aside, ..Self::default() }
    }

    pub fn of(kind: Option<&str>, message: &str, stack: Parsed) -> Self {
        Self { exceptions: vec![exception(kind, message, stack)], ..Self::default() }
    }
}

pub fn exception(kind: Option<&str>, message: &str, stack: Parsed) -> Raised {
    let message = message.trim_end();
    // The end of a long message may name the handler.
    let value = if message.len() > MAX_MESSAGE_BYTES {
        let head = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
        let tail = message.floor_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
        [&message[..head], "...", &message[tail..]].concat()
    } else {
        message.into()
    };
    let (kind, stacktrace) = (kind.map(Text::from), Some(stack.frames));
    (Exception { kind, value: Some(value), stacktrace, handler: None }, stack.text)
}
