//! Leaves a schema only the ways to authenticate that its target's entry names. A fuzzer makes up
//! values for the others, and a service may refuse those even beside good credentials.

use wafp_formats::METHODS;

use super::node::{Node, Object};

pub fn keep_only(names: &[String], root: &mut Object) -> Result<(), String> {
    let schemes = if root.contains_key("swagger") {
        root.get_mut("securityDefinitions")
    } else {
        let components = root.get_mut("components").and_then(Node::object_mut);
        components.and_then(|components| components.get_mut("securitySchemes"))
    };
    let mut none = Object::new();
    let schemes = schemes.and_then(Node::object_mut).unwrap_or(&mut none);
    if let Some(name) = names.iter().find(|name| !schemes.contains_key(*name)) {
        let known = Vec::from_iter(schemes.keys().map(String::as_str)).join(", ");
        return Err(format!("it has no security scheme `{name}`, only [{known}]"));
    }
    schemes.retain(|name, _| names.contains(name));

    keep_requirements(names, root);
    let paths = root.get_mut("paths").and_then(Node::object_mut);
    for item in paths.into_iter().flat_map(Object::values_mut).filter_map(Node::object_mut) {
        for method in METHODS {
            if let Some(operation) = item.get_mut(method).and_then(Node::object_mut) {
                keep_requirements(names, operation);
            }
        }
    }
    Ok(())
}

/// Each requirement is one alternative, and needs all the schemes that it names.
fn keep_requirements(names: &[String], owner: &mut Object) {
    if let Some(Node::Array(requirements)) = owner.get_mut("security") {
        let is_met = |schemes: &Object| schemes.keys().all(|scheme| names.contains(scheme));
        requirements.retain(|requirement| requirement.object().is_some_and(is_met));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_schemes_go_with_the_requirements_that_need_them() {
        let text = "
openapi: 3.0.3
security: [token: [], sudo: []]
components: {securitySchemes: {token: {}, sudo: {}}}
paths: {/a: {get: {security: [{token: [], sudo: []}, {}]}}}";
        let mut schema = Node::parse(text.as_bytes()).unwrap();
        let root = schema.object_mut().unwrap();
        let message = keep_only(&["key".into()], root).unwrap_err();
        assert_eq!(message, "it has no security scheme `key`, only [token, sudo]");

        keep_only(&["token".into()], root).unwrap();
        let schema = serde_json::to_value(schema).unwrap();
        assert_eq!(schema["components"]["securitySchemes"], json!({"token": {}}));
        assert_eq!(schema["security"], json!([{"token": []}]));
        assert_eq!(schema["paths"]["/a"]["get"]["security"], json!([{}]));
    }
}
