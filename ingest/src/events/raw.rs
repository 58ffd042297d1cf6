//! An event's JSON. The API's form and an SDK's differ in spelling and in where things lie, and any
//! value may be null or of an unexpected type, so scalars stay unparsed until they are needed.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::input::json::{Entries, Str, Unparsed};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RawEvent<'a> {
    #[serde(rename = "eventID")]
    pub api_id: Any<'a>,
    pub event_id: Any<'a>,
    #[serde(rename = "groupID")]
    pub group_id: Any<'a>,
    #[serde(rename = "type")]
    pub kind: Any<'a>,
    pub platform: Any<'a>,
    pub title: Any<'a>,
    pub message: Any<'a>,
    pub culprit: Any<'a>,
    pub transaction: Any<'a>,
    pub tags: Any<'a>,
    pub metadata: Any<'a>,
    pub level: Any<'a>,
    pub logger: Any<'a>,
    pub timestamp: Any<'a>,
    #[serde(rename = "dateCreated")]
    pub created: Any<'a>,
    #[serde(rename = "dateReceived")]
    pub received: Any<'a>,
    pub entries: List<Object<ApiEntry<'a>>>,
    #[serde(alias = "sentry.interfaces.Exception")]
    pub exception: List<Object<ExceptionOrThread<'a>>>,
    pub threads: List<Object<ExceptionOrThread<'a>>>,
    pub stacktrace: Object<EntryData<'a>>,
    #[serde(alias = "sentry.interfaces.Http")]
    pub request: Object<EntryData<'a>>,
    #[serde(alias = "sentry.interfaces.Message")]
    pub logentry: Object<EntryData<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiEntry<'a> {
    #[serde(rename = "type")]
    pub kind: Any<'a>,
    pub data: Object<EntryData<'a>>,
}

/// The data of any kind of entry, since the kind may come after it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct EntryData<'a> {
    pub values: List<Object<ExceptionOrThread<'a>>>,
    pub frames: List<Object<RawFrame<'a>>>,
    pub method: Any<'a>,
    pub url: Any<'a>,
    pub query: Any<'a>,
    pub query_string: Any<'a>,
    pub headers: Any<'a>,
    pub data: Any<'a>,
    pub formatted: Any<'a>,
    pub message: Any<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ExceptionOrThread<'a> {
    #[serde(rename = "type")]
    pub kind: Any<'a>,
    pub value: Any<'a>,
    pub stacktrace: Object<RawStack<'a>>,
    pub mechanism: Any<'a>,
    #[serde(alias = "threadId")]
    pub thread_id: Any<'a>,
    pub id: Any<'a>,
    pub crashed: Any<'a>,
    pub current: Any<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RawStack<'a> {
    pub frames: List<Object<RawFrame<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RawFrame<'a> {
    pub filename: Any<'a>,
    #[serde(alias = "absPath")]
    pub abs_path: Any<'a>,
    pub module: Any<'a>,
    pub function: Any<'a>,
    #[serde(alias = "lineNo")]
    pub lineno: Any<'a>,
    #[serde(alias = "colNo")]
    pub colno: Any<'a>,
    #[serde(alias = "inApp")]
    pub in_app: Any<'a>,
    pub context_line: Any<'a>,
    pub context: Any<'a>,
    pub vars: Any<'a>,
}

/// Any value, or none.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Any<'a>(#[serde(borrow)] Option<Unparsed<'a>>);

impl<'a> Any<'a> {
    pub fn json(self) -> &'a [u8] {
        self.0.map_or(&[], |part| part.0)
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        self.0?.parse()
    }

    /// A string's text, or a number's.
    pub fn str(self) -> Option<Str<'a>> {
        match self.json().first()? {
            b'"' => self.unescaped().map(|text| Str(text.into())).or_else(|| self.parse()),
            b'0'..=b'9' | b'-' => Some(Str(String::from_utf8_lossy(self.json()))),
            _ => None,
        }
    }

    /// A string's text, if the JSON holds it as it is.
    fn unescaped(self) -> Option<&'a str> {
        let [_, text @ .., _] = self.json() else { return None };
        let has_escapes = memchr::memchr(b'\\', text).is_some();
        if has_escapes { None } else { str::from_utf8(text).ok() }
    }

    pub fn is(self, word: &str) -> bool {
        let json = self.json();
        json.get(1..json.len().saturating_sub(1)) == Some(word.as_bytes())
    }

    pub fn is_true(self) -> bool {
        self.json() == b"true"
    }

    /// The entries of an object, of a list of pairs, or of a list of `{key, value}`.
    pub fn pairs(self) -> Vec<(Str<'a>, Any<'a>)> {
        let pairs: Vec<Option<Pair>> = match self.json() {
            [b'{', ..] => return self.parse::<Entries<Any>>().unwrap_or_default().0,
            [b'[', ..] => self.parse().unwrap_or_default(),
            _ => Vec::new(),
        };
        pairs.into_iter().flatten().filter_map(|pair| Some((pair.key.str()?, pair.value))).collect()
    }

    pub fn get(self, name: &str) -> Any<'a> {
        if self.json().starts_with(b"[") {
            let pairs = self.parse::<Vec<Option<Pair>>>().into_iter().flatten();
            return pairs
                .flatten()
                .find(|pair| pair.key.is(name))
                .map_or_else(Any::default, |pair| pair.value);
        }
        self.pairs().into_iter().find(|(key, _)| **key == *name).unwrap_or_default().1
    }
}

#[derive(Deserialize)]
struct Pair<'a> {
    #[serde(borrow)]
    key: Any<'a>,
    #[serde(default)]
    value: Any<'a>,
}

/// An object, or none for any other value.
#[derive(Default)]
pub struct Object<T>(pub Option<T>);

/// A list, also if it is wrapped as `{"values": [...]}`. Empty for any other value.
#[derive(Default)]
pub struct List<T>(pub Vec<T>);

impl<T> List<Object<T>> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(|item| item.0.as_ref())
    }
}

/// A value that is read from an object or a list, and is its default for anything else.
trait Container<'de>: Default {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error>;
    fn from_seq<A: SeqAccess<'de>>(seq: A) -> Result<Self, A::Error>;
}

impl<'de, T: Deserialize<'de> + Default> Container<'de> for Object<T> {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|value| Self(Some(value)))
    }

    fn from_seq<A: SeqAccess<'de>>(seq: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(seq).map(|_| Self(None))
    }
}

impl<'de, T: Deserialize<'de> + Default> Container<'de> for List<T> {
    fn from_map<A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let mut list = Self::default();
        while let Some(key) = map.next_key::<Str>()? {
            if &*key == "values" {
                list = map.next_value()?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(list)
    }

    fn from_seq<A: SeqAccess<'de>>(mut seq: A) -> Result<Self, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = seq.next_element()? {
            list.push(item);
        }
        Ok(Self(list))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Lenient(PhantomData))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Lenient(PhantomData))
    }
}

struct Lenient<T>(PhantomData<T>);

macro_rules! default_for {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E: Error>(self, $(_: $scalar)?) -> Result<T, E> {
            Ok(T::default())
        }
    )*};
}

impl<'de, T: Container<'de>> Visitor<'de> for Lenient<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<T, A::Error> {
        T::from_seq(seq)
    }

    default_for!(visit_unit(), visit_bool(bool), visit_str(&str), visit_bytes(&[u8]));
    default_for!(visit_i64(i64), visit_u64(u64), visit_f64(f64));
}
