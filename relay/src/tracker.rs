//! Watches both directions of one connection, and pairs each request with its answer.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use wafp_formats::ExchangeError;

use crate::Credentials;
use crate::admission::Admission;
use crate::framer::{Framer, Step, opens_tunnel};
use crate::message::{Message, RequestLine};
use crate::record::{KEPT_REQUEST_BODY_BYTES, KEPT_RESPONSE_BODY_BYTES, Recorder};

/// A client that pipelines more requests than this waits until the target has caught up.
const MAX_WAITING: usize = 256;
/// If a target closes later than this after an answer, it was already working on the next request.
const MAX_CLOSING_TIME: Duration = Duration::from_secs(1);

pub struct Tracker<'a> {
    admission: &'a Admission,
    recorder: Option<&'a Recorder>,
    credentials: Option<&'a Credentials>,
    requests: Framer,
    responses: Framer,
    /// Requests without an answer, oldest first.
    waiting: VecDeque<PendingRequest>,
    /// No more HTTP exchanges can follow: the connection is a tunnel, or the target has closed it.
    over: bool,
    client_left: bool,
    /// The latest answer is one after which targets close the connection.
    may_close: bool,
}

struct PendingRequest {
    began: Instant,
    /// Absent while it is still being read.
    request: Option<Message>,
}

impl<'a> Tracker<'a> {
    pub fn new(
        admission: &'a Admission,
        recorder: Option<&'a Recorder>,
        credentials: Option<&'a Credentials>,
    ) -> Self {
        Self {
            admission,
            recorder,
            credentials,
            requests: Framer::for_requests(KEPT_REQUEST_BODY_BYTES),
            responses: Framer::for_responses(KEPT_RESPONSE_BODY_BYTES),
            waiting: VecDeque::new(),
            over: false,
            client_left: false,
            may_close: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.over
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MAX_WAITING
    }

    /// A target may answer a request before the request seems to have ended, because its length was
    /// wrong or its `Expect` was refused. If `bytes` then begin a new request, this gives up on the
    /// old one. Returns whether it did.
    pub fn resynchronise(&mut self, bytes: &[u8]) -> bool {
        let is_stale =
            self.waiting.is_empty() && !self.requests.is_idle() && RequestLine::begins(bytes);
        if is_stale {
            self.requests.take();
        }
        is_stale
    }

    /// Returns how many of `bytes` may pass: all, unless a request is over the budget.
    pub fn client_sent(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while !self.over
            && let Some(step) = self.requests.next(&mut rest)
        {
            match step {
                Step::Begin if !self.admission.admit() => return bytes.len() - rest.len(),
                Step::Begin => {
                    self.waiting.push_back(PendingRequest { began: Instant::now(), request: None });
                }
                Step::Head => {}
                Step::End => {
                    if let Some(last) = self.waiting.back_mut() {
                        last.request = Some(self.requests.take());
                    }
                }
            }
        }
        bytes.len()
    }

    pub fn target_sent(&mut self, mut bytes: &[u8]) {
        if self.responses.message().unparsed && bytes.starts_with(b"HTTP/1.") {
            let unparsed = self.responses.take();
            // If only one request is waiting, the earlier bytes were a stray tail of the previous
            // answer.
            if self.waiting.len() > 1 {
                let error = unparsed.status().is_none().then_some(ExchangeError::NotHttp);
                self.settle_oldest(&unparsed, error);
            }
        }
        // An answer without a request, such as a 408 on an idle connection, is not an exchange.
        while let Some(oldest) = self.waiting.front() {
            let method = oldest.request.as_ref().unwrap_or(self.requests.message()).method();
            let Some(response) = self.responses.next_response(&mut bytes, method) else { break };
            let is_tunnel = opens_tunnel(method, response.status().unwrap_or_default());
            self.may_close = precedes_close(&response);
            self.settle_oldest(&response, None);
            if is_tunnel {
                self.end(ExchangeError::NotHttp);
            }
        }
    }

    pub fn client_closed(&mut self) {
        self.client_left = true;
    }

    /// Records that no more answers will come. `reason` is stored unless one side was already
    /// closing.
    pub fn end(&mut self, reason: ExchangeError) {
        self.over = true;
        let was_closing = self.may_close
            && self.responses.is_idle()
            && matches!(reason, ExchangeError::Closed | ExchangeError::Reset)
            && self.waiting.front().is_some_and(|next| next.began.elapsed() < MAX_CLOSING_TIME);
        let (response, error) = last_response(&mut self.responses, reason);
        let blame = |error| match error {
            ExchangeError::NotHttp => error,
            _ if was_closing => ExchangeError::Unread,
            _ if self.client_left => ExchangeError::Abandoned,
            _ => error,
        };
        let (error, reason) = (error.map(blame), blame(reason));
        self.settle_oldest(&response, error);
        while !self.waiting.is_empty() {
            self.settle_oldest(&Message::default(), Some(reason));
        }
    }

    fn settle_oldest(&mut self, response: &Message, error: Option<ExchangeError>) {
        let Some(PendingRequest { began, request }) = self.waiting.pop_front() else { return };
        let request = request.unwrap_or_else(|| self.requests.snapshot());
        if self.recorder.is_some_and(|it| !it.record(began, &request, response, error)) {
            // Requests that are not recorded would make every count wrong.
            self.admission.close();
        }
        if let Some(credentials) = self.credentials {
            credentials.note_answer(&request, response.status());
        }
        if error.is_none_or(ExchangeError::reached_target) {
            self.admission.settle();
        } else {
            self.admission.take_back();
        }
    }
}

impl Drop for Tracker<'_> {
    /// Also runs when the connection's task is cancelled, so no request goes unrecorded.
    fn drop(&mut self) {
        self.end(ExchangeError::Stopped);
    }
}

/// Uvicorn closes after a 500 without saying so, by when a quick client has sent its next request.
/// Counting those would add a request and a false failure for every few real ones.
fn precedes_close(response: &Message) -> bool {
    response.status() == Some(500)
        || response.header("connection").is_some_and(|value| value.eq_ignore_ascii_case(b"close"))
}

/// What there is of a response when its connection ends for `reason`, and what is wrong with it.
pub fn last_response(
    responses: &mut Framer,
    reason: ExchangeError,
) -> (Message, Option<ExchangeError>) {
    let is_whole = responses.ends_at_close() && reason == ExchangeError::Closed;
    let is_garbage = responses.ends_at_close() && responses.message().status().is_none();
    let error =
        if is_garbage { Some(ExchangeError::NotHttp) } else { (!is_whole).then_some(reason) };
    // An idle framer may still hold an interim response, which is no answer.
    let is_idle = responses.is_idle();
    let response = responses.take();
    (if is_idle { Message::default() } else { response }, error)
}
