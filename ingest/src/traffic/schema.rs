//! The operations and base paths of a Swagger 2 or OpenAPI 3 schema.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use wafp_formats::{METHODS, Text, server_path};

use super::outline;
use crate::input::{Problems, RunPath};

/// A longer chain of `$ref`s is taken for a cycle.
const MAX_REFERENCES: usize = 16;

#[derive(Default)]
pub struct Schema {
    /// Template, and method in upper case.
    pub operations: BTreeSet<(String, String)>,
    /// Each is empty, or begins with a slash and ends without one.
    pub bases: BTreeSet<String>,
    /// The method and template of each [`id_key`].
    pub by_id: BTreeMap<String, (Text, Text)>,
}

/// `bytes` are those of `file`.
pub fn parse(file: &RunPath, bytes: &[u8], problems: &mut Problems) -> Option<Schema> {
    let root = problems.check(file, outline::parse(bytes))?;
    let Some(paths) = root["paths"].as_object() else {
        problems.add(file, "it has no `paths`, so no operations are known");
        return None;
    };
    let mut schema = Schema::default();
    schema.bases.extend(server_path(&json!({"url": root["basePath"]})));
    schema.add_servers(&root["servers"]);
    for (template, item) in paths.iter().filter(|(key, _)| !key.starts_with("x-")) {
        problems.check(format_args!("{file}, {template}"), schema.add_path(&root, template, item));
    }
    if schema.bases.is_empty() {
        schema.bases.insert(String::new());
    }
    Some(schema)
}

/// Clients make an identifier of an operation's id, or of its method and path if it has none.
pub fn id_key(id: &str) -> String {
    id.replace(|c: char| !c.is_alphanumeric(), "")
}

impl Schema {
    fn add_path<'a>(
        &mut self,
        root: &'a Value,
        template: &str,
        mut item: &'a Value,
    ) -> Result<(), String> {
        for _ in 0..MAX_REFERENCES {
            self.add_servers(&item["servers"]);
            for method in METHODS.into_iter().filter(|method| item[method].is_object()) {
                self.add_servers(&item[method]["servers"]);
                self.operations.insert((template.to_owned(), method.to_uppercase()));
                let unnamed = format!("{method}{template}");
                let id = id_key(item[method]["operationId"].as_str().unwrap_or(&unnamed));
                self.by_id.insert(id, (method.to_uppercase().into(), template.into()));
            }
            let Some(reference) = item["$ref"].as_str() else { return Ok(()) };
            let pointer = reference.strip_prefix('#').map(percent_decode_str);
            item =
                pointer.and_then(|pointer| root.pointer(&pointer.decode_utf8_lossy())).ok_or_else(
                    || format!("{reference} is not in this file, so its operations are unknown"),
                )?;
        }
        Err("its `$ref`s go round in a circle".into())
    }

    fn add_servers(&mut self, servers: &Value) {
        self.bases.extend(servers.as_array().into_iter().flatten().filter_map(server_path));
    }
}
