//! Writes the ids of a target's prepared data into its schema, as examples of parameters.

use serde_json::Value;

use super::exclude::{Operation, Selector, operations};
use super::node::{Node, Object};

/// A longer chain of references than this is assumed to be a cycle.
const MAX_REFERENCES: usize = 16;

#[derive(Clone, Debug)]
pub struct Example {
    /// The operations that it is for, named as in `exclude`. Otherwise it is for all.
    pub operations: Option<String>,
    pub parameter: String,
    pub value: Value,
}

/// Of two examples for one parameter, the later one stays. An example that fits no parameter is an
/// error, since a fuzzer would never see the data that it names.
pub fn apply(examples: &[Example], schema: &mut Node) -> Result<(), String> {
    let all = schema.get("paths").and_then(Node::object).map(operations).unwrap_or_default();
    for example in examples {
        let selected = match &example.operations {
            Some(text) => Selector::new(text)?.select(&all),
            None => all.iter().collect(),
        };
        let mut is_used = false;
        for operation in selected {
            is_used |= add(example, operation, schema).is_some();
        }
        if !is_used {
            let scope = example.operations.as_ref().map(|text| format!(" in `{text}`"));
            let (name, scope) = (&example.parameter, scope.unwrap_or_default());
            return Err(format!("it has no parameter `{name}`{scope} to take the example"));
        }
    }
    Ok(())
}

/// The operation gets its own copy of the parameter, since others may share the original.
fn add(example: &Example, operation: &Operation, schema: &mut Node) -> Option<()> {
    let item = schema.get("paths")?.get(&operation.path)?;
    let own = find(item.get(&operation.method)?, &example.parameter, schema);
    let own_index = own.map(|(index, _)| index);
    let (_, parameter) = own.or_else(|| find(item, &example.parameter, schema))?;
    let copy = with_example(parameter, &example.value, schema)?;

    let item = schema.section("paths")?.section(&operation.path)?;
    let fields = item.section(&operation.method)?.object_mut()?;
    let list = fields.entry("parameters".into()).or_insert(Node::Array(Vec::new()));
    let Node::Array(parameters) = list else { return None };
    match own_index {
        Some(index) => parameters[index] = copy,
        None => parameters.push(copy),
    }
    Some(())
}

/// The parameter of that name that a path or an operation lists, and its place in the list.
fn find<'a>(owner: &'a Node, name: &str, schema: &'a Node) -> Option<(usize, &'a Node)> {
    let Node::Array(parameters) = owner.get("parameters")? else { return None };
    let parameters = parameters.iter().map(|parameter| resolve(parameter, schema)).enumerate();
    let has =
        |node: &Node, key, value| node.get(key).and_then(Node::text).as_deref() == Some(value);
    let named = parameters.filter(|(_, it)| has(it, "name", name) && !has(it, "in", "body"));
    // If a query parameter has the same name, the path parameter is preferred, since it selects the
    // data.
    named.min_by_key(|(_, parameter)| !has(parameter, "in", "path"))
}

fn resolve<'a>(mut node: &'a Node, schema: &'a Node) -> &'a Node {
    for _ in 0..MAX_REFERENCES {
        let reference = node.get("$ref").and_then(Node::text);
        match reference.and_then(|reference| schema.at(reference.strip_prefix('#')?)) {
            Some(next) => node = next,
            None => break,
        }
    }
    node
}

fn with_example(parameter: &Node, value: &Value, schema: &Node) -> Option<Node> {
    let described = resolve(parameter.get("schema").unwrap_or(parameter), schema);
    let value = as_type(value, described.get("type").and_then(Node::text).as_deref());
    let mut fields: Object = parameter.object()?.clone();
    // OpenAPI 3 allows only one of `example` and `examples`.
    fields.retain(|key, _| key != "examples" && key != "x-examples");
    // Swagger 2 allows a parameter no `example`, and its tools read this extension.
    let key = if schema.get("swagger").is_some() { "x-example" } else { "example" };
    fields.insert(key.into(), Node::of(value));
    Some(Node::Object(fields))
}

/// An id that came from an answer is text, whatever the parameter's type.
fn as_type(value: &Value, kind: Option<&str>) -> Value {
    match (value, kind) {
        (Value::String(text), Some("integer" | "number")) => {
            text.parse().map_or_else(|_| value.clone(), Value::Number)
        }
        (Value::Number(number), Some("string")) => number.to_string().into(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn applied(schema: &str, examples: &[(Option<&str>, &str, Value)]) -> Result<Value, String> {
        let example = |(operations, parameter, value): &(Option<&str>, &str, Value)| Example {
            operations: operations.map(Into::into),
            parameter: parameter.to_string(),
            value: value.clone(),
        };
        let mut schema = Node::parse(schema.as_bytes()).unwrap();
        apply(&Vec::from_iter(examples.iter().map(example)), &mut schema)?;
        Ok(serde_json::to_value(schema).unwrap())
    }

    const SHOP: &str = "
openapi: 3.0.3
components:
  parameters:
    id: {name: id, in: path, schema: {type: integer}, examples: {old: {value: 9}}}
paths:
  /carts/{id}:
    parameters: [$ref: '#/components/parameters/id']
    get: {}
  /items/{id}:
    get:
      parameters: [{name: id, in: query}, $ref: '#/components/parameters/id']
";

    #[test]
    fn operations_that_share_a_parameter_get_their_own_examples_in_its_type() {
        let examples = [(None, "id", json!("1")), (Some("/items/"), "id", json!(2))];
        let paths = &applied(SHOP, &examples).unwrap()["paths"];
        let id = |example: u8| json!({"name": "id", "in": "path", "schema": {"type": "integer"}, "example": example});
        assert_eq!(paths["/carts/{id}"]["get"]["parameters"], json!([id(1)]));
        let query = json!({"name": "id", "in": "query"});
        assert_eq!(paths["/items/{id}"]["get"]["parameters"], json!([query, id(2)]));
    }

    #[test]
    fn swagger_gets_the_extension() {
        let schema =
            "{swagger: '2.0', paths: {/a: {get: {parameters: [{name: b, type: string}]}}}}";
        let schema = applied(&format!("---\n{schema}"), &[(None, "b", json!(7))]).unwrap();
        assert_eq!(schema["paths"]["/a"]["get"]["parameters"][0]["x-example"], "7");
    }

    #[test]
    fn an_example_that_fits_nothing_is_an_error() {
        let message = applied(SHOP, &[(Some("/users"), "id", json!(1))]).unwrap_err();
        assert_eq!(message, "it has no parameter `id` in `/users` to take the example");
    }
}
