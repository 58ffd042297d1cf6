//! The errors in a target's log, whatever its language.
//!
//! Lines are sorted by their source: a container, or a file that it follows. Each of a source's two
//! streams only remembers its latest lines until one opens a trace. That trace's language then
//! says where it ends, and looks back for its title. Only lines that hold one of a few marks are
//! looked at, so ordinary ones cost little more than reading them.

mod compose;
mod encoding;
mod fields;
mod folded;
mod found;
mod layout;
mod lead;
mod location;
mod marks;
mod neighbours;
mod record;
mod requests;
mod stream;
mod unread;

use std::collections::BTreeMap;

use wafp_formats::layout::{STDOUT, TARGET_DIR};
use wafp_formats::{LoggedError, without_colours};

pub use requests::gunicorn_request;

use crate::input::{Problems, RunPath, scan_in_order};
use compose::{MAX_SOURCES, Prefixed, Prefixes, seconds};
use encoding::Encoding;
use found::LogErrors;
use layout::Layout;
use neighbours::Neighbours;
use stream::{Context, Line, Stream};

#[derive(Default)]
pub struct Log {
    /// In log order, with times in Unix seconds.
    pub errors: Vec<LoggedError>,
    /// The first and the last time stamp.
    pub span: Option<(f64, f64)>,
    /// The file is no text, so a lack of errors means nothing.
    pub is_unreadable: bool,
}

/// `pattern` is the `log_pattern` of the target's entry.
pub fn read(run: &RunPath, pattern: Option<&str>, problems: &mut Problems) -> Log {
    let file = run.join(TARGET_DIR).join(STDOUT);
    let layout = problems.check("metadata.json, log_pattern", Layout::new(pattern));
    let mut reader = LogReader { layout: layout.unwrap_or_default(), ..LogReader::default() };
    let mut encoding = Encoding::default();
    if file.exists() {
        scan_in_order(&file, problems, |bytes| reader.take(encoding.whole_lines(bytes)));
        reader.take(&encoding.last_line());
    }
    let is_unreadable = encoding.is_binary();
    if is_unreadable {
        problems.add_first(&file, "is neither UTF-8 text nor UTF-16 with a byte order mark");
    }
    let span = seconds(&reader.first_time).zip(seconds(&reader.last_time));
    let (errors, faults) = reader.finish();
    for (line, cause) in faults {
        problems.add(format_args!("{file}, line {line}"), cause);
    }
    Log { errors, span, is_unreadable }
}

/// A container, or a file that it follows with `tail`.
#[derive(Default)]
struct LogSource {
    /// Standard output and standard error. A log that does not tell them apart has only the first.
    streams: [Stream; 2],
    neighbours: Neighbours,
}

#[derive(Default)]
struct LogReader {
    layout: Layout,
    prefixes: Prefixes,
    sources: Vec<LogSource>,
    /// The source of each container and of each file that it follows.
    places: BTreeMap<(usize, Vec<u8>), usize>,
    /// The source that each container writes to now.
    current: Vec<usize>,
    found: LogErrors,
    line: u64,
    first_time: Vec<u8>,
    last_time: Vec<u8>,
}

impl LogReader {
    fn take(&mut self, lines: &[u8]) {
        let lines = &*without_colours(lines);
        let unended = (!lines.is_empty() && !lines.ends_with(b"\n")).then_some(lines.len());
        let (mut start, mut first, mut last) = (0, &[][..], &[][..]);
        for end in memchr::memchr_iter(b'\n', lines).chain(unended) {
            let line = &lines[start..end];
            start = end + 1;
            self.line += 1;
            let line = self.prefixes.split(line.strip_suffix(b"\r").unwrap_or(line));
            // Containers are not in order with each other, but stamps of one form sort as text.
            if !line.time.is_empty() {
                first = if first.is_empty() { line.time } else { first };
                last = last.max(line.time);
            }
            self.pass_on(line);
        }
        if self.first_time.is_empty() {
            self.first_time = first.into();
        }
        self.last_time = last.max(&self.last_time).into();
    }

    fn pass_on(&mut self, Prefixed { container, is_stderr, time, text }: Prefixed) {
        while self.current.len() <= container {
            let source = self.source(self.current.len(), b"");
            self.current.push(source);
        }
        if let Some(file) = text.strip_prefix(b"==> ").and_then(|it| it.strip_suffix(b" <==")) {
            self.current[container] = self.source(container, file);
            return;
        }
        let LogSource { streams, neighbours } = &mut self.sources[self.current[container]];
        let mut context = Context { layout: &self.layout, neighbours, found: &mut self.found };
        streams[usize::from(is_stderr)].take(Line { text, number: self.line, time }, &mut context);
    }

    fn source(&mut self, container: usize, file: &[u8]) -> usize {
        let key = (container, file.to_vec());
        if !self.places.contains_key(&key) && self.sources.len() < MAX_SOURCES {
            self.places.insert(key.clone(), self.sources.len());
            let streams = [(); 2].map(|()| Stream::new(self.prefixes.name(container)));
            self.sources.push(LogSource { streams, ..LogSource::default() });
        }
        self.places.get(&key).copied().unwrap_or(MAX_SOURCES - 1)
    }

    fn finish(mut self) -> (Vec<LoggedError>, Vec<(u64, String)>) {
        for LogSource { streams, mut neighbours } in self.sources {
            let (layout, found) = (&self.layout, &mut self.found);
            let mut context = Context { layout, neighbours: &mut neighbours, found };
            streams.into_iter().for_each(|stream| stream.finish(&mut context));
            neighbours.assign(&mut self.found.errors);
        }
        self.found.finish()
    }
}
