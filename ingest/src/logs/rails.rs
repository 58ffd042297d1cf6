//! Rails: `Class (message):` and frames, before or after the request's `Completed` line.

use bstr::ByteSlice;
use wafp_dedupe::frames::ruby_frame;

use super::rack::{is_class, stack};
use super::requests::request_in;
use super::trace::{Logged, Role, Trace, from_title, looking_back};

/// How many lines after the frames may come before the status.
const MAX_LINES_TO_STATUS: u8 = 20;

/// How many more lines may be the first frame of a title that has just ended.
#[derive(Default)]
pub struct TitleWatch(u8);

impl TitleWatch {
    pub fn opens(&mut self, line: &[u8]) -> Option<Place> {
        if line.ends_with(b"):") {
            self.0 = 4;
            return None;
        }
        self.0 = self.0.checked_sub(1)?;
        // Go's places look like the frames of templates, which have no function.
        ruby_frame(untagged(&line.to_str_lossy()))
            .filter(|frame| !frame.file().ends_with(".go"))?;
        self.0 = 0;
        Some(Place { lines_left: MAX_LINES_TO_STATUS })
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    lines_left: u8,
}

impl Place {
    pub fn continues(&mut self, line: &[u8]) -> bool {
        let line = line.to_str_lossy();
        let line = untagged(&line);
        if self.lines_left == 0 || line.starts_with("Started ") || title(line).is_some() {
            return false;
        }
        if status(line).is_some() {
            self.lines_left = 0;
        } else if !line.is_empty() && !line.contains(":in ") {
            self.lines_left -= 1;
        }
        true
    }
}

pub fn read(Logged { before, body, stacks, announced }: Logged) -> Trace {
    let (mut answered, mut started) = (None, false);
    for line in looking_back(before) {
        let line = untagged(&line);
        answered = answered.or(status(line));
        if let Some((endpoint, _)) = line.strip_prefix("Started ").and_then(request_in) {
            (*announced, started) = (endpoint, true);
            break;
        }
    }
    let answered = answered.or_else(|| body.lines().find_map(|line| status(untagged(line))));

    let back = looking_back(before).skip_while(|line| !line.ends_with("):"));
    let text = from_title(back.map(|it| untagged(&it).to_owned().into()), |it| title(it).is_some());
    let Some((kind, message)) = text.as_deref().and_then(title) else { return Trace::NONE };

    let is_frame = |line: &&str| line.contains(":in ") || ruby_frame(line).is_some();
    let frames = body.lines().map(untagged).filter(|line| !line.is_empty()).take_while(is_frame);
    let stack = stack(&frames.collect::<Vec<_>>().join("\n"), stacks);
    // A request that is refused before it reaches a controller has no `Completed` line.
    let refused = kind.starts_with("ActionController::") || kind.starts_with("ActionDispatch::");
    let role =
        if !started && looking_back(before).any(|line| untagged(&line).starts_with("Causes:")) {
            Role::Aside
        } else if answered.map_or(refused, |status| status < 500) {
            Role::Harmless
        } else {
            Role::Failure(announced.clone())
        };
    Trace::of(Some(kind), message.strip_suffix("):").unwrap_or(message), stack, role)
}

fn title(text: &str) -> Option<(&str, &str)> {
    text.split_once(" (").filter(|(kind, _)| is_class(kind))
}

fn status(line: &str) -> Option<u16> {
    line.strip_prefix("Completed ")?.get(..3)?.parse().ok()
}

/// Without the logger's `I, [time #pid]  INFO -- : ` and the request's `[tags]`.
fn untagged(line: &str) -> &str {
    let formatted = line.get(1..4) == Some(", [");
    let mut line =
        line.split_once(" -- :").filter(|_| formatted).map_or(line, |(_, text)| text).trim();
    while let Some((_, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        line = rest.trim_start();
    }
    line
}
