//! The engine's API, which streams a container's output and tells what it uses.

use std::time::Duration;

use futures_util::future::try_join_all;
use reqwest::{Client, Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::form_urlencoded::byte_serialize;

use super::docker;
use crate::{Error, http};

/// In the order in which they can be removed.
const KINDS: [&str; 3] = ["containers", "networks", "volumes"];

/// An engine that takes longer over an answer is stuck.
const PATIENCE: Duration = Duration::from_secs(120);

/// Connects to the engine that `docker` and Compose use.
async fn connect() -> Result<Client, Error> {
    let host = docker(&["context", "inspect", "--format={{.Endpoints.docker.Host}}"]).await?;
    let Some(socket) = host.strip_prefix("unix://") else {
        return Err(Error::NoDocker("Docker's engine is not behind a local socket".into()));
    };
    let builder = http::builder().danger_accept_invalid_certs(true);
    #[cfg(unix)]
    let builder = builder.unix_socket(socket);
    builder.build().map_err(|error| Error::NoDocker(http::describe(error)))
}

pub fn failure(error: reqwest::Error) -> Error {
    Error::Engine(http::describe(error))
}

pub async fn in_time<T>(call: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
    let late = |_| Error::Engine(format!("it did not answer in {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, call).await.map_err(late)?.map_err(failure)
}

async fn body_of(answer: Response) -> Result<Value, Error> {
    Ok(serde_json::from_slice(&in_time(answer.bytes()).await?).unwrap_or_default())
}

async fn send(method: Method, path: &str, body: Option<Value>) -> Result<Response, Error> {
    static CLIENT: OnceCell<Client> = OnceCell::const_new();
    let client = CLIENT.get_or_try_init(connect).await?;
    let mut request = client.request(method.clone(), format!("http://docker/{path}"));
    if let Some(body) = body {
        request = request.header("content-type", "application/json").body(body.to_string());
    }
    let answer = in_time(request.send()).await?;
    let status = answer.status();
    if status.as_u16() < 400 || method == Method::DELETE && status == StatusCode::NOT_FOUND {
        return Ok(answer);
    }
    let body = body_of(answer).await?;
    Err(Error::Engine(body["message"].as_str().unwrap_or(status.as_str()).into()))
}

/// An answer whose body is still to come.
pub async fn stream(method: Method, path: &str) -> Result<Response, Error> {
    send(method, path, None).await
}

pub async fn get(path: &str) -> Result<Value, Error> {
    body_of(send(Method::GET, path, None).await?).await
}

pub async fn post(path: &str, body: Option<Value>) -> Result<Value, Error> {
    body_of(send(Method::POST, path, body).await?).await
}

/// Removes an object of one of [`KINDS`], with any volumes that have no name of their own.
pub async fn remove(kind: &str, id: &str) -> Result<(), Error> {
    send(Method::DELETE, &format!("{kind}/{id}?force=true&v=true"), None).await.map(drop)
}

pub async fn version() -> Result<String, Error> {
    Ok(get("version").await?["Version"].as_str().unwrap_or_default().into())
}

/// The objects of one of [`KINDS`] that have `label`, which is `key` or `key=value`.
pub async fn list(kind: &str, label: &str) -> Result<Vec<Value>, Error> {
    let filters: String =
        byte_serialize(json!({"label": [label]}).to_string().as_bytes()).collect();
    let path = if kind == "containers" { "containers/json" } else { kind };
    let answer = get(&format!("{path}?all=true&filters={filters}")).await?;
    Ok(answer.get("Volumes").unwrap_or(&answer).as_array().cloned().unwrap_or_default())
}

pub fn id_of(object: &Value) -> &str {
    object["Id"].as_str().or(object["Name"].as_str()).unwrap_or_default()
}

/// The values that the label `key` has on any object.
pub async fn label_values(key: &str) -> Result<Vec<String>, Error> {
    let objects = try_join_all(KINDS.map(|kind| list(kind, key))).await?.concat();
    Ok(objects.iter().filter_map(|object| Some(object["Labels"][key].as_str()?.into())).collect())
}

/// Removes the containers, networks and volumes that have `label`, and says how many there were.
pub async fn remove_labelled(label: &str) -> Result<usize, Error> {
    let mut count = 0;
    for kind in KINDS {
        let objects = list(kind, label).await?;
        count += objects.len();
        try_join_all(objects.iter().map(|object| remove(kind, id_of(object)))).await?;
    }
    Ok(count)
}
