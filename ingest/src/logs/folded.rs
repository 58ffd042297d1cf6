//! A trace that is folded into one field of a record. Loggers name their fields as they like, so it
//! is known by its text.

use super::fields::{ERRORS, Fields, MESSAGES};
use super::marks::Marks;
use crate::languages::{go, python};

/// The record's trace below its message, as a plain log would have them.
pub fn unfold(fields: &Fields) -> Option<String> {
    let structlogs = || fields.values(&["exception"]).find_map(python::structlogs_as_traceback);
    let trace = longest_trace(fields).or_else(structlogs)?;
    let panic = fields.text(ERRORS).filter(|_| trace.contains(go::PANIC_FILE));
    let lead = panic.or_else(|| fields.text(MESSAGES)).filter(|lead| **lead != trace);
    Some([lead.unwrap_or_default().trim_end(), "\n", &trace].concat())
}

/// Some loggers repeat a part of the trace in the message.
fn longest_trace(fields: &Fields) -> Option<String> {
    let traces = fields.texts().filter(|text| text.contains('\n')).filter_map(|text| {
        if text.lines().any(|line| Marks::of(line.as_bytes()).open_trace(line).is_some()) {
            return Some(text.0.into_owned());
        }
        text.contains(go::PANIC_FILE).then(|| go::zaps_as_goroutine(&text))
    });
    traces.max_by_key(String::len)
}
