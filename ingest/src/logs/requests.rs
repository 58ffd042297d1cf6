//! The request that a log line names.

use wafp_formats::Text;

use super::json_lines;
use super::trace::looking_back;

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY", "CONNECT"];

#[derive(Clone, Default, PartialEq)]
pub struct Endpoint {
    pub method: Option<Text>,
    pub path: Option<Text>,
}

impl Endpoint {
    pub fn new(method: Option<&str>, target: &str) -> Self {
        Self { method: method.map(Text::from), path: target.split('?').next().map(Text::from) }
    }

    /// Becomes the last request that `before` announces, if there is one. A line with a status
    /// is written after its request, and so belongs to an earlier one.
    pub fn update(&mut self, before: &[u8]) {
        let announced = looking_back(before).find_map(|line| match line.split_once(" URL: /") {
            Some((head, _)) => {
                Some(Endpoint::new(None, line[head.len() + " URL: ".len()..].trim_end()))
            }
            None => {
                request_in(&line).filter(|(_, status)| status.is_none()).map(|(found, _)| found)
            }
        });
        if let Some(announced) = announced {
            *self = announced;
        }
    }
}

/// A method followed by a target, and the status if the line has one.
pub fn request_in(line: &str) -> Option<(Endpoint, Option<u16>)> {
    if line.starts_with('{') {
        return json_lines::request(line);
    }
    if let Some(found) = chis_request(line) {
        return Some(found);
    }
    let words = || line.split_ascii_whitespace().map(|word| word.trim_matches('"'));
    let is_request =
        |(method, target): (&str, &str)| target.starts_with('/') && METHODS.contains(&method);
    let at = words().zip(words().skip(1)).position(is_request)?;
    let mut rest = words().skip(at);
    let endpoint = Endpoint::new(rest.next(), rest.next()?);
    let status = rest
        .take(2)
        .chain(words().take(at))
        .find_map(|word| word.parse().ok().filter(|n| (100..600).contains(n)));
    Some((endpoint, status))
}

/// `"GET http://host/path HTTP/1.1" from address - 500 ...`.
fn chis_request(line: &str) -> Option<(Endpoint, Option<u16>)> {
    let (request, answer) = line.split_once("\" from ")?;
    let (method, url) = request.split_once('"')?.1.split_once(' ')?;
    let (_, rest) = url.split(' ').next()?.split_once("://")?;
    let status = answer.split(' ').nth(2)?.parse().ok()?;
    Some((Endpoint::new(Some(method), &rest[rest.find('/')?..]), Some(status)))
}

/// `Error handling request /path`. Newer versions put the method before the path.
pub fn gunicorn_request(message: &str) -> Option<(Option<Text>, Text)> {
    let (_, request) = message.split_once("Error handling request ")?;
    let (method, target) = match request.split_once(" /") {
        Some((method, _)) if !method.contains('/') => (Some(method), &request[method.len() + 1..]),
        _ => (None, request),
    };
    let Endpoint { method, path } = Endpoint::new(method, target);
    Some((method, path.filter(|path| path.starts_with('/'))?))
}
