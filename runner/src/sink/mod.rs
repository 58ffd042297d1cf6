//! Takes the place of a Sentry server: it speaks the ingest protocol and writes each event to a
//! file, as the SDK sent it.

mod payload;
#[cfg(test)]
mod tests;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, StatusCode};
use serde::Serialize;
use tokio::net::TcpListener;
use wafp_formats::{AtPath, FileError, atomic};

use crate::http::{self, Server};
use payload::{Form, MAX_BYTES, Payload};

const MAX_DRAINING: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub stored: u64,
    /// Messages that we could not read, and events that the SDK says it dropped.
    pub lost: u64,
}

pub struct Sink {
    dsn: String,
    shared: Arc<Shared>,
    _server: Server,
}

struct Shared {
    key: String,
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tally: Tally,
    last_event: Option<Instant>,
    failure: Option<FileError>,
}

impl Sink {
    pub fn start(listener: TcpListener, folder: &Path) -> Result<Self, FileError> {
        fs::create_dir_all(folder).at(folder)?;
        let address: SocketAddr = listener.local_addr().at(folder)?;
        let key = crate::random_hex(16);
        let dsn = format!("http://{key}@{address}/1");
        let shared = Arc::new(Shared { key, folder: folder.into(), state: Mutex::default() });
        let theirs = shared.clone();
        let _server = http::serve(listener, move |request| theirs.clone().answer(request));
        Ok(Self { dsn, shared, _server })
    }

    pub fn dsn(&self) -> &str {
        &self.dsn
    }

    /// Waits until `pause` has gone by without an event, counting from `start` at the earliest.
    pub async fn paused_for(&self, pause: Duration, start: Option<Instant>) {
        let give_up = Instant::now() + MAX_DRAINING;
        loop {
            let last = self.shared.state().last_event.max(start);
            match last.map(|last| give_up.min(last + pause)) {
                Some(end) if end > Instant::now() => tokio::time::sleep_until(end.into()).await,
                _ => return,
            }
        }
    }

    /// Fails if any event could not be written.
    pub fn finish(self) -> Result<Tally, FileError> {
        let mut state = self.shared.state();
        state.failure.take().map_or(Ok(state.tally), Err)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> (StatusCode, Bytes) {
        let (head, body) = request.into_parts();
        let form = match head.uri.path().trim_end_matches('/') {
            "/api/1/envelope" => Form::Envelope,
            "/api/1/store" => Form::Store,
            _ => return (StatusCode::NOT_FOUND, Bytes::new()),
        };
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let mut credentials = [header("x-sentry-auth"), header("authorization"), head.uri.query()];
        let has_key = credentials.iter_mut().flatten().any(|text| text.contains(&self.key));
        let encoding = header("content-encoding").unwrap_or_default().to_ascii_lowercase();
        let body = Limited::new(body, MAX_BYTES).collect().await.map(|body| body.to_bytes());
        let take = move || {
            let payload = body.ok().and_then(|body| Payload::read(form, &encoding, &body));
            let dsn = payload.as_ref().and_then(|payload| payload.dsn.as_ref());
            if !has_key && !dsn.is_some_and(|dsn| dsn.contains(&self.key)) {
                return (StatusCode::UNAUTHORIZED, Bytes::new());
            }
            self.take(payload)
        };
        let taken = tokio::task::spawn_blocking(take).await;
        taken.unwrap_or((StatusCode::INTERNAL_SERVER_ERROR, Bytes::new()))
    }

    fn take(&self, payload: Option<Payload>) -> (StatusCode, Bytes) {
        let mut state = self.state();
        let Some(payload) = payload else {
            state.tally.lost += 1;
            return (StatusCode::BAD_REQUEST, Bytes::new());
        };
        state.tally.lost = state.tally.lost.saturating_add(payload.dropped);
        let mut answer = serde_json::json!({});
        for (id, event) in payload.events {
            let path = self.folder.join(format!("{id}.json"));
            // An SDK that got no answer sends the same event again.
            let is_new = !path.exists();
            if let Err(failure) = atomic::write(&path, event) {
                state.failure = Some(failure);
                return (StatusCode::INSUFFICIENT_STORAGE, Bytes::new());
            }
            state.tally.stored += u64::from(is_new);
            state.last_event = Some(Instant::now());
            answer["id"] = id.into();
        }
        (StatusCode::OK, answer.to_string().into())
    }
}
