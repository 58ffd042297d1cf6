use std::fs;
use std::sync::{Arc, Mutex};

use hyper::StatusCode;
use serde_json::Value;
use tokio::net::TcpListener;

use super::*;
use crate::http;

fn endpoint(schema: String, base_url: &str) -> Endpoint {
    let base_url = base_url.parse().unwrap();
    Endpoint { base_url, schema, headers: Vec::new(), host: None, skip_ssl_verify: false }
}

/// The first of `files` is the schema, and the target's base path is `/v1`.
async fn load(files: &[(&str, &str)], exclude: &[&str]) -> Result<Schema, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let schema = folder.path().join(files[0].0).display().to_string();
    let exclude = Vec::from_iter(exclude.iter().map(|entry| entry.to_string()));
    Schema::prepare(&endpoint(schema, "http://127.0.0.1:8/v1/"), &exclude, &[]).await
}

fn aimed(schema: Schema) -> String {
    let relay = format!("http://127.0.0.1:9{}/", schema.shared_base()).parse().unwrap();
    String::from_utf8(schema.aimed_at(&relay)).unwrap()
}

async fn aimed_json(files: &[(&str, &str)]) -> Value {
    serde_json::from_str(&aimed(load(files, &[]).await.unwrap())).unwrap()
}

fn operations(schema: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for (path, item) in schema["paths"].as_object().unwrap() {
        all.extend(item.as_object().unwrap().keys().map(|method| format!("{method} {path}")));
    }
    all
}

#[tokio::test]
async fn swagger_names_only_the_relay_and_keeps_its_order_and_numbers() {
    let text = "\u{feff}{\"swagger\":\"2.0\",\t\"host\":\"example.org\",\"paths\":{\
        \"/z\":{\"get\":{\"schemes\":[\"https\"],\"x\":18446744073709551616}},\"/a\":{}}}";
    assert_eq!(
        aimed(load(&[("a.json", text)], &[]).await.unwrap()),
        r#"{"swagger":"2.0","host":"127.0.0.1:9","paths":{"/z":{"get":{"x":18446744073709551616}},"/a":{}},"basePath":"/v1","schemes":["http"]}"#
    );
}

#[tokio::test]
async fn yaml_becomes_json_without_its_servers_and_infinite_bounds() {
    let text = "
openapi: 3.1.0
servers: [{url: 'https://example.org/api/'}]
paths:
  /z:
    servers: [{url: 'https://other.example.org/api'}]
    get:
      responses: {200: {enum: [no, '1', 1], minimum: 0, maximum: .inf}}
";
    let schema = load(&[("a.yaml", text)], &[]).await.unwrap();
    assert_eq!(schema.base_path().unwrap(), "/api");
    assert_eq!(
        aimed(schema),
        r#"{"openapi":"3.1.0","servers":[{"url":"http://127.0.0.1:9/v1"}],"paths":{"/z":{"get":{"responses":{"200":{"enum":["no","1",1],"minimum":0}}}}}}"#
    );
}

#[tokio::test]
async fn what_is_no_schema_is_refused() {
    for text in ["", "plain text", "<html>", "{\"a\": 1}", "{\"openapi\": ", "a: [", "[]"] {
        assert!(load(&[("a", text)], &[]).await.is_err(), "{text}");
    }
}

#[tokio::test]
async fn a_schema_in_several_files_becomes_one() {
    let root = "
openapi: 3.0.3
paths:
  /pets: {$ref: paths/pets.yaml}
components:
  schemas:
    Animal: {$ref: 'my models/pet.yaml'}
    Error: {type: string}
";
    let pets = "
post:
  parameters: [{$ref: '../common.json#/limit'}]
  requestBody: {content: {application/json: {schema: {$ref: '../my models/pet.yaml'}}}}
  responses: {default: {$ref: '../common.json#/failure'}}
";
    let pet = "
example: {$ref: not-a-file}
discriminator: {mapping: {young: pet.yaml, plain: Error}}
properties:
  default: {$ref: '#'}
  trouble: {$ref: '../api.yaml#/components/schemas/Error'}
";
    let common = r##"{"limit": {"name": "limit", "in": "query"}, "Error": {"type": "object"},
        "failure": {"content": {"*/*": {"schema": {"$ref": "#/Error"}}}}}"##;
    let schema = aimed_json(&[
        ("api.yaml", root),
        ("paths/pets.yaml", pets),
        ("my models/pet.yaml", pet),
        ("common.json", common),
    ])
    .await;

    let model = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let post = json!({
        "parameters": [{"name": "limit", "in": "query"}],
        "requestBody": {"content": {"application/json": {"schema": model("Animal")}}},
        "responses": {"default": {"content": {"*/*": {"schema": model("Error2")}}}},
    });
    assert_eq!(schema["paths"], json!({"/pets": {"post": post}}));
    let animal = json!({
        "example": {"$ref": "not-a-file"},
        "discriminator": {"mapping": {"young": "#/components/schemas/Animal", "plain": "Error"}},
        "properties": {"default": model("Animal"), "trouble": model("Error")},
    });
    assert_eq!(
        schema["components"]["schemas"],
        json!({"Animal": animal, "Error": {"type": "string"}, "Error2": {"type": "object"}})
    );
}

#[tokio::test]
async fn a_reference_that_cannot_be_followed_is_named() {
    for (reference, cause) in [
        ("gone.yaml", "`$ref` gone.yaml: No such file"),
        ("b.yaml#/nothing", "that file has nothing there"),
        ("b.yaml#/circle", "go round in a circle"),
        ("http://127.0.0.1:7/b.yaml", "leads away"),
    ] {
        let root = format!("swagger: '2.0'\npaths: {{/a: {{$ref: '{reference}'}}}}");
        let files = [("a.yaml", root.as_str()), ("b.yaml", "circle: {$ref: '#/circle'}")];
        let error = load(&files, &[]).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_served_schema_has_its_files_fetched_once_with_credentials_and_none_from_disk() {
    let on_disk = tempfile::NamedTempFile::new().unwrap();
    fs::write(&on_disk, "get: {}").unwrap();
    let on_disk = Url::from_file_path(on_disk.path()).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let _server = http::serve(listener, move |request| {
        assert_eq!(request.headers()["x-key"], "k");
        log.lock().unwrap().push(request.uri().path().to_owned());
        let body = match request.uri().path() {
            "/doc/api" => "swagger: '2.0'\npaths: {/a: {$ref: item}, /b: {$ref: item}}".into(),
            "/doc/item" => "get: {}".into(),
            _ => format!("swagger: '2.0'\npaths: {{/a: {{$ref: '{on_disk}'}}}}"),
        };
        std::future::ready((StatusCode::OK, body.into()))
    });
    let mut endpoint = endpoint(format!("{origin}/doc/api"), &origin);
    endpoint.headers.push("X-Key: k".parse().unwrap());

    let schema = aimed(Schema::prepare(&endpoint, &[], &[]).await.unwrap());
    assert_eq!(operations(&serde_json::from_str(&schema).unwrap()), ["get /a", "get /b"]);
    assert_eq!(*asked.lock().unwrap(), ["/doc/api", "/doc/item"]);

    endpoint.schema = format!("{origin}/local");
    assert!(Schema::prepare(&endpoint, &[], &[]).await.unwrap_err().contains("leads away"));
}

#[tokio::test]
async fn base_paths_of_paths_and_operations_become_part_of_the_paths() {
    let text = "
openapi: 3.0.3
servers: [{url: 'https://example.org/v1'}]
paths:
  /plain:
    get:
      parameters: [{$ref: '#/paths/~1items~1{id}/parameters/0'}]
      responses: {200: {links: {next: {operationRef: '#/paths/~1items~1{id}/get'}}}}
  /items/{id}:
    servers: [{url: 'https://example.org/{version}', variables: {version: {default: v2}}}]
    parameters: [{name: id, in: path}]
    get: {}
    delete: {servers: [{url: /v1/admin/}]}
";
    let schema = aimed_json(&[("a.yaml", text)]).await;
    assert_eq!(schema["servers"], json!([{"url": "http://127.0.0.1:9"}]));
    assert_eq!(
        operations(&schema),
        ["delete /v1/admin/items/{id}", "get /v1/plain", "get /v2/items/{id}"]
    );
    let (paths, id) = (&schema["paths"], json!([{"name": "id", "in": "path"}]));
    assert_eq!(paths["/v1/admin/items/{id}"]["delete"], json!({"parameters": id}));
    let plain = &paths["/v1/plain"]["get"];
    assert_eq!(plain["parameters"], id);
    let link = &plain["responses"]["200"]["links"]["next"];
    assert_eq!(link["operationRef"], "#/paths/~1v2~1items~1{id}/get");
}

#[tokio::test]
async fn a_base_path_below_the_stated_one_moves_with_the_targets() {
    let text = "openapi: 3.0.3\nservers: [{url: /api}]\n\
        paths: {/a: {get: {}}, /b: {servers: [{url: /api/beta}], get: {}}}";
    let schema = aimed_json(&[("a.yaml", text)]).await;
    assert_eq!(schema["servers"][0]["url"], "http://127.0.0.1:9/v1");
    assert_eq!(operations(&schema), ["get /a", "get /beta/b"]);
}

const USERS: &str = "
openapi: 3.1.0
paths:
  /users: {get: {}, post: {}}
  /users/{id}: {get: {}, delete: {}}
  /users/{id}/hooks: {delete: {}}
";

#[tokio::test]
async fn exclude_takes_names_and_patterns() {
    let all = operations(&aimed_json(&[("a.yaml", USERS)]).await);
    for (entries, excluded) in [
        (&["/users"][..], &["get /users", "post /users"][..]),
        (&["delete /users/{id}"], &["delete /users/{id}"]),
        (&["hooks", "/users/{id}/hooks"], &["delete /users/{id}/hooks"]),
        (&[r"DELETE /users/\{id\}$"], &["delete /users/{id}"]),
        (&["DELETE /users/{id}.*"], &["delete /users/{id}", "delete /users/{id}/hooks"]),
        (&["(POST|PATCH) /users"], &["post /users"]),
    ] {
        let schema = aimed(load(&[("a.yaml", USERS)], entries).await.unwrap());
        let left = operations(&serde_json::from_str(&schema).unwrap());
        let gone = Vec::from_iter(all.iter().filter(|it| !left.contains(it)).map(String::as_str));
        assert_eq!(gone, excluded, "{entries:?}");
    }
}

#[test]
fn a_mistake_in_exclude_shows_before_the_target_starts() {
    for (entry, file, cause) in [
        ("(POST /users", None, "is not a regular expression: unclosed group"),
        ("POTS /users", None, "`POTS` in `POTS /users` is no HTTP method"),
        ("hooks|", None, "would exclude every operation"),
        ("PUT /users", Some(USERS), "it has no `PUT /users` to exclude"),
        ("users", Some(USERS), "leaves none of its operations"),
    ] {
        let error = check_exclusions(&[entry.into()], file).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(check_exclusions(&["PUT /users".into()], None), Ok(()));
}
