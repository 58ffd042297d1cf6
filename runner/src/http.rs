//! The runner's own HTTP: a client for probes, logins and schemas, and a small server.

use std::convert::Infallible;
use std::error::Error as _;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use reqwest::redirect::Policy;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(60);

pub fn builder() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "ring is not post-quantum, but aws-lc is slow to build")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0)
}

/// A client for the origin of `url`. It uses no proxy, and follows no redirect away from there.
pub fn client(
    url: &Url,
    skip_ssl_verify: bool,
    follows_redirects: bool,
) -> Result<reqwest::Client, String> {
    let origin = url.origin();
    let policy = Policy::custom(move |attempt| {
        if follows_redirects && attempt.url().origin() == origin && attempt.previous().len() < 10 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    builder()
        .redirect(policy)
        .timeout(PATIENCE)
        .user_agent("wafp")
        // Plain HTTP has no use for the system's certificates, which take a while to load.
        .danger_accept_invalid_certs(skip_ssl_verify || url.scheme() == "http")
        .build()
        .map_err(describe)
}

/// The innermost cause, which has no URL and so no credential in it.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}

pub async fn read_body(mut answer: reqwest::Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(format!("the answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20));
        }
    }
    Ok(body)
}

/// Answers requests with JSON until it is dropped.
pub type Server = AbortOnDropHandle<()>;

pub fn serve<F>(
    listener: TcpListener,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) -> Server
where
    F: Future<Output = (StatusCode, Bytes)> + Send + 'static,
{
    let service = service_fn(move |request| {
        let answer = answer(request);
        async {
            let (status, body) = answer.await;
            let head =
                Response::builder().status(status).header("content-type", "application/json");
            Ok::<_, Infallible>(head.body(Full::new(body)).expect("a valid head"))
        }
    });
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            };
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
            connections.spawn(builder.serve_connection(TokioIo::new(stream), service.clone()));
        }
    }))
}
