//! The request that a log line names.

use wafp_formats::{Text, path_of};

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY", "CONNECT"];
const AROUND_WORDS: [char; 2] = ['"', ','];
/// How many words after the target may come before the status.
const MAX_WORDS_TO_STATUS: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub struct Endpoint {
    pub method: Option<Text>,
    pub path: Text,
}

impl Endpoint {
    pub fn new(method: Option<&str>, target: &str) -> Self {
        Self { method: method.map(Text::from), path: path_of(target).into() }
    }
}

/// With a status the line is an access line, and without one it announces a request.
#[derive(Default)]
pub struct NamedRequest {
    /// Rails logs the status on a line of its own.
    pub endpoint: Option<Endpoint>,
    pub status: Option<u16>,
}

/// The request that a line of plain text names.
pub fn request_in_words(line: &str) -> Option<NamedRequest> {
    // `contains` is much faster than `find`, and few lines have this.
    if line.contains(" URL: /")
        && let Some(at) = line.find(" URL: /")
    {
        let endpoint = Endpoint::new(None, line[at + " URL: ".len()..].trim_end());
        return Some(NamedRequest { endpoint: Some(endpoint), status: None });
    }
    method_and_target(line).or_else(|| rails_status(line))
}

fn method_and_target(line: &str) -> Option<NamedRequest> {
    for slash in memchr::memchr_iter(b'/', line.as_bytes()) {
        let Some((before, from_target)) = split_at_target(line, slash) else { continue };
        let method = words(before).next_back().unwrap_or_default();
        let mut after = words(from_target);
        let target = after.next()?;
        // A fuzzer may send any word as a method.
        let has_version = || after.clone().next().is_some_and(|word| word.starts_with("HTTP/"));
        if METHODS.contains(&method) || has_version() {
            // chi has `from ADDRESS -` before its status. Gin and Tornado have theirs before the method.
            let after = after.filter(|word| *word != "-").take(MAX_WORDS_TO_STATUS);
            let status = after.chain(words(before)).find_map(as_status);
            return Some(NamedRequest {
                endpoint: Some(Endpoint::new(Some(method), target)),
                status,
            });
        }
    }
    None
}

/// Splits the line before the word of `slash`, if that word starts as a path or a URL does.
fn split_at_target(line: &str, slash: usize) -> Option<(&str, &str)> {
    let (head, tail) = line.split_at(slash);
    let head = head.strip_suffix("http:").filter(|_| tail.starts_with("//")).unwrap_or(head);
    let before = head.trim_end_matches(AROUND_WORDS);
    let starts_word = before.bytes().next_back().is_none_or(|byte| byte.is_ascii_whitespace());
    starts_word.then(|| line.split_at(before.len()))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    text.split_ascii_whitespace().map(|word| word.trim_matches(AROUND_WORDS))
}

fn as_status(word: &str) -> Option<u16> {
    if word.len() != 3 {
        return None;
    }
    match word.parse().ok()? {
        // chi's, if the handler wrote nothing.
        0 => Some(200),
        status => (100..600).contains(&status).then_some(status),
    }
}

fn rails_status(line: &str) -> Option<NamedRequest> {
    if !line.contains("Completed ") {
        return None;
    }
    let status = line.split_once("Completed ")?.1.split(' ').next()?.parse().ok()?;
    // With Devise, Rails logs 401 for whatever is raised while nobody is signed in.
    (status != 401 && (100..600).contains(&status))
        .then_some(NamedRequest { endpoint: None, status: Some(status) })
}

/// The request that an error's message is about, in whatever words: `HTTP Request to /a failed`.
pub fn path_in(message: &str) -> Option<Endpoint> {
    let mut words = message.split(' ').map(|word| word.trim_matches(['"', '\'', ',']));
    let target = words.find(|word| word.starts_with('/') || word.starts_with("http://"))?;
    Some(Endpoint::new(None, target))
}

/// `Error handling request /path`. Newer versions put the method before the path.
pub fn gunicorn_request(message: &str) -> Option<(Option<Text>, Text)> {
    let (_, request) = message.split_once("Error handling request ")?;
    let (method, target) = match request.split_once(" /") {
        Some((method, _)) if !method.contains('/') => (Some(method), &request[method.len() + 1..]),
        _ => (None, request),
    };
    let Endpoint { method, path } = Endpoint::new(method, target);
    path.starts_with('/').then_some((method, path))
}
