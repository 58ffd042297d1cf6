//! Java's exceptions. Each `Caused by` is a part of its own, linked to the one before.

use wafp_formats::{Escape, Frame};

use super::at_frames::{self, Title, title_above};
use super::trace::{Link, LoggedTrace, Opening, Taken, Trace, TracePart};
use super::{Language, frame_at, number_at_end};

pub const LANGUAGE: Language = Language {
    name: "java",
    platforms: &["java"],
    extensions: &["java", "kt", "scala", "groovy"],
    marks: at_frames::MARKS,
    open: |line| Some(Opening::new(at_frames::margin(line, frame)?, Java)),
};

/// Reactor keeps one frame above a note of its own, and all of them under one of these.
const REACTOR_HEADINGS: [&str; 2] = ["Original Stack Trace:", "Stack trace:"];

struct Java;

impl Trace for Java {
    fn takes(&mut self, line: &[u8]) -> Taken {
        at_frames::continues(line).into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let stack = at_frames::stack(&LANGUAGE, body, frame, stacks);
        if above.lines().next().is_some_and(|line| REACTOR_HEADINGS.contains(&line.trim())) {
            return Ok(TracePart { link: Link::Whole, ..TracePart::of(None, "", stack) });
        }
        let Some((text, height)) = title_above(above) else {
            return Ok(TracePart { link: Link::Rest, ..TracePart::of(None, "", stack) });
        };
        let title = Title::of(&text);
        let escape = text.starts_with("Exception in thread ").then_some(Escape::Crash);
        Ok(TracePart {
            link: title.link,
            height,
            escape,
            ..TracePart::of(title.kind, title.message, stack)
        })
    }
}

/// `at java.base/java.lang.Thread.run(Thread.java:840)`, perhaps with Logback's `~[app.jar:1]`.
fn frame(line: &str) -> Option<Frame> {
    let (name, rest) = line.strip_prefix("at ")?.split_once('(')?;
    let (place, after) = rest.split_once(')')?;
    // .NET's frames look alike, but have parameters in place of a file.
    let has_no_file = ["Native Method", "Unknown Source"].iter().any(|it| place.starts_with(it));
    let has_parameters = place.is_empty() || (place.contains(' ') && !has_no_file);
    if has_parameters || name.contains(' ') {
        return None;
    }
    let (class, function) = name.rsplit_once('.')?;
    // A slash ends the name of a loader or module, or starts the address of a hidden class.
    let class = class.split("/0x").next()?.rsplit('/').next()?;
    let (file, line) = number_at_end(place).map_or((place, None), |(file, n)| (file, Some(n)));
    let archive = after.trim_start_matches([' ', '~']).strip_prefix('[');
    let archive = archive.and_then(|it| it.split([':', '!', ']']).next());
    let archive = archive.filter(|name| !matches!(*name, "na" | "?" | ""));
    Some(Frame {
        module: Some(class.into()),
        archive: archive.map(|name| name.trim_end_matches('/').into()),
        ..frame_at(file, line, Some(function))
    })
}
