//! Node's errors: a title, frames, and perhaps properties in braces, among them the cause.

use wafp_formats::{Escape, Frame, Level};

use super::at_frames::{self, Title, title_above};
use super::stacks::TraceCache;
use super::trace::{Link, LoggedTrace, Opening, Raised, Taken, Trace, TracePart, exception};
use super::{Language, frame_at, number_at_end};

pub const LANGUAGE: Language = Language {
    name: "node",
    platforms: &["node", "javascript"],
    extensions: &["js", "mjs", "cjs", "ts"],
    marks: at_frames::MARKS,
    open,
};

struct Node {
    in_properties: bool,
}

fn open(line: &str) -> Option<Opening> {
    // Rust's backtraces have such lines too.
    let margin =
        at_frames::margin(line, |line| frame(line).filter(|it| !it.file().ends_with(".rs")))?;
    Some(Opening::new(margin, Node { in_properties: line.ends_with(" {") }))
}

impl Trace for Node {
    fn takes(&mut self, line: &[u8]) -> Taken {
        if self.in_properties {
            return line.starts_with(b" ").into();
        }
        let is_frame = at_frames::continues(line);
        self.in_properties = is_frame && line.ends_with(b" {");
        is_frame.into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let (frames, properties) = body.split_once(" {\n").unwrap_or((body, ""));
        let stack = at_frames::stack(&LANGUAGE, frames, frame, stacks);
        let Some((text, height)) = title_above(above) else {
            return Ok(TracePart { link: Link::Rest, ..TracePart::of(None, "", stack) });
        };
        let title = Title::of(&text);
        let mut exceptions = causes(properties, stacks);
        exceptions.push(exception(title.kind, title.message, stack));

        // Node points at the line of an error that ends the process.
        let line_above = above.lines().skip(height).find(|line| !line.is_empty());
        let is_crash = line_above.is_some_and(|line| line.ends_with('^'));
        let is_notice =
            title.kind.is_none() && (text.contains("Warning: ") || text.starts_with("Trace"));
        let status = properties.lines().find_map(|line| {
            let status = line.strip_prefix("  status: ").or(line.strip_prefix("  statusCode: "))?;
            status.trim_end_matches(',').parse().ok()
        });
        Ok(TracePart {
            exceptions,
            link: title.link,
            height,
            stands_alone: true,
            escape: is_crash.then_some(Escape::Crash),
            level: is_notice.then_some(Level::Warning),
            status,
            ..TracePart::default()
        })
    }
}

/// The deepest first.
fn causes(properties: &str, stacks: &mut TraceCache) -> Vec<Raised> {
    let length_of_lines = |text: &str, are_frames: bool| -> usize {
        let fits = |line: &&str| at_frames::continues(line.as_bytes()) == are_frames;
        text.split_inclusive('\n').take_while(fits).map(str::len).sum()
    };
    let mut causes = Vec::new();
    for cause in properties.split(" [cause]: ").skip(1) {
        let (text, rest) = cause.split_at(length_of_lines(cause, false));
        let stack =
            at_frames::stack(&LANGUAGE, &rest[..length_of_lines(rest, true)], frame, stacks);
        let title = Title::of(text);
        // A cause may be any value.
        if !stack.text.is_empty() {
            causes.push(exception(title.kind, title.message, stack));
        }
    }
    causes.reverse();
    causes
}

/// `at async handler (/app/main.js:7:3)`, `at /app/main.js:7:3` or `at Date.now (<anonymous>)`.
pub fn frame(line: &str) -> Option<Frame> {
    let line = line.strip_prefix("at ")?.trim_start_matches("async ");
    let named = line.strip_suffix(')').and_then(|line| line.split_once(" ("));
    let (function, place) = named.map_or((None, line), |(name, place)| (Some(name), place));
    let position = number_at_end(place).and_then(|(rest, col)| Some((number_at_end(rest)?, col)));
    match position {
        // `at 10:00:00` is a time of day.
        Some(((file, line), column)) if file.contains(char::is_alphabetic) => {
            Some(Frame { col_no: Some(column), ..frame_at(file, Some(line), function) })
        }
        None if function.is_some() || place == "<anonymous>" => {
            Some(Frame { function: function.map(Into::into), ..Frame::default() })
        }
        _ => None,
    }
}
