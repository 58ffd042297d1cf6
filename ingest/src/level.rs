//! The many ways in which loggers spell a level.

use wafp_formats::Level;

/// `E0102 15:04:05.000000`.
pub fn glogs_level(line: &[u8]) -> Option<Level> {
    let [letter, rest @ ..] = line.get(..9)? else { return None };
    let is_glogs = rest[4] == b' ' && rest[7] == b':' && rest[..4].iter().all(u8::is_ascii_digit);
    if !is_glogs {
        return None;
    }
    level_of_letter(str::from_utf8(&[*letter]).ok()?)
}

pub fn level_named(name: &str) -> Option<Level> {
    let mut lower = [0; 11];
    let lower = lower.get_mut(..name.len())?;
    lower.copy_from_slice(name.as_bytes());
    lower.make_ascii_lowercase();
    Some(match &*lower {
        b"trace" | b"trce" | b"debug" | b"dbug" | b"dbg" | b"fine" => Level::Debug,
        b"info" | b"inf" | b"information" | b"notice" => Level::Info,
        b"warning" | b"warn" | b"wrn" => Level::Warning,
        b"error" | b"err" | b"erro" | b"severe" | b"fail" => Level::Error,
        b"fatal" | b"ftl" | b"critical" | b"crit" | b"panic" => Level::Fatal,
        _ => return None,
    })
}

pub fn level_of_letter(letter: &str) -> Option<Level> {
    Some(match letter {
        "D" | "T" => Level::Debug,
        "I" => Level::Info,
        "W" => Level::Warning,
        "E" => Level::Error,
        "C" | "F" => Level::Fatal,
        _ => return None,
    })
}
