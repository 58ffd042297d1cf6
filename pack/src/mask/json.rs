//! Credentials in JSON. Only strings change, so the file keeps its layout, and one that is cut or
//! damaged is masked as far as it goes.

use std::borrow::Cow;

use wafp_formats::{MASK, is_secret, mask_code};

use super::text::mask_prose;

/// The keys whose strings are lines of code.
const CODE: [&str; 6] =
    ["context_line", "pre_context", "post_context", "context", "source", "traceback"];
/// The keys whose strings name a run. Such a string can look like a credential, as
/// `api-key:Default` does.
const NAMES: [&str; 4] = ["fuzzer", "target", "label", "log_pattern"];

/// No string spans two lines, so it is given one line after another.
#[derive(Default)]
pub struct JsonMasker {
    /// The objects and arrays that are open, from the outermost.
    open: Vec<Scope>,
}

#[derive(Default)]
struct Scope {
    /// In an array, that of the array itself.
    key: String,
    is_array: bool,
    strings: usize,
    /// It is a header, as `["Cookie", …]` or `{"name": "Cookie", "value": …}`, with a secret name.
    is_secret_pair: bool,
    is_in_cookies: bool,
}

impl JsonMasker {
    pub fn mask<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        let (mut masked, mut done, mut at) = (String::new(), 0, 0);
        while let Some(byte) = line.as_bytes().get(at) {
            let start = at;
            at += 1;
            match byte {
                b'{' | b'[' => self.enter(*byte == b'['),
                b'}' | b']' => drop(self.open.pop()),
                b'"' => {
                    at = end_of_string(line.as_bytes(), at);
                    let is_key = line[at..].trim_start().starts_with(':');
                    if let Some(replacement) = self.take_string(&line[start..at], is_key) {
                        masked.extend([&line[done..start], &replacement]);
                        done = at;
                    }
                }
                _ => {}
            }
        }
        if done == 0 { line.into() } else { (masked + &line[done..]).into() }
    }

    fn enter(&mut self, is_array: bool) {
        /// Deeper text is no JSON that anything reads, and must not cost memory.
        const MAX_DEPTH: usize = 1024;
        self.open.truncate(MAX_DEPTH);
        let outer = self.open.last();
        let key = outer.filter(|_| is_array).map(|it| it.key.clone()).unwrap_or_default();
        let is_in_cookies = outer.is_some_and(|it| it.is_in_cookies || it.key == "cookies");
        self.open.push(Scope { key, is_array, is_in_cookies, ..Scope::default() });
    }

    /// What is to stand for a string with its quotes, if it changes.
    fn take_string(&mut self, quoted: &str, is_key: bool) -> Option<String> {
        let decoded = serde_json::from_str::<String>(quoted).ok();
        let (Some(text), Some(scope)) = (decoded, self.open.last_mut()) else {
            return changed(mask_prose(quoted));
        };
        if is_key {
            scope.key = text;
            return None;
        }
        let key = scope.key.as_str();
        let (is_name, is_value) = if scope.is_array {
            (scope.strings == 0, scope.strings == 1)
        } else {
            (matches!(key, "name" | "key"), key == "value")
        };
        scope.strings += 1;
        if is_name {
            scope.is_secret_pair = is_secret(&text);
        }
        let is_cookie = key == "cookies" || scope.is_in_cookies;
        let masked = if CODE.contains(&key) {
            changed(mask_code(&text))?
        } else if is_secret(key) || (is_value && scope.is_secret_pair) || (is_cookie && !is_name) {
            (!text.is_empty()).then(|| MASK.to_owned())?
        } else if NAMES.contains(&key) && !text.starts_with('/') {
            return None;
        } else {
            changed(mask_prose(&text))?
        };
        Some(serde_json::Value::from(masked).to_string())
    }
}

/// Just past the closing quote, or the line's end if there is none.
fn end_of_string(line: &[u8], mut at: usize) -> usize {
    while let Some(byte) = line.get(at) {
        at += if *byte == b'\\' { 2 } else { 1 };
        if *byte == b'"' {
            return at;
        }
    }
    line.len()
}

fn changed(text: Cow<str>) -> Option<String> {
    match text {
        Cow::Borrowed(_) => None,
        Cow::Owned(text) => Some(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_credentials_change_however_they_are_nested() {
        let text = r#"{"fuzzer": "api-key:Default", "target": "/a?token=s3", "session": 7,
            "headers": [["Authorization", "s3"], ["Accept", "*/*"], {"name": "Cookie", "value": "s3"}],
            "X-Api-Key": [
                "s3"
            ],
            "cookies": {"sid": "s3"}, "body": "{\"password\":\"s3\"}",
            "context_line": "login(token=token, secret='s3')", "cut": "password=s3"#;
        let mut masker = JsonMasker::default();
        let masked: String = text.split_inclusive('\n').map(|line| masker.mask(line)).collect();
        assert_eq!(masked, text.replace("s3", MASK));
    }
}
