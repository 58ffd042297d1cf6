//! The bytes of a request. No URL parser touches a target, since it would rewrite `..` and odd
//! escapes.

use base64::prelude::{BASE64_STANDARD, Engine};
use wafp_formats::{MASK, describes_connection};

use crate::Step;

/// Each of `own_headers`, among which is `Host`, takes the place of those with its name.
pub fn request_bytes(step: &Step, own_headers: &[(String, String)]) -> Vec<u8> {
    let request = step.to_request();
    let raw = step.head_base64.as_ref().and_then(|head| BASE64_STANDARD.decode(head).ok());
    let first = format!("{} {} HTTP/1.1", step.method, step.target);
    let lines: Vec<&[u8]> = match &raw {
        Some(head) => (head.trim_ascii_end().split(|&byte| byte == b'\n'))
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
            .collect(),
        None => [&first].into_iter().chain(&step.headers).map(String::as_bytes).collect(),
    };
    let is_kept = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let (name, value) = line.split_once(':').unwrap_or_default();
        let is_replaced = own_headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        !value.contains(MASK) && !is_replaced && !describes_connection(name, value)
    };
    let mut bytes = [lines[0], b"\r\n"].concat();
    for (name, value) in own_headers {
        bytes.extend(format!("{name}: {value}\r\n").bytes());
    }
    let body = request.body_bytes();
    let is_length = |name: &str| name.eq_ignore_ascii_case("content-length");
    let has_odd_length = request.portable_headers().any(|(name, _)| is_length(name));
    if !has_odd_length && (!body.is_empty() || request.states_length()) {
        bytes.extend(format!("Content-Length: {}\r\n", body.len()).bytes());
    }
    for line in lines[1..].iter().filter(|line| is_kept(line)) {
        bytes.extend([line, &b"\r\n"[..]].concat());
    }
    [&bytes, &b"\r\n"[..], &body].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raw_head_keeps_its_bytes_but_for_the_connection_and_credentials() {
        let head =
            b"PUT /a/8/../\xff%zz HTTP/1.0\r\nHOST: old\r\nCookie: [Filtered]\r\nX:\x01\r\n\r\n";
        let mut step = Step {
            target: "/a/8/../\u{fffd}%zz".into(),
            method: "PUT".into(),
            head_base64: Some(BASE64_STANDARD.encode(head)),
            body: Some("{}".into()),
            ..Step::default()
        };
        step.set_target(step.target.replace('8', "41"));
        let sent = request_bytes(&step, &[("Host".into(), "new".into())]);
        let expected =
            b"PUT /a/41/../\xff%zz HTTP/1.0\r\nHost: new\r\nContent-Length: 2\r\nX:\x01\r\n\r\n{}";
        assert_eq!(sent, expected);
    }
}
