//! Finds where a JSON value ends without looking at each byte.
//!
//! Most of an artifact's bytes are values that nobody reads. General parsers validate them all
//! the same, which takes several times as long as reading the file does.

use wide::u8x16;

use super::MAX_SKIPPED_NESTING;

pub const CUT_OFF: &str = "the JSON breaks off";

/// The end of the string whose opening quote is at `start`, and whether it has escapes.
#[inline(always)]
pub fn string_end(bytes: &[u8], start: usize) -> Result<(usize, bool), &'static str> {
    let (mut at, mut has_escapes) = (start + 1, false);
    loop {
        let rest = bytes.get(at..).ok_or(CUT_OFF)?;
        at += match rest.first_chunk::<16>().map(|chunk| u8x16::from_array(*chunk)) {
            Some(chunk) => match (equal(chunk, b'"') | equal(chunk, b'\\')).to_bitmask() {
                0 => {
                    at += 16;
                    continue;
                }
                found => found.trailing_zeros() as usize,
            },
            None => memchr::memchr2(b'"', b'\\', rest).ok_or(CUT_OFF)?,
        };
        if bytes[at] == b'"' {
            return Ok((at + 1, has_escapes));
        }
        (at, has_escapes) = (at + 2, true);
    }
}

/// The length of the object or array that `bytes` begin with. It counts the brackets of that kind
/// outside strings, with a bit per byte, after Langdale and Lemire, "Parsing Gigabytes of JSON per
/// Second".
pub fn container_length(bytes: &[u8]) -> Result<usize, &'static str> {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let (open, close) = if bytes[0] == b'{' { (b'{', b'}') } else { (b'[', b']') };
    let mut state = State { open, close, ..State::default() };
    for (number, block) in blocks.iter().enumerate() {
        if let Some(end) = state.advance(block)? {
            return Ok(64 * number + end);
        }
    }
    let mut block = [b' '; 64];
    block[..tail.len()].copy_from_slice(tail);
    Ok(bytes.len() - tail.len() + state.advance(&block)?.ok_or(CUT_OFF)?)
}

#[derive(Default)]
struct State {
    open: u8,
    close: u8,
    depth: usize,
    /// All ones if the last block ended inside a string.
    in_string: u64,
    /// One if it ended with a backslash that escapes the next byte.
    escaped: u64,
}

impl State {
    /// Where in the block the outermost container ends, if it does.
    #[inline(always)]
    fn advance(&mut self, block: &[u8; 64]) -> Result<Option<usize>, &'static str> {
        // What a crashed file system leaves. Brackets could balance across it by chance.
        if block.starts_with(&[0; 8]) {
            return Err("a run of NUL bytes has replaced part of the JSON");
        }
        let mut escaped = std::mem::take(&mut self.escaped);
        let mut backslashes = bits(block, |chunk| equal(chunk, b'\\')) & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, self.escaped) = (escaped | first << 1, first >> 63);
            backslashes &= !(first | first << 1);
        }
        // A running XOR over the quotes sets the bits from each opening one to its closing one.
        let quotes = bits(block, |chunk| equal(chunk, b'"')) & !escaped;
        let strings =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes, |x, by| x ^ x << by) ^ self.in_string;
        self.in_string = 0u64.wrapping_sub(strings >> 63);

        let is_bracket = |chunk| equal(chunk, self.open) | equal(chunk, self.close);
        let mut brackets = bits(block, is_bracket) & !strings;
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            let opens = block[at] == self.open;
            self.depth = self.depth + 2 * usize::from(opens) - 1;
            if self.depth == 0 {
                return Ok(Some(at + 1));
            }
            brackets &= brackets - 1;
        }
        if self.depth > MAX_SKIPPED_NESTING {
            return Err(super::TOO_DEEP);
        }
        Ok(None)
    }
}

#[inline(always)]
fn equal(chunk: u8x16, byte: u8) -> u8x16 {
    chunk.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn bits(block: &[u8; 64], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let chunks = block.as_chunks::<16>().0.iter().rev();
    chunks
        .fold(0, |bits, chunk| bits << 16 | u64::from(test(u8x16::from_array(*chunk)).to_bitmask()))
}
