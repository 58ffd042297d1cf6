//! The YAML that API schemas are published in. The runner and ingest both read it here, so that a
//! schema that one of them takes is never refused by the other.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// With aliases expanded. A document that grows past this is refused.
const MAX_NODES: usize = 10_000_000;
const MAX_DEPTH: usize = 128;

/// Keeps the order of keys. JSON has no infinite numbers, so they become the strings `.inf`,
/// `-.inf` and `.nan`.
pub fn yaml_to_json(text: &str) -> Result<Vec<u8>, String> {
    // A few hundred bytes of aliases can stand for billions of values, and are refused early.
    let max_from_aliases = MAX_NODES.min(100_000 + 200 * text.len());
    // Published schemas are large, repeat keys, and use one anchor thousands of times.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_recorded_anchor_events: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max_from_aliases },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        with_snippet: false,
    };
    let mut json = Vec::new();
    let write = |yaml: serde_saphyr::Deserializer| JsonWriter(&mut json).deserialize(yaml);
    serde_saphyr::with_deserializer_from_str_with_options(text, options, write)
        .map_err(|error| error.to_string())?;
    Ok(json)
}

/// Appends the next value as JSON. Unlike `serde_json`, it takes any value for a key, since an
/// example such as `{null: 1}` or `{{name}}` must not cost the whole schema.
struct JsonWriter<'a>(&'a mut Vec<u8>);

impl JsonWriter<'_> {
    fn scalar<E>(self, value: impl serde::Serialize) -> Result<(), E> {
        serde_json::to_writer(self.0, &value).expect("a scalar, written to memory");
        Ok(())
    }

    /// Ends a list or an object, in which every member is followed by a comma.
    fn close(self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for JsonWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, value: $type) -> Result<(), E> {
            self.scalar(value)
        })*
    };
}

impl<'de> Visitor<'de> for JsonWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_scalars!(visit_i128: i128, visit_u128: u128, visit_str: &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(JsonWriter(self.0))?.is_some() {
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        let mut key = Vec::new();
        while members.next_key_seed(JsonWriter(&mut key))?.is_some() {
            if key.starts_with(b"\"") {
                self.0.extend(&key);
            } else {
                // Without its own quotes, a key within keys is not escaped again at every level.
                let text = String::from_utf8_lossy(&key).replace(['"', '\\'], "");
                JsonWriter(self.0).scalar::<A::Error>(text)?;
            }
            key.clear();
            self.0.push(b':');
            members.next_value_seed(JsonWriter(self.0))?;
            self.0.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Value, String> {
        yaml_to_json(text).map(|json| serde_json::from_slice(&json).unwrap())
    }

    #[test]
    fn what_published_schemas_do_is_read() {
        let text =
            "max: .inf\nmin: -.Inf\n200: no\nbase: &b {a: 1}\nmerged: {<<: *b, c: 2}\nmax: +.inf";
        let wanted = json!({
            "max": ".inf", "min": "-.inf", "200": "no", "base": {"a": 1}, "merged": {"a": 1, "c": 2}
        });
        assert_eq!(read(text).unwrap(), wanted);

        let odd_keys = read("{null: [], [a, 1]: {}}").unwrap();
        assert_eq!(odd_keys, json!({"null": [], "[a,1]": {}}));

        let many = format!("error: &e {{type: string}}\nuses: [{}]", "*e, ".repeat(60_000));
        assert_eq!(read(&many).unwrap()["uses"][59_999]["type"], "string");
    }

    #[test]
    fn aliases_that_multiply_without_bound_are_refused() {
        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(10));
        let text = format!("l0: &l0 x\n{}", String::from_iter((1..12).map(level)));
        assert!(read(&text).is_err());
    }
}
