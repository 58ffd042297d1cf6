//! Values that differ on each start of a service, such as ids.
//!
//! A step *keeps* a value from its answer under a name, and later steps write `{{name}}` for it.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use wafp_formats::{ResponseStart, path_of};

use crate::fields::{Field, fields};

/// By name.
pub type Values = BTreeMap<String, String>;

/// The place of a value that stands where services usually put the id of what they have created.
pub const USUAL_PLACE: &str = "usual";

const NOT_IN_WORD: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A value as a target or a form spells it, where it must not add a segment or a field.
pub fn in_url(value: &str) -> String {
    utf8_percent_encode(value, NOT_IN_WORD).to_string()
}

/// A value as JSON spells it between its quotes. So it cannot end a header either.
pub fn in_quotes(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn placeholder(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

/// A name is also that of a variable in a script.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_name = is_plain && name.starts_with(|c: char| !c.is_ascii_digit());
    is_name
        .then_some(())
        .ok_or(format!("{name:?} is no name for a value; use letters, digits and _"))
}

/// The value at `place`, which is a JSON pointer, the name of a header, or [`USUAL_PLACE`].
pub fn read(answer: &ResponseStart, place: &str) -> Option<String> {
    if place == USUAL_PLACE {
        in_header(answer, "location").or_else(|| usual_field(fields(&answer.body)))
    } else if is_pointer(place) {
        fields(&answer.body).into_iter().find(|field| field.pointer == place).map(|it| it.value)
    } else {
        in_header(answer, place)
    }
}

pub fn is_pointer(place: &str) -> bool {
    place.is_empty() || place.starts_with('/')
}

/// Of a `Location`, only the last segment is the value. An `ETag` loses its quotes.
pub fn in_header(answer: &ResponseStart, name: &str) -> Option<String> {
    let (_, text) = answer.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
    let value = if name.eq_ignore_ascii_case("location") {
        percent_decode_str(path_of(text).trim_end_matches('/').rsplit('/').next()?)
            .decode_utf8_lossy()
    } else {
        text.trim_matches('"').into()
    };
    (!value.is_empty()).then(|| value.into())
}

fn usual_field(fields: Vec<Field>) -> Option<String> {
    let ending_in = |ends: &[&str]| {
        let mut shallow = fields.iter().filter(|field| field.is_shallow());
        shallow.find(|field| ends.iter().any(|end| field.pointer.ends_with(end)))
    };
    let whole_body = || fields.first().filter(|field| field.pointer.is_empty());
    let field = ending_in(&["/id", "/_id", "/uuid"]).or_else(|| ending_in(&["_id", "Id"]));
    Some(field.or_else(whole_body)?.value.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(body: &str) -> ResponseStart {
        ResponseStart { body: body.into(), ..ResponseStart::default() }
    }

    #[test]
    fn new_ids_are_found_in_the_usual_places() {
        let headers = vec![("Location".into(), "http://shop/items/7/?a=b".into())];
        assert_eq!(read(&ResponseStart { headers, ..answer("8") }, USUAL_PLACE).unwrap(), "7");
        for (body, id) in [
            (r#"{"owner_id": 1, "data": {"id": "a/b\r\n"}}"#, Some("a/b\r\n")),
            (r#"{"bookId": 3}"#, Some("3")),
            ("41", Some("41")),
            ("201 Created", None),
        ] {
            assert_eq!(read(&answer(body), USUAL_PLACE).as_deref(), id, "{body}");
        }
        assert_eq!(read(&answer(r#"{"a": [{"b": 5}]}"#), "/a/0/b").unwrap(), "5");
    }

    #[test]
    fn an_answer_that_was_cut_gives_only_a_whole_id() {
        assert_eq!(read(&answer(r#"{"id": 12, "text": "lo"#), "/id").unwrap(), "12");
        assert_eq!(read(&answer(r#"{"text": "long", "id": 12"#), "/id"), None);
    }
}
