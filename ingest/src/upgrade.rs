//! Brings a run that WAFP or format 1 stored up to the present format, as far as its facts allow.

use foldhash::HashMap;
use wafp_formats::{Escape, Exception, LoggedError, ProcessedRun, Stack, Stacktrace};

use crate::languages::{self, python};

pub fn upgrade(run: &mut ProcessedRun) {
    // Each shared stack is changed once. The original is held, or its address could be used again.
    let mut changed: HashMap<usize, (Stacktrace, Stacktrace)> = HashMap::default();
    for exception in run.exceptions_mut() {
        python::name_handler(exception);
        if let Some(stack) = &mut exception.stacktrace {
            let partial = || Stack { partial: true, ..with_language(stack.frames.clone()) }.into();
            let known = changed.entry(stack.address());
            let (_original, upgraded) = known.or_insert_with(|| (stack.clone(), partial()));
            *stack = upgraded.clone();
        }
    }
    for error in &mut run.log_failures {
        if error.exceptions.is_empty() {
            error.exceptions.push(from_text(error));
        }
        let stack = error.exceptions.last().and_then(|last| last.stacktrace.as_ref());
        // Format 1 read only the panics of Go and Rust. It gave a Python trace a path if a framework
        // reported it as uncaught, and other traces one from the lines around them.
        match stack.and_then(|stack| stack.language.as_deref()) {
            Some("go" | "rust") => error.escape = Some(Escape::Crash),
            Some("python") if error.path.is_some() => error.escape = Some(Escape::Uncaught),
            _ => {}
        }
        error.request_is_guessed = error.escape != Some(Escape::Uncaught);
    }
    // Only the API gives groups, and it cuts times.
    for event in &mut run.events {
        event.time_is_cut = event.group_id.is_some();
    }
    run.mask();
    run.mask_requests();
}

/// WAFP keeps only the text of a traceback.
fn from_text(error: &LoggedError) -> Exception {
    let (kind, value) = error.title.split_once(": ").unwrap_or((&error.title, ""));
    let stacktrace = Some(with_language(languages::wafps_frames(&error.traceback)).into());
    Exception { kind: Some(kind.into()), value: Some(value.into()), stacktrace, handler: None }
}

fn with_language(frames: Vec<wafp_formats::Frame>) -> Stack {
    Stack { language: languages::of_frames(&frames).map(Into::into), frames, partial: false }
}
