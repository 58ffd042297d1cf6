//! The text of a trace's frames. A log repeats a few of these thousands of times.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::xxh3_64;

/// A text that is hashed and escaped for JSON only once, however many errors share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traceback(Option<Arc<Prepared>>);

#[derive(Debug)]
struct Prepared {
    text: String,
    hash: u64,
    json: OnceLock<Box<RawValue>>,
}

impl From<String> for Traceback {
    fn from(text: String) -> Self {
        if text.is_empty() {
            return Self(None);
        }
        let hash = xxh3_64(text.as_bytes());
        Self(Some(Arc::new(Prepared { text, hash, json: OnceLock::new() })))
    }
}

impl Deref for Traceback {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |prepared| &prepared.text)
    }
}

impl PartialEq for Prepared {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Prepared {}

impl Hash for Prepared {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.hash);
    }
}

impl Serialize for Traceback {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Some(prepared) = &self.0 else { return to.serialize_str("") };
        let escape = || to_raw_value(&prepared.text).expect("a string, to memory");
        prepared.json.get_or_init(escape).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Traceback {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(Self::from)
    }
}
