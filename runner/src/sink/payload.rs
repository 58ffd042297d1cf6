//! The body of a request to Sentry: <https://develop.sentry.dev/sdk/data-model/envelopes/>.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use serde::Deserialize;

/// Both as sent and unpacked. Sentry itself refuses an event over 1 MiB.
pub const MAX_BYTES: usize = 20 << 20;

#[derive(Clone, Copy)]
pub enum Form {
    Envelope,
    /// One bare event, as older SDKs send it.
    Store,
}

#[derive(Debug, Default)]
pub struct Payload {
    /// With their ids, which are safe as file names.
    pub events: Vec<(String, Vec<u8>)>,
    /// Events that the SDK could not send.
    pub dropped: u64,
    pub dsn: Option<String>,
}

/// The head of an envelope. A bare event has the same keys.
#[derive(Deserialize)]
struct Head {
    event_id: Option<String>,
    dsn: Option<String>,
}

#[derive(Deserialize)]
struct ItemHead {
    r#type: String,
    length: Option<usize>,
}

#[derive(Deserialize)]
struct ClientReport {
    discarded_events: Vec<Discarded>,
}

#[derive(Deserialize)]
struct Discarded {
    reason: String,
    category: String,
    quantity: u64,
}

impl Payload {
    pub fn read(form: Form, encoding: &str, body: &[u8]) -> Option<Self> {
        let body = unpack(encoding, body)?;
        match form {
            Form::Envelope => Self::from_envelope(&body),
            Form::Store if body.trim_ascii_start().starts_with(b"{") => Self::from_event(body),
            // The Raven clients' form.
            Form::Store => {
                let decoded = BASE64_STANDARD.decode(body.trim_ascii()).unwrap_or(body);
                Self::from_event(unpack("deflate", &decoded).unwrap_or(decoded))
            }
        }
    }

    fn from_event(event: Vec<u8>) -> Option<Self> {
        Some(Self { events: vec![(id_of(&event, None)?, event)], ..Self::default() })
    }

    fn from_envelope(mut rest: &[u8]) -> Option<Self> {
        let head: Head = serde_json::from_slice(take_line(&mut rest)).ok()?;
        let mut payload = Self { dsn: head.dsn, ..Self::default() };
        while !rest.trim_ascii_start().is_empty() {
            rest = rest.trim_ascii_start();
            let item: ItemHead = serde_json::from_slice(take_line(&mut rest)).ok()?;
            let content = match item.length {
                Some(length) => rest.split_off(..length)?,
                None => take_line(&mut rest),
            };
            match item.r#type.as_str() {
                "event" => {
                    payload.events.push((id_of(content, head.event_id.clone())?, content.into()));
                }
                "client_report" => {
                    payload.dropped = payload.dropped.saturating_add(dropped(content))
                }
                _ => {}
            }
        }
        Some(payload)
    }
}

fn take_line<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let mut halves = rest.splitn(2, |byte| *byte == b'\n');
    let line = halves.next().unwrap_or_default();
    *rest = halves.next().unwrap_or_default();
    line
}

/// None if `event` is no JSON object.
fn id_of(event: &[u8], of_envelope: Option<String>) -> Option<String> {
    // Serde would take an array for a struct too.
    event.trim_ascii_start().starts_with(b"{").then_some(())?;
    let head: Head = serde_json::from_slice(event).ok()?;
    let id = head.event_id.or(of_envelope).unwrap_or_default().replace('-', "").to_lowercase();
    let is_valid = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some(if is_valid { id } else { crate::random_hex(16) })
}

/// Events that the SDK was told to leave out, or saw twice, do not count as lost.
fn dropped(report: &[u8]) -> u64 {
    let Ok(report) = serde_json::from_slice::<ClientReport>(report) else { return 0 };
    let is_loss = |entry: &&Discarded| {
        matches!(entry.category.as_str(), "error" | "default")
            && !matches!(entry.reason.as_str(), "before_send" | "event_processor")
    };
    let losses = report.discarded_events.iter().filter(is_loss);
    losses.fold(0, |sum, entry| entry.quantity.saturating_add(sum))
}

fn unpack(encoding: &str, body: &[u8]) -> Option<Vec<u8>> {
    let bounded = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        let size = reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
        (size <= MAX_BYTES).then_some(bytes)
    };
    match encoding {
        "" | "identity" => Some(body.into()),
        "gzip" | "x-gzip" => bounded(&mut MultiGzDecoder::new(body)),
        // The name is used both with and without zlib's frame.
        "deflate" => {
            bounded(&mut ZlibDecoder::new(body)).or_else(|| bounded(&mut DeflateDecoder::new(body)))
        }
        "br" => bounded(&mut brotli_decompressor::Decompressor::new(body, 8 << 10)),
        "zstd" => bounded(&mut ruzstd::decoding::StreamingDecoder::new(body).ok()?),
        _ => None,
    }
}
