//! JSON as fuzzers and Python write it: with bytes that are not UTF-8, lone surrogates, integers
//! of any width and `NaN`.

mod skimmer;
mod skip;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use wafp_formats::{Text, bytes_without_bom};

/// How deep the values that are read may nest, and those that are skipped.
const MAX_READ_NESTING: usize = 128;
const MAX_SKIPPED_NESTING: usize = 10_000;
const TOO_DEEP: &str = "the JSON nests deeper than the limit";

/// Parses one record. Values that `T` does not name are checked only for their outer kind of
/// bracket being balanced.
pub fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let mut skimmer = skimmer::Skimmer::new(bytes);
    skimmer.at = bytes.len() - bytes_without_bom(bytes).len();
    let value = T::deserialize(&mut skimmer).and_then(|value| skimmer.end().map(|()| value));
    value.map_err(|cause| format!("at byte {}: {cause}", skimmer.at + 1))
}

/// The name by which [`Unparsed`] asks for a value's text.
const UNPARSED: &str = "$wafp::Unparsed";

/// A value that is left as text, to be parsed only if it turns out to be needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unparsed<'a>(pub &'a [u8]);

impl<'a> Unparsed<'a> {
    /// `None` if it is not a `T`.
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        T::deserialize(&mut skimmer::Skimmer::new(self.0)).ok()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Unparsed<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Span;
        impl<'de> Visitor<'de> for Span {
            type Value = Unparsed<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("any value")
            }

            fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Unparsed<'de>, E> {
                Ok(Unparsed(bytes))
            }
        }
        deserializer.deserialize_newtype_struct(UNPARSED, Span)
    }
}

/// A string that is borrowed where it has no escapes. A lone surrogate becomes U+FFFD.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Str<'a>(pub Cow<'a, str>);

impl Str<'_> {
    pub fn text(&self) -> Text {
        Text::new(&self.0)
    }
}

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Str<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Str<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Borrowing;
        impl<'de> Visitor<'de> for Borrowing {
            type Value = Str<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Str<'de>, E> {
                Ok(Str(text.into()))
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Str<'de>, E> {
                Ok(Str(text.to_owned().into()))
            }

            fn visit_string<E: Error>(self, text: String) -> Result<Str<'de>, E> {
                Ok(Str(text.into()))
            }
        }
        deserializer.deserialize_str(Borrowing)
    }
}

/// An object's entries, in the order of the file.
#[derive(Debug)]
pub struct Entries<'a, V>(pub Vec<(Str<'a>, V)>);

impl<V> Default for Entries<'_, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Entries<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<V>(PhantomData<V>);
        impl<'de, V: Deserialize<'de>> Visitor<'de> for InOrder<V> {
            type Value = Entries<'de, V>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

#[cfg(test)]
mod tests;
