//! A log as plain UTF-8. PowerShell saves redirected output as UTF-16.

use encoding_rs::{Decoder, UTF_8};

/// How much of a log's start tells whether it is text.
const SAMPLE_BYTES: usize = 4 << 10;

#[derive(Default)]
pub enum Encoding {
    #[default]
    NotSeenYet,
    Utf8,
    Utf16 {
        decoder: Box<Decoder>,
        text: String,
        /// How much of `text` was handed out.
        given: usize,
    },
    Binary,
}

impl Encoding {
    pub fn whole_lines<'a>(&'a mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        if matches!(self, Self::NotSeenYet) && !bytes.is_empty() {
            let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
            bytes = &bytes[mark..];
            *self = if encoding != UTF_8 {
                let decoder = Box::new(encoding.new_decoder_without_bom_handling());
                Self::Utf16 { decoder, text: String::new(), given: 0 }
            } else if is_text(bytes) {
                Self::Utf8
            } else {
                Self::Binary
            };
        }
        let Self::Utf16 { decoder, text, given } = self else { return bytes };
        text.drain(..*given);
        text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _all_was_read = decoder.decode_to_string(bytes, text, false);
        *given = text.rfind('\n').map_or(0, |at| at + 1);
        &text.as_bytes()[..*given]
    }

    /// What is left at the end of the file.
    pub fn last_line(&self) -> Vec<u8> {
        match self {
            Self::Utf16 { text, given, .. } => text[*given..].into(),
            _ => Vec::new(),
        }
    }

    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Binary)
    }
}

/// Fuzzers put a few control characters into any log. A ninth of a compressed file's bytes are such.
fn is_text(bytes: &[u8]) -> bool {
    // A log that was emptied while it was open starts with a hole.
    let sample = bytes.iter().skip_while(|byte| **byte == 0).take(SAMPLE_BYTES);
    let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    sample.clone().filter(is_control).count() * 16 <= sample.count()
}
