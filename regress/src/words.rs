//! Cuts a request's text into the pieces that may be values. Nothing is parsed, so this works in
//! paths, queries, headers and bodies alike, however malformed they are.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode_str;

/// Each word's place in the text, and what it says.
pub type Words<'a> = Vec<(Range<usize>, Cow<'a, str>)>;

/// Whether the text needs no escaping anywhere in a request.
pub fn is_word(text: &str) -> bool {
    text.bytes().all(is_in_word)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~')
}

/// The words of a target. A segment or a parameter with other characters is one piece, and decoded.
pub fn of_target(target: &str) -> Words<'_> {
    let is_separator = |byte| matches!(byte, b'/' | b'?' | b'&' | b'=' | b',');
    let pieces = runs(target, 0..target.len(), |byte| !is_separator(byte));
    pieces
        .map(|range| (range.clone(), percent_decode_str(&target[range]).decode_utf8_lossy()))
        .collect()
}

/// The words of a header or a body. What stands in quotes is one piece, unless it has an escape.
pub fn of_text(text: &str) -> Words<'_> {
    let (mut pieces, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for part in text.split('"') {
        let range = start..start + part.len();
        start = range.end + 1;
        if is_quoted && !part.contains(['\\', '/', ' ']) && !part.is_empty() {
            pieces.push(range);
        } else {
            // The digits of an escape such as `%20` are no word.
            let is_escape = |word: &Range<usize>| text[..word.start].ends_with(['%', '\\']);
            pieces.extend(runs(text, range, is_in_word).filter(|word| !is_escape(word)));
        }
        is_quoted ^= !part.ends_with('\\');
    }
    pieces.into_iter().map(|range| (range.clone(), text[range].into())).collect()
}

/// The longest stretches of `range` whose bytes all belong together.
fn runs(
    text: &str,
    range: Range<usize>,
    belongs: impl Fn(u8) -> bool + Copy,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = range.start;
    let chunks = text.as_bytes()[range].chunk_by(move |a, b| belongs(*a) == belongs(*b));
    chunks.filter_map(move |chunk| {
        end += chunk.len();
        belongs(chunk[0]).then_some(end - chunk.len()..end)
    })
}
