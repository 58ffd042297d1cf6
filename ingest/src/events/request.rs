//! The request that an event belongs to.

use std::borrow::Cow;

use percent_encoding::utf8_percent_encode;
use url::Url;
use wafp_formats::{Request, Text, path_and_query, without_fragment};

use super::raw::{Any, EntryData};
use crate::escapes::{FORM, PATH, QUERY};

/// The path and the request, if the entry has a method.
pub fn read(data: &EntryData) -> Option<(Text, Request)> {
    let method = data.method.str()?;
    let url = data.url.str().unwrap_or_default();
    let (path, query_in_url) = path_and_query(without_fragment(&url));
    let path = Cow::from(utf8_percent_encode(path, PATH));

    let query = if data.query.json().is_empty() { data.query_string } else { data.query };
    let query = match query.str() {
        Some(text) => utf8_percent_encode(text.trim_start_matches('?'), QUERY).to_string(),
        None => form(query),
    };
    let query = if query.is_empty() { query_in_url.unwrap_or_default() } else { &query };
    let target = if query.is_empty() { path.clone() } else { [&path, "?", query].concat().into() };

    let headers = data.headers.pairs().into_iter();
    let headers: Vec<_> = headers.filter_map(|(name, value)| Some((name, value.str()?))).collect();
    let content_type = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let content_type = content_type.map_or("", |(_, value)| value);
    // SDKs send a body parsed where they can, so it has to be written out again.
    let body: Cow<[u8]> = match data.data.json() {
        [b'"', ..] => data.data.str().unwrap_or_default().0.into_owned().into_bytes().into(),
        [b'{' | b'[', ..] if content_type.contains("urlencoded") => {
            form(data.data).into_bytes().into()
        }
        json => json.into(),
    };
    let lost = content_type.starts_with("multipart/")
        || (body.is_empty()
            && headers.iter().any(|(name, value)| {
                name.eq_ignore_ascii_case("content-length") && !matches!(&**value, "" | "0")
            }));
    let mut request = Request::new(&method, &target, headers, &body);
    request.truncated |= lost;
    // A Sentry server and WAFP both put the URL through a parser, which drops some characters.
    let parsed = (!is_plain(&url)).then(|| Url::parse(&url).ok().filter(Url::has_host)).flatten();
    let path = match parsed.as_ref().map_or(&*path, Url::path) {
        // Theirs predate the rule that escapes a caret.
        path if url.contains('^') && !url.contains("%5E") => path.replace("%5E", "^").into(),
        path => path.into(),
    };
    Some((path, request))
}

/// Whether a parser would leave the path as it is. Most are, and parsing is slow.
fn is_plain(url: &str) -> bool {
    url.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/:.-_".contains(&byte))
        && !url.contains("/.")
}

fn form(fields: Any) -> String {
    let mut text = String::new();
    for (name, value) in fields.pairs() {
        let list = value.json().starts_with(b"[").then(|| value.parse::<Vec<Any>>()).flatten();
        for value in list.as_deref().unwrap_or(&[value]) {
            text.push_str(if text.is_empty() { "" } else { "&" });
            text.extend(utf8_percent_encode(&name, FORM));
            text.push('=');
            text.extend(utf8_percent_encode(&value.str().unwrap_or_default(), FORM));
        }
    }
    text
}
