//! .NET's exceptions. All titles of a chain come first, and then its stacks in the opposite order.

use wafp_formats::Frame;

use super::Language;
use super::at_frames::{self, Title};
use super::trace::{Link, LoggedTrace, Opening, Taken, Trace, TracePart, exception};

pub const LANGUAGE: Language = Language {
    name: "dotnet",
    platforms: &["csharp"],
    extensions: &["cs", "fs", "vb", "cshtml"],
    marks: at_frames::MARKS,
    open: |line| Some(Opening::new(at_frames::margin(line, frame)?, Dotnet)),
};

const INNER: &str = "---> ";
const END_OF_INNER: &str = "--- End of inner exception stack trace ---";

struct Dotnet;

impl Trace for Dotnet {
    fn takes(&mut self, line: &[u8]) -> Taken {
        (at_frames::continues(line) || line.trim_ascii_start().starts_with(b"--- End of ")).into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        let is_outermost =
            |line: &str| !line.trim_start().starts_with(INNER) && Title::of(line).kind.is_some();
        let mut frames = body.split(END_OF_INNER);
        let mut next_stack =
            || at_frames::stack(&LANGUAGE, frames.next().unwrap_or_default(), frame, stacks);
        let Some((text, height)) = above.title(is_outermost) else {
            return Ok(TracePart { link: Link::Rest, ..TracePart::of(None, "", next_stack()) });
        };
        let mut titles = Vec::from_iter(text.split(INNER).map(Title::of));
        // A cause that was never thrown has no stack.
        titles.truncate(body.matches(END_OF_INNER).count() + 1);
        let chain = titles.iter().rev().map(|it| exception(it.kind, it.message, next_stack()));
        // An `AggregateException` lists its further members after its own frames.
        let is_member = text.contains("(Inner Exception #");
        let link = if is_member { Link::Aside } else { Link::None };
        Ok(TracePart { exceptions: chain.collect(), link, height, ..TracePart::default() })
    }
}

/// `at Shop.Prices.Get(Int32 id) in /src/Prices.cs:line 7`. Without symbols it ends at the `)`.
fn frame(line: &str) -> Option<Frame> {
    let line = line.strip_prefix("at ")?;
    let (call, place) = line.split_once(") in ").map_or((line, None), |(a, b)| (a, Some(b)));
    let (name, _parameters) = call.split_once('(')?;
    if name.contains(' ') || (place.is_none() && !call.ends_with(')')) {
        return None;
    }
    // Type arguments, in brackets, may hold dots.
    let name = name.split('[').next()?;
    let (class, function) = name.rsplit_once('.').unwrap_or(("", name));
    let place = place.and_then(|place| place.rsplit_once(":line "));
    Some(Frame {
        module: Some(class.trim_end_matches('.').into()),
        function: Some(function.into()),
        filename: place.map(|(file, _)| file.into()),
        line_no: place.and_then(|(_, line)| line.parse().ok()),
        ..Frame::default()
    })
}
