//! What editors and terminals add to plain text.

use std::borrow::Cow;

/// The text without the byte order mark that an editor on Windows may have put before it.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK)
}

/// As [`without_bom`], for text that need not be valid UTF-8.
pub fn bytes_without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(text)
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Takes out each `ESC [ numbers m`. Some loggers write a dozen on every line.
pub fn without_colours(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut plain, mut done) = (Vec::new(), 0);
    for at in memchr::memchr_iter(0x1b, text) {
        let Some(code) = text[at + 1..].strip_prefix(b"[") else { continue };
        let length = code.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        if code.get(length) == Some(&b'm') {
            if done == 0 {
                plain.reserve(text.len());
            }
            plain.extend_from_slice(&text[done..at]);
            done = at + "\x1b[".len() + length + "m".len();
        }
    }
    if done == 0 {
        return text.into();
    }
    plain.extend_from_slice(&text[done..]);
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_are_taken_out() {
        let plain = without_colours(b"\x1b[1;31mred\x1b[m \x1b[2Jclear \x1b[3");
        assert_eq!(&*plain, b"red \x1b[2Jclear \x1b[3");
    }
}
