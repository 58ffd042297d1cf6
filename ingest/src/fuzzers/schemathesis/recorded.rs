//! What the logs of versions 3 and 4 have in common.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use wafp_formats::{Request, target_of};

use crate::input::json::{Entries, Str};
use crate::input::{Problems, RawRecord, RunPath, scan_lines};

/// Scans a log of JSON lines. Returns whether it breaks off in mid-line, or `None` if it cannot be
/// read.
pub fn scan_events<T: Send>(
    log: &RunPath,
    problems: &mut Problems,
    parse: impl Fn(&[u8]) -> Result<Option<T>, String> + Sync,
    take: impl FnMut(T),
) -> Option<bool> {
    let is_cut = AtomicBool::new(false);
    let parse_line = |line: RawRecord| {
        parse(line.bytes).inspect_err(|_| {
            if !line.terminated {
                is_cut.store(true, Ordering::Relaxed);
            }
        })
    };
    scan_lines(log, problems, parse_line, take).then(|| is_cut.into_inner())
}

/// `B` is how the version stores a body.
#[derive(Deserialize)]
pub struct RecordedRequest<'a, B> {
    #[serde(borrow)]
    pub method: Str<'a>,
    #[serde(borrow)]
    pub uri: Str<'a>,
    #[serde(borrow, default)]
    headers: Entries<'a, Vec<Str<'a>>>,
    body: Option<B>,
}

impl<B: AsRef<str>> RecordedRequest<'_, B> {
    pub fn to_request(&self) -> Request {
        let headers = self.headers.0.iter();
        let headers = headers.flat_map(|(name, values)| values.iter().map(move |v| (name, v)));
        let body = decode_body(self.body.as_ref().map(B::as_ref));
        Request::new(&self.method, &target_of(&self.uri), headers, &body)
    }
}

pub fn decode_body(base64: Option<&str>) -> Vec<u8> {
    base64.and_then(|body| BASE64_STANDARD.decode(body).ok()).unwrap_or_default()
}
