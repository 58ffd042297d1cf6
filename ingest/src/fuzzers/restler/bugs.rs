//! RESTler's bug buckets, which are its list of findings.

use heck::ToSnakeCase;
use wafp_formats::{Case, Failure, Report, Verdict};

use super::message;
use super::operations::GrammarOperations;
use crate::input::{Problems, RunPath};

pub fn read(
    experiment: &RunPath,
    operations: &GrammarOperations,
    problems: &mut Problems,
) -> Vec<Report> {
    let folder = experiment.join("bug_buckets");
    let index = folder.join("bug_buckets.txt");
    if !index.exists() {
        return Vec::new();
    }
    let bytes = problems.check(&index, index.read()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // An entry is `<bucket> - <whether reproduced> - <file>`, a hash, and a line per request.
    let entries = text.split("-------------\n").flat_map(|part| part.split("-------------\r\n"));
    let reports = entries.filter_map(|entry| {
        let heading = entry.lines().next()?;
        let (bucket, file) = (heading.split_once(" - ")?.0, heading.rsplit_once(" - ")?.1.trim());
        // Only the bug's own file has the values that were sent.
        let replay = (!file.contains(['/', '\\'])).then(|| folder.join(file).read().ok()).flatten();
        let replay = String::from_utf8_lossy(replay.as_deref().unwrap_or_default());
        let mut sequence = replay.lines().filter_map(|line| line.strip_prefix("-> "));
        let sent = sequence.next_back();
        let listed = entry.lines().rev().find_map(|line| message::method_and_path(line.as_bytes()));
        let operation = listed.map(|(method, path)| {
            // The list has placeholders where the request had the ids of earlier answers.
            let sent_path = sent.and_then(|line| message::method_and_path(line.as_bytes()));
            let path = match operations.template(&method, path, "") {
                path if path.contains("_READER_DELIM") => sent_path.map_or(path, |sent| sent.1),
                path => path,
            };
            (method, path)
        });
        let (method, path) = operation.unzip();
        let case = Case::new(method, path, verdict(bucket));
        let report = Report::new(case, sent.and_then(message::request));
        Some(report.after(sequence.filter_map(message::request)))
    });
    reports.collect()
}

/// A bucket is named `<checker>_<what happened>`.
fn verdict(bucket: &str) -> Verdict {
    let (checker, outcome) = bucket.rsplit_once('_').unwrap_or((bucket, ""));
    // 598 and 599 are the engine's own numbers, which no server sent.
    match outcome {
        "timeout" | "599" => Verdict::failure(Failure::REQUEST_TIMEOUT),
        "closed" | "598" => Verdict::failure("connection_closed"),
        _ => (outcome.parse().ok().and_then(Verdict::if_server_error))
            .unwrap_or_else(|| checker_finding(checker)),
    }
}

/// A request that should have been refused: `UseAfterFreeChecker` finds `use_after_free`.
pub fn checker_finding(checker: &str) -> Verdict {
    Verdict::failure(&checker.trim_end_matches("Checker").to_snake_case())
}
