//! Java's exceptions. Each `Caused by` part is a trace of its own, chained to the last.

use wafp_dedupe::frames::java_frame;

pub use super::at_frames::continues;
use super::at_frames::{self, Title, minor_role, title_text};
use super::trace::{Logged, Role, Trace, looking_back};

pub fn opens(line: &[u8]) -> bool {
    at_frames::is_frame(line, java_frame)
}

pub fn read(mut logged: Logged) -> Trace {
    let request = logged.last_request();
    let stack = at_frames::stack(logged.body, java_frame, logged.stacks);
    let text = title_text(logged.before);
    let title = Title::of(&text);
    let mut above = looking_back(logged.before).skip(text.split('\n').count());
    let level = above.find(|line| !line.is_empty()).filter(|_| title.kind.is_some());
    let is_minor = level.is_some_and(|line| {
        line.starts_with("WARNING: ") || line.contains(" WARN ") || line.contains(" DEBUG ")
    });
    let role = if is_minor { Role::Harmless } else { Role::Failure(request) };
    let role = minor_role(logged.before, title.lead, &stack).unwrap_or(role);
    Trace::of(title.kind, title.message, stack, role)
}
