//! The lines of one container, and the trace that is open among them.

use bstr::ByteSlice;
use foldhash::HashSet;
use wafp_formats::{Exception, LogFailure};

use super::answers::Neighbours;
use super::dialect::Dialect;
use super::prefix::seconds;
use super::requests::Endpoint;
use super::stacks::Stacks;
use super::trace::{Logged, Presumed, Role, Trace};
use super::{json_lines, rails};

/// How far back a title or a request is looked for, at least.
const LOOK_BACK_BYTES: usize = 64 << 10;
/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_TRACE_BYTES: usize = 8 << 20;
const MAX_CHAIN: usize = 64;

#[derive(Default)]
pub struct Found {
    failures: Vec<LogFailure>,
    /// The line of each failure's first trace.
    lines: Vec<u64>,
    /// The failures that turned out to be answered with a 4xx.
    refused: HashSet<usize>,
    pub faults: Vec<(u64, &'static str)>,
    stacks: Stacks,
}

impl Found {
    /// In log order. Traces of several containers can overlap, and are found as they end.
    pub fn into_failures(self) -> Vec<LogFailure> {
        if self.refused.is_empty() && self.lines.is_sorted() {
            return self.failures;
        }
        let mut all: Vec<_> = self.failures.into_iter().enumerate().collect();
        all.retain(|(at, _)| !self.refused.contains(at));
        all.sort_by_key(|(at, _)| self.lines[*at]);
        all.into_iter().map(|(_, failure)| failure).collect()
    }
}

struct Open {
    dialect: Dialect,
    /// Where the trace starts in [`Stream::text`].
    start: usize,
    /// Its first line's number in the file, and in the stream.
    line: u64,
    own_line: u64,
    time: Option<f64>,
}

#[derive(Default)]
pub struct Stream {
    /// The lines since the last trace, and then those of the open one.
    text: Vec<u8>,
    open: Option<Open>,
    rails_title: rails::TitleWatch,
    /// The failure that the next trace may be chained to.
    last: Option<usize>,
    /// The last request that the service announced.
    announced: Endpoint,
    /// The request that the JSON record which is being read names.
    named: Option<Endpoint>,
    neighbours: Neighbours,
    /// How many lines it has had.
    lines: u64,
}

impl Stream {
    pub fn take(&mut self, line: &[u8], number: u64, time: &[u8], found: &mut Found) {
        let Some(record) = json_lines::unfold(line) else {
            return self.take_plain(line, number, time, found);
        };
        self.close(found);
        self.named = record.request;
        record.text.lines().for_each(|line| self.take_plain(line.as_bytes(), number, time, found));
        self.close(found);
        self.named = None;
        // Echo logs all goroutines, and their lines must not count as a distance to the answer.
        self.neighbours.end(self.last, self.lines, seconds(time));
    }

    fn take_plain(&mut self, line: &[u8], number: u64, time: &[u8], found: &mut Found) {
        let line = &line[..line.len().min(MAX_LINE_BYTES)];
        if let Some(open) = &mut self.open {
            let continues = open.dialect.continues(line);
            if continues && self.text.len() - open.start > MAX_TRACE_BYTES {
                found.faults.push((open.line, "a trace is larger than the limit of 8 MiB"));
                self.close(found);
            } else if !continues {
                self.close(found);
            }
        }
        if self.open.is_none() {
            if self.text.len() > 2 * LOOK_BACK_BYTES {
                self.text.drain(..self.text.len() - LOOK_BACK_BYTES);
            }
            let rails = || self.rails_title.opens(line).map(Dialect::Rails);
            self.open = Dialect::opened_by(line).or_else(rails).map(|dialect| Open {
                dialect,
                start: self.text.len(),
                line: number,
                own_line: self.lines,
                time: seconds(time),
            });
            self.neighbours.take(line, self.lines, || seconds(time));
        }
        self.lines += 1;
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    pub fn finish(mut self, found: &mut Found) {
        self.close(found);
        found.refused.extend(self.neighbours.assign(&mut found.failures));
    }

    fn close(&mut self, found: &mut Found) {
        let Some(open) = self.open.take() else { return };
        let (before, body) = self.text.split_at(open.start);
        let (stacks, announced) = (&mut found.stacks, &mut self.announced);
        match open.dialect.read(Logged { before, body: &body.to_str_lossy(), stacks, announced }) {
            Ok(trace) => self.record(trace, &open, found),
            Err(cause) => found.faults.push((open.line, cause)),
        }
        self.neighbours.end(self.last, self.lines, open.time);
        self.text.clear();
    }

    fn record(&mut self, Trace { exceptions, role }: Trace, open: &Open, found: &mut Found) {
        let is_cause = matches!(role, Role::Cause);
        match role {
            Role::Failure(request) => self.start(request, None, open, found),
            Role::Doubtful(request, presumed) => self.start(request, Some(presumed), open, found),
            Role::Harmless => self.last = None,
            Role::Aside => return,
            Role::Effect | Role::Cause => {}
        }
        let Some(failure) = self.last.map(|at| &mut found.failures[at]) else { return };
        failure.exceptions.reserve_exact(exceptions.len());
        for (exception, text) in exceptions {
            if failure.exceptions.len() == MAX_CHAIN {
                break;
            }
            failure.traceback = found.stacks.joined(&failure.traceback, text);
            failure
                .exceptions
                .insert(if is_cause { 0 } else { failure.exceptions.len() }, exception);
        }
        let title = failure.exceptions.last().map(title).unwrap_or_default();
        failure.title = found.stacks.shared(&title);
    }

    fn start(
        &mut self,
        request: Endpoint,
        doubt: Option<Presumed>,
        open: &Open,
        found: &mut Found,
    ) {
        let Endpoint { method, path } = self.named.clone().unwrap_or(request);
        self.last = Some(found.failures.len());
        if method.is_none() || doubt.is_some() {
            let before = &self.text[..open.start];
            self.neighbours.start(found.failures.len(), doubt, open.own_line, before);
        }
        let path = path.map(|path| found.stacks.shared(&path));
        found.failures.push(LogFailure { method, path, time: open.time, ..LogFailure::default() });
        found.lines.push(open.line);
    }
}

fn title(exception: &Exception) -> String {
    let message =
        exception.value.as_deref().and_then(|value| value.lines().next()).unwrap_or_default();
    match exception.kind.as_deref() {
        Some(kind) if !message.is_empty() => [kind, ": ", message].concat(),
        kind => kind.unwrap_or(message).into(),
    }
}
