//! openapi-fuzzer prints a row for each operation. For one that failed, it also writes
//! `results/<path>-<METHOD>-<status>.json`, and only that file's name tells the status.

use serde::Deserialize;
use wafp_formats::{Case, ErrorKind, Status, Verdict};

use super::console::{self, pattern};
use super::{Reading, ReportSource};
use crate::input::{Problems, RunPath, json};

#[derive(Deserialize)]
struct Finding {
    method: String,
    path: String,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(text) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    let mut reading = Reading::new(Status::Truncated, ReportSource::Own);
    let mut findings = read_findings(&folder.join("results"), problems);

    // The path of the root is printed as nothing.
    let row = pattern!(r"(?m)^([A-Z]+) +(\S*) +(ok|failed|aborted) +[0-9]");
    for (_, [method, path, outcome]) in row.captures_iter(&text).map(|row| row.extract()) {
        let is_of_row = |case: &Case| {
            case.method.as_deref() == Some(method) && case.path.as_deref() == Some(&rooted(path))
        };
        let case = match (outcome, findings.iter().position(is_of_row)) {
            (_, Some(index)) => findings.remove(index),
            ("ok", None) => case_of(method, path, Verdict::Pass),
            ("aborted", None) => case_of(method, path, Verdict::error(ErrorKind::Unsatisfiable)),
            _ => {
                let cause = format_args!("{method} /{path} failed, but has no file in results/");
                problems.add(folder, cause);
                case_of(method, path, Verdict::failure("tool_finding"))
            }
        };
        reading.add_listed(case, None);
    }
    // The file is written before the row, so a kill can come between the two.
    for case in findings {
        reading.add_listed(case, None);
    }

    if pattern!("(?m)^Elapsed time: ").is_match(&text) {
        reading.status = Status::Complete;
    } else if pattern!("(?m)^Error: |^thread '.*(panicked at|overflowed its stack)").is_match(&text)
    {
        let has_begun = text.contains("METHOD  PATH");
        let kind = if has_begun { ErrorKind::Internal } else { ErrorKind::Schema };
        reading.add_listed(Case::new(None, None, Verdict::error(kind)), None);
        reading.status = Status::Crashed;
    }
    reading
}

fn read_findings(results: &RunPath, problems: &mut Problems) -> Vec<Case> {
    let read = |file: &RunPath| {
        let name = file.name();
        let status = name.trim_end_matches(".json").rsplit('-').next().unwrap_or_default();
        let status = status.parse().map_err(|_| "its name does not end in a status")?;
        let bytes = file.read().map_err(|error| error.to_string())?;
        let Finding { method, path } = json::parse(&bytes)?;
        let case = case_of(&method, &path, Verdict::bad_status(status));
        Ok::<_, String>(Case { status: Some(status), ..case })
    };
    let files = results.list(|name| name.ends_with(".json"), problems);
    files.iter().filter_map(|file| problems.check(file, read(file))).collect()
}

fn case_of(method: &str, path: &str, result: Verdict) -> Case {
    Case::new(Some(method.into()), Some(rooted(path).into()), result)
}

/// The tool leaves out a path's first slash.
fn rooted(path: &str) -> String {
    format!("/{path}")
}
