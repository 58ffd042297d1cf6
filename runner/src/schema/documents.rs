//! Fetches a schema's files, each of them once.

use std::collections::HashMap;

use url::Url;

use super::node::Node;
use crate::{Endpoint, http};

const MAX_DOCUMENTS: usize = 10_000;

pub struct Documents<'a> {
    endpoint: &'a Endpoint,
    /// Where the schema itself is.
    pub root: Url,
    known: HashMap<Url, Node>,
}

impl<'a> Documents<'a> {
    /// Also returns the schema itself.
    pub async fn open(endpoint: &'a Endpoint) -> Result<(Self, Node), String> {
        let mut root = match Url::parse(&endpoint.schema) {
            Ok(url) if url.has_host() => url,
            _ => {
                let path = std::path::absolute(&endpoint.schema).map_err(|it| it.to_string())?;
                Url::from_file_path(path).map_err(|()| "this is no file's path")?
            }
        };
        root.set_fragment(None);
        // After a redirect, references are relative to where it led.
        let (root, bytes) = fetch(root, endpoint).await?;
        // Joining takes out the `..` of a path, as it does in every reference.
        let root = Url::parse(root.as_str()).map_err(|error| error.to_string())?;
        let schema = Node::parse(&bytes)?;
        let known = [(root.clone(), schema.clone())].into();
        Ok((Self { endpoint, root, known }, schema))
    }

    /// A copy of what `reference` points at.
    pub async fn resolve(&mut self, reference: &Url) -> Result<Node, String> {
        let url = document_of(reference);
        if !self.known.contains_key(&url) {
            self.check_allowed(&url)?;
            let (_, bytes) = fetch(url.clone(), self.endpoint).await?;
            self.known.insert(url.clone(), Node::parse(&bytes)?);
        }
        let found = self.known[&url].at(reference.fragment().unwrap_or_default());
        found.cloned().ok_or_else(|| "that file has nothing there".into())
    }

    /// A schema is foreign data. It may not send us to other hosts, and one that was downloaded
    /// may not have us read this machine's files.
    fn check_allowed(&self, url: &Url) -> Result<(), String> {
        let is_beside_root = match url.scheme() {
            "file" => self.root.scheme() == "file" && !url.has_host(),
            _ => url.origin() == self.root.origin(),
        };
        if !is_beside_root && url.origin() != self.endpoint.base_url.origin() {
            return Err(
                "it leads away from the schema's own place and from the target; save that \
                file beside the schema, and refer to it there"
                    .into(),
            );
        }
        if self.known.len() >= MAX_DOCUMENTS {
            return Err(format!("the schema has more than {MAX_DOCUMENTS} files"));
        }
        Ok(())
    }
}

pub fn document_of(reference: &Url) -> Url {
    let mut document = reference.clone();
    document.set_fragment(None);
    document
}

/// Where the file turned out to be, and its content.
async fn fetch(url: Url, endpoint: &Endpoint) -> Result<(Url, Vec<u8>), String> {
    if url.scheme() == "file" {
        let path = url.to_file_path().map_err(|()| "this is no file's path")?;
        return Ok((url, std::fs::read(path).map_err(|error| error.to_string())?));
    }
    let client = http::client(&url, endpoint.skip_ssl_verify, true)?;
    // The target's credentials go to the target alone.
    let is_target = url.origin() == endpoint.base_url.origin();
    let mut request = client.get(url);
    if is_target {
        request = endpoint.authorize(request);
    }
    let answer = request.send().await.map_err(http::describe)?;
    if !answer.status().is_success() {
        return Err(format!("the answer is {}", answer.status()));
    }
    Ok((answer.url().clone(), http::read_body(answer).await?))
}
