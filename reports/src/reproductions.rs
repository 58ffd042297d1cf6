//! What `wafp confirm` has made of each defect, and the bug report that can be sent upstream.

use std::collections::HashMap;
use std::fmt::Write;

use rayon::prelude::*;
use wafp_dedupe::Defect;
use wafp_formats::{EXAMPLE_URL, Exception, FileError};

use crate::Options;
use crate::output::Output;
use crate::study::Study;
use crate::words::shorten;

const MOST_FRAMES: usize = 60;

/// By the id of their defect.
pub type Reproductions = HashMap<String, Reproduction>;

#[derive(Clone, Debug, Default)]
pub struct Reproduction {
    pub is_confirmed: bool,
    /// In words, such as "confirmed with 2 requests".
    pub outcome: String,
    /// The rest is known only if it is confirmed.
    pub requests: Option<usize>,
    pub comes_sometimes: bool,
    /// For a target that wafp has started.
    pub script: String,
    /// For any new instance of the service, which it first gives the target's prepared data.
    pub whole_script: String,
    pub answer: String,
}

/// The name of a defect's bug report in the report's folder.
pub fn bug_report_file(defect: &Defect) -> String {
    format!("defects/{}.md", defect.id)
}

/// The defects that get a bug report.
pub fn reportable<'a>(
    study: &'a Study,
    options: &Options,
) -> impl Iterator<Item = (usize, &'a Defect)> {
    let all = study.defects.iter().enumerate();
    all.filter(|(index, _)| options.all_bug_reports || study.is_confirmed(*index).is_some())
}

pub fn write_bug_reports(
    output: &Output,
    study: &Study,
    options: &Options,
) -> Result<(), FileError> {
    let versions = study
        .runs
        .iter()
        .filter_map(|run| Some((run.target.base(), run.target_info.as_ref()?.version.as_deref()?)));
    let versions: HashMap<&str, &str> = versions.collect();
    Vec::from_iter(reportable(study, options)).par_iter().try_for_each(|&(index, defect)| {
        let version = versions.get(defect.service.as_str()).copied();
        let reproduction = study.reproductions[index].as_ref();
        let link = options.rules.upstream(&defect.id).1;
        output.write(&bug_report_file(defect), bug_report(defect, version, reproduction, link))
    })
}

/// Foreign text stands only in code spans and blocks, where Markdown leaves it as it is.
fn bug_report(
    defect: &Defect,
    version: Option<&str>,
    reproduction: Option<&Reproduction>,
    link: Option<&str>,
) -> String {
    let mut text = format!("# {}\n\n", code_span(&shorten(&defect.title, 120)));
    let facts = [
        ("Service", Some(defect.service.as_str())),
        ("Version", version),
        ("Location", Some(defect.location.as_str()).filter(|it| !it.is_empty())),
        ("Reported at", link),
    ];
    for (name, value) in facts {
        text.extend(value.map(|value| format!("- {name}: {}\n", code_span(value))));
    }
    let mut section = |heading: &str, sentence: &str, language: &str, code: &str| {
        let fence = "`".repeat(longest_backticks(code).max(2) + 1);
        write!(text, "\n## {heading}\n\n{sentence}\n\n{fence}{language}\n{code}\n{fence}\n")
            .expect("written to memory");
    };
    if let Some(confirmed) = reproduction.filter(|it| it.is_confirmed) {
        let sentence = format!("On a new instance, this was {}.", confirmed.outcome);
        section("Requests", &sentence, "sh", &confirmed.whole_script);
        section("Answer", "The last request got this answer.", "text", &confirmed.answer);
    } else if let Some(request) = defect.requests.first() {
        let sentence = "A fuzzer sent this request. It is not confirmed to fail on a new instance.";
        section("Request", sentence, "sh", &request.curl(EXAMPLE_URL));
    }
    let stack = Vec::from_iter(stack_lines(&defect.stack).into_iter().map(|(line, _)| line));
    if !stack.is_empty() {
        section("Stack", "The innermost call comes first.", "text", &stack.join("\n"));
    }
    text
}

fn code_span(text: &str) -> String {
    let (text, quotes) = (shorten(text, 500), "`".repeat(longest_backticks(text) + 1));
    let padding = if quotes.len() > 1 { " " } else { "" };
    format!("{quotes}{padding}{text}{padding}{quotes}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Each line, and whether it stands out. The cause comes first, and in each exception the
/// innermost frame.
pub fn stack_lines(chain: &[Exception]) -> Vec<(String, bool)> {
    let mut lines = Vec::new();
    for (place, exception) in chain.iter().enumerate() {
        let parts = [exception.kind.as_deref(), exception.value.as_deref()];
        let heading = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let link = if place == 0 { "" } else { "which led to " };
        lines.push((format!("{link}{}", shorten(&heading, 1000)), true));
        let frames = exception.frames();
        for frame in frames.iter().rev().take(MOST_FRAMES) {
            let line = frame.line_no.map_or(String::new(), |line| format!(":{line}"));
            let (file, function) = (frame.file(), frame.function.as_deref().unwrap_or("?"));
            lines.push((format!("    {file}{line} in {function}"), frame.in_app == Some(true)));
        }
        if frames.len() > MOST_FRAMES {
            lines.push((format!("    and {} more frames", frames.len() - MOST_FRAMES), false));
        }
    }
    lines
}
