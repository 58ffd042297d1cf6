//! The errors of a log so far, and how the parts of a trace make one.

use wafp_formats::{Exception, LoggedError, Stack};

use super::unread::UnreadFrames;
use crate::languages::{Link, Raised, TraceCache};

const MAX_CHAIN: usize = 64;
/// The frames that a foreign line has cut off are not added to a longer stack than this.
const MAX_MENDED_FRAMES: usize = 1000;

#[derive(Default)]
pub struct LogErrors {
    pub errors: Vec<LoggedError>,
    /// What could not be read, by line.
    pub faults: Vec<(u64, String)>,
    pub unread: UnreadFrames,
    pub stacks: TraceCache,
}

/// The error that a stream's next part may be linked to.
#[derive(Clone, Copy)]
pub struct Chain {
    pub error: usize,
    /// The place in the chain of the exception that was read last, unless that was left out.
    last: Option<usize>,
}

impl Chain {
    pub fn new(error: usize) -> Self {
        Self { error, last: None }
    }
}

impl LogErrors {
    pub fn link(&mut self, chain: &mut Chain, link: Link, exceptions: Vec<Raised>) {
        let error = &mut self.errors[chain.error];
        error.exceptions.reserve_exact(exceptions.len());
        for (exception, text) in exceptions {
            let list = &mut error.exceptions;
            match (link, chain.last) {
                (Link::Rest | Link::Whole, None) => return,
                (Link::Whole, Some(last)) => list[last].stacktrace = exception.stacktrace,
                (Link::Rest, Some(last)) => add_outer_frames(&mut list[last], &exception),
                _ if link == Link::Aside || list.len() == MAX_CHAIN => {
                    chain.last = None;
                    return;
                }
                _ => {
                    let place = if link == Link::Cause { 0 } else { list.len() };
                    list.insert(place, exception);
                    chain.last = Some(place);
                }
            }
            error.traceback = self.stacks.joined(&error.traceback, text);
        }
        let title = error.exceptions.last().map(title).unwrap_or_default();
        error.title = self.stacks.shared(&title);
    }

    /// The errors in log order, and what could not be read.
    pub fn finish(mut self) -> (Vec<LoggedError>, Vec<(u64, String)>) {
        // Those of several streams can overlap, and are found as they end.
        if !self.errors.is_sorted_by_key(|error| error.line) {
            self.errors.sort_by_cached_key(|error| error.line);
        }
        self.faults.extend(self.unread.fault());
        (self.errors, self.faults)
    }
}

fn add_outer_frames(exception: &mut Exception, outer: &Exception) {
    let inner = exception.stacktrace.as_mut();
    if let Some(inner) = inner.filter(|stack| stack.frames.len() < MAX_MENDED_FRAMES) {
        let frames = [outer.frames(), &inner.frames].concat();
        *inner = Stack { frames, language: inner.language.clone(), partial: false }.into();
    }
}

fn title(exception: &Exception) -> String {
    let message = exception.message().lines().next().unwrap_or_default();
    match exception.kind.as_deref() {
        Some(kind) if !message.is_empty() => [kind, ": ", message].concat(),
        kind => kind.unwrap_or(message).into(),
    }
}
