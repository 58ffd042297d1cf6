//! What tools print on a console: colours, CRLF and Python's tracebacks.

use bstr::ByteSlice;
use wafp_formats::{ErrorKind, layout, without_colours};

use crate::input::{Problems, RunPath};

pub const TRACEBACK: &str = "Traceback (most recent call last):";

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The whole of `stdout.txt` as plain text, for tools that print little.
pub fn read_stdout(folder: &RunPath, problems: &mut Problems) -> Option<String> {
    let file = folder.join(layout::STDOUT);
    let bytes = problems.check(&file, file.read())?;
    Some(without_colours(&bytes).to_str_lossy().replace("\r\n", "\n"))
}

/// A line of output, or a traceback with all its causes.
pub enum Piece<'a> {
    Line(&'a str),
    Traceback(PrintedTraceback<'a>),
}

#[derive(Default)]
pub struct PrintedTraceback<'a> {
    pub frames: Vec<&'a str>,
    /// The first line of the exception that was raised last. Empty if the output breaks off.
    pub exception: &'a str,
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut lines, mut pieces) = (text.lines(), Vec::new());
    while let Some(line) = lines.next() {
        if line.starts_with("During handling of the above exception")
            || line.starts_with("The above exception was the direct cause")
        {
            let cause = pieces.iter().rposition(|piece| matches!(piece, Piece::Traceback(_)));
            pieces.truncate(cause.unwrap_or(pieces.len()));
        } else if line == TRACEBACK {
            let mut traceback = PrintedTraceback::default();
            for line in lines.by_ref() {
                if !line.starts_with(' ') {
                    traceback.exception = line;
                    break;
                }
                traceback.frames.push(line);
            }
            pieces.push(Piece::Traceback(traceback));
        } else if !line.is_empty() {
            pieces.push(Piece::Line(line));
        }
    }
    pieces
}

pub fn first_traceback(text: &str) -> Option<PrintedTraceback<'_>> {
    pieces(text).into_iter().find_map(|piece| match piece {
        Piece::Traceback(traceback) => Some(traceback),
        Piece::Line(_) => None,
    })
}

/// Whether the last thing that a Python program did was to die of an exception.
pub fn ends_in_traceback(text: &str) -> bool {
    matches!(pieces(text).last(), Some(Piece::Traceback(_)))
}

/// What sort of trouble an exception of a tool built on Hypothesis stands for.
pub fn error_kind(exception: &str) -> ErrorKind {
    let class = exception.split(':').next().unwrap_or_default();
    if class.contains("Flaky") {
        ErrorKind::Flaky
    } else if class.contains("Unsatisfiable") {
        ErrorKind::Unsatisfiable
    } else if class.contains("Schema") {
        ErrorKind::Schema
    } else {
        ErrorKind::Internal
    }
}

/// The number that stands right after `marker`.
pub fn number_after<T: std::str::FromStr>(text: &str, marker: &str) -> Option<T> {
    let (_, rest) = text.split_once(marker)?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
