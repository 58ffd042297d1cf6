//! PHP's exceptions: a title that ends in the failing line, and then numbered calls.

use std::sync::LazyLock;

use regex::Regex;
use wafp_formats::Frame;

use super::stacks::{Frames, Order, TraceCache};
use super::trace::{Link, LoggedTrace, Opening, Taken, Trace, TracePart};
use super::{Language, frame_at};

pub const LANGUAGE: Language = Language {
    name: "php",
    platforms: &["php"],
    extensions: &["php"],
    marks: &["#0 ", MONOLOG],
    open,
};

const MONOLOG: &str = "[object] (";

/// As Monolog, PHP itself and Slim write it.
static TITLES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?s)\[object\] \(([\w\\]+)\(code: [^)]*\): (.*?) at (\S+):(\d+)\)",
        r"(?s)([\w\\]*(?:Error|Exception)\w*)(?:: | )(.*?) ?in (\S+\.php):(\d+)",
        r"(?s)Type: ([\w\\]+)\n(?:Code: .*?\n)?Message: (.*?)\nFile: (\S+)\nLine: (\d+)",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

enum Php {
    Calls,
    /// Monolog by default keeps a chain on one line, with the cause last and without the calls.
    OneLine,
}

fn open(line: &str) -> Option<Opening> {
    if line.ends_with([']', '}']) && TITLES[0].is_match(line) {
        return Some(Opening::new(0, Php::OneLine));
    }
    let at = line.find("#0 ")?;
    let is_call =
        line[at..].contains("): ") || line[at..].contains("]: ") || line.ends_with("{main}");
    let margin = if line[..at].ends_with("Trace: ") { 0 } else { at };
    is_call.then(|| Opening::new(margin, Php::Calls))
}

impl Trace for Php {
    fn takes(&mut self, line: &[u8]) -> Taken {
        let is_call = matches!(line, [b'#', b'1'..=b'9', ..]) || line.starts_with(b"  thrown in ");
        (is_call && matches!(self, Self::Calls)).into()
    }

    fn read(
        &self,
        LoggedTrace { above, body, stacks, .. }: LoggedTrace,
    ) -> Result<TracePart, &'static str> {
        if let Self::OneLine = self {
            let chain =
                TITLES[0].captures_iter(body).flat_map(|it| part(&it, "", stacks).exceptions);
            let mut exceptions = Vec::from_iter(chain);
            exceptions.reverse();
            return Ok(TracePart { exceptions, ..TracePart::default() });
        }
        let is_title = |line: &str| {
            line.contains(MONOLOG) || line.starts_with("Type: ") || TITLES[1].is_match(line)
        };
        // A message of several lines has its type on the first, and its place on the last.
        let has_type = |line: &str| line.contains("Exception: ") || line.contains("Error: ");
        let title = above.title(is_title).or_else(|| above.title(has_type));
        let (text, height) = title.ok_or("a PHP trace has no title")?;
        let found = TITLES.iter().find_map(|title| title.captures(&text));
        let link = match text.trim_start() {
            start if start.starts_with("Next ") => Link::Effect,
            start if start.starts_with("[previous exception]") => Link::Cause,
            _ => Link::None,
        };
        Ok(TracePart {
            link,
            height,
            ..part(&found.ok_or("a PHP trace has no title")?, body, stacks)
        })
    }
}

fn part(title: &regex::Captures, calls: &str, stacks: &mut TraceCache) -> TracePart {
    let (_, [kind, message, file, line]) = title.extract();
    // Monolog escapes its text as JSON, but for the line ends.
    let text = format!("{file}({line})\n{}", without_arguments(calls)).replace("\\\\", "\\");
    let stack = stacks.get(&LANGUAGE, &text, Order::InnermostFirst, frames);
    TracePart::of(Some(&kind.replace("\\\\", "\\")), message, stack)
}

/// Arguments differ each time, and may be credentials.
fn without_arguments(calls: &str) -> String {
    let lines = calls.lines().filter_map(|line| Some(line.split_once('#')?.1.split_once(' ')?.1));
    let shortened = lines.map(|line| match line.split_once(": ") {
        Some((place, call)) => format!("{place}: {}\n", call.split('(').next().unwrap_or(call)),
        None => format!("{line}\n"),
    });
    shortened.collect()
}

/// Each line has a place and the function that is called there, which holds the place above it.
fn frames(text: &str) -> Frames<'_> {
    let functions = text.lines().skip(1).map(|line| Some(line.split_once(": ")?.1)).chain([None]);
    let frame = |(line, function): (&str, Option<&str>)| -> Option<Frame> {
        let (file, rest) = line.split(": ").next()?.rsplit_once('(')?;
        Some(frame_at(file, Some(rest.strip_suffix(')')?.parse().ok()?), function))
    };
    text.lines().zip(functions).filter_map(|it| Some((frame(it)?, [it.0, ""]))).collect()
}
