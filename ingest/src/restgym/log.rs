//! From the two logs of the API's container to one log with Compose's prefixes.
//!
//! RESTgym keeps no time stamps of Docker's, so each record is stamped with the time that its own
//! first line states. The lines of mitmproxy and JaCoCo, which share the container, are left out.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use regex::bytes::Regex;
use wafp_formats::restgym;

use super::{as_if_utc, zone_offset};
use crate::input::RunPath;

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A date and a time at a line's start. Whole seconds are too coarse to tell a request by.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^(?:\x1b\[[0-9;]*m|\[)*(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[.,]\d{3,9})";
    Regex::new(pattern).expect("a valid pattern")
});

static BAD_LEVEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("WARN|ERROR|SEVERE|FATAL|CRITICAL").expect("a valid pattern"));

static OF_HARNESS: LazyLock<Regex> = LazyLock::new(|| {
    let event = r"\[\d\d:\d\d:\d\d\.\d{3}\]\[[^\]]+:\d+\] ";
    let flow = r"[\[\]0-9a-f.:]+:\d+: (?:[A-Z]+ |(?:client|server) ?(?:dis)?connect)| +<< ";
    let jacoco = r"\[INFO\] (?:Connecting to |Writing execution data|Loading execution data|Analyzing \d+ classes)";
    Regex::new(&format!("(?-u)^(?:{event}|{flow}|{jacoco})")).expect("a valid pattern")
});

/// mitmproxy says this before the Python traceback of one of RESTgym's scripts.
static ADDON_ERROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)^(?:\[[\d:.]+\] )?Addon error: ").expect("a valid pattern"));

pub fn translate(
    root: &RunPath,
    api: &str,
    launch: Timestamp,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (stream, prefix) in [("stdout", "api"), ("stderr", "api:stderr")] {
        let file = root.join(restgym::LOGS_DIR).join(format!("{api}-{stream}.log"));
        let named = |error| io::Error::other(format!("{file}: {error}"));
        let mut log = BufReader::with_capacity(64 << 10, file.open().map_err(named)?.0);
        let mut stamper = Stamper { launch, ..Stamper::default() };
        let mut line = Vec::new();
        while log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).map_err(named)? > 0 {
            if let Some(stamp) = stamper.stamp(&line) {
                let text = line.strip_suffix(b"\n").unwrap_or(&line);
                for part in [prefix.as_bytes(), b" | ", stamp.as_bytes(), text, b"\n"] {
                    out.write_all(part)?;
                }
            }
            line.clear();
        }
    }
    Ok(())
}

#[derive(Default)]
struct Stamper {
    launch: Timestamp,
    /// Of the log's clock from UTC.
    offset: Option<SignedDuration>,
    /// Of the current record, with a space after it. Empty if its time is unknown.
    stamp: String,
    /// Whether the current record is of a level that has traces.
    awaits_trace: bool,
    in_frames: bool,
    in_addon: bool,
}

impl Stamper {
    /// What to put before the line, or nothing if the line is not the service's.
    fn stamp(&mut self, line: &[u8]) -> Option<&str> {
        if let Some(time) = own_time(line) {
            let offset = *self.offset.get_or_insert_with(|| zone_offset(time, self.launch));
            let time = time.checked_sub(offset);
            self.stamp = time.map(|time| format!("{time:.9} ")).unwrap_or_default();
            (self.awaits_trace, self.in_frames) = (BAD_LEVEL.is_match(line), false);
            self.in_addon = false;
            return Some(&self.stamp);
        }
        let was_in_addon = self.in_addon;
        let continues_addon = line.starts_with(b" ") || line.starts_with(b"Traceback");
        self.in_addon = ADDON_ERROR.is_match(line) || (was_in_addon && continues_addon);
        if was_in_addon || self.in_addon || OF_HARNESS.is_match(line) {
            // Time has passed, so a trace that is printed next does not have the last record's.
            self.stamp.clear();
            return None;
        }
        // A trace that is printed without a logger follows some earlier record, at any later time.
        let is_frame = line.trim_ascii_start().starts_with(b"at ");
        let continues =
            line.first().is_none_or(u8::is_ascii_whitespace) || line.starts_with(b"Caused by");
        if !self.awaits_trace || (self.in_frames && !continues) {
            self.stamp.clear();
        }
        self.in_frames |= is_frame;
        Some(&self.stamp)
    }
}

fn own_time(line: &[u8]) -> Option<Timestamp> {
    let (_, [text]) = STAMP.captures(line)?.extract();
    as_if_utc(str::from_utf8(text).ok()?.parse::<DateTime>().ok()?)
}
