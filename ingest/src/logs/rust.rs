//! Rust's panics, with or without a backtrace.

use bstr::ByteSlice;
use wafp_dedupe::frames::rust_frame;
use wafp_formats::Frame;

use super::stacks::Order;
use super::trace::{Logged, MAX_MESSAGE_LINES, Role, Trace};

const MARK: &str = " panicked at ";
const BACKTRACE: &str = "stack backtrace:";

#[derive(Clone, Copy)]
pub enum Place {
    /// Before Rust 1.73, the quoted message comes before the place.
    Quoted {
        lines: usize,
    },
    FirstLine,
    /// Nothing marks the end of a message, so only a backtrace may follow its first line.
    AfterMessage,
    Backtrace,
}

pub fn opens(line: &[u8]) -> Option<Place> {
    let (_, rest) = line.strip_prefix(b"thread '")?.split_once_str(MARK)?;
    Some(match rest {
        [b'\'', ..] if ends_in_place(rest) => Place::AfterMessage,
        [b'\'', ..] => Place::Quoted { lines: 1 },
        _ => Place::FirstLine,
    })
}

fn ends_in_place(line: &[u8]) -> bool {
    line.rsplit_once_str("', ")
        .is_some_and(|(_, it)| rust_frame(&it.to_str_lossy(), None).is_some())
}

impl Place {
    pub fn continues(&mut self, line: &[u8]) -> bool {
        *self = match *self {
            Self::Quoted { lines } if !ends_in_place(line) && lines < MAX_MESSAGE_LINES => {
                Self::Quoted { lines: lines + 1 }
            }
            Self::Quoted { .. } | Self::FirstLine => Self::AfterMessage,
            Self::AfterMessage if line == BACKTRACE.as_bytes() => Self::Backtrace,
            Self::Backtrace if line.starts_with(b" ") => Self::Backtrace,
            Self::AfterMessage | Self::Backtrace => return false,
        };
        true
    }
}

pub fn read(mut logged: Logged) -> Trace {
    let request = logged.last_request();
    let (head, backtrace) = logged.body.split_once(BACKTRACE).unwrap_or((logged.body, ""));
    let head = head.split_once(MARK).map_or(head, |(_, rest)| rest);
    let parts = match head.strip_prefix('\'') {
        Some(quoted) => quoted.rsplit_once("', ").map(|(message, place)| (place, message)),
        None => head.split_once(":\n"),
    };
    let Some((place, message)) = parts else { return Trace::NONE };
    let text = [place.trim_end(), backtrace].concat();
    let stack = logged.stacks.get(&text, Order::InnermostFirst, frames);
    Trace::of(Some("panic"), message, stack, Role::Failure(request))
}

/// `text` is the panic's place, and then the backtrace. That is not found after a message of several
/// lines, so it counts only if the place is not the service's own.
fn frames(text: &str) -> Vec<(Frame, [&str; 2])> {
    let lines = || text.lines().map(str::trim);
    let first = lines().next().and_then(|place| Some((rust_frame(place, None)?, [place, ""])));
    let own = first.as_ref().is_some_and(|(frame, _)| frame.in_app == Some(true));
    let callers = lines().zip(lines().skip(1)).filter(|_| !own).filter_map(|(call, place)| {
        let frame = rust_frame(place.strip_prefix("at ")?, Some(call.split_once(": ")?.1))?;
        Some((frame, [call, place]))
    });
    first.into_iter().chain(callers).collect()
}
