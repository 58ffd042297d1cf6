//! A log repeats a few stacks many times, so each is parsed and stored once.

use foldhash::{HashMap, HashSet};
use wafp_formats::{Frame, Stack, Stacktrace, Text, Traceback, mask_code};

use super::Language;

/// A recursion's frames are kept this often, as Python itself does for a direct one.
const MAX_REPEATS: usize = 3;
/// The innermost frames are always kept.
const INNERMOST: usize = 5;
const MAX_REMEMBERED_BYTES: usize = 16 << 20;
/// Sentry cuts longer source lines, so only this much is the same in an event and a log.
const MAX_SOURCE_BYTES: usize = 100;

/// Each frame with its one or two lines, in the order of the log.
pub type Frames<'a> = Vec<(Frame, [&'a str; 2])>;

/// A line of code, as a frame keeps it. It is masked before it is cut, which could hide a credential.
pub fn source_line(line: &str) -> Option<Text> {
    let line = mask_code(line.trim());
    (!line.is_empty()).then(|| line[..line.floor_char_boundary(MAX_SOURCE_BYTES)].into())
}

#[derive(Clone)]
pub struct Parsed {
    pub frames: Stacktrace,
    pub text: Traceback,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OutermostFirst,
    InnermostFirst,
}

#[derive(Default)]
pub struct TraceCache {
    parsed: HashMap<Box<str>, Parsed>,
    joined: HashMap<(Traceback, Traceback), Traceback>,
    texts: HashSet<Text>,
    bytes: usize,
}

impl TraceCache {
    pub fn get<'a>(
        &mut self,
        language: &Language,
        logged: &'a str,
        order: Order,
        parse: impl FnOnce(&'a str) -> Frames<'a>,
    ) -> Parsed {
        if let Some(stack) = self.parsed.get(logged) {
            return stack.clone();
        }
        let mut frames = parse(logged);
        if order == Order::InnermostFirst {
            frames.reverse();
        }
        let (mut left, mut counts) = (frames.len(), HashMap::default());
        frames.retain(|(_, lines)| {
            let count = counts.entry(*lines).or_insert(0);
            *count += 1;
            left -= 1;
            *count <= MAX_REPEATS || left < INNERMOST
        });
        let (frames, mut lines): (Vec<_>, Vec<_>) = frames.into_iter().unzip();
        if order == Order::InnermostFirst {
            lines.reverse();
        }
        let lines = lines.into_iter().flatten().filter(|line| !line.is_empty());
        let text = lines.flat_map(|line| [line, "\n"]).collect::<String>().into();
        let frames = Stack { frames, language: Some(language.name.into()), partial: false }.into();
        let stack = Parsed { frames, text };
        self.make_room(logged.len());
        self.parsed.insert(logged.into(), stack.clone());
        stack
    }

    pub fn joined(&mut self, first: &Traceback, second: Traceback) -> Traceback {
        if first.is_empty() {
            return second;
        }
        let key = (first.clone(), second);
        if let Some(text) = self.joined.get(&key) {
            return text.clone();
        }
        let text = Traceback::from([&*key.0, &*key.1].concat());
        self.make_room(text.len());
        self.joined.insert(key, text.clone());
        text
    }

    /// Fuzzers send the same long values again and again, and they return in paths and titles.
    pub fn shared(&mut self, text: &str) -> Text {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        let text = Text::from(text);
        if text.is_heap_allocated() {
            self.make_room(text.len());
            self.texts.insert(text.clone());
        }
        text
    }

    fn make_room(&mut self, bytes: usize) {
        if self.bytes > MAX_REMEMBERED_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
    }
}
