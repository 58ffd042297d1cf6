//! One search of a line for everything that could make it worth a closer look.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::languages::{LANGUAGES, Opening};
use crate::level::glogs_level;

/// A bit for each language, and then these two.
const RECORD: u32 = 1 << LANGUAGES.len();
const FOLDED: u32 = RECORD << 1;

/// A record of level error or worse holds one of these or `[E`, `[C` or `[F`, or starts as glog's do.
const OF_RECORDS: &[&str] = &[
    "ERR",
    "rror",
    "FATAL",
    "atal",
    "FTL",
    "CRIT",
    "crit",
    "Crit",
    "SEVERE",
    "PANIC",
    "panic",
    "fail:",
    "\"level\":5",
    "\"level\":6",
];
/// A record with a folded trace holds this, or an escaped line end.
const OF_FOLDED: &[&str] = &["\"exc_type\""];

/// What a line may be, by the marks that it holds.
#[derive(Clone, Copy)]
pub struct Marks(u32);

struct Searcher {
    patterns: AhoCorasick,
    /// By pattern.
    meanings: Vec<u32>,
}

static SEARCHER: LazyLock<Searcher> = LazyLock::new(|| {
    let of_languages = LANGUAGES.iter().enumerate().map(|(at, language)| (language.marks, 1 << at));
    let lists = Vec::from_iter(of_languages.chain([(OF_RECORDS, RECORD), (OF_FOLDED, FOLDED)]));
    let mut marks = Vec::from_iter(lists.iter().flat_map(|(marks, _)| marks.iter().copied()));
    marks.sort_unstable();
    marks.dedup();
    let meaning = |mark: &&str| {
        lists.iter().filter(|(marks, _)| marks.contains(mark)).map(|(_, bit)| bit).sum()
    };
    let patterns = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&marks);
    Searcher {
        patterns: patterns.expect("a few short marks"),
        meanings: marks.iter().map(meaning).collect(),
    }
});

impl Marks {
    pub fn of(line: &[u8]) -> Self {
        let Searcher { patterns, meanings } = &*SEARCHER;
        let mut bits = if glogs_level(line).is_some() { RECORD } else { 0 };
        for mark in patterns.find_iter(line) {
            bits |= meanings[mark.pattern()];
        }
        // A search for many marks is only as selective as the shortest, so these stand apart.
        for at in memchr::memchr2_iter(b'[', b'\\', line) {
            bits |= match line[at..] {
                [b'[', b'E' | b'C' | b'F', ..] => RECORD,
                [b'\\', b'n', ..] => FOLDED,
                _ => 0,
            };
        }
        Self(bits)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn may_be_folded_trace(self) -> bool {
        self.0 & FOLDED != 0
    }

    /// The trace that `line` opens, if it is a first frame or a header.
    pub fn open_trace(self, line: &str) -> Option<Opening> {
        let mut marked = LANGUAGES.iter().enumerate().filter(|(at, _)| self.0 & (1 << at) != 0);
        marked.find_map(|(_, language)| (language.open)(line))
    }
}
