//! What is kept of a request or a response, and how to read its head leniently.

use memchr::{memchr, memmem};

#[derive(Debug, Default)]
pub struct Message {
    /// The start line and header lines as they were sent.
    pub head: Vec<u8>,
    /// The start of the body, without the framing of chunks.
    pub body: Vec<u8>,
    /// `head` and `body` are not all of it.
    pub cut: bool,
    /// Its end cannot be told.
    pub unparsed: bool,
}

impl Message {
    pub fn start_line(&self) -> &[u8] {
        lines(&self.head).next().map_or(&[], without_line_end)
    }

    pub fn request_line(&self) -> Option<RequestLine<'_>> {
        RequestLine::parse(self.start_line())
    }

    pub fn method(&self) -> &[u8] {
        self.request_line().map_or(&[], |line| line.method)
    }

    pub fn status(&self) -> Option<u16> {
        let rest = self.start_line().strip_prefix(b"HTTP/")?;
        let code = rest.split(|byte| *byte == b' ').filter(|word| !word.is_empty()).nth(1)?;
        str::from_utf8(code).ok()?.parse().ok().filter(|status| (100..1000).contains(status))
    }

    pub fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        // A line that begins with a space continues the header above it.
        let starts = lines(&self.head).skip(1).filter(|line| !matches!(line[0], b' ' | b'\t'));
        starts.filter_map(header).map(|(name, value)| (name.trim_ascii_end(), value))
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let mut headers = self.headers();
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes())).map(|found| found.1)
    }
}

pub struct RequestLine<'a> {
    pub method: &'a [u8],
    /// All between the method and the version, spaces included.
    pub target: &'a [u8],
    /// With the space before it. Empty if there is none.
    pub version: &'a [u8],
}

impl<'a> RequestLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let space = memchr(b' ', line)?;
        let (method, rest) = (&line[..space], &line[space + 1..]);
        let is_method = (1..=64).contains(&method.len()) && method.iter().all(is_token);
        let (target, version) = rest.split_at(memmem::rfind(rest, b" HTTP/").unwrap_or(rest.len()));
        is_method.then_some(Self { method, target, version })
    }

    /// Whether `bytes` begin with a whole request line.
    pub fn begins(bytes: &[u8]) -> bool {
        let line = lines(bytes).next().and_then(RequestLine::parse);
        line.is_some_and(|line| !line.version.is_empty())
    }
}

fn is_token(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte)
}

/// Each line with its line end, which the last may lack.
pub fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..end).filter(|line| !line.is_empty())
    })
}

pub fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The name and value of a header line.
pub fn header(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = memchr(b':', line)?;
    Some((&line[..colon], line[colon + 1..].trim_ascii()))
}

/// A header line with another value.
pub fn with_value(line: &[u8], value: &[u8]) -> Vec<u8> {
    let name = header(line).map_or(line, |(name, _)| name);
    [name, b": ", value, &line[without_line_end(line).len()..]].concat()
}
