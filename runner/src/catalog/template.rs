//! Text with `${NAME}` in it, as in a Compose file. `$$` is a dollar sign.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

pub type Variables = BTreeMap<String, String>;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$|\$\{([^}]*)\}").expect("a valid pattern"));

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Template(pub String);

impl Template {
    /// A template that stands for exactly this text.
    pub fn literal(text: &str) -> Self {
        Self(text.replace('$', "$$"))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        REFERENCE.captures_iter(&self.0).filter_map(|found| Some(found.get(1)?.as_str()))
    }

    /// Values are put in as they are, and never searched for references of their own.
    pub fn fill(&self, variables: &Variables) -> String {
        let value = |found: &Captures| match found.get(1) {
            Some(name) => variables.get(name.as_str()).cloned().unwrap_or_default(),
            None => "$".to_owned(),
        };
        REFERENCE.replace_all(&self.0, value).into_owned()
    }
}

/// `json` with the variables filled into each of its strings.
pub fn fill_json(json: &Value, variables: &Variables) -> Value {
    let fill = |json| fill_json(json, variables);
    match json {
        Value::String(text) => Template(text.clone()).fill(variables).into(),
        Value::Array(items) => items.iter().map(fill).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), fill(it))).collect(),
        other => other.clone(),
    }
}

/// A regular expression that picks out a value: its first group, or else all that it matches.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(regex::bytes::Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        regex::bytes::Regex::new(&pattern).map(Self)
    }
}

impl Pattern {
    pub fn find(&self, text: &[u8]) -> Option<String> {
        let found = self.0.captures(text)?;
        Some(String::from_utf8_lossy(found.get(1).or(found.get(0))?.as_bytes()).into_owned())
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}
