//! The id of what a POST created, from its answer. Ids are spelled as path segments.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use wafp_formats::ResponseStart;

/// What an id may not bring into a path.
const IN_SEGMENT: &AsciiSet = &CONTROLS.add(b' ').add(b'/').add(b'?').add(b'#').add(b'%');

/// A value by which later requests may name what was created.
#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    pub value: String,
    /// Where the body has it.
    pub pointer: Option<String>,
}

/// The id at the pointer, or else in a usual place.
pub fn created(answer: &ResponseStart, pointer: Option<&str>) -> Option<String> {
    let fields = fields(&answer.body);
    match pointer {
        Some(pointer) => fields.into_iter().find(|it| it.pointer == pointer).map(|it| it.value),
        None => usual(answer, &fields),
    }
}

/// Every value that may be the id, the likeliest first.
pub fn possible(answer: &ResponseStart) -> Vec<Id> {
    let fields = fields(&answer.body);
    let plain = fields.iter().find(|field| field.pointer == "/id");
    let is_number = |field: &Field| field.value.bytes().all(|byte| byte.is_ascii_digit());
    let is_key = |field: &&Field| {
        let name = field.pointer.to_ascii_lowercase();
        ["id", "key", "slug", "name", "code"].iter().any(|end| name.ends_with(end))
            // Beside a plain `id`, another field with a small number refers to something else.
            && !(plain.is_some_and(is_number) && is_number(field))
    };
    let named = plain.into_iter().chain(shallow(&fields).filter(is_key));
    let named = named.map(|it| Id { value: it.value.clone(), pointer: Some(it.pointer.clone()) });
    named.chain(usual(answer, &fields).map(|value| Id { value, pointer: None })).collect()
}

fn usual(answer: &ResponseStart, fields: &[Field]) -> Option<String> {
    let in_location = || {
        let mut headers = answer.headers.iter();
        let (_, url) = headers.find(|(name, _)| name.eq_ignore_ascii_case("location"))?;
        let id = url.split(['?', '#']).next()?.trim_end_matches('/').rsplit('/').next()?;
        (!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic())).then(|| id.to_owned())
    };
    let named = |ends: &[&str]| {
        shallow(fields).find(|field| ends.iter().any(|end| field.pointer.ends_with(end)))
    };
    let in_body = named(&["/id", "/_id", "/uuid"])
        .or_else(|| named(&["_id", "Id"]))
        .or_else(|| fields.first().filter(|field| field.pointer.is_empty()));
    in_location().or_else(|| Some(in_body?.value.clone()))
}

/// A text or a number in a JSON body.
struct Field {
    depth: usize,
    pointer: String,
    value: String,
}

/// Deeper ids are those of other things.
fn shallow(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().take_while(|field| field.depth <= 2)
}

/// The outermost first. Only the start of a long answer is kept, so these are the fields before
/// the JSON breaks off.
fn fields(body: &str) -> Vec<Field> {
    let is_nested = body.trim_start().starts_with(['{', '[']);
    // A number at the cut may have lost digits.
    let body = if is_nested { body.trim_end_matches(|c: char| c.is_ascii_digit()) } else { body };
    let (mut json, mut found) = (serde_json::Deserializer::from_str(body), Vec::new());
    let walk = Walk { depth: 0, pointer: String::new(), found: &mut found };
    if walk.deserialize(&mut json).and_then(|()| json.end()).is_err() && !is_nested {
        return Vec::new();
    }
    found.sort_by(|a, b| (a.depth, &a.pointer).cmp(&(b.depth, &b.pointer)));
    found
}

/// Adds the fields of one value to `found`, where they outlast an error.
struct Walk<'a> {
    depth: usize,
    pointer: String,
    found: &'a mut Vec<Field>,
}

impl Walk<'_> {
    fn child(&mut self, key: &str) -> Walk<'_> {
        let pointer = format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1"));
        Walk { depth: self.depth + 1, pointer, found: self.found }
    }

    fn add<E>(self, value: impl fmt::Display) -> Result<(), E> {
        let Self { depth, pointer, found } = self;
        found.push(Field { depth, pointer, value: value.to_string() });
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.add(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.add(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.add(number)
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.add(utf8_percent_encode(text, IN_SEGMENT))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        while items.next_element_seed(self.child(&index.to_string()))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            members.next_value_seed(self.child(&key))?;
        }
        Ok(())
    }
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
        assert_eq!(created(&ResponseStart { headers, ..answer("8") }, None).unwrap(), "7");
        for (body, id) in [
            (r#"{"owner_id": 1, "data": {"id": "a/b"}}"#, Some("a%2Fb")),
            (r#"{"bookId": 3}"#, Some("3")),
            ("41", Some("41")),
            ("201 Created", None),
        ] {
            assert_eq!(created(&answer(body), None).as_deref(), id, "{body}");
        }
        assert_eq!(created(&answer(r#"{"a": [{"b": 5}]}"#), Some("/a/0/b")).unwrap(), "5");
    }

    #[test]
    fn an_answer_that_was_cut_gives_only_a_whole_id() {
        assert_eq!(created(&answer(r#"{"id": 12, "text": "lo"#), None).unwrap(), "12");
        assert_eq!(created(&answer(r#"{"text": "long", "id": 12"#), None), None);
    }

    #[test]
    fn a_slug_may_be_the_id_and_an_owner_may_not() {
        let ids = possible(&answer(r#"{"owner_id": 2, "slug": "rice", "id": 1}"#));
        let ids: Vec<_> = ids.iter().map(|id| (&*id.value, id.pointer.as_deref())).collect();
        assert_eq!(ids, [("1", Some("/id")), ("rice", Some("/slug")), ("1", None)]);
    }
}
