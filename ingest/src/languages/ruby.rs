//! Ruby's exceptions, as Rails, Sinatra, Rack and Ruby itself print them.
//!
//! Rails's tags differ from line to line, so there is no margin: a frame is known by how its line
//! ends, and a title may start anywhere.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;
use wafp_formats::{Escape, Frame};

use super::stacks::{Order, TraceCache};
use super::trace::{Above, Link, LoggedTrace, Opening, Taken, Trace, TracePart};
use super::{Language, frame_at, number_at_end};

pub const LANGUAGE: Language = Language {
    name: "ruby",
    platforms: &["ruby"],
    extensions: &["rb"],
    marks: &[":in `", ":in '", TEMPLATES],
    open,
};

/// A template's frame may have no function.
const TEMPLATES: &str = "app/views/";

/// `Class (message):`, `Class - message:` and `Class: message`, by Rails, Sinatra and Rack.
static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let class = r"[A-Z]\w*(?:::[A-Z]\w*)+|[A-Z]\w*[a-z][A-Z]\w*|Exception|Error";
    Regex::new(&format!(r"(?:^|[\]:|-] |ERROR |FATAL )({class})( \(| - |: )"))
        .expect("a valid pattern")
});
/// Ruby itself puts the message and the class after the first frame.
static FIRST_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\S+:\d+:in [`'][^']*'): (.*) \(([A-Z][\w:]*)\)$").expect("a valid pattern")
});

struct Ruby;

fn open(line: &str) -> Option<Opening> {
    (frame(frame_text(line)).is_some() || FIRST_FRAME.is_match(line)).then(|| Opening::new(0, Ruby))
}

impl Trace for Ruby {
    fn takes(&mut self, line: &[u8]) -> Taken {
        let has_function = line.ends_with(b"'") && line.contains_str(":in ");
        let is_gap = line.starts_with(b"\t") && line.ends_with(b" levels...");
        (has_function || is_gap || frame(frame_text(&line.to_str_lossy())).is_some()).into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let (first, rest) = body.split_once('\n').unwrap_or_default();
        if let Some((_, [frame, message, kind])) =
            FIRST_FRAME.captures(first).map(|it| it.extract())
        {
            // Its cause follows an exception at once.
            let link = if above.text.is_empty() { Link::Cause } else { Link::None };
            let part = part(Some(kind), message, &[frame, "\n", rest].concat(), stacks);
            let ends_thread =
                above.lines().next().is_some_and(|it| it.contains("terminated with exception"));
            let escape = ends_thread.then_some(Escape::Crash);
            return Ok(TracePart { link, escape, stands_alone: true, ..part });
        }
        let Some((text, height)) = title_above(above) else {
            return Ok(TracePart { link: Link::Rest, ..part(None, "", body, stacks) });
        };
        let found = TITLE.captures(&text).ok_or("a Ruby trace has no title")?;
        let (whole, [kind, separator]) = found.extract();
        let (before, after) = text.split_once(whole).unwrap_or_default();
        let message = match separator {
            " (" => after.rsplit_once("):").or(after.rsplit_once(')')).map_or(after, |(it, _)| it),
            " - " => after.trim_end().trim_end_matches(':'),
            _ => after,
        };
        let link = if before.to_lowercase().contains("cause") { Link::Cause } else { Link::None };
        Ok(TracePart { link, height, ..part(Some(kind), message, body, stacks) })
    }
}

fn title_above(above: Above) -> Option<(String, usize)> {
    // Rails 7.1 lists the causes between the title and its frames, without the title's last colon.
    let past_causes = above.title(|line| TITLE.is_match(line) && !is_listed_cause(line));
    past_causes.or_else(|| above.title(|line| TITLE.is_match(line)))
}

fn is_listed_cause(line: &str) -> bool {
    line.ends_with(')') && TITLE.captures(line).is_some_and(|title| &title[2] == " (")
}

fn part(kind: Option<&str>, message: &str, frames: &str, stacks: &mut TraceCache) -> TracePart {
    let text = Vec::from_iter(frames.lines().map(frame_text)).join("\n");
    let stack = stacks.get(&LANGUAGE, &text, Order::InnermostFirst, |text| {
        text.lines().filter_map(|line| Some((frame(line)?, [line, ""]))).collect()
    });
    TracePart::of(kind, message, stack)
}

/// The end of `line` that may be a frame. Rails starts a gem's with `rack (2.2.3) `.
fn frame_text(line: &str) -> &str {
    let word_start = |text: &str| text.rfind([' ', '\t']).map_or(0, |at| at + 1);
    let place = line.split_once(":in ").map_or(line, |(place, _)| place);
    let start = word_start(place);
    let gem = place[..start].strip_suffix(") ").and_then(|it| it.rsplit_once(" ("));
    &line[gem.map_or(start, |(name, _version)| word_start(name))..]
}

/// ``app/models/user.rb:7:in `name'``. Since Ruby 3.4 it ends in `'User#name'`.
pub fn frame(line: &str) -> Option<Frame> {
    let (place, function) = match line.split_once(":in ") {
        Some((place, name)) => (place, Some(name.strip_suffix('\'')?.strip_prefix(['`', '\''])?)),
        None => (line, None),
    };
    let (file, number) = number_at_end(place)?;
    (function.is_some() || file.contains(TEMPLATES)).then(|| frame_at(file, Some(number), function))
}
