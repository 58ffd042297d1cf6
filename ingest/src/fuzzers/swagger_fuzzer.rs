//! swagger-fuzzer tests the whole API as one Hypothesis test, and prints only its failures.

use wafp_formats::{Case, ErrorKind, Failure, Request, Status, Verdict, path_of, target_of};

use super::console::{self, number_after, pattern};
use super::{Reading, ReportSource};
use crate::input::{Problems, RunPath};

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(stdout) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    let mut reading = Reading::new(Status::Complete, ReportSource::Derived);
    let mut blocks = pattern!("(?m)^Falsifying example:").split(&stdout);
    // These two come with no example. Any other exception there is a crash.
    if let Some(exception) = blocks.next().and_then(first_exception) {
        if !exception.contains("errors.Unsatisfiable")
            && !exception.contains("errors.FailedHealthCheck")
        {
            return Reading::crashed_at_start();
        }
        reading.add(Case::new(None, None, Verdict::error(console::error_kind(exception))), || None);
    }
    for block in blocks {
        let Some(exception) = first_exception(block).filter(|line| !line.is_empty()) else {
            // A failure that did not repeat has an example but no traceback of its own.
            reading.status = Status::Truncated;
            continue;
        };
        reading.status = Status::Complete;
        let request = request(block);
        let operation = request.as_ref().map(|r| (r.method.clone(), path_of(&r.target).into()));
        let (method, path) = operation.unzip();
        reading.add(Case::new(method, path, verdict(exception)), || request);
    }
    reading
}

fn first_exception(block: &str) -> Option<&str> {
    console::first_traceback(block).map(|traceback| traceback.exception)
}

/// The command is not quoted for a shell, so it is taken apart by position.
fn request(block: &str) -> Option<Request> {
    let command =
        pattern!(r"(?m)^Curl command: curl -i -X (\w+) (.*)-d '((?s:.*?))' '(https?://.*)'$");
    let [method, headers, body, url] = command.captures(block)?.extract().1;
    let headers = pattern!(r"-H (\S+): '(.*?)'").captures_iter(headers);
    let headers = headers.map(|header| header.extract().1).map(|[name, value]| (name, value));
    Some(Request::new(method, &target_of(url), headers, body.as_bytes()))
}

fn verdict(exception: &str) -> Verdict {
    let starts = |start| exception.starts_with(start);
    // The check for status 500 breaks while it words its message.
    if starts("NameError: name 'URL' is not defined") {
        Verdict::bad_status(500)
    } else if starts("AssertionError: Response content-type") {
        Verdict::failure(Failure::CONTENT_TYPE_CONFORMANCE)
    } else if starts("KeyError: 'content-type'") {
        Verdict::failure(Failure::MISSING_CONTENT_TYPE)
    } else if starts("Exception: ('Invalid'") || starts("KeyError: 'parameters'") {
        Verdict::error(ErrorKind::Schema)
    } else if let Some(status) = number_after(exception, " returned status_code ") {
        Verdict::bad_status(status)
    } else {
        Verdict::error(console::error_kind(exception))
    }
}
