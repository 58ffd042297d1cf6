//! Which of a schema's operations a request is for.

use std::collections::{BTreeMap, BTreeSet};

use wafp_dedupe::Templates;
use wafp_formats::{Operation, Text, path_of, without_fragment, without_query};

use super::schema::{Schema, id_key};

#[derive(Default)]
pub struct SchemaOperations {
    /// In order of path and method.
    list: Vec<Operation>,
    templates: Templates,
    /// Longest first.
    bases: Vec<String>,
    by_id: BTreeMap<String, (Text, Text)>,
}

pub struct Match {
    /// The operation's place in the list.
    pub index: usize,
    /// The request's base path, if it is not one that the schema states.
    pub other_base: Option<Text>,
}

impl SchemaOperations {
    pub fn new(schema: Schema) -> Self {
        // Some schemas tell operations apart by a query or a fragment, which no path has.
        let stated = (schema.operations.iter())
            .map(|(template, method)| (method, without_query(without_fragment(template))));
        let spelled = stated.clone().map(|(method, template)| {
            let alone = Templates::new([("", template)]);
            (alone.find("", template).cloned().unwrap_or(template.into()), Text::new(method))
        });
        let list: Vec<_> = (spelled.collect::<BTreeSet<_>>().into_iter())
            .map(|(path, method)| Operation { method, path, ..Operation::default() })
            .collect();
        let templates = Templates::new(stated);
        let bases = schema.bases.into_iter().rev().collect();
        Self { list, templates, bases, by_id: schema.by_id }
    }

    pub fn list(&self) -> Vec<Operation> {
        self.list.clone()
    }

    /// The method and the template of the operation that a client calls `id`.
    pub fn of_id(&self, id: &str) -> Option<(Text, Text)> {
        self.by_id.get(&id_key(id)).cloned()
    }

    /// `target` is that of a request line.
    pub fn find(&self, method: &str, target: &str) -> Option<Match> {
        let (template, other_base) = self.template(method, target)?;
        let key = (template, method);
        let index = self.list.binary_search_by(|known| (&known.path, &*known.method).cmp(&key));
        Some(Match { index: index.ok()?, other_base: other_base.map(Text::new) })
    }

    /// Replaces a concrete path with its template, even if the schema has no such method for it.
    pub fn make_template(&self, method: &str, path: &mut Text) {
        if self.list.binary_search_by(|known| known.path.cmp(path)).is_err()
            && let Some((template, _)) =
                self.template(method, path).or_else(|| self.template("", path))
        {
            *path = template.clone();
        }
    }

    fn template<'t>(&self, method: &str, target: &'t str) -> Option<(&Text, Option<&'t str>)> {
        let path = Some(path_of(target)).filter(|path| path.starts_with('/'))?;
        let behind_stated_base = self.bases.iter().find_map(|base| {
            let rest =
                path.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            self.templates.find(method, rest).filter(|found| base_before(found, rest).is_empty())
        });
        behind_stated_base.map(|template| (template, None)).or_else(|| {
            let template = self.templates.find(method, path)?;
            Some((template, Some(base_before(template, path))))
        })
    }
}

/// What [`Templates::find`] skipped of `path` to reach the first segment of `template`.
fn base_before<'p>(template: &str, path: &'p str) -> &'p str {
    let first = template.split('/').nth(1).unwrap_or_default();
    if first.is_empty() || first.contains('{') {
        return "";
    }
    let is_first_segment = |at: &usize| {
        let after = path[at + 1..].strip_prefix(first);
        after.is_some_and(|after| after.is_empty() || after.starts_with('/'))
    };
    let at = memchr::memchr_iter(b'/', path.as_bytes()).find(is_first_segment);
    &path[..at.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_paths_become_the_schemas_templates() {
        let listed = [("/a/{id}", "GET"), ("/a/new", "POST"), ("/b/:name#search", "GET")];
        let operations = SchemaOperations::new(Schema {
            operations: listed.map(|(path, method)| (path.into(), method.into())).into(),
            bases: ["/api".into()].into(),
            ..Schema::default()
        });
        for (method, given, wanted) in [
            ("GET", "/api/a/7?x=1", "/a/{id}"),
            ("GET", "/api/a/{other}", "/a/{id}"),
            ("TRACE", "/a/7", "/a/{id}"),
            ("GET", "/a/new", "/a/new"),
            ("", "http://shop/api/b/rice", "/b/{name}"),
            ("GET", "/unknown/7", "/unknown/7"),
        ] {
            let mut path = given.into();
            operations.make_template(method, &mut path);
            assert_eq!(path, wanted);
        }
        assert!(operations.find("GET", "/api/b/rice").is_some());
    }
}
