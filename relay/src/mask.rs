//! Credentials in bytes that were not parsed, for the record and for showing mutations.

use wafp_formats::{MASK, is_secret, mask_secrets};

use crate::message::{header, lines, without_line_end};

/// Masks the credentials in lines that may be headers and need not be UTF-8.
pub fn masked(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(bytes.len());
    let mut in_secret = false;
    for line in lines(bytes) {
        // A line that begins with a space continues the header above it.
        if in_secret && matches!(line[0], b' ' | b'\t') {
            continue;
        }
        let secret =
            header(line).filter(|(name, _)| is_secret(String::from_utf8_lossy(name).trim_end()));
        in_secret = secret.is_some();
        if let Some((name, _)) = secret {
            let line_end = &line[without_line_end(line).len()..];
            extend_masked(&mut kept, name);
            kept.extend([b": ", MASK.as_bytes(), line_end].into_iter().flatten());
        } else {
            extend_masked(&mut kept, line);
        }
    }
    kept
}

fn extend_masked(kept: &mut Vec<u8>, bytes: &[u8]) {
    // As Latin-1 every byte is one character, so a stray byte neither ends a secret nor changes.
    let latin: String = bytes.iter().copied().map(char::from).collect();
    kept.extend(mask_secrets(&latin).chars().map(|character| character as u8));
}
