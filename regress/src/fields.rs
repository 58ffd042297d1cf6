//! The texts and numbers in the JSON of an answer.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

pub struct Field {
    depth: usize,
    pub pointer: String,
    pub value: String,
}

impl Field {
    /// Deeper fields describe other things than the one that the answer is about.
    pub fn is_shallow(&self) -> bool {
        self.depth <= 2
    }

    pub fn name(&self) -> &str {
        self.pointer.rsplit('/').next().unwrap_or_default()
    }
}

/// The outermost first. Only the start of a long answer is kept, so these are the fields before
/// the JSON breaks off.
pub fn fields(body: &str) -> Vec<Field> {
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
        self.add(text)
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
