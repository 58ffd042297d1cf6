//! A message without the values that vary from one request to the next.

pub const MAX_WORDS: usize = 12;

/// The first line, with `*` for whatever is quoted or bracketed, for each word that is not plain
/// letters, and for all that follows the last colon, where programs usually put their input.
pub fn shape(message: &str) -> String {
    let line = message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let line = &line[..line.floor_char_boundary(400)];
    let mut words: Vec<&str> = Vec::new();
    let mut rest = line.trim();
    while !rest.is_empty() && words.len() < MAX_WORDS {
        let closer = match rest.as_bytes()[0] {
            b'(' => Some(')'),
            b'[' => Some(']'),
            b'{' => Some('}'),
            b'<' => Some('>'),
            b'`' => Some('\''),
            quote @ (b'"' | b'\'') => Some(char::from(quote)),
            _ => None,
        };
        // The value may hold the closer too, so only the last one surely ends it.
        let (word, after) = match closer {
            Some(closer) => ("", rest[1..].rsplit_once(closer).map_or("", |(_, after)| after)),
            None => rest.split_once(' ').unwrap_or((rest, "")),
        };
        let letters = word.trim_end_matches([',', '.', ':', ';', '!', '?']);
        let plain = !letters.is_empty()
            && letters.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_'-".contains(&byte));
        let word = if plain { word } else { "*" };
        if word != "*" || words.last() != Some(&"*") {
            words.push(word);
        }
        rest = after.trim_start();
        // `Error: disk full` has its meaning after the colon, `unknown unit: kg` before it.
        // After a type's name, as in `STL Exception: stoi`, the error's own message only begins.
        let names_a_type = word.ends_with("Exception:") || word.ends_with("Error:");
        if word.ends_with(':') && words.len() > 1 && !names_a_type && !rest.is_empty() {
            words.push("*");
            break;
        }
    }
    words.join(" ")
}

/// Whether anything is left of the message once its values are masked.
pub fn has_words(message: &str) -> bool {
    shape(message).contains(char::is_alphabetic)
}

/// Whether the message only restates a request and its status, as Django and Tornado log at the
/// level of an error. That is an answer, and no evidence of a fault.
pub fn is_access_line(message: &str) -> bool {
    let django = ["Internal Server Error", "Not Implemented", "Bad Gateway", "Service Unavailable"];
    let django = |text| django.contains(&text) || text == "Gateway Timeout";
    // Tornado: `500 GET /path (address) 1.2ms`. With a reason of its own, that follows a colon.
    let is_tornados = || match Vec::from_iter(message.splitn(4, ' '))[..] {
        [status, _method, path, rest] => {
            status.parse::<u16>().is_ok() && path.starts_with('/') && !rest.contains("): ")
        }
        _ => false,
    };
    message.split_once(": /").is_some_and(|(reason, _)| django(reason)) || is_tornados()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_and_words_kept() {
        for (message, masked) in [
            ("user 17 can't pay 'a' b' today\nmore", "user * can't pay * today"),
            ("unknown unit: kg", "unknown unit: *"),
            ("Error: disk full", "Error: disk full"),
            ("STL Exception: label too long", "STL Exception: label too long"),
            ("Uncaught KeyError: unknown unit: kg", "Uncaught KeyError: unknown unit: *"),
            ("no route /a/b [GET] for é", "no route * for *"),
            ("", ""),
        ] {
            assert_eq!(shape(message), masked);
        }
    }
}
