//! Makes one document of a schema that is spread over files, since a fuzzer can reach no other.
//!
//! A *model* (what OpenAPI calls a Schema Object) may refer to itself, so it moves to the root's
//! own list of models. Anything else is copied to where it is used. Path items are copied even
//! within the root, and so is whatever lies in one, because later steps rename and remove them.

use std::collections::{HashMap, HashSet};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use url::Url;
use wafp_formats::mask_secrets;

use super::documents::{Documents, document_of};
use super::node::{Node, Object, steps};

/// References that are nested deeper than this are assumed to form a cycle.
const MAX_DEPTH: usize = 200;
/// A limit on the size of the result, since nested references can multiply it.
const MAX_NODES: usize = 10_000_000;

/// What a value is, as far as that decides what a `$ref` in it means.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Any part of the schema whose keys are OpenAPI's own.
    Part,
    Model,
    PathItem,
    /// In these three, the keys are names that the author chose.
    NamedParts,
    NamedModels,
    Paths,
    /// An example, a default or an extension, in which `$ref` is a key like any other.
    Data,
}

impl Place {
    fn of_member(self, key: &str, value: &Node) -> Self {
        match (self, key) {
            (Self::NamedParts, _) => Self::Part,
            (Self::NamedModels, _) => Self::Model,
            _ if key.starts_with("x-") => Self::Data,
            (Self::Paths, _) => Self::PathItem,
            (_, "example" | "default" | "enum" | "const" | "value" | "description") => Self::Data,
            (Self::Model, "examples") => Self::Data,
            (Self::Model, "properties" | "patternProperties" | "$defs") => Self::NamedModels,
            (_, "definitions" | "schemas") => Self::NamedModels,
            (Self::Model, _) | (_, "schema") => Self::Model,
            (_, "paths") => Self::Paths,
            (
                _,
                "responses" | "parameters" | "headers" | "examples" | "requestBodies" | "links",
            ) if value.object().is_some() => Self::NamedParts,
            _ => Self::Part,
        }
    }
}

pub async fn bundle(mut schema: Node, documents: Documents<'_>) -> Result<Node, String> {
    let mut ids = HashSet::new();
    schema.for_each_object(&mut |object| ids.extend(object.get("$id").and_then(Node::text)));
    let root = documents.root.clone();
    let mut bundler = Bundler { documents, ids, models: IndexMap::new(), nodes: 0 };
    bundler.walk(&mut schema, Place::Part, &root, 0).await?;

    // Walking a model can add further ones.
    let mut next = 0;
    while let Some((url, model)) = bundler.models.get_index(next) {
        let (url, mut model) = (url.clone(), model.clone());
        bundler.walk(&mut model, Place::Model, &url, 0).await?;
        bundler.models[next] = model;
        next += 1;
    }
    if !bundler.models.is_empty() {
        add_models(&mut schema, bundler.models).ok_or("its list of models is not an object")?;
    }
    Ok(schema)
}

struct Bundler<'a> {
    documents: Documents<'a>,
    /// In OpenAPI 3.1, a model of the root can be referred to by its `$id`, which looks like a file.
    ids: HashSet<String>,
    /// The models to be moved. Until they are, references to them are these absolute URLs.
    models: IndexMap<Url, Node>,
    nodes: usize,
}

impl Bundler<'_> {
    /// `base` is where `node` comes from.
    fn walk<'a>(
        &'a mut self,
        node: &'a mut Node,
        place: Place,
        base: &'a Url,
        depth: usize,
    ) -> BoxFuture<'a, Result<(), String>> {
        async move {
            self.nodes += 1;
            if depth > MAX_DEPTH || self.nodes > MAX_NODES {
                return Err("its `$ref`s go round in a circle, or multiply without end".into());
            }
            match node {
                _ if place == Place::Data => {}
                Node::Other(_) => {}
                Node::Array(items) => {
                    for item in items {
                        self.walk(item, place, base, depth + 1).await?;
                    }
                }
                Node::Object(object) => {
                    for (key, value) in object.iter_mut() {
                        self.walk(value, place.of_member(key, value), base, depth + 1).await?;
                    }
                    if place == Place::Model {
                        for reference in references_of_model(object) {
                            self.follow_to_model(reference, base).await?;
                        }
                    } else {
                        self.follow_to_part(node, place, base, depth).await?;
                    }
                }
            }
            Ok(())
        }
        .boxed()
    }

    async fn follow_to_model(&mut self, reference: &mut Node, base: &Url) -> Result<(), String> {
        let Some(text) = reference.text() else { return Ok(()) };
        if self.ids.contains(text.split('#').next().unwrap_or_default()) {
            return Ok(());
        }
        let url = absolute(&text, base)?;
        if let Some(local) = self.within_root(&text, &url) {
            *reference = Node::of(local);
            return Ok(());
        }
        *reference = Node::of(url.as_str());
        if !self.models.contains_key(&url) {
            let model = self.documents.resolve(&url).await;
            self.models.insert(url, model.map_err(|cause| unresolved(&text, cause))?);
        }
        Ok(())
    }

    async fn follow_to_part(
        &mut self,
        node: &mut Node,
        place: Place,
        base: &Url,
        depth: usize,
    ) -> Result<(), String> {
        let Node::Object(object) = node else { return Ok(()) };
        let Some(text) = object.get("$ref").and_then(Node::text) else { return Ok(()) };
        let url = absolute(&text, base)?;
        if let Some(local) = self.within_root(&text, &url).filter(|_| place != Place::PathItem) {
            object.insert("$ref".into(), Node::of(local));
            return Ok(());
        }
        let copy = self.documents.resolve(&url).await;
        let mut copy = copy.map_err(|cause| unresolved(&text, cause))?;
        self.walk(&mut copy, place, &url, depth + 1).await?;
        // The keys beside a reference override those of the value that it refers to.
        object.shift_remove("$ref");
        if let Node::Object(members) = &mut copy {
            members.extend(object.drain(..));
        }
        *node = copy;
        Ok(())
    }

    /// The reference as the root would spell it, if what it points at stays where it is.
    fn within_root(&self, text: &str, url: &Url) -> Option<String> {
        // The URL's own fragment has been percent-encoded, which not every fuzzer undoes.
        let fragment = text.split_once('#').unwrap_or_default().1;
        let stays = document_of(url) == self.documents.root && !fragment.starts_with("/paths/");
        stays.then(|| format!("#{fragment}"))
    }
}

/// `pet.yaml` and `pet.yaml#` are the same, and get the same URL.
fn absolute(reference: &str, base: &Url) -> Result<Url, String> {
    let url = base.join(reference).map_err(|error| unresolved(reference, error))?;
    Ok(if url.fragment() == Some("") { document_of(&url) } else { url })
}

fn unresolved(reference: &str, cause: impl std::fmt::Display) -> String {
    format!("cannot follow the `$ref` {}: {cause}", mask_secrets(reference))
}

/// Its `$ref`, and those values of its discriminator's mapping that are not just a model's name.
fn references_of_model(model: &mut Object) -> Vec<&mut Node> {
    let is_reference = |text: String| {
        text.contains(['/', '#']) || [".json", ".yaml", ".yml"].iter().any(|it| text.ends_with(it))
    };
    let mut references = Vec::new();
    for (key, value) in model {
        if key == "$ref" {
            references.push(value);
        } else if key == "discriminator" {
            let mapping = value.object_mut().and_then(|it| it.get_mut("mapping")?.object_mut());
            let targets = mapping.into_iter().flat_map(Object::values_mut);
            references.extend(targets.filter(|target| target.text().is_some_and(is_reference)));
        }
    }
    references
}

/// Gives each model a name in the root's list, and points the references to it there.
fn add_models(schema: &mut Node, models: IndexMap<Url, Node>) -> Option<()> {
    let (list, prefix) = match schema.get("swagger") {
        Some(_) => (schema.section("definitions")?, "#/definitions/"),
        None => (schema.section("components")?.section("schemas")?, "#/components/schemas/"),
    };
    let list = list.object_mut()?;
    // An entry of the list that only refers to a file has given that model its name already.
    let given_name = |(name, entry): (&String, &Node)| {
        let is_bare = entry.object()?.len() == 1;
        Some((entry.get("$ref").filter(|_| is_bare)?.text()?, name.clone()))
    };
    let mut given: HashMap<_, _> = list.iter().filter_map(given_name).collect();

    let mut local = HashMap::new();
    for (url, model) in models {
        let name = given.remove(url.as_str()).unwrap_or_else(|| unused_name(&url, list));
        local.insert(String::from(url), format!("{prefix}{}", super::pointer_step(&name)));
        list.insert(name, model);
    }
    schema.for_each_object(&mut |object| {
        for reference in references_of_model(object) {
            if let Some(local) = reference.text().and_then(|url| local.get(&url)) {
                *reference = Node::of(local);
            }
        }
    });
    Some(())
}

/// The model's key in its file, or else the file's name, with a number if that is taken.
fn unused_name(url: &Url, list: &Object) -> String {
    let file = url.path().rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let name = steps(url.fragment().unwrap_or_default()).pop().unwrap_or_else(|| stem.into());
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let numbered = (2..).map(|number| format!("{name}{number}"));
    let mut candidates = std::iter::once(name.clone()).chain(numbered);
    candidates.find(|name| !name.is_empty() && !list.contains_key(name)).expect("an endless list")
}
