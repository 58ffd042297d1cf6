//! fuzz-lightyear runs one test per operation, and names only the failed ones, by operation id.

use wafp_formats::{Case, ErrorKind, Failure, SkipKind, Status, Verdict};

use super::console::{self, number_after, pattern};
use super::{Reading, ReportSource};
use crate::input::{Problems, RunPath};

/// A summary that claims more is damaged: there is one test per operation.
const MAX_PASSES: usize = 1_000_000;

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(stdout) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    // Banners have no padding where the terminal's width is unknown.
    let totals = pattern!(
        r"(?m)^=* *(?:No tests run!|(?:([0-9]+) failed,? )?(?:([0-9]+) passed,? )?(?:[0-9]+ warnings? )?in [0-9.]+ seconds) *=*$"
    );
    let Some(totals) = totals.captures_iter(&stdout).last() else {
        // Under that banner, tracebacks are the findings.
        let gave_up = !stdout.contains(" Test Failures ")
            && (pattern!("(?m)^error: ").is_match(&stdout) || console::ends_in_traceback(&stdout));
        return match (gave_up, pattern!(r"(?m)^\S+ [.E]+").is_match(&stdout)) {
            (true, false) => Reading::crashed_at_start(),
            (true, true) => Reading::new(Status::Crashed, ReportSource::NoVerdicts),
            (false, _) => Reading::new(Status::Truncated, ReportSource::NoVerdicts),
        };
    };
    let count = |group| totals.get(group).and_then(|n| n.as_str().parse().ok()).unwrap_or(0);
    let (failed, passed) = (count(1), count(2).min(MAX_PASSES));

    let mut reading = Reading::new(Status::Complete, ReportSource::Own);
    reading.cases.resize(passed, Case::new(None, None, Verdict::Pass));
    let header = pattern!(r"(?m)^_* ?\S.*\.(\S+) \[\w+\] ?_*\n(?:Traceback \(|Request Sequence:)");
    let headers: Vec<_> = header.captures_iter(&stdout).collect();
    let starts = headers.iter().map(|header| header.get_match().start());
    for (header, end) in headers.iter().zip(starts.skip(1).chain([stdout.len()])) {
        reading
            .add_by_operation_id(&header[1], failed_test(&stdout[header.get_match().start()..end]));
    }
    if headers.len() != failed {
        problems
            .add(folder, format_args!("{failed} tests failed, but {} are shown", headers.len()));
    }
    reading
}

fn failed_test(block: &str) -> Case {
    let Some(traceback) = console::first_traceback(block) else {
        // The only plugin: a request also succeeded for another account.
        return Case::new(None, None, Verdict::failure("object_level_authorization_violation"));
    };
    let exception = traceback.exception;
    let status = exception.strip_prefix("bravado.exception.").and_then(|e| number_after(e, ": "));
    let result = match status {
        Some(status @ 500..) => Verdict::bad_status(status),
        Some(status)
            if block.contains("MatchingResponseNotFound") && !matches!(status, 400 | 404 | 422) =>
        {
            Verdict::bad_status(status)
        }
        Some(_) => {
            Verdict::skip(SkipKind::NotInteresting, "Reports regular 422, 400, 404 as failures")
        }
        // The tool also validates its own request, before it sends it.
        None if exception.starts_with("jsonschema.exceptions.ValidationError")
            && !traceback.frames.iter().any(|frame| frame.ends_with("construct_request")) =>
        {
            Verdict::failure(Failure::RESPONSE_CONFORMANCE)
        }
        None => Verdict::error(ErrorKind::Internal),
    };
    Case { status, ..Case::new(None, None, result) }
}
