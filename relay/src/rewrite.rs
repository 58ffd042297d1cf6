//! The one place where bytes change: holds each request back until it can be mutated or given
//! other headers. What cannot be parsed or is too large passes as it is.

use crate::Notice;
use crate::framer::{Framer, Step, says_chunked};
use crate::message::{RequestLine, header, lines, with_value};
use crate::mutate::Parts;
use crate::relay::Shared;

const MAX_HELD_BYTES: usize = 1 << 20;

pub struct Rewriter<'a> {
    shared: &'a Shared,
    framer: Framer,
    /// The request so far as it was sent, while it is held back.
    held: Option<Vec<u8>>,
    /// How much of `held` is the head, once that has ended.
    head_length: Option<usize>,
    output: Vec<u8>,
}

impl<'a> Rewriter<'a> {
    /// There is none unless something is to be changed.
    pub fn new(shared: &'a Shared) -> Option<Self> {
        let changes_headers =
            shared.host.is_some() || !shared.headers.is_empty() || shared.credentials.is_some();
        (changes_headers || shared.mutator.is_some()).then(|| Self {
            shared,
            framer: Framer::for_requests(if shared.mutator.is_some() { MAX_HELD_BYTES } else { 0 }),
            held: None,
            head_length: None,
            output: Vec::new(),
        })
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// Returns what can be sent now. With `restarts`, `bytes` begin a request whatever came before.
    pub fn rewrite(&mut self, mut bytes: &[u8], restarts: bool) -> &[u8] {
        self.output.clear();
        if restarts {
            self.framer.take();
        }
        loop {
            let before = bytes;
            let step = self.framer.next(&mut bytes);
            let consumed = &before[..before.len() - bytes.len()];
            self.held.as_mut().unwrap_or(&mut self.output).extend_from_slice(consumed);
            let held_length = self.held.as_ref().map(Vec::len);
            let message = self.framer.message();
            let is_hopeless = message.unparsed || held_length > Some(MAX_HELD_BYTES);
            match step {
                Some(Step::Begin) => (self.held, self.head_length) = (Some(Vec::new()), None),
                Some(Step::Head) => {
                    self.head_length = held_length;
                    // A client that expects a 100 sends no body until the target has the head.
                    let wants_body = self.shared.mutator.as_ref().is_some_and(|m| m.wants_bodies());
                    if !wants_body || message.header("expect").is_some() {
                        self.emit(false);
                    }
                }
                Some(Step::End) => self.emit(!is_hopeless && !message.cut),
                None if is_hopeless => break self.emit(false),
                None => break,
            }
        }
        &self.output
    }

    /// Stops waiting for the rest of the held request. Returns it, followed by `bytes`.
    pub fn release(&mut self, bytes: &[u8]) -> &[u8] {
        self.output.clear();
        self.emit(false);
        self.output.extend_from_slice(bytes);
        &self.output
    }

    fn emit(&mut self, has_whole_body: bool) {
        let Some(held) = self.held.take() else { return };
        let (head, sent_body) = held.split_at(self.head_length.unwrap_or(0));
        let mut head_lines = lines(head);
        let start_line = head_lines.next().and_then(RequestLine::parse);
        let Some(RequestLine { method, target, version }) =
            start_line.filter(|line| !line.version.is_empty())
        else {
            return self.output.extend_from_slice(&held);
        };
        let body = &self.framer.message().body;
        let mut parts = Parts {
            target: target.to_vec(),
            headers: head_lines.map(<[u8]>::to_vec).collect(),
            body: has_whole_body.then(|| body.clone()),
        };
        if let Some(host) = &self.shared.host {
            set_header(&mut parts.headers, "host", host);
        }
        for (name, value) in &self.shared.headers {
            put_header(&mut parts.headers, name, value);
        }
        if let Some(credentials) = &self.shared.credentials {
            parts.headers.iter_mut().for_each(|line| credentials.swap(line));
        }
        if let Some(mutator) = &self.shared.mutator {
            mutator.mutate(&mut parts, &|change| (self.shared.on_notice)(Notice::Mutated(change)));
        }
        let new_body =
            parts.body.filter(|new| new != body).map(|new| framed(&mut parts.headers, new));
        self.output.extend([method, b" ", &parts.target, version].into_iter().flatten());
        self.output.extend(parts.headers.iter().flatten());
        self.output.extend_from_slice(new_body.as_deref().unwrap_or(sent_body));
    }
}

/// Frames a new body in the way of the old one, and corrects the length.
fn framed(headers: &mut [Vec<u8>], body: Vec<u8>) -> Vec<u8> {
    set_header(headers, "content-length", &body.len().to_string());
    let is_chunked = headers
        .iter()
        .filter_map(|line| header(line))
        .any(|(name, value)| says_chunked(name, value));
    match body.len() {
        _ if !is_chunked => body,
        0 => b"0\r\n\r\n".to_vec(),
        length => [format!("{length:x}\r\n").as_bytes(), &body, b"\r\n0\r\n\r\n"].concat(),
    }
}

/// Makes this the only header of its name. The last of `headers` is the empty line that ends them.
fn put_header(headers: &mut Vec<Vec<u8>>, wanted: &str, value: &str) {
    let is_wanted = |name: &[u8]| name.eq_ignore_ascii_case(wanted.as_bytes());
    headers.retain(|line| !header(line).is_some_and(|(name, _)| is_wanted(name)));
    headers.insert(headers.len().saturating_sub(1), format!("{wanted}: {value}\r\n").into());
}

/// Sets the value of the headers of this name that there are.
fn set_header(headers: &mut [Vec<u8>], wanted: &str, value: &str) {
    for line in headers {
        if header(line).is_some_and(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes())) {
            *line = with_value(line, value.as_bytes());
        }
    }
}
