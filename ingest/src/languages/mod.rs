//! How each language prints a trace. To add one, write its file and list it in [`LANGUAGES`].
//!
//! A language only reads. Whose code a frame is, and whether an error counts, is for `dedupe`.

mod at_frames;
mod dotnet;
mod elixir;
pub mod go;
mod java;
mod node;
mod php;
pub mod python;
mod ruby;
mod rust;
mod stacks;
mod trace;

use wafp_formats::Frame;

pub use stacks::{TraceCache, source_line};
pub use trace::{Above, Link, LoggedTrace, Margin, Opening, Raised, Taken, Trace, TracePart};

/// Of two that can read a line, the earlier does.
pub const LANGUAGES: [Language; 9] = [
    python::LANGUAGE,
    go::LANGUAGE,
    rust::LANGUAGE,
    java::LANGUAGE,
    dotnet::LANGUAGE,
    node::LANGUAGE,
    ruby::LANGUAGE,
    php::LANGUAGE,
    elixir::LANGUAGE,
];

pub struct Language {
    /// As a processed run stores it.
    pub name: &'static str,
    /// What Sentry's SDKs call it.
    pub platforms: &'static [&'static str],
    /// Those of its source files.
    pub extensions: &'static [&'static str],
    /// Each line that opens a trace holds one of these. Other lines are not looked at.
    pub marks: &'static [&'static str],
    pub open: fn(&str) -> Option<Opening>,
}

pub fn of_platform(platform: &str) -> Option<&'static str> {
    let language = LANGUAGES.iter().find(|language| language.platforms.contains(&platform))?;
    Some(language.name)
}

pub fn of_file(file: &str) -> Option<&'static str> {
    let (_, extension) = file.rsplit_once('.')?;
    let language = LANGUAGES.iter().find(|language| language.extensions.contains(&extension))?;
    Some(language.name)
}

/// For a stack whose event or file does not name its language.
pub fn of_frames(frames: &[Frame]) -> Option<&'static str> {
    let by_file = frames.iter().rev().find_map(|frame| of_file(frame.file()));
    by_file.or_else(|| frames.iter().any(rust::is_panicking).then_some(rust::LANGUAGE.name))
}

/// The frames of a traceback that WAFP kept as text. It reads only Node's and Ruby's.
pub fn wafps_frames(traceback: &str) -> Vec<Frame> {
    let lines = traceback.lines().rev();
    lines.filter_map(|line| node::frame(line).or_else(|| ruby::frame(line))).collect()
}

/// A frame at `file` and `line`, in `function`.
pub fn frame_at(file: &str, line: Option<u64>, function: Option<&str>) -> Frame {
    let function = function.map(Into::into);
    Frame { filename: Some(file.into()), line_no: line, function, ..Frame::default() }
}

/// What comes before the last colon, and the number after it.
pub fn number_at_end(text: &str) -> Option<(&str, u64)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}
