//! What Node and Java share: a title, and then indented frames that start with `at`.

use wafp_formats::Frame;

use super::stacks::{Order, Stack, Stacks};
use super::trace::{Role, from_title, looking_back};

/// Parsers of requests. They log an error, but the client gets a 4xx.
const REJECTING: [&str; 4] = ["/body-parser/", "/raw-body/", "decode_param", "Http11InputBuffer"];
const CAUSES: [&str; 3] = ["Caused by: ", "caused by: ", "[cause]: "];

pub type Parser = fn(&str) -> Option<Frame>;

pub fn is_frame(line: &[u8], parse: Parser) -> bool {
    line.trim_ascii_start().starts_with(b"at ")
        && str::from_utf8(line).is_ok_and(|line| parse(bare(line)).is_some())
}

pub fn continues(line: &[u8]) -> bool {
    let inside = line.trim_ascii_start();
    inside.len() < line.len() && (inside.starts_with(b"at ") || inside.starts_with(b"... "))
}

/// Node opens the error's properties on its last frame.
fn bare(line: &str) -> &str {
    line.trim().trim_end_matches(" {").trim_end_matches(',')
}

pub fn stack(frames: &str, parse: Parser, stacks: &mut Stacks) -> Stack {
    stacks.get(frames, Order::InnermostFirst, |text| {
        text.lines().map(bare).filter_map(|line| Some((parse(line)?, [line, ""]))).collect()
    })
}

/// The role of a trace that is no failure of its own. `lead` is what comes before its type.
pub fn minor_role(before: &[u8], lead: &str, stack: &Stack) -> Option<Role> {
    let mut innermost = stack.text.lines().take(4);
    let rejected = innermost.any(|line| REJECTING.iter().any(|place| line.contains(place)))
        && !stack.frames.frames.iter().rev().take(4).any(|frame| frame.in_app == Some(true));
    if CAUSES.contains(&lead) {
        Some(Role::Cause)
    } else if before.is_empty() || (lead.starts_with([' ', '\t']) && lead.ends_with(": ")) {
        Some(Role::Aside)
    } else {
        rejected.then_some(Role::Harmless)
    }
}

pub struct Title<'a> {
    /// What comes before the type, such as `Caused by: `.
    pub lead: &'a str,
    pub kind: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> Title<'a> {
    /// A text that names no type is all message.
    pub fn of(text: &'a str) -> Self {
        Self::typed(text).unwrap_or(Self { lead: "", kind: None, message: text.trim() })
    }

    /// An indented line may be part of a message, so it needs a lead to be a title.
    pub fn is_one(line: &str) -> bool {
        Title::typed(line).is_some_and(|it| it.lead.is_empty() || !it.lead.trim().is_empty())
    }

    fn typed(text: &'a str) -> Option<Self> {
        let mut rest = text.trim_start();
        for lead in CAUSES.iter().chain(&["Suppressed: "]) {
            rest = rest.strip_prefix(lead).unwrap_or(rest);
        }
        let marked = rest.len() < text.trim_start().len();
        for (start, end) in [("Exception in thread \"", "\" "), ("(node:", "RejectionWarning: ")] {
            rest = rest
                .strip_prefix(start)
                .and_then(|it| it.split_once(end))
                .map_or(rest, |(_, it)| it);
        }
        let end = rest.find(|c: char| !c.is_alphanumeric() && !"._$".contains(c));
        let (kind, after) = rest.split_at(end.unwrap_or(rest.len()));
        // Node puts a code after the type: `TypeError [ERR_INVALID_URL]: ...`.
        let after =
            after.strip_prefix(" [").and_then(|it| it.split_once(']')).map_or(after, |(_, it)| it);
        let message = after
            .strip_prefix(':')
            .or((after.is_empty() || after.starts_with('\n')).then_some(after))?;
        let class = kind.rsplit_once('.').is_some_and(|(_, it)| it.starts_with(char::is_uppercase));
        let named = class || ["Error", "Exception"].iter().any(|end| kind.ends_with(end));
        let lead = &text[..text.len() - rest.len()];
        (marked || named).then(|| Self { lead, kind: Some(kind), message: message.trim_start() })
    }
}

/// The text of the title before a trace, or else the last line.
pub fn title_text(before: &[u8]) -> String {
    from_title(looking_back(before), Title::is_one)
        .unwrap_or_else(|| looking_back(before).next().unwrap_or_default().into())
}
