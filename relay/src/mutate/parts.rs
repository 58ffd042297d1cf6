//! How each part of a request is mutated. The result is still one HTTP request, so that it gets
//! past the server and into the service.
//!
//! Credentials are left alone. A broken one earns only a 401, and one whose name is broken could
//! no longer be masked.

use fastrand::Rng;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};
use wafp_formats::{is_secret, mask_secrets};

use super::{bytes, json};
use crate::message::{self, with_value};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Headers that route or frame a request.
const STRUCTURAL_HEADERS: [&str; 6] =
    ["connection", "content-length", "expect", "host", "transfer-encoding", "upgrade"];

/// Changes one segment: mostly one with a digit or else the last, where the parameters are.
pub fn path(rng: &mut Rng, path: &[u8]) -> Vec<u8> {
    let mut segments: Vec<_> = path.split(|byte| *byte == b'/').map(<[u8]>::to_vec).collect();
    let last = segments.len() - 1;
    let with_digit = (1..=last).filter(|index| segments[*index].iter().any(u8::is_ascii_digit));
    let likely = rng.choice(with_digit.collect::<Vec<_>>()).unwrap_or(last);
    let index = if rng.u8(..8) == 0 { rng.usize(last.min(1)..=last) } else { likely };
    segments[index] = url_text(rng, &segments[index]);
    segments.join(&b'/')
}

/// Changes, drops or repeats one parameter of a query or a form.
pub fn query(rng: &mut Rng, query: &[u8]) -> Vec<u8> {
    let mut pairs: Vec<_> = query.split(|byte| *byte == b'&').map(<[u8]>::to_vec).collect();
    let free = (0..pairs.len()).filter(|index| !holds_secret(&pairs[*index]));
    let Some(index) = rng.choice(free.collect::<Vec<_>>()) else { return query.to_vec() };
    let pair = pairs[index].clone();
    match rng.u8(..10) {
        0 => drop(pairs.remove(index)),
        1 => pairs.push(pair),
        _ => {
            let value_start = pair.iter().position(|byte| *byte == b'=').map_or(0, |at| at + 1);
            let (name, value) = pair.split_at(value_start);
            pairs[index] = [name, &url_text(rng, value)].concat();
        }
    }
    pairs.join(&b'&')
}

/// Whether this line is a header that may be mutated.
pub fn is_free(line: &[u8]) -> bool {
    message::header(line).is_some_and(|(name, _)| {
        let name = String::from_utf8_lossy(name).trim().to_ascii_lowercase();
        !STRUCTURAL_HEADERS.contains(&name.as_str()) && !is_secret(&name) && !holds_secret(line)
    })
}

pub fn header(rng: &mut Rng, line: &[u8]) -> Vec<u8> {
    let old = message::header(line).unwrap_or_default().1;
    loop {
        let mut new = bytes::mutate(rng, old);
        new.retain(|byte| !byte.is_ascii_control());
        if new.trim_ascii() != old {
            return with_value(line, &new);
        }
    }
}

/// Mostly keeps JSON and forms well-formed, and now and then treats them as any bytes.
pub fn body(rng: &mut Rng, body: &[u8]) -> Vec<u8> {
    let is_delicate = holds_secret(body);
    if is_delicate || rng.u8(..8) > 0 {
        if let Some(mutated) = json::mutate(rng, body) {
            return mutated;
        }
        if body.contains(&b'=') && body.iter().all(u8::is_ascii_graphic) {
            return query(rng, body);
        }
    }
    if is_delicate { body.to_vec() } else { bytes::mutate(rng, body) }
}

fn url_text(rng: &mut Rng, encoded: &[u8]) -> Vec<u8> {
    let mutated = bytes::mutate(rng, &percent_decode(encoded).collect::<Vec<_>>());
    percent_encode(&mutated, RESERVED).flat_map(str::bytes).collect()
}

fn holds_secret(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    mask_secrets(&text) != text
}
