//! What the runner and ingest must agree on about an API schema.

use serde_json::Value;

/// The keys of a path item that are operations.
pub const METHODS: [&str; 8] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/// The base path of an entry of `servers`, with each variable at its default. It is empty, or
/// begins with a slash and ends without one.
pub fn server_path(server: &Value) -> Option<String> {
    let mut url = server["url"].as_str()?.to_owned();
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        let default = match &variable["default"] {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => continue,
        };
        // A default that names other variables could make the URL grow without bound.
        url = url.replace(&format!("{{{name}}}"), &default.replace('{', ""));
    }
    let path = match url.split_once("//") {
        Some((_, rest)) => rest.split_once('/').unwrap_or_default().1,
        None => url.trim_start_matches('.'),
    };
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    Some(segments.flat_map(|segment| ["/", segment]).collect())
}
