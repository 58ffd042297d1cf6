//! A failure's request, as it is kept in processed runs: bounded, and with credentials masked.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::{MASK, Text, is_secret, mask_secrets};

const MAX_TARGET_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 16 << 10;
const MAX_HEADER_BYTES: usize = 1 << 10;
const MAX_HEADERS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub method: Text,
    /// The path and query.
    pub target: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(Text, Text)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// Takes the place of `body` if that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// Something was cut, so this is not the request that was sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Request {
    pub fn new(
        method: &str,
        target: &str,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        body: &[u8],
    ) -> Self {
        let mut request = Self { method: method.into(), ..Self::default() };
        request.target = mask_secrets(request.bounded(target, MAX_TARGET_BYTES)).into_owned();
        let mut headers = headers.into_iter();
        for (name, value) in headers.by_ref().take(MAX_HEADERS) {
            let name = request.bounded(name.as_ref(), MAX_HEADER_BYTES);
            let value = if is_secret(name) {
                MASK
            } else {
                request.bounded(value.as_ref(), MAX_HEADER_BYTES)
            };
            request.headers.push((name.into(), mask_secrets(value).into()));
        }
        request.truncated |= headers.next().is_some();
        match std::str::from_utf8(body) {
            Ok("") => {}
            Ok(text) => {
                request.body = Some(mask_secrets(request.bounded(text, MAX_BODY_BYTES)).into());
            }
            Err(_) => {
                request.truncated |= body.len() > MAX_BODY_BYTES;
                let mut kept = Vec::new();
                for chunk in body[..body.len().min(MAX_BODY_BYTES)].utf8_chunks() {
                    kept.extend(mask_secrets(chunk.valid()).bytes());
                    kept.extend(chunk.invalid());
                }
                request.body_base64 = Some(BASE64_STANDARD.encode(kept));
            }
        }
        request
    }

    pub fn body_bytes(&self) -> Cow<'_, [u8]> {
        match &self.body_base64 {
            Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap_or_default().into(),
            None => self.body.as_deref().unwrap_or_default().as_bytes().into(),
        }
    }

    /// The headers to send when the request is made again: all but those that describe the
    /// connection it first travelled on.
    pub fn portable_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        headers.filter(|(name, value)| !describes_connection(name, value))
    }

    /// Whether `Content-Length` is to be sent even if there is no body.
    pub fn states_length(&self) -> bool {
        let length =
            self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
        let is_usual = matches!(self.method.as_str(), "POST" | "PUT" | "PATCH");
        length.map_or(is_usual, |(name, value)| describes_connection(name, value))
    }

    fn bounded<'a>(&mut self, text: &'a str, limit: usize) -> &'a str {
        self.truncated |= text.len() > limit;
        &text[..text.floor_char_boundary(limit)]
    }
}

/// Whether a request with this method is a *read*. Any other is a *write*, and may change state.
pub fn is_safe_method(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS" | "TRACE")
}

/// Whether a header only says how a request travelled. With an odd value it is part of the test.
pub fn describes_connection(name: &str, value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    match name.to_ascii_lowercase().as_str() {
        "host" | "keep-alive" => true,
        "connection" => value == "keep-alive" || value == "close",
        "content-length" => value.parse::<u64>().is_ok(),
        "expect" => value == "100-continue",
        "transfer-encoding" => value == "chunked",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_wherever_they_travel() {
        let headers = [("Authorization", "Bearer s3"), ("X-API-Key", "s3"), ("Accept", "*/*")];
        let body = br#"{"author": "ann", "password": "s3\"s3"}"#;
        let request = Request::new("POST", "/a?access_token=s3&sort=name", headers, body);
        assert_eq!(request.target, "/a?access_token=[Filtered]&sort=name");
        let values: Vec<_> = request.headers.iter().map(|(_, value)| value).collect();
        assert_eq!(values, [MASK, MASK, "*/*"]);
        assert_eq!(request.body.unwrap(), r#"{"author": "ann", "password": "[Filtered]"}"#);
    }

    #[test]
    fn a_fuzzed_connection_header_is_sent_again() {
        let headers = [("Host", "a"), ("Transfer-Encoding", "Chunked"), ("Transfer-Encoding", "x")];
        let request = Request::new("GET", "/", headers, b"");
        assert!(request.portable_headers().eq([("Transfer-Encoding", "x")]));
    }

    #[test]
    fn a_binary_body_is_kept_and_a_long_one_is_marked() {
        let none: [(&str, &str); 0] = [];
        let binary = Request::new("PUT", "/", none, b"\xff\0token=s3");
        assert_eq!(&*binary.body_bytes(), b"\xff\0token=[Filtered]");
        assert!(!binary.truncated);
        assert!(Request::new("PUT", "/", none, "é".repeat(MAX_BODY_BYTES).as_bytes()).truncated);
    }
}
