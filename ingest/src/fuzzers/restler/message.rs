//! An HTTP request as RESTler logs it: on one line, with Python's escapes.

use std::borrow::Cow;

use bstr::ByteSlice;
use wafp_formats::{Request, Text, target_of};

use crate::fuzzers::console::pattern;

/// The target is not percent-encoded, so it can hold spaces and `#`.
pub fn method_and_path(message: &[u8]) -> Option<(Text, Text)> {
    let line = message.split_once_str(" HTTP/1.1\\r\\n")?.0;
    let (method, target) = line.split_once_str(" ")?;
    let path = target.split_once_str("?").map_or(target, |(path, _)| path);
    Some((method.to_str_lossy().into(), unescape(&path.to_str_lossy()).into()))
}

pub fn request(message: &str) -> Option<Request> {
    let message = unescape(message);
    let (head, body) = message.split_once("\r\n\r\n").unwrap_or((&message, ""));
    let (line, headers) = head.split_once(" HTTP/1.1")?;
    let (method, target) = line.split_once(' ')?;
    let headers = headers.lines().filter_map(|header| header.split_once(": "));
    Some(Request::new(method, &target_of(target), headers, body.as_bytes()))
}

/// Undoes Python's `repr` of a string.
fn unescape(text: &str) -> Cow<'_, str> {
    let escape = pattern!(r"\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[nrt\\'])");
    if !text.contains('\\') {
        return text.into();
    }
    escape.replace_all(text, |found: &regex::Captures| match found[1].split_at(1) {
        ("n", _) => "\n".to_owned(),
        ("r", _) => "\r".to_owned(),
        ("t", _) => "\t".to_owned(),
        (literal, "") => literal.to_owned(),
        (_, hex) => {
            let character = u32::from_str_radix(hex, 16).ok().and_then(char::from_u32);
            character.unwrap_or(char::REPLACEMENT_CHARACTER).into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_path_is_kept_as_it_was_sent() {
        let message = br"GET /a b/../#\'\x00\\n?q=1 HTTP/1.1\r\nHost: h\r\n\r\n";
        assert_eq!(method_and_path(message), Some(("GET".into(), "/a b/../#'\0\\n".into())));
    }
}
