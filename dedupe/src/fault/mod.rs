//! From one error to the place that is to blame.

mod blame;
mod helpers;
mod middleware;
mod ownership;

use std::borrow::Cow;
use std::rc::Rc;

use wafp_formats::{Exception, Frame, Text};

pub use blame::Blames;
pub use ownership::Ownership;

use crate::call::{Call, Owner};
use crate::key::Key;
use crate::languages::{self, Origin};
use crate::message;
use crate::names::{function, short_kind};
use blame::{Blame, is_raising_place};
use helpers::raises_callers_message;

/// How many callers of the blamed line are kept, for rules and suggestions that split by them.
pub const CALLERS: usize = 3;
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
    LoggingLine,
    Message,
}

/// How well an error shows its place, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// A message without words, such as a dump of headers.
    None,
    Message,
    Location,
    Stack,
}

/// What an error says besides its exceptions.
#[derive(Clone, Copy, Default)]
pub struct Wording<'a> {
    pub text: &'a str,
    pub template: Option<&'a str>,
    pub logger: Option<&'a str>,
    pub location: Option<&'a Frame>,
}

#[derive(Clone)]
pub struct Fault<'a> {
    basis: Basis,
    /// The cause first.
    pub chain: &'a [Exception],
    /// The exception that decides, which need not be the one that was raised last.
    exception: Option<&'a Exception>,
    /// That exception's calls, and the one to blame. Empty if only a message is known.
    calls: Rc<[Call]>,
    at: usize,
    stacks: Key,
    said: Wording<'a>,
}

impl<'a> Fault<'a> {
    pub fn of(chain: &'a [Exception], said: Wording<'a>, blames: &mut Blames<'a>) -> Self {
        let (calls, stacks) = Default::default();
        let by_message = Self {
            basis: Basis::Message,
            chain,
            exception: chain.first(),
            calls,
            at: 0,
            stacks,
            said,
        };
        let blamed = blames.of(chain).map(|Blame { basis, exception, calls, at, stacks }| {
            let exception = Some(&chain[exception]);
            Self { basis, chain, exception, calls, at, stacks, said }.past_wording_helper()
        });
        let at_line = |basis, exception, call: Call| {
            let stacks = Key::default().with(&*call.whole_file);
            Self { basis, chain, exception, calls: [call].into(), at: 0, stacks, said }
        };
        let named = || {
            chain.iter().find_map(|exception| {
                let frame = exception.handler.as_ref()?.frame.as_ref()?;
                let language = languages::of(exception);
                let call = blames.ownership.call(frame, language.origin(frame, &[]), language);
                call.is_own().then(|| at_line(Basis::NamedInMessage, Some(exception), call))
            })
        };
        let logging = || {
            let call = blames.ownership.call(said.location?, Origin::Own, languages::named(None));
            Some(at_line(Basis::LoggingLine, chain.first(), call))
        };
        match blamed {
            Some(fault) if fault.call().is_some_and(Call::is_own) => fault,
            blamed => named().or(blamed).or_else(logging).unwrap_or(by_message),
        }
    }

    /// This depends on the message, and so cannot be kept with the stack.
    fn past_wording_helper(self) -> Self {
        let is_helper = match (&self.calls[..=self.at], self.exception) {
            ([.., caller, helper], Some(exception)) if self.basis == Basis::OwnLine => {
                caller.is_own() && raises_callers_message(&caller.frame, &helper.frame, exception)
            }
            _ => false,
        };
        if is_helper { Self { basis: Basis::HelpersCaller, at: self.at - 1, ..self } } else { self }
    }

    pub fn call(&self) -> Option<&Call> {
        self.calls.get(self.at)
    }

    /// The id of its defect, unless the other runs or the rules say otherwise.
    pub fn key(&self, service: Key) -> Key {
        let Some(call) = self.call() else {
            let key = service.with("message").with(self.kind()).with(&*self.shape());
            return self.said.logger.map_or(key, |logger| key.with(logger));
        };
        match self.basis {
            Basis::Recursion => {
                service.with("recursion").with(&*call.file).with(function(&call.frame))
            }
            Basis::LibraryLine => {
                let has_type = self.exception.is_some_and(|it| languages::of(it).logs_types());
                let kind = if has_type { self.kind() } else { "" };
                let key = service.with("library").with(kind).with(&*call.file);
                self.set_apart(key.with_number(call.frame.line_no))
            }
            _ => line_key(service, call),
        }
    }

    /// Faults of one key differ in this if a rule or a suggestion could tell them apart.
    pub fn variant(&self, key: Key, with_message: bool) -> Key {
        let variant = key.with_key(self.stacks).with(self.kind());
        if with_message || self.basis == Basis::LoggingLine {
            variant.with(&*self.shape())
        } else {
            variant
        }
    }

    /// A line of the runtime fails on behalf of whichever library calls it, and a framework's on
    /// behalf of the handler that it names.
    fn set_apart(&self, key: Key) -> Key {
        let language = self.exception.map_or(languages::named(None), languages::of);
        let is_runtime =
            |call: &Call| call.owner == Owner::Library && language.is_runtime(&call.frame);
        let is_library = |call: &&Call| !is_runtime(call) && is_raising_place(call);
        let caller = self.calls[..self.at].iter().rfind(is_library);
        match caller.filter(|_| self.call().is_some_and(is_runtime)) {
            Some(caller) => key.with(&*caller.file).with_number(caller.frame.line_no),
            None => self.handler().map_or(key, |handler| key.with(&**handler)),
        }
    }

    fn handler(&self) -> Option<&'a Text> {
        self.exception.filter(|_| self.basis == Basis::LibraryLine)?.handler.as_ref()?.name.as_ref()
    }

    /// A key that outlives a change which moves the line, if the line's text is known.
    pub fn lasting_key(&self, service: Key) -> Option<Key> {
        let is_by_line =
            |call: &&Call| self.basis != Basis::Recursion && call.owner != Owner::Library;
        let Call { frame, file, .. } = self.call().filter(is_by_line)?;
        Some(service.with(&**file).with(function(frame)).with(frame.source.as_deref()?))
    }

    /// The service's own lines that lead here, the nearest first, each in another function.
    pub fn callers(&self) -> Vec<Call> {
        let mut last = self.call().map(|call| function(&call.frame));
        let own = self.calls[..self.at].iter().rev().filter(|call| call.is_own());
        let elsewhere =
            own.filter(|call| last.replace(function(&call.frame)) != Some(function(&call.frame)));
        elsewhere.take(CALLERS).cloned().collect()
    }

    pub fn strength(&self) -> Strength {
        match self.basis {
            Basis::Message if self.kind().is_empty() && !message::has_words(self.message()) => {
                Strength::None
            }
            Basis::Message => Strength::Message,
            Basis::LoggingLine => Strength::Location,
            _ => Strength::Stack,
        }
    }

    /// Whether an event with this fault may miss the failing line.
    pub fn is_inexact(&self) -> bool {
        let has_line = self.call().is_some_and(|call| call.frame.line_no.is_some());
        let may_miss = |it: &Exception| languages::of(it).event_may_miss_line(&self.calls, self.at);
        !has_line || (self.basis != Basis::Recursion && self.exception.is_some_and(may_miss))
    }

    /// Whether a log with this fault knows the failing line better than an event with `sent`.
    pub fn knows_better_than(&self, sent: &Self) -> bool {
        // Only a log names the jars, which tell the service's classes from a library's.
        let names_archives = self.calls.iter().any(|call| call.frame.archive.is_some());
        let has_place = self.strength() > Strength::Message;
        has_place && self.strength() >= sent.strength() && (sent.is_inexact() || names_archives)
    }

    pub fn kind(&self) -> &'a str {
        self.exception.map_or("", short_kind)
    }

    pub fn message(&self) -> &'a str {
        self.exception.and_then(|exception| exception.value.as_deref()).unwrap_or(self.said.text)
    }

    /// The message without its values.
    pub fn shape(&self) -> Cow<'a, str> {
        match self.said.template.filter(|it| self.exception.is_none() && message::has_words(it)) {
            Some(template) => template.into(),
            None => message::shape(self.message()).into(),
        }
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
        match (self.call(), self.handler()) {
            (Some(call), _) if self.basis == Basis::Recursion => {
                format!("{} in {}", call.shown_file(), function(&call.frame))
            }
            (Some(call), Some(handler)) => format!("{}, for {handler}", call.location()),
            (Some(call), None) => call.location(),
            (None, _) => String::new(),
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
            Basis::LoggingLine => "They have no stack, and the same line of code logs them.",
            Basis::Message => {
                "They have no stack, and the same logger and message once its values are masked."
            }
        }
    }
}

pub fn line_key(base: Key, Call { frame, file, .. }: &Call) -> Key {
    let key = base.with("line").with(&**file);
    match (frame.line_no, frame.col_no) {
        // Without a file, as in a release build of Rust, only the full name sets a function apart.
        (None, _) if frame.file().is_empty() => {
            let key = frame.module.as_deref().map_or(key, |class| key.with(class));
            key.with(frame.function.as_deref().unwrap_or_default())
        }
        (None, _) => key.with(function(frame)),
        (line, Some(column)) if column > MINIFIED => {
            key.with_number(line).with_number(Some(column))
        }
        (line, _) => key.with_number(line),
    }
}
