//! What `target.toml` asks to be done once the target is ready.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded;

use super::entry::check_references;
use super::source::Document;
use super::template::{Pattern, Template, Variables, fill_json};
use crate::Error;

/// A program that is run in one of the target's containers, for a value that it prints.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub run: Vec<Template>,
    pub service: Option<String>,
    pub pattern: Option<Pattern>,
}

/// A request that is made once the target is ready, and the variables that its answer sets.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub url: Template,
    pub method: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Template>,
    pub json: Option<Value>,
    pub form: Option<BTreeMap<String, Template>>,
    pub body: Option<Template>,
    /// By JSON pointer.
    #[serde(default)]
    pub from_json: Variables,
    #[serde(default)]
    pub from_header: Variables,
    #[serde(default)]
    pub from_body: BTreeMap<String, Pattern>,
}

impl Request {
    /// Adds the variables that it sets to those that are `known`.
    pub(super) fn check<'a>(
        &'a self,
        document: &Document,
        known: &mut Vec<&'a str>,
    ) -> Result<(), Error> {
        self.templates().iter().try_for_each(|used| check_references(document, used, known))?;
        if self.json.is_some() && self.form.is_some() {
            return Err(document.mistake("form", "a request has `json` or `form`, not both"));
        }
        if self.body.is_some() && (self.json.is_some() || self.form.is_some()) {
            return Err(document.mistake("body", "a request with `body` has no `json` or `form`"));
        }
        if let Some(path) = self.from_json.values().find(|path| !path.starts_with('/')) {
            return Err(document.mistake("from_json", format!("write the pointer /{path}")));
        }
        let set = self.from_json.keys().chain(self.from_header.keys());
        known.extend(set.chain(self.from_body.keys()).map(String::as_str));
        Ok(())
    }

    pub fn method(&self) -> String {
        let has_body = self.json.is_some() || self.form.is_some() || self.body.is_some();
        self.method.as_deref().unwrap_or(if has_body { "POST" } else { "GET" }).to_uppercase()
    }

    /// Its content type and its body, if it has one.
    pub fn body(&self, variables: &Variables) -> Option<(&'static str, String)> {
        match (&self.json, &self.form) {
            (Some(json), _) => Some(("application/json", fill_json(json, variables).to_string())),
            (_, Some(form)) => {
                let pairs = form.iter().map(|(name, value)| (name, value.fill(variables)));
                let form =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                Some(("application/x-www-form-urlencoded", form))
            }
            _ => self.body.as_ref().map(|body| ("text/plain", body.fill(variables))),
        }
    }

    pub fn templates(&self) -> Vec<Template> {
        let mut all = vec![self.url.clone()];
        all.extend(
            self.headers.values().chain(self.form.iter().flat_map(BTreeMap::values)).cloned(),
        );
        all.extend(self.body.clone());
        all.extend(self.json.iter().map(|json| Template(json.to_string())));
        all
    }
}
