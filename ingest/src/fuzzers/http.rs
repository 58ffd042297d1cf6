//! Requests in the forms in which tools record them.

use serde::de::IgnoredAny;
use wafp_formats::{Request, target_of};

pub const NO_HEADERS: [(&str, &str); 0] = [];
pub const JSON_HEADERS: [(&str, &str); 1] = [("Content-Type", "application/json")];

/// Unix seconds from the date format of HTTP.
pub fn parse_date(date: &str) -> Option<f64> {
    let parser = jiff::fmt::rfc2822::DateTimeParser::new();
    Some(parser.parse_timestamp(date).ok()?.as_second() as f64)
}

/// The request that a well-quoted curl command sends.
pub fn from_curl(command: &str) -> Option<Request> {
    let mut words = shlex::split(command)?.into_iter().skip(1);
    let (mut method, mut url, mut headers, mut body) = ("GET".to_owned(), None, vec![], None);
    while let Some(word) = words.next() {
        match word.as_str() {
            "-X" => method = words.next()?,
            "-d" => body = words.next(),
            "-H" => headers.push(words.next()?),
            _ if !word.starts_with('-') => url = Some(word),
            _ => {}
        }
    }
    let body = body.unwrap_or_default();
    let mut headers: Vec<_> = headers.iter().filter_map(|header| header.split_once(": ")).collect();
    // Schemathesis 3.19 sends this header but leaves it out of the command.
    let has_type = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if !has_type && serde_json::from_str::<IgnoredAny>(&body).is_ok() {
        headers.extend(JSON_HEADERS);
    }
    Some(Request::new(&method, &target_of(&url?), headers, body.as_bytes()))
}
