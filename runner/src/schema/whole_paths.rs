//! The schema for a tool that is told only a host and a port, and so knows no base path.

use serde_json::json;
use url::Url;

use super::node::Node;
use super::pointer_step;

/// Moves the path of `base_url` into each path of `schema`, which is aimed at that URL.
pub fn with_whole_paths(schema: &[u8], base_url: &Url) -> Vec<u8> {
    let base = base_url.path().trim_end_matches('/');
    let mut schema = Node::parse(schema).expect("we wrote it");
    let new_start = format!("#/paths/{}~1", pointer_step(base));
    schema.for_each_object(&mut |object| {
        for key in ["$ref", "operationRef"] {
            if let Some(reference) = object.get(key).and_then(Node::text)
                && let Some(rest) = reference.strip_prefix("#/paths/~1")
            {
                object[key] = Node::of(format!("{new_start}{rest}"));
            }
        }
    });
    let root = schema.object_mut().expect("a schema is an object");
    if let Some(paths) = root.get_mut("paths").and_then(Node::object_mut) {
        // A key that is no path is an extension.
        let whole = |key: String| if key.starts_with('/') { format!("{base}{key}") } else { key };
        *paths = paths.drain(..).map(|(key, item)| (whole(key), item)).collect();
    }
    if root.contains_key("swagger") {
        root.insert("basePath".into(), Node::of("/"));
    } else {
        let origin = base_url.origin().ascii_serialization();
        root.insert("servers".into(), Node::of(json!([{"url": origin}])));
    }
    serde_json::to_vec_pretty(root).expect("text and JSON")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn moved(schema: Value, base_url: &str) -> Value {
        let bytes = with_whole_paths(schema.to_string().as_bytes(), &base_url.parse().unwrap());
        serde_json::from_slice(&bytes).unwrap()
    }

    #[test]
    fn references_follow_their_paths() {
        let schema = json!({"openapi": "3.0.3", "paths": {
            "/a": {"get": {"operationRef": "#/paths/~1b/get"}},
            "/b": {"$ref": "#/paths/~1a"},
            "x-note": {"$ref": "#/components/schemas/A"},
        }});
        let expected = json!({"openapi": "3.0.3", "servers": [{"url": "http://relay:1"}], "paths": {
            "/api/v1/a": {"get": {"operationRef": "#/paths/~1api~1v1~1b/get"}},
            "/api/v1/b": {"$ref": "#/paths/~1api~1v1~1a"},
            "x-note": {"$ref": "#/components/schemas/A"},
        }});
        assert_eq!(moved(schema, "http://relay:1/api/v1"), expected);
    }

    #[test]
    fn swagger_keeps_no_base_path() {
        let schema =
            |base, path: &str| json!({"swagger": "2.0", "basePath": base, "paths": {path: {}}});
        assert_eq!(moved(schema("/v1", "/a"), "http://relay:1/v1"), schema("/", "/v1/a"));
        assert_eq!(moved(schema("/", "/a"), "http://relay:1/"), schema("/", "/a"));
    }
}
