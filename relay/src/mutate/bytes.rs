//! Mutations that know nothing of what they change, in the manner of radamsa.

use std::ops::Range;

use fastrand::Rng;

/// A repeat adds at most this much.
const MAX_GROWTH_BYTES: usize = 4 << 10;

/// Each of these is also a valid JSON number.
const BOUNDARY_NUMBERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "-0",
    "0.5",
    "127",
    "128",
    "255",
    "256",
    "32767",
    "32768",
    "65535",
    "65536",
    "2147483647",
    "2147483648",
    "-2147483649",
    "4294967295",
    "4294967296",
    "9007199254740993",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775809",
    "18446744073709551616",
    "340282366920938463463374607431768211456",
    "1e308",
    "1e999",
    "1e-999",
];

const ODD_TEXT: &[&str] = &[
    "\0",
    "\u{7f}",
    "\u{85}",
    "\u{a0}",
    "\u{200b}",
    "\u{202e}",
    "\u{2028}",
    "\u{feff}",
    "\u{fffd}",
    "\u{ffff}",
    "\u{10ffff}",
    "\u{1f4a9}",
    "\u{fdfa}",
    "e\u{301}\u{301}",
    "\u{130}",
    "\u{df}",
    "\u{b2}",
    "\u{663}",
    " ",
    "\r\n",
    "'",
    "\"",
    "\\",
    "%",
    "%s%n",
    "{0}",
    "NaN",
];

/// An overlong encoding, a surrogate, a sequence that is cut short, and a byte that is never valid.
const BROKEN_UTF8: &[&[u8]] = &[b"\xc0\x80", b"\xed\xa0\x80", b"\xe2\x82", b"\xff"];

/// Returns something other than `input`.
pub fn mutate(rng: &mut Rng, input: &[u8]) -> Vec<u8> {
    loop {
        let span = span(rng, input.len());
        let gap = span.start..span.start;
        let output = match rng.u8(..10) {
            0..3 => {
                let Some(number) = rng.choice(numbers(input)) else { continue };
                spliced(input, number, boundary_number(rng).as_bytes())
            }
            3 | 4 => {
                let times = (1 << rng.u32(..11)).min(MAX_GROWTH_BYTES / span.len().max(1));
                spliced(input, gap, &input[span].repeat(times))
            }
            5 => spliced(input, span, b""),
            6 => input[..span.start].to_vec(),
            7 | 8 => spliced(input, gap, pick(rng, ODD_TEXT).as_bytes()),
            _ if rng.bool() || input.is_empty() => spliced(input, gap, pick(rng, BROKEN_UTF8)),
            _ => {
                spliced(input, span.start..span.start + 1, &[input[span.start] ^ 1 << rng.u8(..8)])
            }
        };
        if output != input {
            return output;
        }
    }
}

pub fn boundary_number(rng: &mut Rng) -> &'static str {
    pick(rng, BOUNDARY_NUMBERS)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn spliced(input: &[u8], span: Range<usize>, replacement: &[u8]) -> Vec<u8> {
    [&input[..span.start], replacement, &input[span.end..]].concat()
}

/// Empty only if the input is.
fn span(rng: &mut Rng, length: usize) -> Range<usize> {
    if length == 0 {
        return 0..0;
    }
    let start = rng.usize(..length);
    start..rng.usize(start + 1..=length)
}

fn numbers(input: &[u8]) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = input.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.filter_map(|run| {
        end += run.len();
        run[0].is_ascii_digit().then_some(end - run.len()..end)
    })
    .collect()
}
