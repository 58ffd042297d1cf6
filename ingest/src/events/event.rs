//! From either form of an event to the one that is stored.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use wafp_formats::{
    Event, EventSummary, Exception, Stacktrace, Text, parse_timestamp, unix_seconds,
};

use super::raw::{Any, EntryData, ExceptionOrThread, List, Object, RawEvent};
use super::request;
use super::stacks::EventStacks;
use crate::input::json::{self, Str};
use crate::languages::python;
use crate::level::level_named;

/// WAFP leaves events with these in their titles out of `sentry.json`.
const LEFT_OUT_BY_WAFP: [&str; 4] = [
    "code 400, message Bad request syntax",
    "received signal 15, stopping",
    "Received signal SIGTERM",
    "To access the server, open this file in a browser:",
];
/// How much of a message a Sentry server puts in a title.
const TITLE_CHARS: usize = 100;

/// Whether the event has no place in `sentry.json`, whose meaning is WAFP's.
pub fn is_left_out_by_wafp(event: &Event) -> bool {
    event.title == "{" || LEFT_OUT_BY_WAFP.iter().any(|text| event.title.contains(text))
}

/// `None` for a transaction, which is no error. `name` stands in for a missing id.
pub fn parse(bytes: &[u8], name: &str, stacks: &EventStacks) -> Result<Option<Event>, String> {
    let parsed = json::parse::<Object<RawEvent>>(bytes)?;
    let raw = parsed.0.as_ref().ok_or("not a JSON object")?;
    let id = raw.api_id.str().or(raw.event_id.str());
    let logentry = raw.entry("message").or(raw.logentry.0.as_ref());
    let texts = [raw.message, raw.message.get("formatted"), raw.message.get("message")].into_iter();
    let texts = texts.chain(logentry.into_iter().flat_map(|it| [it.formatted, it.message]));
    let message = texts.filter_map(Any::str).find(|text| !text.is_empty()).unwrap_or_default();
    let chain = raw.chain(stacks);
    if id.is_none() && chain.is_empty() && message.is_empty() && raw.title.str().is_none() {
        return Err("not a Sentry event".into());
    }

    let metadata = raw.summary(&chain, &message);
    let title = raw.title.str().map_or_else(|| title(&metadata), string);
    if raw.kind.is("transaction") {
        return Ok(None);
    }
    let [transaction, level, logger] = raw.maybe_tagged();
    let transaction = transaction.map(|name| name.text());
    let template = logentry.and_then(|entry| entry.message.str()).filter(|it| **it != *message);
    let time = raw.time();
    let (path, request) =
        raw.entry("request").or(raw.request.0.as_ref()).and_then(request::read).unzip();
    let (method, path) = match &request {
        Some(request) => (Some(request.method.clone()), path),
        None => raw.gunicorn_request(&message),
    };
    Ok(Some(Event {
        event_id: id.as_deref().unwrap_or(name).into(),
        group_id: raw.group_id.str().map(|id| id.text()),
        title: title.into(),
        message: string(message),
        culprit: raw.culprit.str().map(|it| it.text()).or(transaction.clone()).unwrap_or_default(),
        transaction,
        method,
        path,
        exceptions: if chain.is_empty() { Vec::new() } else { vec![chain] },
        metadata,
        time,
        time_is_cut: time.is_some_and(|time| time.fract() == 0.0),
        level: level.and_then(|name| level_named(&name)),
        logger: logger.map(|name| name.text()),
        template: template.map(|template| template.text()),
        handled: raw.exceptions().iter().last().and_then(|it| it.mechanism.get("handled").parse()),
        request,
    }))
}

impl<'a> RawEvent<'a> {
    fn entry(&self, kind: &str) -> Option<&EntryData<'a>> {
        self.entries.iter().find(|entry| entry.kind.is(kind))?.data.0.as_ref()
    }

    /// The transaction, the level and the logger. The API moves these into the tags.
    fn maybe_tagged(&self) -> [Option<Str<'a>>; 3] {
        let tags = if self.level.json().is_empty() || self.transaction.json().is_empty() {
            self.tags.pairs()
        } else {
            Vec::new()
        };
        [(self.transaction, "transaction"), (self.level, "level"), (self.logger, "logger")].map(
            |(value, name)| {
                let tag = || tags.iter().find(|(key, _)| **key == *name)?.1.str();
                value.str().or_else(tag).filter(|text| !text.is_empty())
            },
        )
    }

    fn exceptions(&self) -> &List<Object<ExceptionOrThread<'a>>> {
        self.entry("exception").map_or(&self.exception, |data| &data.values)
    }

    fn chain(&self, stacks: &EventStacks) -> Vec<Exception> {
        let stack_of = |value: &ExceptionOrThread| {
            value.stacktrace.0.as_ref().map(|stack| stacks.get(&stack.frames, self.platform))
        };
        let threads = self.entry("threads").map_or(&self.threads, |data| &data.values);
        let mut chain: Vec<_> = (self.exceptions().iter())
            .map(|value| Exception {
                kind: value.kind.str().map(|kind| kind.text()),
                value: value.value.str().map(string),
                stacktrace: stack_of(value).or_else(|| {
                    let id = value.thread_id.str()?;
                    stack_of(threads.iter().find(|thread| thread.id.str().as_ref() == Some(&id))?)
                }),
                handler: None,
            })
            .collect();
        chain.iter_mut().for_each(python::name_handler);
        if chain.iter().any(|exception| !exception.frames().is_empty()) {
            return chain;
        }
        // The stack lies apart from the exception, or belongs to a message.
        let thread = threads.iter().find(|thread| thread.crashed.is_true());
        let thread = thread.or_else(|| threads.iter().find(|thread| thread.current.is_true()));
        let apart = thread.and_then(stack_of).or_else(|| {
            let data = self.entry("stacktrace").or(self.stacktrace.0.as_ref())?;
            Some(stacks.get(&data.frames, self.platform))
        });
        let stacktrace = apart.filter(|stack: &Stacktrace| !stack.frames.is_empty());
        match chain.last_mut() {
            _ if stacktrace.is_none() => {}
            Some(last) => last.stacktrace = stacktrace,
            None => chain.push(Exception { stacktrace, ..Exception::default() }),
        }
        chain
    }

    /// The server's summary, or else what a server would make of the event.
    fn summary(&self, chain: &[Exception], message: &str) -> EventSummary {
        let stored = self.metadata.pairs();
        let stored = |name| stored.iter().find(|(key, _)| &**key == name)?.1.str();
        let (kind, value) = match (stored("type"), stored("value"), chain.last()) {
            (None, None, Some(last)) => (last.kind.clone(), last.value.clone()),
            (kind, value, _) => (kind.map(|kind| kind.text()), value.map(string)),
        };
        let title = (kind.is_none() && value.is_none()).then(|| {
            stored("title").or(self.title.str()).map_or_else(|| headline(message), string)
        });
        EventSummary { kind, value, title }
    }

    /// Gunicorn's own errors have the target in the message and the method in a frame's variables.
    fn gunicorn_request(&self, message: &str) -> (Option<Text>, Option<Text>) {
        let Some((method, path)) = crate::logs::gunicorn_request(message) else {
            return (None, None);
        };
        let stacks = self.exceptions().iter().filter_map(|value| value.stacktrace.0.as_ref());
        let mut frames = stacks.flat_map(|stack| stack.frames.iter());
        let method = method.or_else(|| {
            let repr =
                frames.find_map(|frame| frame.vars.get("environ").get("REQUEST_METHOD").str())?;
            Some(repr.trim_matches('\'').into())
        });
        (method, Some(path))
    }

    fn time(&self) -> Option<f64> {
        let (made, received) =
            (seconds(self.timestamp).or(seconds(self.created)), seconds(self.received));
        // The API cuts an event's time to the second. If it arrived within that, this is closer.
        let finer = |made: f64| received.filter(|at| made.fract() == 0.0 && at.floor() == made);
        made.and_then(finer).or(made).or(received)
    }
}

fn seconds(time: Any) -> Option<f64> {
    let text = time.str()?;
    let without_zone = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let written = || parse_timestamp(text.as_bytes()).or_else(without_zone).map(unix_seconds);
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite()).or_else(written)
}

fn title(summary: &EventSummary) -> String {
    match (&summary.kind, summary.value.as_deref().filter(|value| !value.trim().is_empty())) {
        (Some(kind), Some(value)) => format!("{kind}: {}", headline(value)),
        (Some(kind), None) => kind.to_string(),
        (None, Some(value)) => headline(value),
        (None, None) => {
            summary.title.clone().filter(|it| !it.is_empty()).unwrap_or("<unlabeled event>".into())
        }
    }
}

/// The first line as Python splits lines, cut as a Sentry server cuts it.
fn headline(text: &str) -> String {
    let ends =
        ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    let line = text.trim_start().split(ends).next().unwrap_or_default();
    if line.chars().nth(TITLE_CHARS).is_none() {
        return line.into();
    }
    line.chars().take(TITLE_CHARS - 3).chain("...".chars()).collect()
}

fn string(text: Str) -> String {
    text.0.into_owned()
}
