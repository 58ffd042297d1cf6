//! The request that a log line names.

use wafp_formats::{Text, path_of};

use super::fields::Fields;

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY", "CONNECT"];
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
pub struct Named {
    /// Rails logs the status on a line of its own.
    pub endpoint: Option<Endpoint>,
    pub status: Option<u16>,
}

pub fn request_in(line: &str) -> Option<Named> {
    if let Some(fields) = Fields::parse(line) {
        return fields.request();
    }
    if line.contains(" URL: /")
        && let Some((head, _)) = line.split_once(" URL: /")
    {
        let endpoint = Endpoint::new(None, line[head.len() + " URL: ".len()..].trim_end());
        return Some(Named { endpoint: Some(endpoint), status: None });
    }
    method_and_target(line).or_else(|| rails_status(line))
}

fn method_and_target(line: &str) -> Option<Named> {
    let words = || line.split_ascii_whitespace().map(|word| word.trim_matches(['"', ',']));
    let (mut method, mut rest, mut before) = ("", words(), 0);
    let target = loop {
        let word = rest.next()?;
        let is_target = word.starts_with('/') || word.starts_with("http://");
        // A fuzzer may send any word as a method.
        let has_version = || rest.clone().next().is_some_and(|it| it.starts_with("HTTP/"));
        if is_target && (METHODS.contains(&method) || has_version()) {
            break word;
        }
        (method, before) = (word, before + 1);
    };
    let status = |word: &str| match word.parse().ok().filter(|_| word.len() == 3)? {
        // chi's, if the handler wrote nothing.
        0 => Some(200),
        status => (100..600).contains(&status).then_some(status),
    };
    // chi has `from ADDRESS -` before its status. Gin and Tornado have theirs before the method.
    let after = rest.filter(|word| *word != "-").take(MAX_WORDS_TO_STATUS);
    let status = after.chain(words().take(before)).find_map(status);
    Some(Named { endpoint: Some(Endpoint::new(Some(method), target)), status })
}

fn rails_status(line: &str) -> Option<Named> {
    let status = line.split_once("Completed ")?.1.split(' ').next()?.parse().ok()?;
    // With Devise, Rails logs 401 for whatever is raised while nobody is signed in.
    (status != 401 && (100..600).contains(&status))
        .then_some(Named { endpoint: None, status: Some(status) })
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
