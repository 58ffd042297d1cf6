//! Elixir's exceptions: `** (Type) message`, and indented frames that name their application.

use bstr::ByteSlice;
use wafp_formats::Frame;

use super::stacks::Order;
use super::trace::{Link, LoggedTrace, Opening, Taken, Trace, TracePart};
use super::{Language, frame_at, number_at_end};

pub const LANGUAGE: Language = Language {
    name: "elixir",
    platforms: &["elixir"],
    extensions: &["ex", "exs", "erl"],
    marks: &[".ex:", ".exs:", ".erl:"],
    open,
};

const INDENT: &str = "    ";
const TITLE: &str = "** (";

struct Elixir;

fn open(line: &str) -> Option<Opening> {
    let margin = line.rfind(INDENT)?;
    frame(line[margin..].trim()).map(|_| Opening::new(margin, Elixir))
}

impl Trace for Elixir {
    fn takes(&mut self, line: &[u8]) -> Taken {
        // A built-in's frame has no file.
        (line.starts_with_str(INDENT) && !line.contains_str(TITLE)).into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let stack = stacks.get(&LANGUAGE, body, Order::InnermostFirst, |text| {
            text.lines().map(str::trim).filter_map(|it| Some((frame(it)?, [it, ""]))).collect()
        });
        let Some((text, height)) = above.title(|line| line.contains(TITLE)) else {
            return Ok(TracePart { link: Link::Rest, ..TracePart::of(None, "", stack) });
        };
        let title = text.split_once(TITLE).and_then(|(_, title)| title.split_once(')'));
        let (kind, message) = title.ok_or("an Elixir trace has no type")?;
        Ok(TracePart { height, ..TracePart::of(Some(kind), message.trim_start(), stack) })
    }
}

/// `(shop 0.1.0) lib/shop/prices.ex:7: Shop.Prices.get/1`.
fn frame(line: &str) -> Option<Frame> {
    let named = line.strip_prefix('(').and_then(|line| line.split_once(") "));
    let (application, rest) = named.map_or((None, line), |(name, rest)| (Some(name), rest));
    let (place, function) = rest.split_once(": ")?;
    let (file, number) = number_at_end(place)?;
    let (_, extension) = file.rsplit_once('.')?;
    let archive = application.and_then(|name| name.split(' ').next()).map(Into::into);
    let frame = Frame { archive, ..frame_at(file, Some(number), Some(function)) };
    LANGUAGE.extensions.contains(&extension).then_some(frame)
}
