//! The lines of a target's log that are in the Common Log Format, or close to it.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::Status;

/// A longer line is read in pieces, so that memory stays bounded.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A request that got a 2xx or a 5xx.
#[derive(Debug, PartialEq)]
pub struct AccessLine<'a> {
    pub method: &'a str,
    pub target: &'a str,
    pub status: Status,
}

pub fn read(log: impl Read, mut take: impl FnMut(AccessLine)) -> io::Result<()> {
    let (mut log, mut line) = (BufReader::with_capacity(64 << 10, log), Vec::new());
    while log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        parse(line.trim_ascii_end()).into_iter().for_each(&mut take);
        line.clear();
    }
    Ok(())
}

fn parse(line: &[u8]) -> Option<AccessLine<'_>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        // Werkzeug colours the request. A backslash is the log's escape, not what was sent.
        let pattern = r#""(?:\x1b\[[0-9;]*m)*([A-Z]+) (/[!-\[\]-~]*) HTTP/[0-9.]+(?:\x1b\[0m)?" ([25][0-9]{2})(?: |$)"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let (_, parts) = PATTERN.captures(line)?.extract();
    let [method, target, status] = parts.map(|part| str::from_utf8(part).unwrap_or_default());
    Some(AccessLine { method, target, status: Status(status.parse().ok()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_gunicorn_uvicorn_and_werkzeug_are_read() {
        for line in [
            r#"web_1  | 10.0.0.1 - - [02/Jan/2027:08:40:03 +0000] "DELETE /a/6?b=c HTTP/1.1" 204 0"#,
            r#"INFO:     10.0.0.1:5 - "DELETE /a/6?b=c HTTP/1.1" 204 No Content"#,
            "10.0.0.1 - - [x] \"\x1b[35m\x1b[1mDELETE /a/6?b=c HTTP/1.1\x1b[0m\" 204 -",
        ] {
            let wanted = AccessLine { method: "DELETE", target: "/a/6?b=c", status: Status(204) };
            assert_eq!(parse(line.as_bytes()), Some(wanted));
        }
    }
}
