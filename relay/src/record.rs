//! Turns what was seen into lines of the record, with credentials masked.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use wafp_formats::{
    AtPath, Exchange, ExchangeError, FileError, Request, ResponseStart, has_failed, is_safe_method,
    mask_secrets, path_of,
};

use crate::mask::masked;
use crate::message::Message;

pub const KEPT_REQUEST_BODY_BYTES: usize = 16 << 10;
pub const KEPT_RESPONSE_BODY_BYTES: usize = 2 << 10;
const KEPT_TARGET_BYTES: usize = 16 << 10;
/// A later request may use a value that a read has given, so this many different reads are kept.
const KEPT_READS: usize = 2000;

pub struct Recorder {
    path: PathBuf,
    /// Times are counted from here, so that they keep their order if the clock is set.
    opened: Instant,
    opened_at: Timestamp,
    output: Mutex<Output>,
    /// A hash of the path and the answer of each read that was kept.
    kept_reads: Mutex<HashSet<u64>>,
}

struct Output {
    file: File,
    /// Kept from line to line for its memory.
    line: Vec<u8>,
    failure: Option<io::Error>,
}

impl Recorder {
    /// Adds to the file if it exists.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let file = File::options().create(true).append(true).open(path).at(path)?;
        // A line that a full disk cut short must not spoil the next one.
        let line = if ends_within_line(path).unwrap_or(false) { vec![b'\n'] } else { Vec::new() };
        Ok(Self {
            path: path.to_owned(),
            opened: Instant::now(),
            opened_at: Timestamp::now(),
            output: Mutex::new(Output { file, line, failure: None }),
            kept_reads: Mutex::default(),
        })
    }

    /// Returns whether this line and all before it are in the file.
    pub fn record(
        &self,
        began: Instant,
        request: &Message,
        response: &Message,
        error: Option<ExchangeError>,
    ) -> bool {
        let micros = self.opened_at.as_microsecond() + (began - self.opened).as_micros() as i64;
        let mut exchange = Exchange {
            time: Timestamp::UNIX_EPOCH + SignedDuration::from_micros(micros),
            latency: began.elapsed().as_micros() as f64 / 1e6,
            error,
            ..outline(request, response)
        };
        let is_write = !exchange.method.as_deref().is_some_and(is_safe_method);
        let is_accepted = matches!(exchange.status, Some(200..400));
        let is_failure =
            has_failed(exchange.status, error) && error.is_none_or(ExchangeError::reached_target);
        let keeps_both =
            is_failure || (is_accepted && (is_write || self.is_new_read(&exchange, response)));
        // A service may crash after it has rejected a write, and then the body is the cause.
        if keeps_both || (is_write && exchange.status.is_some()) {
            add_request(&mut exchange, request);
        }
        if keeps_both && !response.head.is_empty() {
            exchange.response = Some(response_start(response));
        }
        let Output { file, line, failure } = &mut *self.output();
        if failure.is_none() {
            serde_json::to_writer(&mut *line, &exchange).expect("plain data, to memory");
            line.push(b'\n');
            // With no buffer or queue, a kill loses no line and a slow disk slows the traffic.
            *failure = file.write_all(line).err();
            line.clear();
        }
        failure.is_none()
    }

    /// Whether no earlier read of this path got this answer, and there is room for one more.
    fn is_new_read(&self, exchange: &Exchange, response: &Message) -> bool {
        let mut kept = self.kept_reads.lock().unwrap_or_else(PoisonError::into_inner);
        let read = (exchange.target.as_deref().map(path_of), &response.body);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        kept.len() < KEPT_READS && kept.insert(hasher.hash_one(read))
    }

    pub fn finish(&self) -> Result<(), FileError> {
        self.output().failure.take().map_or(Ok(()), Err).at(&self.path)
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn ends_within_line(path: &Path) -> io::Result<bool> {
    let mut last = [b'\n'];
    if path.is_file() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last != [b'\n'])
}

/// What is recorded of every exchange.
fn outline(request: &Message, response: &Message) -> Exchange {
    let line = request.request_line();
    let method = line.as_ref().map(|line| text(line.method));
    let target =
        line.as_ref().map(|line| text(&line.target[..line.target.len().min(KEPT_TARGET_BYTES)]));
    Exchange {
        format: Exchange::FORMAT,
        method: method.as_deref().map(Into::into),
        target: target.as_deref().map(|target| mask_secrets(target).into_owned()),
        status: response.status().filter(|status| *status == 101 || *status >= 200),
        unparsed: request.unparsed,
        ..Exchange::default()
    }
}

fn add_request(exchange: &mut Exchange, request: &Message) {
    // What could not be parsed may hold header lines.
    let body =
        if request.unparsed { masked(&request.body).into() } else { Cow::from(&request.body) };
    let headers = request.headers().map(|(name, value)| (text(name), text(value)));
    let method = exchange.method.as_deref().unwrap_or_default();
    let whole_target = request.request_line().map(|line| text(line.target)).unwrap_or_default();
    let mut kept = Request::new(method, &whole_target, headers, &body);
    kept.truncated |= request.cut;
    exchange.request = Some(kept);
    exchange.head_base64 =
        (!is_plain(request)).then(|| BASE64_STANDARD.encode(masked(&request.head)));
}

pub fn response_start(response: &Message) -> ResponseStart {
    let body = match response.status() {
        Some(_) => Cow::from(&response.body),
        None => masked(&[&response.head[..], &response.body].concat()).into(),
    };
    let headers = response.headers().map(|(name, value)| (text(name), text(value)));
    // A response is bounded and masked by the same rules as a request.
    let Request { headers, body, truncated, .. } =
        Request::new("", "", headers, text(&body).as_bytes());
    ResponseStart { headers, body: body.unwrap_or_default(), truncated: truncated || response.cut }
}

/// Whether its method, target and headers, written out in the usual way, give the head back.
fn is_plain(request: &Message) -> bool {
    let mut usual = request.start_line().to_vec();
    for (name, value) in request.headers() {
        usual.extend([b"\r\n", name, b": ", value].into_iter().flatten());
    }
    usual.extend(b"\r\n\r\n");
    request.start_line().ends_with(b" HTTP/1.1")
        && usual == request.head
        && str::from_utf8(&usual).is_ok()
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}
