//! A traceback as Rich draws it: a box with the frames and their source, and the title below it.

use std::fmt::Write;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use super::{HEADER, kind_and_message, part, raised};
use crate::languages::trace::{LoggedTrace, Opening, Taken, Trace, TracePart};

/// Each is drawn in one of two or three ways, by what the terminal can show.
const TOP_CORNERS: [&str; 3] = ["╭─", "┌─", "+-"];
const BOTTOM_CORNERS: [&str; 3] = ["╰─", "└─", "+-"];
const SIDES: [char; 2] = ['│', '|'];
const POINTERS: [char; 2] = ['❱', '>'];

enum RichTraceback {
    Inside,
    Closed,
    Titled,
}

pub fn open(line: &str) -> Option<Opening> {
    if line.ends_with(':') || !line.contains(HEADER) {
        return None;
    }
    let (before, _) = line.split_once(HEADER)?;
    let margin = TOP_CORNERS.iter().find_map(|corner| before.find(corner))?;
    Some(Opening::new(margin, RichTraceback::Inside))
}

impl Trace for RichTraceback {
    fn takes(&mut self, line: &[u8]) -> Taken {
        let line = line.to_str_lossy();
        *self = match self {
            Self::Inside if line.starts_with(SIDES) => Self::Inside,
            Self::Inside if BOTTOM_CORNERS.iter().any(|it| line.starts_with(it)) => Self::Closed,
            Self::Closed if kind_and_message(line.trim_end()).is_some() => Self::Titled,
            Self::Titled => return Taken::NoMore,
            _ if line.contains(HEADER) => return Taken::NoMore,
            _ => return Taken::NotThisOne,
        };
        Taken::Yes
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let raised = matches!(self, Self::Titled).then(|| raised(&as_plain(body), stacks));
        let raised = raised.flatten().ok_or("a traceback breaks off before its exception")?;
        Ok(part(vec![raised], above, 0))
    }
}

/// The frames and the title, as Python itself would print them.
fn as_plain(body: &str) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.+):(\d+) ?in ?(\S+)$").expect("a valid pattern"));
    let mut plain = String::new();
    // A long place is folded over several lines.
    let mut place = String::new();
    for line in body.lines().skip(1) {
        let inside = line.trim_end().trim_matches(SIDES);
        let inside = inside.strip_prefix(' ').unwrap_or_default().trim_end();
        if inside.starts_with(|c: char| c.is_alphanumeric() || "/.<_-:".contains(c)) {
            place.push_str(inside);
            continue;
        }
        if let Some((_, [file, number, function])) = PLACE.captures(&place).map(|it| it.extract()) {
            writeln!(plain, "  File \"{file}\", line {number}, in {function}").ok();
        }
        place.clear();
        if let Some(numbered) = inside.strip_prefix(POINTERS) {
            let is_gutter = |c: char| c == ' ' || SIDES.contains(&c);
            let source = numbered.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
            plain.extend(["    ", source.trim_start_matches(is_gutter), "\n"]);
        }
    }
    plain + body.lines().next_back().unwrap_or_default()
}
