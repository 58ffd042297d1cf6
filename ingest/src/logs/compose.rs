//! What Compose puts before each line: `web_1  | 2024-01-02T03:04:05.123456789Z `. Our runner
//! names a container's standard error `web_1:stderr`.

use bstr::ByteSlice;
use wafp_formats::{Text, parse_timestamp, unix_seconds};

/// Past this, further containers or followed files share one source.
pub const MAX_SOURCES: usize = 256;
const TIME_BYTES: usize = 30;
const MAX_PREFIX_BYTES: usize = 160;

pub struct Prefixed<'a> {
    /// Lines without a prefix are container 0's.
    pub container: usize,
    pub is_stderr: bool,
    pub time: &'a [u8],
    pub text: &'a [u8],
}

#[derive(Default)]
pub struct Prefixes {
    containers: Vec<Text>,
    /// The last prefix as it was written, since most lines repeat it, and what it means.
    last: Vec<u8>,
    last_container: usize,
    last_is_stderr: bool,
}

impl Prefixes {
    pub fn name(&self, container: usize) -> Option<Text> {
        self.containers.get(container.checked_sub(1)?).cloned()
    }

    pub fn split<'a>(&mut self, line: &'a [u8]) -> Prefixed<'a> {
        let repeats = !self.last.is_empty() && line.starts_with(&self.last);
        let (container, is_stderr, rest) = if repeats || self.learn(line).is_some() {
            let rest = &line[self.last.len()..];
            (self.last_container, self.last_is_stderr, rest.strip_prefix(b" ").unwrap_or(rest))
        } else {
            (0, false, line)
        };
        let (time, text) = match rest.split_at_checked(TIME_BYTES) {
            Some((time, text @ ([] | [b' ', ..]))) if time[10] == b'T' && time[29] == b'Z' => {
                (time, text.get(1..).unwrap_or_default())
            }
            _ => (&[][..], rest),
        };
        Prefixed { container, is_stderr, time, text }
    }

    fn learn(&mut self, line: &[u8]) -> Option<()> {
        let bar = memchr::memchr(b'|', &line[..line.len().min(MAX_PREFIX_BYTES)])?;
        let label = line[..bar].strip_suffix(b" ")?.trim_ascii_end();
        let name = label.strip_suffix(b":stderr").unwrap_or(label);
        // A logger's time or level may stand before a bar too.
        let is_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte));
        if !is_name || !name.iter().any(u8::is_ascii_lowercase) {
            return None;
        }
        let known = self.containers.iter().position(|known| known.as_bytes() == name);
        if known.is_none() && self.containers.len() < MAX_SOURCES {
            self.containers.push(name.to_str_lossy().into());
        }
        self.last.clear();
        self.last.extend_from_slice(&line[..=bar]);
        self.last_container = known.map_or(self.containers.len(), |at| at + 1);
        self.last_is_stderr = name.len() < label.len();
        Some(())
    }
}

pub fn seconds(time: &[u8]) -> Option<f64> {
    parse_timestamp(time).map(unix_seconds)
}
