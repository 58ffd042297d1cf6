//! From one chain of exceptions to the place that is to blame.

mod blame;
mod helpers;
mod middleware;
mod names;
mod ownership;

use std::borrow::Cow;

use wafp_formats::{Exception, Frame};

pub use blame::Blames;
pub use names::short_kind;
pub use ownership::Ownership;

use crate::frames::{is_in_runtime, python_frame};
use crate::key::Key;
use crate::message;
use blame::{Blame, is_raising_place};
use helpers::raises_callers_message;
use names::{file, function};

/// Python's SDK keeps about this many outer frames and drops the inner ones.
const CUT_STACK: usize = 100;
/// A column this far out means minified code, where a line says little.
const MINIFIED: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    OwnLine,
    HelpersCaller,
    NamedInMessage,
    PackageLine,
    Recursion,
    LibraryLine,
    Message,
}

#[derive(Clone, Debug)]
pub struct Fault<'a> {
    basis: Basis,
    /// The exception that decides, which need not be the one that was raised last.
    exception: Option<&'a Exception>,
    frame: Option<Cow<'a, Frame>>,
    /// The frames outside `frame`.
    callers: &'a [Frame],
    /// The text of an event that has no exception.
    text: &'a str,
}

impl<'a> Fault<'a> {
    /// `chain` has the cause first.
    pub fn of(chain: &'a [Exception], text: &'a str, blames: &mut Blames<'a>) -> Self {
        let blamed = blames.of(chain).map(|Blame { basis, exception, frame }| {
            let (exception, frames) = (&chain[exception], chain[exception].frames());
            let message = exception.value.as_deref().unwrap_or_default();
            let (basis, at) = match &frames[..=frame] {
                [.., caller, helper]
                    if basis == Basis::OwnLine
                        && raises_callers_message(caller, helper, message)
                        && blames.ownership.owns(caller) =>
                {
                    (Basis::HelpersCaller, frame - 1)
                }
                _ => (basis, frame),
            };
            let (frame, callers) = (Some(Cow::Borrowed(&frames[at])), &frames[..at]);
            Self { basis, exception: Some(exception), frame, callers, text }
        });
        let own = |frame: &Frame| blames.ownership.owns(frame);
        let named = || {
            chain.iter().find_map(|exception| {
                let frame = Some(Cow::Owned(frame_in_message(exception).filter(own)?));
                let exception = Some(exception);
                Some(Self { basis: Basis::NamedInMessage, exception, frame, callers: &[], text })
            })
        };
        let (basis, exception) = (Basis::Message, chain.first());
        let is_own =
            |fault: &Self| fault.basis == Basis::OwnLine || fault.frame.as_deref().is_some_and(own);
        match blamed {
            Some(fault) if is_own(&fault) => fault,
            blamed => named().or(blamed).unwrap_or(Self {
                basis,
                exception,
                frame: None,
                callers: &[],
                text,
            }),
        }
    }

    pub fn key(&self, service: Key) -> Key {
        let Some(frame) = &self.frame else {
            return service.with("message").with(self.kind()).with(message::shape(self.message()));
        };
        match self.basis {
            Basis::Recursion => service.with("recursion").with(file(frame)).with(function(frame)),
            Basis::LibraryLine => {
                // A Go log does not name the type.
                let kind = if frame.file().ends_with(".go") { "" } else { self.kind() };
                let key = service.with("library").with(kind).with(file(frame));
                self.set_apart(key.with_number(frame.line_no))
            }
            _ => line_key(service, frame),
        }
    }

    /// A line of the runtime fails on behalf of whichever library calls it, and a framework's on
    /// behalf of the handler that it names.
    fn set_apart(&self, key: Key) -> Key {
        let in_runtime = self.frame.as_deref().is_some_and(is_in_runtime);
        let is_library = |frame: &&Frame| !is_in_runtime(frame) && is_raising_place(frame);
        match self.callers.iter().rfind(is_library).filter(|_| in_runtime) {
            Some(caller) => key.with(file(caller)).with_number(caller.line_no),
            None => self.handler().map_or(key, |handler| key.with(handler)),
        }
    }

    fn handler(&self) -> Option<String> {
        handler_in_message(self.exception.filter(|_| self.basis == Basis::LibraryLine)?)
    }

    /// A key that outlives a change which moves the line, if the line's text is known.
    pub fn lasting_key(&self, service: Key) -> Option<Key> {
        let frame = self.frame.as_ref().filter(|_| self.basis != Basis::Recursion)?;
        Some(service.with(file(frame)).with(function(frame)).with(frame.source.as_deref()?))
    }

    /// The nearest frame of the service's own that leads here.
    pub fn caller(&self, ownership: &Ownership) -> Option<&'a Frame> {
        let elsewhere =
            |caller: &Frame| self.frame.as_deref().map(function) != Some(function(caller));
        self.callers.iter().rfind(|caller| ownership.owns(caller) && elsewhere(caller))
    }

    /// Whether an event with this fault may miss the failing line, so that a traceback knows better.
    pub fn is_inexact(&self) -> bool {
        let Some(frame) = self.frame.as_ref().filter(|it| it.line_no.is_some()) else {
            return true;
        };
        let cut = self.exception.is_some_and(|exception| exception.frames().len() >= CUT_STACK);
        // Go's SDK does not show whether a closure was deferred, and only panics anew.
        let closure = frame.file().ends_with(".go")
            && frame.function.as_deref().is_some_and(|name| name.contains(".func"));
        (cut && self.basis != Basis::Recursion) || (closure && self.basis == Basis::OwnLine)
    }

    pub fn kind(&self) -> &'a str {
        self.exception.map_or("", short_kind)
    }

    pub fn message(&self) -> &'a str {
        self.exception.and_then(|exception| exception.value.as_deref()).unwrap_or(self.text)
    }

    pub fn title(&self) -> String {
        let line = self.message().lines().next().unwrap_or_default();
        let line = &line[..line.floor_char_boundary(160)];
        match self.kind() {
            kind if kind.is_empty() || line.is_empty() => [kind, line].concat(),
            kind => format!("{kind}: {line}"),
        }
    }

    pub fn location(&self) -> String {
        match &self.frame {
            Some(frame) if self.basis == Basis::Recursion => {
                format!("{} in {}", frame.file(), function(frame))
            }
            Some(frame) => match self.handler() {
                Some(handler) => format!("{}, for {handler}", location(frame)),
                None => location(frame),
            },
            None => String::new(),
        }
    }

    pub fn why(&self) -> &'static str {
        match self.basis {
            Basis::OwnLine => "They fail at the same line of the service's own code.",
            Basis::HelpersCaller => {
                "They come from the same line, which calls a helper that only raises."
            }
            Basis::NamedInMessage => {
                "No frame is the service's own, and their messages name the same handler."
            }
            Basis::PackageLine => {
                "No frame is plainly the service's own, and they fail at the same line of an \
                 installed package."
            }
            Basis::Recursion => "They overflow the stack in the same recursion.",
            Basis::LibraryLine => {
                "No frame is the service's own, and the same line of a library raises the same type."
            }
            Basis::Message => {
                "They have no stack, and the same message once its values are masked."
            }
        }
    }
}

pub fn line_key(base: Key, frame: &Frame) -> Key {
    let key = base.with("line").with(file(frame));
    match (frame.line_no, frame.col_no) {
        // Without a file, as in a release build of Rust, only the full name sets a function apart.
        (None, _) if frame.file().is_empty() => key.with(frame.function.as_deref().unwrap_or("")),
        (None, _) => key.with(function(frame)),
        (line, Some(column)) if column > MINIFIED => {
            key.with_number(line).with_number(Some(column))
        }
        (line, _) => key.with_number(line),
    }
}

pub fn location(frame: &Frame) -> String {
    let line = frame.line_no.map(|line| format!(":{line}")).unwrap_or_default();
    let function = frame.function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    format!("{}{line}{function}", frame.file()).trim_start().into()
}

/// FastAPI checks a response after its handler has returned, and names the handler in the message.
fn frame_in_message(exception: &Exception) -> Option<Frame> {
    let lines = exception.value.as_deref()?.lines();
    lines.rev().take(3).find_map(|line| python_frame(line.trim(), None))
}

/// The handler that a message blames for what it returned. Flask and Django name it. So does
/// FastAPI, with its route, even if the file is that of a wrapper such as Sentry's.
fn handler_in_message(exception: &Exception) -> Option<String> {
    let message = exception.value.as_deref()?;
    if let Some(rest) = message.strip_prefix("The view ") {
        return Some(rest.trim_start_matches("function for ").split_once(" did")?.0.into());
    }
    let function = frame_in_message(exception)?.function?;
    let (_method, route) = message.lines().next_back()?.split_once(" /")?;
    Some(format!("{function} at /{}", route.trim_end_matches('/')))
}
