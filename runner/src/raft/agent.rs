//! Stands in for RAFT's sidecar, which tools ask for their token and tell their status and bugs.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::{Method, Request, StatusCode};
use serde_json::{Value, json};
use wafp_formats::{AtPath, FileError, Name, layout};

use super::field;
use super::task::SECRET;
use crate::Progress;
use crate::runner::OnProgress;

const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_STATUS_CHARS: usize = 200;

pub struct Agent {
    fuzzer: Name,
    token: Option<String>,
    /// The message file of the current round. After a failed write, this holds the error instead.
    events: Mutex<io::Result<File>>,
    on_progress: OnProgress,
}

impl Agent {
    pub fn new(fuzzer: &Name, token: Option<&str>, on_progress: OnProgress) -> Self {
        let events = Mutex::new(Err(io::ErrorKind::NotFound.into()));
        Self { fuzzer: fuzzer.clone(), token: token.map(Into::into), events, on_progress }
    }

    /// From now on the tool's messages go into the file `path`, a line each.
    pub fn store_in(&self, path: PathBuf) {
        *self.events.lock().expect("no holder panics") = File::create(path);
    }

    /// Fails if a message could not be stored.
    pub fn check(&self) -> Result<(), FileError> {
        let events = self.events.lock().expect("no holder panics");
        events.as_ref().map(drop).map_err(ToString::to_string).at(layout::RAFT_EVENTS)
    }

    pub async fn answer(&self, request: Request<Incoming>) -> (StatusCode, Bytes) {
        let (method, path) = (request.method().clone(), request.uri().path().to_ascii_lowercase());
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let answer = match (method, &segments[..]) {
            (Method::GET, ["readiness", "ready"]) => Ok(json!({})),
            (Method::GET, ["auth", "token" | "msal", name])
                if name.eq_ignore_ascii_case(SECRET) =>
            {
                self.token
                    .as_ref()
                    .map(|token| json!({"token": token}))
                    .ok_or(StatusCode::NOT_FOUND)
            }
            (Method::POST, ["messaging", "event", "jobstatus"]) => {
                self.take("JobStatus", request).await
            }
            (Method::POST, ["messaging", "event", "bugfound"]) => {
                self.take("BugFound", request).await
            }
            (Method::POST, ["messaging", "trace" | "flush"]) => {
                read(request).await.map(|_| json!({}))
            }
            _ => Err(StatusCode::NOT_FOUND),
        };
        match answer {
            Ok(body) => (StatusCode::OK, body.to_string().into()),
            Err(status) => (status, "{}".into()),
        }
    }

    async fn take(&self, kind: &str, request: Request<Incoming>) -> Result<Value, StatusCode> {
        let message = read(request).await.and_then(|body| {
            serde_json::from_str(&String::from_utf8_lossy(&body))
                .map_err(|_| StatusCode::BAD_REQUEST)
        });
        // A bug that cannot be read is stored too, as null, so that it is not lost unnoticed.
        let stored = message.as_ref().unwrap_or(&Value::Null);
        let line = json!({"EventType": kind, "Message": stored, "Time": jiff::Timestamp::now()});
        let mut events = self.events.lock().expect("no holder panics");
        if let Ok(file) = &mut *events
            && let Err(error) = file.write_all(format!("{line}\n").as_bytes())
        {
            *events = Err(error);
        }
        if let Some(state) = field(stored, "state").as_str() {
            let details = Some(field(stored, "details")).filter(|details| !details.is_null());
            let status = details.map_or(state.into(), |details| format!("{state} {details}"));
            let status = match self.token.as_deref().filter(|token| !token.is_empty()) {
                Some(token) => status.replace(token, wafp_formats::MASK),
                None => status,
            };
            let status: String = status.chars().take(MAX_STATUS_CHARS).collect();
            (self.on_progress)(Progress::ToolStatus { fuzzer: &self.fuzzer, status: &status });
        }
        message.map(|_| json!({}))
    }
}

async fn read(request: Request<Incoming>) -> Result<Bytes, StatusCode> {
    let body = Limited::new(request.into_body(), MAX_MESSAGE_BYTES).collect().await;
    body.map(|body| body.to_bytes()).map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)
}
