//! Helpers that only raise, such as `fail` or `require`. The fault is their caller's.

use wafp_formats::{Exception, Frame};

use crate::call::Call;
use crate::languages::{self, Language};
use crate::names::function;

const QUOTES: [char; 2] = ['"', '\''];

/// The line that called the one at `at`, if that has the name of a helper and raises.
pub fn named_helpers_caller(
    exception: &Exception,
    calls: &[Call],
    at: usize,
    eligible: &dyn Fn(&Call) -> bool,
) -> Option<usize> {
    let (language, frame) = (languages::of(exception), &calls[at].frame);
    // Node's SDK makes a frame of each line of a message that starts with `at`, and Go's keeps the
    // middleware that recovers.
    let is_no_call =
        |it: &Call| (it.frame.line_no.is_none() && function(&it.frame).is_empty()) || eligible(it);
    let is_innermost = calls[at + 1..].iter().all(is_no_call);
    // An error of Node or Java has the stack of where it is made.
    let means_to = frame.source.as_deref().is_none_or(|it| raises(it) || it.contains("new "));
    if !is_innermost || !means_to || language.is_accident(exception) || !is_helper(frame, language)
    {
        return None;
    }
    calls[..at].iter().rposition(|call| eligible(call) && !is_helper(&call.frame, language))
}

/// Whether `frame`, whatever its name, only raises a message that the line of `caller` words.
pub fn raises_callers_message(caller: &Frame, frame: &Frame, exception: &Exception) -> bool {
    let language = languages::of(exception);
    let passes_on = |source: &str| source.starts_with("raise ") && !source.contains(QUOTES);
    let words_it = |literal: &str| {
        let start = literal.split(['{', '%', '\\']).next().unwrap_or(literal);
        // A single word may be a value, such as the key that a shared lookup misses.
        start.contains(' ') && !start.trim().is_empty() && exception.message().starts_with(start)
    };
    source(frame, language).is_some_and(passes_on)
        && source(caller, language).is_some_and(|it| it.split(QUOTES).skip(1).any(words_it))
}

/// The line's text, if events and logs both have it. They must give the same blame.
pub fn source<'a>(frame: &'a Frame, language: &dyn Language) -> Option<&'a str> {
    frame.source.as_deref().filter(|_| language.has_source())
}

pub fn raises(source: &str) -> bool {
    ["raise", "throw", "abort", "panic", "assert"].iter().any(|word| source.contains(word))
}

/// A stack cannot show what else a function does, so its name has to tell.
fn is_helper(frame: &Frame, language: &dyn Language) -> bool {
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
        || (among(ALONE, name) && !source(frame, language).is_some_and(has_own_rule))
        || (makes_error && among(BEFORE_ERROR, first))
}
