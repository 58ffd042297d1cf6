//! Credentials in plain text. A raw run is still to be read, so the words that its readers go by
//! must stay, even where they look like a name and a value.

use std::borrow::Cow;
use std::ops::Range;

use wafp_formats::{MASK, find_secrets, mask_ranges};

use super::json::JsonMasker;
use crate::contents::Item;

/// How the names of modules and loggers end, of those that could also name a credential.
const MODULES: [&str; 7] =
    ["auth", "authentication", "csrf", "jwt", "session", "signature", "xsrf"];

/// Whether a value is neither a word nor a number.
pub fn is_token(value: &str) -> bool {
    let has = |is_kind: fn(&u8) -> bool| value.as_bytes().iter().any(is_kind);
    value.len() >= 8 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
}

/// Masks the lines of a log or a console, one after another.
#[derive(Default)]
pub struct LogMasker {
    /// Python prints a line of code after each frame.
    follows_frame: bool,
}

impl LogMasker {
    pub fn mask<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        let (prefix, text) = line.split_at(prefix_length(line));
        let is_frame = text.contains("File \"") && text.contains("\", line ");
        let is_code = std::mem::replace(&mut self.follows_frame, is_frame) && text.starts_with(' ');
        let masked = if text.starts_with("{\"") {
            JsonMasker::default().mask(text)
        } else if is_code {
            mask_ranges(text, find_secrets(text, false))
        } else {
            mask_prose(text)
        };
        match masked {
            Cow::Borrowed(_) => line.into(),
            Cow::Owned(masked) => [prefix, &masked].concat().into(),
        }
    }
}

/// The length of what Compose puts before a line: `web_1  | 2024-01-02T03:04:05.123456789Z `.
fn prefix_length(line: &str) -> usize {
    let Some((name, rest)) = line.split_once(' ') else { return 0 };
    let Some(rest) = rest.trim_start_matches(' ').strip_prefix("| ").filter(|_| !name.is_empty())
    else {
        return 0;
    };
    let has_time = rest.as_bytes().get(29..31) == Some(b"Z ");
    line.len() - rest.len() + if has_time { 31 } else { 0 }
}

pub fn mask_prose(text: &str) -> Cow<'_, str> {
    // Fuzzers print whole requests on one line, with the line ends escaped.
    let mut secrets = Vec::new();
    let mut start = 0;
    for piece in text.split_inclusive("\\n") {
        let line = piece.trim_end_matches("\\n").trim_end_matches("\\r");
        let found = find_secrets(line, true).into_iter().filter_map(|it| narrowed(line, it));
        secrets.extend(found.map(|it| start + it.start..start + it.end));
        start += piece.len();
    }
    mask_ranges(text, secrets)
}

/// Returns the part of a suspected secret that really is one.
fn narrowed(text: &str, found: Range<usize>) -> Option<Range<usize>> {
    // A backslash escapes the quote that follows, and an escape character begins a colour.
    let value = text[found.clone()].split('\x1b').next().unwrap_or_default();
    let value = value.trim_end_matches('\\');
    if value.is_empty() || value.starts_with(MASK) {
        return None;
    }
    let before = text[..found.start].trim_end_matches(' ');
    let is_in_url = text[found.end..].starts_with('@');
    let is_bare = before.ends_with([':', '=']) && !is_in_url;
    let is_constant =
        matches!(value, "null" | "None" | "nil" | "true" | "false" | "True" | "False");
    // Such as `app.auth: Login failed`, and `at lib/session:12`.
    let follows_module = before.strip_suffix(':').is_some_and(|before| {
        let name = before.rsplit([' ', ':', '[']).next().unwrap_or_default();
        name.contains(['.', '/']) || MODULES.contains(&name)
    });
    let is_harmless = is_bare && (is_constant || (follows_module && !is_token(value)));
    (!is_harmless).then(|| found.start..found.start + value.len())
}

/// Finds the credentials in a line of an entry. A variable, a JSON pointer or a pattern only says
/// where to get a credential, and is not one itself.
pub fn secrets_of_entry(item: &Item, line: &str) -> Vec<Range<usize>> {
    let has_bare_values = matches!(item.ending(), "yml" | "yaml" | "env" | "ini" | "Dockerfile");
    let mut secrets = find_secrets(line, has_bare_values);
    secrets.retain(|secret| {
        let value = &line[secret.clone()];
        let is_variable = value.starts_with('$') || value.contains(" $") || value.contains("${");
        !is_variable && !value.starts_with('/') && !value.contains("([")
    });
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_loses_its_credentials_and_keeps_what_it_is_read_by() {
        let mut masker = LogMasker::default();
        for line in [
            "auth:stderr | 2027-01-02T03:04:05.123456789Z ERROR:app.auth:Login failed: password=s3\n",
            "  File \"/app/session.py\", line 3, in open\n",
            "    connect(token=token, password='s3')\n",
            r"Sending: 'GET / HTTP/1.1\r\nX-Api-Key: s3\r\nCookie: s3\r\nHost: shop\r\n'",
            r#"web | {"msg": "bad \"token\": \"s3\"", "session": 12, "secret": "s3"}"#,
            "cannot reach postgres://app:s3@db/shop",
            "session: closed, token=None, \x1b[31mpassword: s3\x1b[0m",
        ] {
            assert_eq!(masker.mask(line), line.replace("s3", MASK));
        }
    }
}
