//! Got Swag prints mocha's report: three steps per operation, and then why the failed ones failed.

use std::collections::HashMap;

use wafp_formats::{Case, ErrorKind, Failure, SkipKind, Status, Text, Verdict};

use super::console::{self, number_after, pattern};
use super::{Reading, ReportSource};
use crate::input::{Problems, RunPath};

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(stdout) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    let Some(totals) =
        pattern!(r"(?m)^ +[0-9]+ passing \(.*\n(?: +([0-9]+) failing)?").captures(&stdout)
    else {
        // A fatal error is a bare message, printed before the report begins.
        let has_begun = stdout.contains("Got Swag?");
        let has_message =
            stdout.lines().any(|line| !line.is_empty() && !line.starts_with("target host"));
        return if has_message && !has_begun {
            Reading::crashed_at_start()
        } else {
            Reading::new(Status::Truncated, ReportSource::NoVerdicts)
        };
    };
    let (steps, failures) = stdout.split_at(totals.get_match().start());
    let messages = messages(failures);
    let failed = totals.get(1).and_then(|count| count.as_str().parse().ok()).unwrap_or(0);
    let status = if messages.len() < failed { Status::Truncated } else { Status::Complete };

    let mut reading = Reading::new(status, ReportSource::Derived);
    let line = pattern!(
        r"(?m)^ +(?:(?<method>[A-Z]+) (?<path>/.*) Monkey Test:$|(?:✓|(?<failure>[0-9]+)\)) \w+\()"
    );
    let (mut method, mut path, mut previous) = (None::<Text>, None::<Text>, Verdict::Pass);
    for line in line.captures_iter(steps) {
        let text = |name| line.name(name).map(|found| Text::new(found.as_str()));
        if line.name("method").is_some() {
            (method, path, previous) = (text("method"), text("path"), Verdict::Pass);
            continue;
        }
        let result = match text("failure").map(|number| messages.get(&*number)) {
            None => Verdict::Pass,
            Some(Some(message)) => in_view_of(&previous, verdict(message)),
            Some(None) => continue,
        };
        previous = result.clone();
        reading.add(Case::new(method.clone(), path.clone(), result), || None);
    }
    reading
}

/// Each failure's text, by its number.
fn messages(failures: &str) -> HashMap<&str, &str> {
    let heading = pattern!(r"(?m)^ +([0-9]+)\) Got Swag\? .*\n");
    let numbers = heading.captures_iter(failures).map(|found| found.extract::<1>().1[0]);
    numbers.zip(heading.split(failures).skip(1)).filter(|(_, text)| !text.is_empty()).collect()
}

/// `validate()` judges the last response, whatever the step before made of it.
fn in_view_of(previous: &Verdict, verdict: Verdict) -> Verdict {
    match previous {
        // No response came, so it judged another operation's.
        Verdict::Error { .. } => Verdict::error(ErrorKind::Internal),
        Verdict::Failure { kind } if kind.kind == Failure::REQUEST_TIMEOUT => {
            Verdict::error(ErrorKind::Internal)
        }
        Verdict::Failure { kind } if kind.kind == Failure::SERVER_ERROR && verdict == *previous => {
            Verdict::skip(SkipKind::NotInteresting, "Reports the same response again")
        }
        _ => verdict,
    }
}

fn verdict(text: &str) -> Verdict {
    let text = text.trim_start().trim_start_matches("Error: ");
    let message = text.trim_start_matches("done() invoked with non-Error: ");
    let starts = |start| message.starts_with(start);
    if starts("Could not authenticate") {
        Verdict::skip(SkipKind::CanNotTest, "Missing auth")
    } else if starts("Could not GET") {
        Verdict::skip(SkipKind::CanNotTest, "Can not make a GET request")
    } else if starts("Invalid data") {
        Verdict::skip(
            SkipKind::InvalidAssumption,
            "Concludes failure if data is not object or falsy",
        )
    } else if starts("Body should be empty") {
        Verdict::skip(
            SkipKind::InvalidAssumption,
            "Expects empty body if schema is an empty object",
        )
    } else if starts("instance") {
        Verdict::failure(Failure::RESPONSE_CONFORMANCE)
    } else if starts("Timeout of ") || starts("timeout of ") {
        Verdict::failure(Failure::REQUEST_TIMEOUT)
    } else if starts("Invalid schema") || starts("Cannot infer") {
        Verdict::error(ErrorKind::Schema)
    } else {
        let marker = ["Unexpected response status ", "Status "].into_iter().find(|m| starts(m));
        let status = marker.and_then(|marker| number_after(message, marker));
        status.map_or(Verdict::error(ErrorKind::Internal), Verdict::bad_status)
    }
}
