//! The schema that a fuzzer gets: one JSON document that names no server but the run's relay.

mod bases;
mod bundle;
mod documents;
mod examples;
mod exclude;
mod node;
mod security;
#[cfg(test)]
mod tests;
mod whole_paths;

use serde_json::json;
use url::{Position, Url};
use wafp_formats::METHODS;

use crate::{Endpoint, Error};
use documents::Documents;
pub use examples::Example;
use exclude::Selector;
use node::{Node, Object};
pub use whole_paths::with_whole_paths;

#[derive(Debug)]
pub struct Schema {
    root: Object,
    shared_base: String,
}

impl Schema {
    pub async fn load(
        endpoint: &Endpoint,
        exclude: &[String],
        examples: &[Example],
    ) -> Result<Self, Error> {
        let location = wafp_formats::mask_secrets(&endpoint.schema).into();
        let prepared = Self::prepare(endpoint, exclude, examples).await;
        prepared.map_err(|cause| Error::Schema { location, cause })
    }

    async fn prepare(
        endpoint: &Endpoint,
        exclude: &[String],
        examples: &[Example],
    ) -> Result<Self, String> {
        let (documents, schema) = Documents::open(endpoint).await?;
        if schema.get("swagger").is_none() && schema.get("openapi").is_none() {
            return Err("it is neither Swagger 2 nor OpenAPI 3".into());
        }
        let mut schema = bundle::bundle(schema, documents).await?;
        let paths = schema.section("paths").and_then(Node::object_mut);
        exclude::apply(exclude, paths.ok_or("its `paths` is not an object")?)?;
        examples::apply(examples, &mut schema)?;
        let usual_base = endpoint.base_url.path().trim_end_matches('/');
        let shared_base = bases::fold_into_paths(&mut schema, usual_base);
        schema.for_each_object(&mut drop_infinite_bounds);
        let root = std::mem::take(schema.object_mut().expect("it has keys"));
        Ok(Self { root, shared_base })
    }

    /// Takes out every security scheme but those of `names`.
    pub fn keep_security(&mut self, names: &[String], endpoint: &Endpoint) -> Result<(), Error> {
        let location = wafp_formats::mask_secrets(&endpoint.schema).into();
        security::keep_only(names, &mut self.root)
            .map_err(|cause| Error::Schema { location, cause })
    }

    /// The path under which the schema says that its operations are, without a slash at its end.
    pub fn base_path(&self) -> Option<String> {
        match self.root.get("basePath") {
            Some(path) => wafp_formats::server_path(&json!({"url": path.text()?})),
            None => bases::of_servers(self.root.get("servers")).into_iter().next(),
        }
    }

    /// The path of the base URL to give the fuzzer, without a slash at its end. It is that of the
    /// target's base URL, unless some operation lies outside that.
    pub fn shared_base(&self) -> &str {
        &self.shared_base
    }

    /// `base_url` is the relay's, with the path [`Schema::shared_base`].
    pub fn aimed_at(mut self, base_url: &Url) -> Vec<u8> {
        let root = &mut self.root;
        if root.contains_key("swagger") {
            let path = base_url.path().trim_end_matches('/');
            let host = &base_url[Position::BeforeHost..Position::AfterPort];
            root.insert("host".into(), Node::of(host));
            root.insert("basePath".into(), Node::of(if path.is_empty() { "/" } else { path }));
            root.insert("schemes".into(), Node::of([base_url.scheme()]));
        }
        if root.contains_key("openapi") {
            let url = base_url.as_str().trim_end_matches('/');
            root.insert("servers".into(), Node::of(json!([{"url": url}])));
        }
        forget_servers(root.get_mut("paths"));
        let components = root.get_mut("components").and_then(Node::object_mut);
        forget_servers(components.and_then(|components| components.get_mut("pathItems")));
        serde_json::to_vec(root).expect("text and JSON")
    }
}

/// Finds the mistakes in a target's `exclude` that show without starting it. `file` is the text of
/// its schema, if that is a file of the entry.
pub fn check_exclusions(entries: &[String], file: Option<&str>) -> Result<(), String> {
    entries.iter().try_for_each(|entry| Selector::new(entry).map(drop))?;
    let file = file.filter(|_| !entries.is_empty());
    let schema = file.and_then(|text| Node::parse(text.as_bytes()).ok());
    let Some(paths) = schema.as_ref().and_then(|it| it.get("paths")?.object()) else {
        return Ok(());
    };
    // Behind a reference, operations are known only once the schema is bundled.
    if paths.contains_key("$ref") || paths.values().any(|item| item.get("$ref").is_some()) {
        return Ok(());
    }
    exclude::apply(entries, &mut paths.clone()).map_err(|cause| format!("the schema: {cause}"))
}

/// A path or an operation can name a server or scheme of its own.
fn forget_servers(paths: Option<&mut Node>) {
    let items = paths.and_then(Node::object_mut).into_iter().flat_map(Object::values_mut);
    for item in items.filter_map(Node::object_mut) {
        item.shift_remove("servers");
        for method in METHODS {
            if let Some(operation) = item.get_mut(method).and_then(Node::object_mut) {
                operation.retain(|key, _| key != "servers" && key != "schemes");
            }
        }
    }
}

/// JSON cannot say YAML's `maximum: .inf`, but having no maximum means the same.
fn drop_infinite_bounds(object: &mut Object) {
    object.retain(|key, value| {
        let is_bound = ["max", "min", "exclusiveM"].iter().any(|start| key.starts_with(start));
        !(is_bound && matches!(value.text().as_deref(), Some(".inf" | "-.inf")))
    });
}

/// A key as one step of a JSON pointer.
fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
