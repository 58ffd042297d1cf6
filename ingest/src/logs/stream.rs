//! The lines of one stream, and the trace that is open among them.

use std::mem;

use bstr::ByteSlice;
use wafp_formats::{Level, LoggedError, Text};

use super::compose::seconds;
use super::fields::{Fields, request_in};
use super::folded;
use super::found::{Chain, LogErrors};
use super::layout::Layout;
use super::lead;
use super::marks::Marks;
use super::neighbours::{Extent, Neighbours};
use super::record::LogRecord;
use super::unread::looks_like_frame;
use crate::languages::{Above, Link, LoggedTrace, Margin, Opening, Taken, Trace, TracePart};

/// How far back a title is looked for, at least.
const LOOK_BACK_BYTES: usize = 64 << 10;
/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_TRACE_BYTES: usize = 8 << 20;
const MAX_MESSAGE_BYTES: usize = 400;
/// How many foreign lines in a row may interrupt a trace.
const MAX_FOREIGN_LINES: usize = 8;
/// How many records wait for a trace that may follow them.
const MAX_WAITING: usize = 64;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a [u8],
    /// In the file.
    pub number: u64,
    pub time: &'a [u8],
}

/// What a stream shares with others.
pub struct Context<'a> {
    pub layout: &'a Layout,
    pub neighbours: &'a mut Neighbours,
    pub found: &'a mut LogErrors,
}

#[derive(Default)]
pub struct Stream {
    container: Option<Text>,
    /// The lines since the last trace opened that are not part of it.
    plain: PlainLines,
    /// The same before the open trace.
    above: PlainLines,
    open: Option<OpenTrace>,
    /// The lines of the open trace.
    body: Vec<u8>,
    chain: Option<Chain>,
    /// The record whose text is being read, if a trace is folded into one line.
    folded: Option<LogRecord>,
}

#[derive(Default)]
struct PlainLines {
    text: Vec<u8>,
    count: usize,
    /// The records of level error among them. Each is an error of its own, unless a trace turns
    /// out to be logged under it.
    waiting: Vec<WaitingRecord>,
    /// Those that look like frames, which may yet be a title: how many came before, and the number.
    unread: Vec<(usize, u64)>,
}

struct WaitingRecord {
    record: LogRecord,
    /// The line that it was read from.
    text: String,
    number: u64,
    time: Option<f64>,
    container: Option<Text>,
    /// How many plain lines came before it.
    count: usize,
    position: u64,
}

struct OpenTrace {
    trace: Box<dyn Trace>,
    margin: Margin,
    /// The line that opened it, with its margin.
    opener: Vec<u8>,
    number: u64,
    time: Option<f64>,
    position: u64,
    /// How many lines in a row it has not taken.
    foreign: usize,
}

impl Stream {
    pub fn new(container: Option<Text>) -> Self {
        Self { container, ..Self::default() }
    }

    pub fn take(&mut self, line: Line, context: &mut Context) {
        let cut = Line { text: &line.text[..line.text.len().min(MAX_LINE_BYTES)], ..line };
        if self.give_to_trace(cut, context) {
            return;
        }
        let marks = Marks::of(line.text);
        if marks.is_empty() && !context.layout.is_unusual() {
            if matches!(line.text, [b' ' | b'\t' | b'#', ..]) {
                self.note_if_frame(cut, context);
            }
            return self.keep(cut, context);
        }
        if marks.may_be_folded_trace() && self.folded.is_none() && self.unfold(line, context) {
            return;
        }
        let text = cut.text.to_str_lossy();
        if let Some(opening) = marks.open_trace(&text) {
            return self.start(opening, Line { text: text.as_bytes(), ..line }, context);
        }
        match context
            .layout
            .record_whole_from(Level::Error, &text)
            .filter(|_| self.folded.is_none())
        {
            Some(record) => self.wait_for_trace(record, &text, line, context),
            None => self.note_if_frame(cut, context),
        }
        self.keep(cut, context);
    }

    pub fn finish(mut self, context: &mut Context) {
        self.close(context);
        self.plain.settle(0, context);
    }

    /// Whether the open trace takes the line. If not, that may end it.
    fn give_to_trace(&mut self, line: Line, context: &mut Context) -> bool {
        let Some(open) = &mut self.open else { return false };
        let own = open.margin.strip(line.text);
        // A message may name a request too, but it does not start with a time or an address.
        let interrupts_message = |own: &[u8]| {
            own.first().is_some_and(u8::is_ascii_digit)
                && is_foreign(&own.to_str_lossy(), context.layout)
        };
        let taken = match own {
            Some(own) if open.trace.awaits_message() && interrupts_message(own) => {
                Taken::NotThisOne
            }
            Some(own) => open.trace.takes(own),
            None => Taken::No,
        };
        let goes_on = match taken {
            Taken::Yes if self.body.len() <= MAX_TRACE_BYTES => {
                self.body.extend_from_slice(own.unwrap_or_default());
                self.body.push(b'\n');
                open.foreign = 0;
                return true;
            }
            Taken::Yes => {
                let cause = "a trace is larger than the limit of 8 MiB";
                context.found.faults.push((open.number, cause.into()));
                false
            }
            Taken::No => is_foreign(&line.text.to_str_lossy(), context.layout),
            Taken::NotThisOne => true,
            Taken::NoMore => false,
        };
        open.foreign += 1;
        if !goes_on || open.foreign > MAX_FOREIGN_LINES {
            self.close(context);
        }
        false
    }

    fn keep(&mut self, line: Line, context: &mut Context) {
        let text = &mut self.plain.text;
        if text.len() > 2 * LOOK_BACK_BYTES {
            text.drain(..text.len() - LOOK_BACK_BYTES);
        }
        text.extend_from_slice(line.text);
        text.push(b'\n');
        self.plain.count += 1;
        if self.folded.is_none() {
            context.neighbours.take(line.text, || seconds(line.time));
        }
    }

    /// Reads a trace that is folded into one record, as if it had been logged plainly.
    fn unfold(&mut self, line: Line, context: &mut Context) -> bool {
        let text = line.text.to_str_lossy();
        let Some(fields) = Fields::parse(&text) else { return false };
        let Some(unfolded) = folded::unfold(&fields) else { return false };
        let mut inner = Self { folded: Some(fields.record()), ..Self::new(self.container.clone()) };
        unfolded
            .lines()
            .for_each(|text| inner.take(Line { text: text.as_bytes(), ..line }, context));
        inner.close(context);
        inner.chain.is_some()
    }

    fn wait_for_trace(&mut self, record: LogRecord, text: &str, line: Line, context: &mut Context) {
        let says_nothing = record.message.is_empty() && record.location.is_none();
        if record.level < Some(Level::Error) || record.is_access_line || says_nothing {
            return;
        }
        self.plain.waiting.push(WaitingRecord {
            record,
            text: text.into(),
            number: line.number,
            time: seconds(line.time),
            container: self.container.clone(),
            count: self.plain.count,
            position: context.neighbours.look_around(),
        });
        self.plain.settle(MAX_WAITING, context);
    }

    fn note_if_frame(&mut self, line: Line, context: &mut Context) {
        if looks_like_frame(line.text) {
            self.plain.unread.push((self.plain.count, line.number));
            self.plain.settle(MAX_WAITING, context);
        }
    }

    fn start(&mut self, Opening { margin, trace }: Opening, line: Line, context: &mut Context) {
        self.close(context);
        mem::swap(&mut self.plain, &mut self.above);
        self.plain.text.clear();
        self.plain.count = 0;
        self.body.clear();
        self.body.extend_from_slice(&line.text[margin..]);
        self.body.push(b'\n');
        self.open = Some(OpenTrace {
            trace,
            margin: Margin::new(&line.text[..margin]),
            opener: line.text.into(),
            number: line.number,
            time: seconds(line.time),
            position: context.neighbours.look_around(),
            foreign: 0,
        });
    }

    fn close(&mut self, context: &mut Context) {
        let Some(open) = self.open.take() else { return };
        let above = Above { text: &self.above.text, margin: &open.margin };
        let (body, stacks) = (&self.body.to_str_lossy(), &mut context.found.stacks);
        let is_foreign = &|line: &str| is_foreign(line, context.layout);
        match open.trace.read(LoggedTrace { above, body, stacks, is_foreign }) {
            Ok(part) => self.add(part, &open, context),
            Err(cause) => {
                context.found.faults.push((open.number, cause.into()));
                self.chain = None;
            }
        }
        self.above.settle(0, context);
    }

    fn add(&mut self, mut part: TracePart, open: &OpenTrace, context: &mut Context) {
        let mut exceptions = mem::take(&mut part.exceptions);
        // Frames right below a record of level error are its own, even without a title.
        let is_below_error =
            self.above.waiting.last().is_some_and(|it| it.count + 1 == self.above.count);
        if part.link == Link::Rest && is_below_error {
            (part.link, part.height) = (Link::None, 1);
        }
        // Java indents what it has suppressed, and the causes of that.
        let is_nested = part.link == Link::Cause && open.margin.ends_in_tab();
        let link = match (part.link, &self.chain) {
            (Link::Aside, None) => return,
            (Link::Rest | Link::Whole, None) => return context.found.unread.add(open.number),
            (Link::None, _) | (_, None) => {
                let lead = self.lead(&part, open, context.layout);
                // A title without a type may be a whole record, with its date and logger.
                if let Some((record, _)) = lead
                    .as_ref()
                    .filter(|(_, height)| *height == part.height && self.folded.is_none())
                    && let Some((raised, _)) = exceptions.last_mut()
                    && raised.kind.is_none()
                    && (raised.message().is_empty()
                        || raised.message().len() > record.message.len())
                {
                    raised.value = Some(record.message.clone());
                }
                self.chain = Some(self.new_error(part, lead, open, context));
                Link::None
            }
            (link, Some(chain)) => {
                context.neighbours.extend(chain.error, open.position);
                // A logger may give each line of a trace its level.
                self.take_waiting(part.height);
                if is_nested { Link::Aside } else { link }
            }
        };
        if let Some(chain) = &mut self.chain {
            context.found.link(chain, link, exceptions);
        }
    }

    /// The record that the trace was logged under, and how many lines above its frames that is.
    fn lead(
        &self,
        part: &TracePart,
        open: &OpenTrace,
        layout: &Layout,
    ) -> Option<(LogRecord, usize)> {
        let above = Above { text: &self.above.text, margin: &open.margin };
        // The usual lead has been read already, as the latest record of level error.
        let read = |line: &str| match self.above.waiting.last() {
            Some(waiting) if waiting.text == line => Some(waiting.record.clone()),
            _ => layout.record(line),
        };
        match &self.folded {
            Some(record) => Some((record.clone(), 0)),
            None => lead::find(part, above, &open.opener, read),
        }
    }

    fn new_error(
        &mut self,
        part: TracePart,
        lead: Option<(LogRecord, usize)>,
        open: &OpenTrace,
        context: &mut Context,
    ) -> Chain {
        let (record, height) = lead.unwrap_or((LogRecord::default(), part.height));
        let start = self.take_waiting(height);
        let said = lead::error_of(record);
        let (method, path) = match part.path {
            Some(path) => (part.method, Some(path)),
            None => (said.method, said.path),
        };
        let error = LoggedError {
            method,
            path: path.map(|path| context.found.stacks.shared(&path)),
            line: Some(start.as_ref().map_or(open.number, |start| start.number)),
            time: start.map_or(open.time, |start| start.time),
            container: self.container.clone(),
            level: part.level.or(said.level),
            escape: part.escape.max(said.escape),
            status: part.status.or(said.status),
            ..said
        };
        let index = context.found.errors.len();
        context.found.errors.push(error);
        let span = Extent { height: height as u64, first: open.position, last: open.position };
        context.neighbours.add(index, span, part.follows_answer);
        Chain::new(index)
    }

    /// The records in the `height` lines above the frames are part of the trace. Gives the first.
    fn take_waiting(&mut self, height: usize) -> Option<WaitingRecord> {
        let PlainLines { waiting, count, unread, .. } = &mut self.above;
        unread.retain(|(before, _)| before + height < *count);
        let first = waiting.partition_point(|waiting| waiting.count + height < *count);
        waiting.drain(first..).next()
    }
}

impl PlainLines {
    /// Hands on what has waited for a trace, but for the `kept` latest.
    fn settle(&mut self, kept: usize, context: &mut Context) {
        if self.waiting.len() > 2 * kept {
            self.waiting.drain(..self.waiting.len() - kept).for_each(|it| it.add(context));
        }
        if self.unread.len() > 2 * kept {
            self.unread
                .drain(..self.unread.len() - kept)
                .for_each(|(_, line)| context.found.unread.add(line));
        }
    }
}

impl WaitingRecord {
    fn add(self, context: &mut Context) {
        // Its own line is the one above what would be its frames.
        let span = Extent { height: 1, first: self.position + 1, last: self.position + 1 };
        context.neighbours.add(context.found.errors.len(), span, false);
        let message = &self.record.message;
        let title = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let error = LoggedError {
            title: context.found.stacks.shared(title),
            line: Some(self.number),
            time: self.time,
            container: self.container,
            ..lead::error_of(self.record)
        };
        context.found.errors.push(error);
    }
}

/// Whether a line in the middle of a trace is plainly another stream's or request's: it is an
/// access line or a harmless record, and cannot be the title of the next trace.
fn is_foreign(line: &str, layout: &Layout) -> bool {
    let request = request_in(line);
    if request.as_ref().is_some_and(|request| request.status.is_some()) {
        return true;
    }
    let may_be_title = ["Error", "Exception", "panic", "PANIC"].iter().any(|it| line.contains(it));
    if may_be_title {
        return false;
    }
    match layout.record_whole_from(Level::Fatal, line).and_then(|record| record.level) {
        Some(level) => level < Level::Error,
        None => request.is_some(),
    }
}
