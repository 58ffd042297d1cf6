//! A JSON tree that keeps the order of keys, and the digits of numbers however many they are.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// What lies deeper is kept as it is, and not looked into.
const MAX_DEPTH: usize = 128;

pub type Object = IndexMap<String, Node>;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Node {
    Object(Object),
    Array(Vec<Node>),
    Other(Box<RawValue>),
}

impl Node {
    /// Tells JSON from YAML by the content, since a schema is served under any name.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|_| "this is not UTF-8 text")?;
        let text = wafp_formats::without_bom(text);
        let json: Result<Box<RawValue>, _> = if text.trim_start().starts_with('{') {
            // JSON allows no tab inside a string, but hand-written descriptions have them.
            serde_json::from_str(&text.replace('\t', " "))
        } else {
            serde_json::from_slice(&wafp_formats::yaml_to_json(text)?)
        };
        Ok(Self::from_raw(&json.map_err(|error| error.to_string())?, 0))
    }

    fn from_raw(raw: &RawValue, depth: usize) -> Self {
        let (text, child) = (raw.get(), |raw| Self::from_raw(raw, depth + 1));
        let may_open = |bracket| depth < MAX_DEPTH && text.starts_with(bracket);
        if may_open('{')
            && let Ok(members) = serde_json::from_str::<IndexMap<String, &RawValue>>(text)
        {
            Self::Object(members.into_iter().map(|(key, raw)| (key, child(raw))).collect())
        } else if may_open('[')
            && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text)
        {
            Self::Array(items.into_iter().map(child).collect())
        } else {
            Self::Other(raw.to_owned())
        }
    }

    pub fn of(value: impl Serialize) -> Self {
        Self::Other(to_raw_value(&value).expect("text and JSON"))
    }

    /// The value of a string.
    pub fn text(&self) -> Option<String> {
        let Self::Other(raw) = self else { return None };
        serde_json::from_str(raw.get()).ok()
    }

    pub fn object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.object()?.get(key)
    }

    /// The object under `key`, which is added if there is nothing.
    pub fn section(&mut self, key: &str) -> Option<&mut Self> {
        Some(self.object_mut()?.entry(key.into()).or_insert(Self::Object(Object::new())))
    }

    /// What the fragment of a `$ref` points at.
    pub fn at(&self, fragment: &str) -> Option<&Self> {
        let is_pointer = fragment.is_empty() || fragment.starts_with('/');
        steps(fragment).iter().try_fold(is_pointer.then_some(self)?, |node, step| match node {
            Self::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => node.get(step),
        })
    }

    /// Calls `visit` on every object in the tree.
    pub fn for_each_object(&mut self, visit: &mut impl FnMut(&mut Object)) {
        match self {
            Self::Object(object) => {
                visit(object);
                object.values_mut().for_each(|value| value.for_each_object(visit));
            }
            Self::Array(items) => items.iter_mut().for_each(|item| item.for_each_object(visit)),
            Self::Other(_) => {}
        }
    }
}

/// The keys of a JSON pointer, as it is spelled in a URL's fragment.
pub fn steps(fragment: &str) -> Vec<String> {
    let pointer = percent_decode_str(fragment).decode_utf8_lossy();
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}
