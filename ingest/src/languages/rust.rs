//! Rust's panics, with or without a backtrace.

use bstr::ByteSlice;
use wafp_formats::{Escape, Frame};

use super::stacks::{Frames, Order};
use super::trace::{LoggedTrace, MAX_MESSAGE_LINES, Opening, Taken, Trace, TracePart};
use super::{Language, frame_at, number_at_end};

pub const LANGUAGE: Language =
    Language { name: "rust", platforms: &[], extensions: &["rs"], marks: &[MARK], open };

const MARK: &str = " panicked at ";
const BACKTRACE: &str = "stack backtrace:";

#[derive(Clone, Copy)]
enum Panic {
    /// Before Rust 1.73, the quoted message comes before the place.
    Quoted {
        lines: usize,
    },
    FirstLine,
    /// Nothing marks the end of a message, so only its first line is kept. A backtrace may follow.
    AfterMessage,
    Backtrace,
}

fn open(line: &str) -> Option<Opening> {
    let (head, rest) = line.split_once(MARK)?;
    let panic = match rest.starts_with('\'') {
        true if ends_in_place(rest) => Panic::AfterMessage,
        true => Panic::Quoted { lines: 1 },
        false => Panic::FirstLine,
    };
    Some(Opening::new(head.rfind("thread '")?, panic))
}

fn ends_in_place(line: &str) -> bool {
    line.rsplit_once("', ").is_some_and(|(_, place)| frame(place, None).is_some())
}

impl Trace for Panic {
    fn takes(&mut self, line: &[u8]) -> Taken {
        *self = match *self {
            Self::Quoted { lines }
                if !ends_in_place(&line.to_str_lossy()) && lines < MAX_MESSAGE_LINES =>
            {
                Self::Quoted { lines: lines + 1 }
            }
            Self::FirstLine if line == BACKTRACE.as_bytes() => Self::Backtrace,
            Self::Quoted { .. } | Self::FirstLine => Self::AfterMessage,
            Self::AfterMessage if line == BACKTRACE.as_bytes() => Self::Backtrace,
            Self::Backtrace if line.starts_with(b" ") => Self::Backtrace,
            Self::AfterMessage if line.starts_with(b"note: ") => return Taken::NoMore,
            Self::AfterMessage => return Taken::NotThisOne,
            Self::Backtrace => return Taken::No,
        };
        Taken::Yes
    }

    fn awaits_message(&self) -> bool {
        matches!(self, Self::FirstLine)
    }

    fn read(
        &self,
        LoggedTrace { body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let (head, backtrace) = body.split_once(BACKTRACE).unwrap_or((body, ""));
        let head = head.split_once(MARK).map_or(head, |(_, rest)| rest);
        let parts = match head.strip_prefix('\'') {
            Some(quoted) => quoted.rsplit_once("', ").map(|(message, place)| (place, message)),
            None => head.split_once(":\n"),
        };
        let (place, message) = parts.ok_or("a panic breaks off before its place")?;
        let text = [place.trim_end(), backtrace].concat();
        let stack = stacks.get(&LANGUAGE, &text, Order::InnermostFirst, frames);
        let part = TracePart::of(Some("panic"), message, stack);
        Ok(TracePart { escape: Some(Escape::Crash), stands_alone: true, ..part })
    }
}

/// `text` is the panic's place, and then the backtrace. That has the place too, below the frames
/// that only raise the panic.
fn frames(text: &str) -> Frames<'_> {
    let lines = || text.lines().map(str::trim);
    let first = lines().next().and_then(|place| Some((frame(place, None)?, [place, ""])));
    let callers = lines().zip(lines().skip(1)).filter_map(|(call, place)| {
        let frame = frame(place.strip_prefix("at ")?, Some(call.split_once(": ")?.1))?;
        Some((frame, [call, place]))
    });
    let mut callers = Vec::from_iter(callers);
    let is_first = |caller: &Frame| {
        let same = |it: &Frame| caller.file().ends_with(it.file()) && caller.line_no == it.line_no;
        first.as_ref().is_some_and(|(frame, _)| same(frame))
    };
    callers.drain(..callers.iter().position(|(it, _)| is_first(it)).map_or(0, |at| at + 1));
    first.into_iter().chain(callers).collect()
}

/// `./src/main.rs:7:3`, and the function if a backtrace names it.
fn frame(place: &str, function: Option<&str>) -> Option<Frame> {
    let (place, column) = number_at_end(place)?;
    let (file, line) = number_at_end(place)?;
    Some(Frame {
        col_no: Some(column),
        ..frame_at(file.trim_start_matches("./"), Some(line), function)
    })
}

/// A release build has no files in its stacks, and its SDK's platform is just `native`.
pub fn is_panicking(frame: &Frame) -> bool {
    frame.function.as_deref().is_some_and(|name| name.starts_with("std::panicking::"))
}
