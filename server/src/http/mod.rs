//! The web side: one route that GitHub writes to, and three to read.

mod access;
mod webhook;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, spawn_blocking};

pub use access::Access;
pub use webhook::Webhook;

use crate::page;
use crate::repo::Repo;
use crate::view::Overview;

const MAX_CONNECTIONS: usize = 512;
/// For a request's head, and again for its body. GitHub itself gives up after ten seconds.
const PATIENCE: Duration = Duration::from_secs(15);
/// For a whole connection, so that one whose client never reads does not keep its place.
const LIFETIME: Duration = Duration::from_secs(300);
const HTML: &str = "text/html; charset=utf-8";

type Response = hyper::Response<Full<Bytes>>;

pub struct Site {
    pub repos: Vec<Arc<Repo>>,
    pub access: Access,
    pub webhook: Webhook,
}

impl Site {
    /// Answers until it is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).keep_alive(false);
        let mut open = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept(), if open.len() < MAX_CONNECTIONS => accepted,
                Some(_) = open.join_next() => continue,
            };
            let Ok((stream, _)) = accepted else {
                // Out of file descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let site = self.clone();
            let service = service_fn(move |request| site.clone().answer(request));
            let connection = http.serve_connection(TokioIo::new(stream), service);
            open.spawn(tokio::time::timeout(LIFETIME, connection));
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let path = request.uri().path().trim_end_matches('/');
        Ok(match (request.method(), path) {
            (&Method::POST, "/webhook") => self.webhook.answer(request, &self.repos).await,
            (_, "/webhook") => only("POST"),
            (&Method::GET | &Method::HEAD, _) => match self.access.refusal(request.headers()) {
                Some(refusal) => refusal,
                // A long page must hold up neither deliveries nor a run's relay.
                None => spawn_blocking(move || self.read(request.uri()))
                    .await
                    .unwrap_or_else(|error| text(StatusCode::INTERNAL_SERVER_ERROR, error)),
            },
            _ => only("GET, HEAD"),
        })
    }

    fn read(&self, uri: &Uri) -> Response {
        let path = uri.path().trim_end_matches('/');
        let found = match path {
            "" => {
                let known = uri.query().and_then(|query| query.strip_prefix("known="));
                Some((HTML, page::render(&Overview::of(&self.repos, known)).into_bytes()))
            }
            "/get_errors" => {
                let json = serde_json::to_vec_pretty(&Overview::of(&self.repos, None));
                Some(("application/json", json.expect("plain data")))
            }
            _ => self.report(path).map(|page| (HTML, page)),
        };
        match found {
            Some((kind, body)) => respond(StatusCode::OK, kind, body),
            None => text(StatusCode::NOT_FOUND, "there is no such page"),
        }
    }

    fn report(&self, path: &str) -> Option<Vec<u8>> {
        let key = path.strip_prefix("/report/")?;
        let repo = self.repos.iter().find(|repo| repo.config.key == key)?;
        std::fs::read(repo.store.report().join("index.html")).ok()
    }
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let head = hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::X_FRAME_OPTIONS, "DENY");
    head.body(Full::new(body.into())).expect("a valid head")
}

fn text(status: StatusCode, sentence: impl std::fmt::Display) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{sentence}\n"))
}

fn with_header(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

fn only(methods: &'static str) -> Response {
    let refusal = text(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes {methods}"));
    with_header(refusal, header::ALLOW, methods)
}
