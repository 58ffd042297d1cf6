//! Reads a schema, in JSON or YAML, without the descriptions of data that make up most of it.

use std::fmt;

use bstr::ByteSlice;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use wafp_formats::{bytes_without_bom, yaml_to_json};

use crate::input::json;

const SKIPPED_KEYS: [&str; 6] =
    ["definitions", "description", "parameters", "requestBody", "responses", "schemas"];

/// Tells JSON from YAML by the content, since a schema is served under any name.
pub fn parse(bytes: &[u8]) -> Result<Value, String> {
    let starts_as_json = bytes_without_bom(bytes).trim_start().starts_with(b"{");
    let Outline(value) = if starts_as_json {
        json::parse(bytes)?
    } else {
        json::parse(&yaml_to_json(&bytes.to_str_lossy())?)?
    };
    Ok(value)
}

/// Every scalar is a string in it, so no number is out of range.
struct Outline(Value);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor).map(Self)
    }
}

struct OutlineVisitor;

macro_rules! visit_as_text {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.to_string().into())
        })*
    };
}

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_as_text!(visit_i128: i128, visit_u128: u128, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element::<Outline>().transpose());
        items.map(|item| Ok(item?.0)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(Outline(key)) = map.next_key()? {
            match key {
                Value::String(key) if !SKIPPED_KEYS.contains(&key.as_str()) => {
                    members.insert(key, map.next_value::<Outline>()?.0);
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(members.into())
    }
}
