//! What Python's frameworks and loggers write around a traceback, or into its message.

use std::borrow::Cow;
use std::fmt::Write;

use bstr::ByteSlice;
use percent_encoding::{AsciiSet, percent_encode};
use serde::Deserialize;
use wafp_formats::{Escape, Exception, Handler, Text};

use super::{FRAME, HEADER, JOINERS, frame};
use crate::input::json::{self, Str};
use crate::languages::trace::{Above, TracePart};

const DECODED_PATH: &AsciiSet = &crate::escapes::PATH.add(b'%');
/// How far before the header a path may start.
const MAX_PATH_BYTES: usize = 8 << 10;

/// Adds what the lines above the header say in a framework's own way.
pub fn read_lead(part: &mut TracePart, above: Above) {
    let lead = above.lines().nth(part.height).unwrap_or_default();
    if lead.contains("Exception in ASGI application") {
        (part.escape, part.follows_answer) = (Some(Escape::Uncaught), true);
    } else if lead.trim_start().starts_with("HTTPServerRequest(") {
        part.height += 1;
    } else if let Some((method, path)) = decoded_request(above.text, part.height) {
        part.height += path.matches("%0A").count();
        (part.escape, part.method, part.path) = (Some(Escape::Uncaught), method, Some(path));
    }
}

/// Flask and Django log the path decoded, so it may hold anything and span lines.
fn decoded_request(above: &[u8], height: usize) -> Option<(Option<Text>, Text)> {
    let own_lines: usize = above.lines_with_terminator().rev().take(height).map(<[u8]>::len).sum();
    let end = (above.len() - own_lines).checked_sub(1)?;
    let text = &above[end.saturating_sub(MAX_PATH_BYTES)..end];
    let path_after = |marker: &str, text: &[u8]| {
        let path = &text[text.rfind(marker)? + marker.len() - 1..];
        Some(Text::from(Cow::from(percent_encode(path, DECODED_PATH))))
    };
    if let Some((head, method)) = text.strip_suffix(b"]").and_then(|it| it.rsplit_once_str(" ["))
        && method.iter().all(u8::is_ascii_uppercase)
    {
        return Some((Some(method.to_str_lossy().into()), path_after("Exception on /", head)?));
    }
    // Django escapes line ends.
    Some((None, path_after("Internal Server Error: /", text.lines().next_back()?)?))
}

/// Flask, Django and FastAPI check a response after its handler has returned, and name the handler
/// in the message. FastAPI adds its route, which holds even if the file is that of a wrapper.
pub fn name_handler(exception: &mut Exception) {
    let message = exception.message();
    if !message.starts_with("The view ") && !message.contains(FRAME) {
        return;
    }
    let view = message.strip_prefix("The view ").and_then(|rest| {
        Some(rest.trim_start_matches("function for ").split_once(" did")?.0.to_owned())
    });
    let frame = message.lines().rev().take(3).find_map(|line| frame(line.trim(), None));
    let name = view.or_else(|| {
        let function = frame.as_ref()?.function.as_ref()?;
        let (_method, route) = message.lines().next_back()?.split_once(" /")?;
        Some(format!("{function} at /{}", route.trim_end_matches('/')))
    });
    if name.is_some() || frame.is_some() {
        exception.handler = Some(Box::new(Handler { name: name.map(Into::into), frame }));
    }
}

/// structlog's `dict_tracebacks` lists a chain with the cause last.
pub fn structlogs_as_traceback(list: json::Unparsed) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(bound(deserialize = "'de: 'a"))]
    struct StructlogException<'a> {
        exc_type: Str<'a>,
        exc_value: Str<'a>,
        frames: Vec<StructlogFrame<'a>>,
    }
    #[derive(Deserialize)]
    #[serde(bound(deserialize = "'de: 'a"))]
    struct StructlogFrame<'a> {
        filename: Str<'a>,
        lineno: i64,
        name: Str<'a>,
    }
    let chain: Vec<StructlogException> = list.parse()?;
    let mut text = String::new();
    for StructlogException { exc_type, exc_value, frames } in chain.iter().rev() {
        if !text.is_empty() {
            writeln!(text, "{}", JOINERS[0]).ok()?;
        }
        writeln!(text, "{HEADER}):").ok()?;
        for StructlogFrame { filename, lineno, name } in frames {
            writeln!(text, "  File \"{}\", line {lineno}, in {}", &**filename, &**name).ok()?;
        }
        writeln!(text, "{}: {}", &**exc_type, &**exc_value).ok()?;
    }
    (!text.is_empty()).then_some(text)
}
