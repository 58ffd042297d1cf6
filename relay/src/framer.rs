//! Finds where HTTP/1 messages begin and end in a stream, however it is split, in bounded memory.
//!
//! It refuses nothing. A strict parser would lose count at exactly the requests that fuzzers exist
//! to send, so this one looks only at what decides a message's length (RFC 9112, section 6.3).

use memchr::memchr;

use crate::message::{Message, RequestLine, header, without_line_end};

const MAX_LINE_BYTES: usize = 32 << 10;
const MAX_HEAD_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The next byte is a message's first.
    Begin,
    /// The head has ended.
    Head,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle,
    StartLine,
    Headers,
    Body { left: u64 },
    ChunkSize,
    Chunk { left: u64 },
    ChunkEnd,
    Trailers,
    UntilClose,
}

/// What the headers so far say of the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    Unstated,
    Fixed(u64),
    Chunked,
    Invalid,
}

#[derive(Debug)]
pub struct Framer {
    reads_requests: bool,
    body_limit: usize,
    state: State,
    length: Length,
    /// The start of the line that is being read.
    line: Vec<u8>,
    message: Message,
}

impl Framer {
    /// Keeps `body_limit` bytes of each body.
    pub fn for_requests(body_limit: usize) -> Self {
        Self {
            reads_requests: true,
            body_limit,
            state: State::Idle,
            length: Length::Unstated,
            line: Vec::new(),
            message: Message::default(),
        }
    }

    pub fn for_responses(body_limit: usize) -> Self {
        Self { reads_requests: false, ..Self::for_requests(body_limit) }
    }

    /// The message so far.
    pub fn message(&self) -> &Message {
        &self.message
    }

    pub fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    /// Whether the close of the connection is the proper end of this message.
    pub fn ends_at_close(&self) -> bool {
        self.state == State::UntilClose
    }

    /// Takes the message, whole or not, and waits for a new one.
    pub fn take(&mut self) -> Message {
        if matches!(self.state, State::StartLine | State::Headers) {
            self.keep_line();
            self.message.unparsed = true;
        } else if !matches!(self.state, State::Idle | State::UntilClose) {
            self.message.cut = true;
        }
        self.line.clear();
        self.state = State::Idle;
        std::mem::take(&mut self.message)
    }

    /// A copy of the message so far, which goes on being read.
    pub fn snapshot(&self) -> Message {
        let Message { head, body, cut, unparsed } = &self.message;
        let message =
            Message { head: head.clone(), body: body.clone(), cut: *cut, unparsed: *unparsed };
        Self { line: self.line.clone(), message, ..*self }.take()
    }

    /// Consumes `bytes` up to the next step, or all of them if there is none.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Option<Step> {
        loop {
            match self.state {
                State::Body { left: 0 } => {
                    self.state = State::Idle;
                    return Some(Step::End);
                }
                _ if bytes.is_empty() => return None,
                State::Idle if matches!(bytes[0], b'\r' | b'\n') => *bytes = &bytes[1..],
                State::Idle => {
                    self.state = State::StartLine;
                    self.length = Length::Unstated;
                    self.message = Message { head: Vec::with_capacity(512), ..Message::default() };
                    return Some(Step::Begin);
                }
                State::Body { left } => self.state = State::Body { left: self.body(bytes, left) },
                State::Chunk { left: 0 } => self.state = State::ChunkEnd,
                State::Chunk { left } => self.state = State::Chunk { left: self.body(bytes, left) },
                State::UntilClose => drop(self.body(bytes, u64::MAX)),
                _ => {
                    if self.read_line(bytes) && self.end_line() {
                        return Some(Step::Head);
                    }
                }
            }
        }
    }

    /// Reads up to the end of the final response to a request of this method, and returns it.
    pub fn next_response(&mut self, bytes: &mut &[u8], method: &[u8]) -> Option<Message> {
        while let Some(step) = self.next(bytes) {
            let status = self.message.status().unwrap_or_default();
            let has_no_body = method == b"HEAD"
                || matches!(status, 100..200 | 204 | 304)
                || opens_tunnel(method, status);
            match step {
                Step::Head if has_no_body => self.state = State::Body { left: 0 },
                Step::End if status == 101 || status >= 200 => return Some(self.take()),
                _ => {}
            }
        }
        None
    }

    /// Consumes at most `left` bytes of body, and returns how many are then left.
    fn body(&mut self, bytes: &mut &[u8], left: u64) -> u64 {
        let (body, rest) = bytes.split_at(left.min(bytes.len() as u64) as usize);
        self.message.cut |= !append(&mut self.message.body, body, self.body_limit);
        *bytes = rest;
        left - body.len() as u64
    }

    /// Returns whether the line has ended.
    fn read_line(&mut self, bytes: &mut &[u8]) -> bool {
        let end = memchr(b'\n', bytes).map(|at| at + 1);
        let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        *bytes = rest;
        if !append(&mut self.line, piece, MAX_LINE_BYTES) {
            self.message.cut = true;
            self.line.extend(end.map(|_| b'\n'));
        }
        let start = &self.line[..self.line.len().min(5)];
        let is_no_response =
            !self.reads_requests && self.state == State::StartLine && !b"HTTP/".starts_with(start);
        end.is_some() || is_no_response
    }

    /// Returns whether the line ended the head.
    fn end_line(&mut self) -> bool {
        let was = self.state;
        if matches!(was, State::StartLine | State::Headers) {
            self.keep_line();
        }
        let line = without_line_end(&self.line);
        let next = match was {
            State::StartLine => self.is_start_line().then_some(State::Headers),
            State::Headers if line.is_empty() => match self.length {
                Length::Unstated if self.reads_requests => Some(State::Body { left: 0 }),
                Length::Unstated => Some(State::UntilClose),
                Length::Fixed(left) => Some(State::Body { left }),
                Length::Chunked => Some(State::ChunkSize),
                Length::Invalid => None,
            },
            State::Headers => {
                self.length = self.length.after(line);
                Some(State::Headers)
            }
            State::ChunkSize => chunk_size(line)
                .map(|left| if left == 0 { State::Trailers } else { State::Chunk { left } }),
            State::ChunkEnd => line.is_empty().then_some(State::ChunkSize),
            _ => Some(if line.is_empty() { State::Body { left: 0 } } else { State::Trailers }),
        };
        self.line.clear();
        self.state = next.unwrap_or(State::UntilClose);
        self.message.unparsed = next.is_none();
        // The chunks so far were stored without their framing, so the body is no longer exact.
        self.message.cut |= next.is_none() && matches!(was, State::ChunkSize | State::ChunkEnd);
        was == State::Headers && self.state != State::Headers
    }

    fn is_start_line(&self) -> bool {
        if !self.reads_requests {
            return self.message.status().is_some();
        }
        // A line that was cut has lost its version. `PRI` begins HTTP/2.
        RequestLine::parse(&self.line).is_some_and(|line| {
            (self.message.cut || !line.version.is_empty()) && line.method != b"PRI"
        })
    }

    fn keep_line(&mut self) {
        self.message.cut |= !append(&mut self.message.head, &self.line, MAX_HEAD_BYTES);
    }
}

impl Length {
    fn after(self, line: &[u8]) -> Self {
        let Some((name, value)) = header(line) else { return self };
        if says_chunked(name, value) {
            Self::Chunked
        } else if name.eq_ignore_ascii_case(b"content-length") && self != Self::Chunked {
            let stated = number(value, 10).map_or(Self::Invalid, Self::Fixed);
            if self == Self::Unstated || self == stated { stated } else { Self::Invalid }
        } else {
            self
        }
    }
}

/// Whether this header makes the body a chunked one.
pub fn says_chunked(name: &[u8], value: &[u8]) -> bool {
    let last = || value.rsplit(|byte| *byte == b',').next().unwrap_or_default();
    name.eq_ignore_ascii_case(b"transfer-encoding")
        && last().trim_ascii().eq_ignore_ascii_case(b"chunked")
}

/// Whether what follows this answer is no longer HTTP.
pub fn opens_tunnel(method: &[u8], status: u16) -> bool {
    status == 101 || method == b"CONNECT" && (200..300).contains(&status)
}

fn chunk_size(line: &[u8]) -> Option<u64> {
    number(line.split(|byte| *byte == b';').next()?.trim_ascii(), 16)
}

fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Returns whether all of `bytes` fitted.
fn append(kept: &mut Vec<u8>, bytes: &[u8], limit: usize) -> bool {
    let room = limit.saturating_sub(kept.len());
    kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
    bytes.len() <= room
}
