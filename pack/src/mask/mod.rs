//! Takes the credentials out of a file: known ones by their values, and others by their names.

mod json;
mod text;

use std::borrow::Cow;
use std::io::Write;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use wafp_formats::{FileError, MASK, layout, mask_ranges};

use crate::contents::Item;
use crate::known::Known;
use json::JsonMasker;
pub use text::{is_token, secrets_of_entry};

/// In these a word such as `token` names a field or a file, and is followed by no credential.
const DESCRIPTIONS: [&str; 9] = [
    layout::SCHEMAS[0],
    layout::SCHEMAS[1],
    layout::RAW_COVERAGE,
    layout::COVERAGE,
    layout::METRICS,
    layout::USER_METRICS,
    layout::STACKS,
    layout::STUDY,
    crate::RULES,
];

pub struct Masker {
    known: AhoCorasick,
}

impl Masker {
    pub fn new(known: &Known) -> Result<Self, BuildError> {
        let mut builder = AhoCorasick::builder();
        Ok(Self { known: builder.match_kind(MatchKind::LeftmostLongest).build(known.spellings())? })
    }

    pub fn holds_secret(&self, bytes: &[u8]) -> bool {
        self.known.is_match(bytes)
    }

    /// Writes the masked file. Every line stays one line.
    pub fn copy(&self, item: &Item, out: &mut dyn Write) -> Result<(), FileError> {
        let is_description = DESCRIPTIONS.contains(&item.file_name()) || item.is_of_suite();
        let is_json = matches!(item.ending(), "json" | "jsonl" | "ndjson" | "har");
        let (mut json, mut log) = (JsonMasker::default(), text::LogMasker::default());
        item.for_each_line(|line| {
            let line = self.without_known(line);
            if is_description {
                return out.write_all(&line);
            }
            for chunk in line.utf8_chunks() {
                let text = chunk.valid();
                let masked = if !item.is_of_run {
                    mask_ranges(text, secrets_of_entry(item, text))
                } else if is_json {
                    json.mask(text)
                } else {
                    log.mask(text)
                };
                out.write_all(masked.as_bytes())?;
                out.write_all(chunk.invalid())?;
            }
            Ok(())
        })
    }

    fn without_known<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        if !self.holds_secret(line) {
            return line.into();
        }
        let mut masked = Vec::new();
        self.known.replace_all_with_bytes(line, &mut masked, |_, _, masked| {
            masked.extend(MASK.as_bytes());
            true
        });
        masked.into()
    }
}
