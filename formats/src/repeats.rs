//! Fast reading of a processed run's cases.
//!
//! A tool's checks of one request give equal cases, and comparing text with the text before it is
//! many times faster than parsing it. With a file that is not as we write it, such as a
//! reformatted one, the result is `None` and the caller parses it plainly.

use crate::Case;

pub(crate) fn cases(json: &[u8]) -> Option<Vec<Case>> {
    let mut rest = str::from_utf8(json).ok()?.strip_prefix('[')?;
    let (mut cases, mut last_text) = (Vec::<Case>::new(), "");
    loop {
        if let Some(last) = cases.last().filter(|_| rest.starts_with(last_text)) {
            cases.push(last.clone());
        } else {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            cases.push(stream.next()?.ok()?);
            last_text = &rest[..stream.byte_offset()];
        }
        rest = &rest[last_text.len()..];
        if rest.trim_end() == "]" {
            return Some(cases);
        }
        rest = rest.strip_prefix(',')?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_cases_in_a_row_are_all_kept() {
        let case = |status| {
            format!(r#"{{"method":null,"path":"/","result":{{"type":"pass"}},"status":{status}}}"#)
        };
        let json = format!("[{}]\n", [20, 20, 200, 200, 200, 20].map(case).join(",\n"));
        assert_eq!(cases(json.as_bytes()), Some(serde_json::from_str(&json).unwrap()));
        assert_eq!(cases(json.trim_end_matches([']', '\n']).as_bytes()), None);
    }
}
