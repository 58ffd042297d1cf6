//! Takes the place of a Sentry server: it speaks the ingest protocol and writes each event to a
//! file, as the SDK sent it.

mod payload;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, StatusCode};
use tokio::net::TcpListener;
use wafp_formats::{AtPath, EventCounts, FileError, atomic};

use crate::http::{self, Server};
use payload::{Form, MAX_BYTES, Payload};

/// An SDK sends its queue back to back, so a pause this long means that the queue is empty.
const QUIET: Duration = Duration::from_secs(1);
const MAX_DRAINING: Duration = Duration::from_secs(120);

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
    ids: HashSet<String>,
    lost: u64,
    /// How many events are on their way to the disk.
    writing: u32,
    last_event: Option<Instant>,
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

    /// Waits until the SDK has sent what it had queued.
    pub async fn drained(&self) {
        let start = Instant::now();
        // An SDK waits for our answer, so time spent writing to a slow disk must not count as its
        // pause.
        let is_busy = |state: &State| {
            state.writing > 0 || state.last_event.unwrap_or(start).max(start).elapsed() < QUIET
        };
        while is_busy(&self.shared.state()) && start.elapsed() < MAX_DRAINING {
            tokio::time::sleep(QUIET / 10).await;
        }
    }

    pub fn finish(self) -> EventCounts {
        let state = self.shared.state();
        let (stored, lost) = (Some(state.ids.len() as u64), Some(state.lost));
        EventCounts { stored, lost, ..EventCounts::default() }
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
        let Some(payload) = payload else {
            self.state().lose(1);
            return (StatusCode::BAD_REQUEST, Bytes::new());
        };
        self.state().lose(payload.dropped);
        let mut answer = serde_json::json!({});
        for (id, event) in payload.events {
            answer["id"] = id.as_str().into();
            let path = self.folder.join(format!("{id}.json"));
            // An SDK that got no answer sends the same event again.
            if !self.state().ids.insert(id.clone()) {
                continue;
            }
            self.state().writing += 1;
            let written = atomic::write(&path, event);
            let mut state = self.state();
            state.writing -= 1;
            state.last_event = Some(Instant::now());
            if written.is_err() {
                state.ids.remove(&id);
                state.lose(1);
                return (StatusCode::INSUFFICIENT_STORAGE, Bytes::new());
            }
        }
        (StatusCode::OK, answer.to_string().into())
    }
}

impl State {
    fn lose(&mut self, count: u64) {
        self.lost = self.lost.saturating_add(count);
    }
}
