//! The unhandled errors in a target's log, whatever its language.
//!
//! Lines are sorted into streams, one for each container. A stream only remembers its latest lines
//! until one opens a trace. That trace's dialect then says where it ends, and looks back for the
//! title and the request. So ordinary lines cost little more than reading them.

mod answers;
mod at_frames;
mod dialect;
mod go;
mod java;
mod json_lines;
mod node;
mod prefix;
mod python;
mod rack;
mod rails;
mod requests;
mod rust;
mod stacks;
mod stream;
mod trace;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use wafp_formats::{LogFailure, layout};

pub use answers::name_from_traffic;
pub use requests::gunicorn_request;

use crate::input::{Problems, RunPath, scan_in_order};
use prefix::{Prefixes, seconds};
use stream::{Found, Stream};

/// Past this, further containers or followed files share one stream.
const MAX_STREAMS: usize = 256;

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("a valid pattern"));

#[derive(Default)]
pub struct Log {
    /// In log order, with times in Unix seconds.
    pub failures: Vec<LogFailure>,
    /// The first and the last time stamp.
    pub span: Option<(f64, f64)>,
}

pub fn read(run: &RunPath, problems: &mut Problems) -> Log {
    let file = run.join(layout::TARGET_DIR).join(layout::STDOUT);
    let mut reader = Reader::default();
    if file.exists() {
        scan_in_order(&file, problems, |lines| reader.take(&COLOUR.replace_all(lines, b"")));
    }
    reader.streams.into_iter().for_each(|stream| stream.finish(&mut reader.found));
    for (line, cause) in &reader.found.faults {
        problems.add(format_args!("{file}, line {line}"), cause);
    }
    let failures = reader.found.into_failures();
    let span = seconds(&reader.first_time).zip(seconds(&reader.last_time));
    Log { failures, span }
}

#[derive(Default)]
struct Reader {
    prefixes: Prefixes,
    streams: Vec<Stream>,
    /// The stream of each container and of each file that it follows with `tail`.
    places: BTreeMap<(usize, Vec<u8>), usize>,
    /// The stream that each container writes to now.
    current: Vec<usize>,
    found: Found,
    line: u64,
    first_time: Vec<u8>,
    last_time: Vec<u8>,
}

impl Reader {
    fn take(&mut self, lines: &[u8]) {
        let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
        let unended = (!lines.is_empty() && !lines.ends_with(b"\n")).then_some(lines.len());
        let (mut start, mut first, mut last) = (0, &[][..], &[][..]);
        for end in memchr::memchr_iter(b'\n', lines).chain(unended) {
            let line = &lines[start..end];
            start = end + 1;
            self.line += 1;
            let (container, time, text) =
                self.prefixes.split(line.strip_suffix(b"\r").unwrap_or(line));
            // Containers are not in order with each other, but stamps of one form sort as text.
            if !time.is_empty() {
                first = if first.is_empty() { time } else { first };
                last = last.max(time);
            }
            while self.current.len() <= container {
                let stream = self.stream(self.current.len(), b"");
                self.current.push(stream);
            }
            match text.strip_prefix(b"==> ").and_then(|rest| rest.strip_suffix(b" <==")) {
                Some(file) => self.current[container] = self.stream(container, file),
                None => self.streams[self.current[container]].take(
                    text,
                    self.line,
                    time,
                    &mut self.found,
                ),
            }
        }
        if self.first_time.is_empty() {
            self.first_time = first.into();
        }
        self.last_time = last.max(&self.last_time).into();
    }

    fn stream(&mut self, container: usize, file: &[u8]) -> usize {
        let key = (container, file.to_vec());
        if !self.places.contains_key(&key) && self.streams.len() < MAX_STREAMS {
            self.places.insert(key.clone(), self.streams.len());
            self.streams.push(Stream::default());
        }
        self.places.get(&key).copied().unwrap_or(MAX_STREAMS - 1)
    }
}
