//! Takes the place of a Sentry server: it speaks the ingest protocol and writes each event to a
//! file, as the SDK sent it.

mod pace;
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
use wafp_formats::{AtPath, FileError, atomic};
use wafp_relay::{Brake, Counts};

use crate::http::{self, Server};
use pace::{Arrivals, Pace};
use payload::{Form, MAX_BYTES, Payload};

/// An SDK sends its queue back to back, so a pause this long means that the queue is empty.
const QUIET: Duration = Duration::from_millis(500);
/// Less will do once the SDK is seen to work, and no 500 is waiting for its event.
const QUIET_IF_CAUGHT_UP: Duration = Duration::from_millis(100);
const MAX_DRAINING: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    ids: HashSet<String>,
    lost: u64,
    /// How many events are on their way to the disk.
    writing: u32,
    last_event: Option<Instant>,
    pace: Pace,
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

    /// For the relay in front of the target.
    pub fn brake(&self) -> Brake {
        let shared = self.shared.clone();
        Box::new(move |counts| {
            let state = &mut *shared.state();
            let events = state.arrivals();
            state.pace.must_wait(counts, events, Instant::now())
        })
    }

    /// Waits for the events of all requests so far, which a relay may have counted.
    pub async fn drained(&self, relayed: Option<Counts>) {
        let start = Instant::now();
        let errors = relayed.map(|counts| counts.errors);
        let last_request = relayed.and_then(|counts| counts.last_end).unwrap_or(start);
        let is_quiet = || {
            let state = self.shared.state();
            let events = state.arrivals();
            let is_caught_up = errors.is_some_and(|errors| state.pace.is_caught_up(errors, events));
            let last = events.last.map_or(last_request, |last| last.max(last_request));
            last.elapsed() >= if is_caught_up { QUIET_IF_CAUGHT_UP } else { QUIET }
        };
        while !is_quiet() && start.elapsed() < MAX_DRAINING {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Fails if any event could not be written.
    pub fn finish(self) -> Result<Tally, FileError> {
        let mut state = self.shared.state();
        let tally = Tally { stored: state.arrivals().count, lost: state.lost };
        state.failure.take().map_or(Ok(tally), Err)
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
            if !self.state().ids.insert(id) {
                continue;
            }
            // The state is not locked meanwhile, since the relay looks at it for every request.
            self.state().writing += 1;
            let written = atomic::write(&path, event);
            let mut state = self.state();
            state.writing -= 1;
            state.last_event = Some(Instant::now());
            if let Err(failure) = written {
                state.failure = Some(failure);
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

    /// An SDK waits for our answer, so the time that a slow disk takes is no pause of its own.
    fn arrivals(&self) -> Arrivals {
        let last = if self.writing > 0 { Some(Instant::now()) } else { self.last_event };
        Arrivals { count: self.ids.len() as u64, last }
    }
}
