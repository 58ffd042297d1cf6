//! Node's errors: a title, frames, and perhaps properties in braces, among them the cause.

use wafp_dedupe::frames::node_frame;

use super::at_frames::{self, Title, minor_role, title_text};
use super::stacks::Stack;
use super::trace::{Logged, Presumed, Role, Trace, exception, looking_back};

/// The runtime's own types, with which no service refuses a request.
const BUILT_IN: [&str; 4] = ["RangeError", "ReferenceError", "SyntaxError", "TypeError"];
/// How `http-errors` and its like name a 4xx.
const REFUSALS: [&str; 8] = [
    "BadRequest",
    "Conflict",
    "Forbidden",
    "MethodNotAllowed",
    "NotFound",
    "Unauthorized",
    "UnprocessableEntity",
    "UnsupportedMediaType",
];

#[derive(Clone, Copy)]
pub struct Place {
    in_properties: bool,
}

pub fn opens(line: &[u8]) -> Option<Place> {
    // Rust's backtraces have such lines too.
    let opens =
        at_frames::is_frame(line, |line| node_frame(line).filter(|it| !it.file().ends_with(".rs")));
    opens.then(|| Place { in_properties: line.ends_with(b" {") })
}

impl Place {
    pub fn continues(&mut self, line: &[u8]) -> bool {
        if self.in_properties {
            return line.starts_with(b" ");
        }
        self.in_properties = line.ends_with(b" {");
        at_frames::continues(line)
    }
}

pub fn read(mut logged: Logged) -> Trace {
    let request = logged.last_request();
    let (frames, properties) = logged.body.split_once(" {\n").unwrap_or((logged.body, ""));
    let stack = at_frames::stack(frames, node_frame, logged.stacks);
    let text = title_text(logged.before);
    let title = Title::of(&text);

    let has_4xx =
        |line: &str| line.starts_with("  status: 4") || line.starts_with("  statusCode: 4");
    let is_warning = title.kind.is_none() && text.contains("Warning: ");
    let mut above = looking_back(logged.before).skip(text.split('\n').count());
    // Node points at the line of an error that ends the process.
    let crashed = above.find(|line| !line.is_empty()).is_some_and(|line| line.ends_with('^'));
    let role = if is_warning || text.starts_with("Trace") {
        Role::Harmless
    } else if crashed || title.kind.is_some_and(|kind| BUILT_IN.contains(&kind)) {
        Role::Failure(request)
    } else if properties.lines().any(has_4xx) || has_name_of_refusal(&title, &stack) {
        Role::Doubtful(request, Presumed::Refusal)
    } else {
        Role::Doubtful(request, Presumed::Failure)
    };
    let role = minor_role(logged.before, title.lead, &stack).unwrap_or(role);

    let mut exceptions = vec![exception(title.kind, title.message, stack)];
    for cause in properties.split(" [cause]: ").skip(1) {
        let lines = |text: &'_ str, wanted: bool| -> usize {
            let fits = |line: &&str| at_frames::continues(line.as_bytes()) == wanted;
            text.split_inclusive('\n').take_while(fits).map(str::len).sum()
        };
        let (text, rest) = cause.split_at(lines(cause, false));
        let stack = at_frames::stack(&rest[..lines(rest, true)], node_frame, logged.stacks);
        let title = Title::of(text);
        // A cause may be any value.
        if !stack.text.is_empty() {
            exceptions.push(exception(title.kind, title.message, stack));
        }
    }
    exceptions.reverse();
    Trace { exceptions, role }
}

/// A database library's `NotFoundError` is no such refusal, and ends in a 500.
fn has_name_of_refusal(title: &Title, stack: &Stack) -> bool {
    let name = title.kind.unwrap_or_default().trim_end_matches("Error");
    let innermost = stack.frames.frames.last();
    REFUSALS.contains(&name)
        && innermost.is_some_and(|frame| frame.in_app == Some(true) || frame.package.is_some())
}
