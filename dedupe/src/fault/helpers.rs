//! Helpers that only raise, such as `fail` or `require`. The fault is their caller's.

use wafp_formats::{Exception, Frame};

use super::names::{function, short_kind};

const QUOTES: [char; 2] = ['"', '\''];

/// The line that called the frame at `at`, if that has the name of a helper and raises.
pub fn named_helpers_caller(
    exception: &Exception,
    at: usize,
    eligible: &dyn Fn(&Frame) -> bool,
) -> Option<usize> {
    let (frames, frame) = (exception.frames(), &exception.frames()[at]);
    // Node's SDK makes a frame of each line of a message that starts with `at`, and Go's keeps the
    // middleware that recovers.
    let is_no_call = |it: &Frame| (it.line_no.is_none() && function(it).is_empty()) || eligible(it);
    let innermost = frames[at + 1..].iter().all(is_no_call);
    // An error of Node or Java has the stack of where it is made.
    let means_to = frame.source.as_deref().is_none_or(|it| raises(it) || it.contains("new "));
    if !innermost || !means_to || is_accident(exception) || !is_helper(frame) {
        return None;
    }
    frames[..at].iter().rposition(|frame| eligible(frame) && !is_helper(frame))
}

/// Whether `frame`, whatever its name, only raises a message that the line of `caller` words.
pub fn raises_callers_message(caller: &Frame, frame: &Frame, message: &str) -> bool {
    let passes_on = |source: &str| source.starts_with("raise ") && !source.contains(QUOTES);
    let words_it = |literal: &str| {
        let start = literal.split(['{', '%', '\\']).next().unwrap_or(literal);
        // A single word may be a value, such as the key that a shared lookup misses.
        start.contains(' ') && !start.trim().is_empty() && message.starts_with(start)
    };
    python_source(frame).is_some_and(passes_on)
        && python_source(caller).is_some_and(|it| it.split(QUOTES).skip(1).any(words_it))
}

/// Only Python has the source in both its events and its logs, which must give the same blame.
pub fn python_source(frame: &Frame) -> Option<&str> {
    frame.source.as_deref().filter(|_| frame.file().ends_with(".py"))
}

pub fn raises(source: &str) -> bool {
    ["raise", "throw", "abort", "panic", "assert"].iter().any(|word| source.contains(word))
}

/// Whether the runtime raised it, which no helper does on purpose.
pub fn is_accident(exception: &Exception) -> bool {
    let message = exception.value.as_deref().unwrap_or_default();
    match short_kind(exception) {
        "ArithmeticException" | "ArrayIndexOutOfBoundsException" | "ClassCastException" => true,
        "NoMethodError" | "ReferenceError" | "ZeroDivisionError" => true,
        "NullPointerException" => message.starts_with("Cannot "),
        "TypeError" => message.starts_with("Cannot ") || message.ends_with(" is not a function"),
        _ => message.starts_with("runtime error: "),
    }
}

/// A stack cannot show what else a function does, so its name has to tell.
fn is_helper(frame: &Frame) -> bool {
    const ALONE: &str = "check checkargument checkerr checkerror checknotnull checkstate ensure \
        error expect fatal invariant must precondition reject require unreachable verify";
    const FIRST: &str = "abort assert bail die fail panic raise throw";
    const BEFORE_ERROR: &str = "build create make new to wrap";
    let name = function(frame).rsplit("::").next().unwrap_or_default().trim_matches(['_', '!']);
    let end = name.char_indices().skip(1).find(|(_, c)| *c == '_' || c.is_uppercase());
    let first = &name[..end.map_or(name.len(), |(at, _)| at)];
    let among = |list: &str, word| list.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let makes_error = ["rror", "xception"].iter().any(|end| name.ends_with(end));
    // A `check` or `verify` with a fixed message of its own has a rule of its own.
    let has_own_rule = |source: &str| source.contains(QUOTES) && !source.contains(['{', '%', '+']);
    among(FIRST, first)
        || (among(ALONE, name) && !python_source(frame).is_some_and(has_own_rule))
        || (makes_error && among(BEFORE_ERROR, first))
}
