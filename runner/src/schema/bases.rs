//! Operations that have a base path of their own, from the `servers` of their path or themselves.
//!
//! A fuzzer that is given a base URL sends every request there, whatever such `servers` say. So
//! the base paths become part of the operations' paths, and the fuzzer gets the prefix that they
//! all share.

use std::collections::HashMap;

use serde_json::Value;
use wafp_formats::{METHODS, server_path};

use super::node::{Node, Object, steps};
use super::pointer_step;

/// The base paths of a list of `servers`, each without a slash at its end.
pub fn of_servers(servers: Option<&Node>) -> Vec<String> {
    let servers = serde_json::to_value(servers).unwrap_or(Value::Null);
    let paths = servers.as_array().into_iter().flatten().filter_map(server_path);
    // A variable without a default leaves the path unknown.
    paths.filter(|path| !path.contains('{')).collect()
}

/// Returns the shared prefix. `usual` is where the target serves the operations that have no
/// `servers` of their own.
pub fn fold_into_paths(schema: &mut Node, usual: &str) -> String {
    let stated = of_servers(schema.get("servers"));
    let Some(paths) = schema.section("paths").and_then(Node::object_mut) else {
        return usual.into();
    };
    let mut bases = HashMap::new();
    for (path, item) in paths.iter() {
        for method in METHODS {
            let Some(operation) = item.get(method) else { continue };
            let mut own = of_servers(operation.get("servers"));
            if own.is_empty() {
                own = of_servers(item.get("servers"));
            }
            bases.insert((path.clone(), method.to_owned()), served_at(&own, &stated, usual));
        }
    }
    if bases.values().all(|base| base == usual) {
        return usual.into();
    }
    let mut shared = usual;
    while !bases.values().all(|base| below(base, shared).is_some()) {
        shared = shared.rsplit_once('/').unwrap_or_default().0;
    }
    let new_path = |path: &str, method: &str| {
        let base = bases.get(&(path.to_owned(), method.to_owned()))?;
        Some(format!("{}{path}", &base[shared.len()..]))
    };
    *paths = moved(paths, new_path);

    // A link can name its operation by where that stands.
    schema.for_each_object(&mut |link| {
        if let Some(reference) = link.get("operationRef").and_then(Node::text)
            && let Some(fragment) = reference.strip_prefix('#')
            && let [_, path, method] = &steps(fragment)[..]
            && let Some(path) = new_path(path, method)
        {
            link["operationRef"] = Node::of(format!("#/paths/{}/{method}", pointer_step(&path)));
        }
    });
    shared.into()
}

/// The path at which the target serves an operation whose `own` servers have these paths. The
/// target's base URL may differ from the one `stated` at the schema's root. A path below the stated
/// one then moves to the same place below the real one.
fn served_at(own: &[String], stated: &[String], usual: &str) -> String {
    let is_usual = |base: &String| base == usual || stated.contains(base);
    let Some(first) = own.first().filter(|_| !own.iter().any(is_usual)) else {
        return usual.into();
    };
    let mut roots = stated.iter().filter(|root| !root.is_empty());
    roots.find_map(|root| below(first, root)).map_or(first.clone(), |rest| format!("{usual}{rest}"))
}

/// The rest of `path`, if it begins with the whole segments of `prefix`.
fn below<'p>(path: &'p str, prefix: &str) -> Option<&'p str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Puts each operation under its new path. Two paths can become one, so the parameters that a
/// path had for all its operations go with each of them.
fn moved(paths: &Object, new_path: impl Fn(&str, &str) -> Option<String>) -> Object {
    let mut moved = Object::new();
    for (path, item) in paths {
        for (method, operation) in item.object().into_iter().flatten() {
            let Some(path) = new_path(path, method) else { continue };
            let mut operation = operation.clone();
            inherit_parameters(&mut operation, item);
            let new_item = moved.entry(path).or_insert(Node::Object(Object::new()));
            new_item.object_mut().expect("made as one").entry(method.clone()).or_insert(operation);
        }
    }
    moved
}

fn inherit_parameters(operation: &mut Node, item: &Node) {
    let (Some(Node::Array(inherited)), Node::Object(operation)) =
        (item.get("parameters"), operation)
    else {
        return;
    };
    let own = operation.entry("parameters".into()).or_insert(Node::Array(Vec::new()));
    let Node::Array(own) = own else { return };
    let identity = |parameter: &Node| ["name", "in", "$ref"].map(|key| parameter.get(key)?.text());
    for parameter in inherited {
        if !own.iter().any(|it| identity(it) == identity(parameter)) {
            own.push(parameter.clone());
        }
    }
}
