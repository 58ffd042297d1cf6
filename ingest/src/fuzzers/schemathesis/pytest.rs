//! Schemathesis 3's state machine under pytest, which prints its failures and nothing else.

use wafp_formats::{Case, Failure, Request, Status, Text, Verdict, path_of};

use crate::fuzzers::console::{self, number_after, pattern};
use crate::fuzzers::{Reading, ReportSource, http};

pub fn read(stdout: &str) -> Reading {
    let totals = pattern!(r"(?m)^=+ (.+) in [0-9.]+ ?s.* =+$").captures_iter(stdout).last();
    let status = match totals.as_ref().map(|totals| &totals[1]) {
        Some(totals) if totals.contains("failed") || totals.contains("passed") => Status::Complete,
        Some(totals) if totals.contains("error") => return Reading::crashed_at_start(),
        _ => return Reading::new(Status::Truncated, ReportSource::NoVerdicts),
    };
    let mut reading = Reading::new(status, ReportSource::Own);
    let failures = stdout.split_once("= FAILURES =").map_or("", |(_, failures)| failures);
    let failures =
        pattern!("= (?:warnings summary|short test summary info) =").split(failures).next();
    // pytest marks an exception's lines with `E`, and an exception group with a bar.
    let failures =
        pattern!(r"(?m)^(?:E| +\|)(?: +|$)").replace_all(failures.unwrap_or_default(), "");
    for block in blocks(&failures) {
        let request = request(block);
        let (method, path) = operation(block, request.as_ref()).unzip();
        for verdict in verdicts(block) {
            reading.add_listed(Case::new(method.clone(), path.clone(), verdict), request.clone());
        }
    }
    reading
}

/// The text of each distinct failure.
fn blocks(failures: &str) -> Vec<&str> {
    let group_divider = pattern!(r"(?m)^ +\+[-+]+ [0-9]+ -+$");
    if group_divider.is_match(failures) {
        group_divider.split(failures).skip(1).collect()
    } else if failures.contains("\nhypothesis.errors.MultipleFailures") {
        failures.split("\nFalsifying example:").skip(1).collect()
    } else {
        Vec::from_iter((!failures.is_empty()).then_some(failures))
    }
}

/// That of the last step. A step that follows a link names the link's source later on its line.
fn operation(block: &str, request: Option<&Request>) -> Option<(Text, Text)> {
    let step = pattern!(r"(?m)^(?:\w+ = )?state\.\w+\(case=state\.schema\['(.+?)'\]\['(\w+)'\]");
    match step.captures_iter(block).last() {
        Some(step) => Some((step[2].to_uppercase().into(), step[1].into())),
        None => request.map(|r| (r.method.clone(), path_of(&r.target).into())),
    }
}

fn request(block: &str) -> Option<Request> {
    http::from_curl(pattern!(r"(?m)^ *curl -X .*").find_iter(block).last()?.as_str())
}

fn verdicts(block: &str) -> Vec<Verdict> {
    let Some(raised) = pattern!(r"(?m)^[\w.]*CheckFailed:").find(block) else {
        let exceptions = pattern!(r"(?m)^[\w.]+\.[A-Z]\w+:|^\w+Error:").find_iter(block);
        let kind = console::error_kind(exceptions.last().map_or("", |class| class.as_str()));
        return vec![Verdict::error(kind)];
    };
    // The response follows the numbered list, and may imitate it.
    let text = &block[raised.end()..];
    let response =
        pattern!(r"(?m)^(?:Response status: |Response payload|\[[0-9]{3}\] )").find(text);
    let (list, response) = text.split_at(response.map_or(text.len(), |found| found.start()));
    let status = response.strip_prefix('[').or(response.strip_prefix("Response status: "));
    let status = status.and_then(|rest| rest.get(..3)?.parse().ok());
    let messages = pattern!(r"(?m)^[0-9]+\. (.+)").captures_iter(list);
    messages.map(|message| verdict(&message[1], status)).collect()
}

/// The wordings of 3.9 and 3.19, and those of 3.39.
fn verdict(message: &str, status: Option<u16>) -> Verdict {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let status = status.or(number_after(message, ": "));
    if says(&["5xx status code", "Server error"]) {
        return Verdict::with_status(Failure::SERVER_ERROR, status);
    }
    if says(&["status code, which is not defined", "Undocumented HTTP status code"]) {
        return Verdict::with_status(Failure::UNEXPECTED_STATUS_CODE, status);
    }
    let kinds: [(&[&str], &str); 9] = [
        (&["missing the `Content-Type`", "Missing Content-Type"], Failure::MISSING_CONTENT_TYPE),
        (&["alformed media type"], Failure::MALFORMED_MEDIA_TYPE),
        (&["Content-Type"], Failure::CONTENT_TYPE_CONFORMANCE),
        (&["missing headers", "required headers"], Failure::RESPONSE_HEADERS_CONFORMANCE),
        (&["does not conform", "violates schema", "JSON"], Failure::RESPONSE_CONFORMANCE),
        (&["timed out", "Response timeout"], Failure::REQUEST_TIMEOUT),
        (&["Use after free"], "use_after_free"),
        (&["Resource is not available"], "ensure_resource_availability"),
        (&["negative data"], "accepted_negative_data"),
    ];
    Verdict::failure(
        kinds.iter().find(|(phrases, _)| says(phrases)).map_or("custom", |kind| kind.1),
    )
}
