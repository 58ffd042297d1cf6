//! Ruby outside Rails, as Sinatra, Rack and WEBrick log it: a title, and frames after a tab.

use bstr::ByteSlice;
use wafp_dedupe::frames::ruby_frame;

use super::stacks::{Order, Stack, Stacks};
use super::trace::{Logged, Role, Trace, from_title, looking_back};

pub fn opens(line: &[u8]) -> bool {
    continues(line) && line.contains_str(":in ") && ruby_frame(line.to_str_lossy().trim()).is_some()
}

pub fn continues(line: &[u8]) -> bool {
    line.starts_with(b"\t")
}

pub fn read(mut logged: Logged) -> Trace {
    let request = logged.last_request();
    let text = from_title(looking_back(logged.before), |line| title(line).is_some());
    let Some((kind, message)) = text.as_deref().and_then(title) else { return Trace::NONE };
    Trace::of(Some(kind), message, stack(logged.body, logged.stacks), Role::Failure(request))
}

pub fn stack(frames: &str, stacks: &mut Stacks) -> Stack {
    stacks.get(frames, Order::InnermostFirst, |text| {
        text.lines().map(str::trim).filter_map(|it| Some((ruby_frame(it)?, [it, ""]))).collect()
    })
}

pub fn is_class(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase)
        && name.chars().all(|c| c.is_alphanumeric() || c == ':' || c == '_')
}

/// `time - Class - message:`, `[time] ERROR Class: message` or `Class: message`.
fn title(text: &str) -> Option<(&str, &str)> {
    let sinatras = || {
        let (_, rest) = text.split_once(" - ").filter(|_| text.starts_with(char::is_numeric))?;
        let (kind, message) = rest.split_once(" - ")?;
        Some((kind, message.strip_suffix(':').unwrap_or(message)))
    };
    let plain = || text.split_once("] ERROR ").map_or(text, |(_, rest)| rest).split_once(": ");
    sinatras().or_else(plain).filter(|(kind, _)| is_class(kind))
}
