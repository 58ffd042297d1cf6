//! One thing that went wrong, as an event tells it, or the log, or both.

use wafp_formats::{Escape, Event, Level, LoggedError, ProcessedRun, Text};

use crate::fault::{Blames, Fault, Wording};
use crate::key::Key;
use crate::message;
use crate::names::short_kind;

pub struct Incident<'a> {
    /// The more exact of the event's and the log's.
    pub fault: Fault<'a>,
    pub key: Key,
    pub event: Option<&'a Event>,
    pub logged: Option<&'a LoggedError>,
    /// WAFP never counted such an event.
    pub is_left_out_by_wafp: bool,
    /// It repeats an error that another logger has just reported.
    pub is_echo: bool,
}

/// The run's events in order of time, and its logged errors in order of the log.
pub fn all<'a>(
    run: &'a ProcessedRun,
    service: Key,
    blames: &mut Blames<'a>,
) -> [Vec<Incident<'a>>; 2] {
    let mut incident = |chain, said, event, logged| {
        let fault = Fault::of(chain, said, blames);
        let key = fault.key(service);
        Incident { fault, key, event, logged, is_left_out_by_wafp: false, is_echo: false }
    };
    let mut events = Vec::with_capacity(run.events.len());
    for (list, is_left_out_by_wafp) in [(&run.events, false), (&run.other_errors.events, true)] {
        for event in list {
            let text = if event.message.is_empty() { &event.title } else { event.message.as_str() };
            if is_access_line(event.chain().len(), text) {
                continue;
            }
            let (template, logger) = (event.template.as_deref(), event.logger.as_deref());
            let said = Wording { text, template, logger, location: None };
            events.push(Incident {
                is_left_out_by_wafp,
                ..incident(event.chain(), said, Some(event), None)
            });
        }
    }
    if !run.other_errors.events.is_empty() {
        events.sort_by_cached_key(|it| it.time().map(|time| (time * 1e6) as i64));
    }
    let mut logged = Vec::from_iter(run.log_failures.iter().chain(&run.other_errors.logged));
    logged.retain(|error| !is_access_line(error.exceptions.len(), &error.title));
    logged.sort_by_key(|error| error.line);
    let logged = logged.into_iter().map(|error| {
        let (logger, location) = (error.logger.as_deref(), error.location.as_deref());
        let said = Wording { text: &error.title, template: None, logger, location };
        incident(&error.exceptions, said, None, Some(error))
    });
    [events, logged.collect()]
}

fn is_access_line(exceptions: usize, text: &str) -> bool {
    exceptions == 0 && message::is_access_line(text)
}

impl<'a> Incident<'a> {
    /// An event has the time at which it was made, and a log line the one at which it was read.
    pub fn has_exact_time(&self) -> bool {
        self.event.is_some_and(|event| event.time.is_some() && !event.time_is_cut)
    }

    pub fn time(&self) -> Option<f64> {
        let (sent, logged) =
            (self.event.and_then(|it| it.time), self.logged.and_then(|it| it.time));
        if self.has_exact_time() { sent } else { logged.or(sent) }
    }

    /// Whether the true time may be up to a second later.
    pub fn has_cut_time(&self) -> bool {
        self.event.is_some_and(|it| it.time_is_cut)
            && self.logged.is_none_or(|it| it.time.is_none())
    }

    /// The method and the path, also where they are only a guess.
    pub fn endpoint(&self) -> (Option<&'a Text>, Option<&'a Text>) {
        let sent = self.event.map(|event| (event.method.as_ref(), event.path.as_ref()));
        let logged = self.logged.map(|error| (error.method.as_ref(), error.path.as_ref()));
        sent.filter(|(_, path)| path.is_some()).or(logged).unwrap_or_default()
    }

    /// The path, if the error itself names it.
    pub fn named_path(&self) -> Option<&'a str> {
        let logged = self.logged.filter(|error| !error.request_is_guessed);
        self.event.and_then(|it| it.path.as_deref()).or_else(|| logged?.path.as_deref())
    }

    /// An error that has no level was printed by a runtime or a framework.
    pub fn level(&self) -> Level {
        let sent = self.event.and_then(|event| event.level);
        sent.or_else(|| self.logged?.level).unwrap_or(Level::Error)
    }

    pub fn escape(&self) -> Option<Escape> {
        let logged = self.logged.filter(|it| !it.exceptions.is_empty()).and_then(|it| it.escape);
        logged.max(self.event.and_then(escape_of))
    }

    /// Who reported it.
    pub fn speaker(&self) -> (Option<&'a Text>, Option<Level>, Option<Escape>) {
        let sent = self.event.map(|event| (event.logger.as_ref(), event.level));
        let logged = self.logged.map(|error| (error.logger.as_ref(), error.level));
        let (logger, level) = sent.or(logged).unwrap_or_default();
        (logger, level, self.escape())
    }

    /// The type that was raised last.
    pub fn last_kind(&self) -> &'a str {
        self.fault.chain.last().map_or("", short_kind)
    }

    pub fn last_message(&self) -> &'a str {
        let raised = self.fault.chain.last().and_then(|last| last.value.as_deref());
        raised.unwrap_or(self.fault.message())
    }
}

/// A logger's record may be fatal and yet handled. A task that a worker gives up on is not handled,
/// but the worker goes on.
fn escape_of(event: &Event) -> Option<Escape> {
    let is_fatal = event.level == Some(Level::Fatal) && event.logger.is_none();
    match event.handled {
        _ if event.chain().is_empty() => None,
        Some(false) | None if is_fatal => Some(Escape::Crash),
        Some(false) if event.path.is_some() => Some(Escape::Uncaught),
        _ => None,
    }
}
