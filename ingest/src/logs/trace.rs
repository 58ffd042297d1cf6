//! What a dialect is given of one trace, and what it makes of it.

use std::borrow::Cow;

use bstr::ByteSlice;
use wafp_formats::{Exception, Text};

use super::requests::Endpoint;
use super::stacks::{Stack, Stacks};

const MAX_MESSAGE_BYTES: usize = 2 << 10;
/// How far before its frames a title may be.
pub const MAX_MESSAGE_LINES: usize = 100;

pub struct Logged<'a> {
    /// The stream's lines since its last trace.
    pub before: &'a [u8],
    /// From the line that opened the trace to the last that continued it.
    pub body: &'a str,
    pub stacks: &'a mut Stacks,
    /// The last request that the service announced.
    pub announced: &'a mut Endpoint,
}

impl Logged<'_> {
    pub fn last_request(&mut self) -> Endpoint {
        self.announced.update(self.before);
        self.announced.clone()
    }
}

pub struct Trace {
    /// The cause first, each with the text of its frames.
    pub exceptions: Vec<(Exception, Text)>,
    pub role: Role,
}

impl Trace {
    /// For lines that only looked like a trace.
    pub const NONE: Self = Self { exceptions: Vec::new(), role: Role::Aside };

    pub fn of(kind: Option<&str>, message: &str, stack: Stack, role: Role) -> Self {
        Self { exceptions: vec![exception(kind, message, stack)], role }
    }
}

pub enum Role {
    Failure(Endpoint),
    /// It may be how the service refuses a request, which its access line tells.
    Doubtful(Endpoint, Presumed),
    /// It was raised while the last trace's exception was handled.
    Effect,
    /// It caused the last trace's exception.
    Cause,
    /// It is no failure, and neither is what is chained to it.
    Harmless,
    /// It is part of the last trace, and says nothing of its cause.
    Aside,
}

/// What a doubtful trace is if no access line tells.
#[derive(Clone, Copy, PartialEq)]
pub enum Presumed {
    Failure,
    Refusal,
}

pub fn exception(kind: Option<&str>, message: &str, stack: Stack) -> (Exception, Text) {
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
    (Exception { kind, value: Some(value), stacktrace }, stack.text)
}

/// The lines of `before`, last first.
pub fn looking_back(before: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    before.lines().rev().map(ByteSlice::to_str_lossy)
}

/// Takes lines from `back` up to a title, and gives that with the message's further lines.
pub fn from_title<'a>(
    back: impl Iterator<Item = Cow<'a, str>>,
    is_title: impl Fn(&str) -> bool,
) -> Option<String> {
    let mut lines = Vec::new();
    for line in back.take(MAX_MESSAGE_LINES) {
        let found = is_title(&line);
        lines.push(line);
        if found {
            lines.reverse();
            return Some(lines.join("\n"));
        }
    }
    None
}
