//! An exception group, where each line starts with a bar.

use std::cmp::Reverse;

use super::{JOINERS, is_header, part, raised};
use crate::languages::trace::{LoggedTrace, Opening, Taken, Trace, TracePart};

struct Group;

pub fn open(line: &str) -> Option<Opening> {
    if !line.contains("Exception Group ") || !is_header(line.as_bytes()) {
        return None;
    }
    let (before, _) = line.split_once("+ Exception Group ")?;
    // A logger may put the header at the end of its own line.
    let margin = before.strip_suffix("  ").unwrap_or_default();
    Some(Opening::new(margin.len(), Group))
}

impl Trace for Group {
    fn takes(&mut self, line: &[u8]) -> Taken {
        (line.starts_with(b" ") && matches!(line.trim_ascii_start(), [b'|' | b'+', ..])).into()
    }

    /// The members count as the group's causes, and come in the order that Sentry's SDK gives them.
    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let (mut members, mut number) = (Vec::<(_, String)>::new(), 0);
        for line in body.lines() {
            let inside = line.trim_start();
            if is_header(inside.as_bytes()) {
                let depth = line.len() - inside.len();
                members.push((Reverse((depth, number)), String::new()));
            } else if let Some((text, (_, member))) =
                inside.strip_prefix("| ").zip(members.last_mut())
            {
                if !JOINERS.iter().any(|joiner| text.starts_with(joiner)) {
                    member.extend([text, "\n"]);
                }
            } else if inside.starts_with('+') {
                number += 1;
            }
        }
        members.sort_by_key(|(place, _)| *place);
        let chain = Vec::from_iter(members.iter().filter_map(|(_, text)| raised(text, stacks)));
        if chain.is_empty() {
            return Err("a traceback breaks off before its exception");
        }
        Ok(part(chain, above, 0))
    }
}
