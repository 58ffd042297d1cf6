//! swagger-conformance prints a traceback for each operation that failed, and nothing for the rest.

use wafp_formats::{Case, ErrorKind, Failure, Status, Text, Verdict};

use super::console::{self, Piece, PrintedTraceback, number_after, pattern};
use super::{Reading, ReportSource};
use crate::input::{Problems, RunPath};

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let Some(stdout) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    let delimiter =
        pattern!(r"^Validation failed of operation: .*? method='(\w+)', path='(.*?)', params=");
    let mut reading = Reading::new(Status::Complete, ReportSource::Derived);
    // An operation that fails in several ways has those tracebacks before its delimiter.
    let (mut operation, mut verdicts, mut has_example) = (None::<(Text, Text)>, Vec::new(), false);
    for piece in console::pieces(&stdout) {
        match piece {
            Piece::Line(line) if line.starts_with("Falsifying example:") => {
                (has_example, reading.status) = (true, Status::Truncated);
            }
            Piece::Line(line) => {
                if let Some(found) = delimiter.captures(line) {
                    operation = Some((found[1].to_uppercase().into(), found[2].into()));
                    reading.status = Status::Truncated;
                }
            }
            Piece::Traceback(traceback) if traceback.exception.is_empty() => {
                return reading.ending(Status::Truncated);
            }
            // After this total, every traceback is printed again.
            Piece::Traceback(total)
                if total.exception.contains(" operation(s) failed conformance") =>
            {
                return reading.ending(Status::Complete);
            }
            Piece::Traceback(_) if operation.is_none() && !has_example => {
                return reading.ending(Status::Crashed);
            }
            Piece::Traceback(traceback) => {
                if !traceback.exception.contains("MultipleFailures") {
                    verdicts.push(verdict(&traceback, has_example));
                }
                if let Some((method, path)) = operation.take() {
                    for verdict in verdicts.drain(..) {
                        reading.add(
                            Case::new(Some(method.clone()), Some(path.clone()), verdict),
                            || None,
                        );
                    }
                    has_example = false;
                }
            }
        }
    }
    reading
}

fn verdict(traceback: &PrintedTraceback, has_example: bool) -> Verdict {
    let exception = traceback.exception;
    if let Some(status) = number_after(exception, "AssertionError: Response code ") {
        Verdict::bad_status(status)
    } else if exception.starts_with("AssertionError: 'application/json' not in") {
        Verdict::failure(Failure::CONTENT_TYPE_CONFORMANCE)
    } else if exception.starts_with("KeyError: 'content-type'") {
        Verdict::failure(Failure::MISSING_CONTENT_TYPE)
    } else if decodes_response(traceback) {
        Verdict::failure(Failure::RESPONSE_CONFORMANCE)
    } else if exception.starts_with("KeyError") && !has_example {
        Verdict::error(ErrorKind::Schema)
    } else {
        Verdict::error(console::error_kind(exception))
    }
}

/// pyswagger has an `apply_with` for requests' models too, but not in this file.
fn decodes_response(traceback: &PrintedTraceback) -> bool {
    traceback
        .frames
        .iter()
        .any(|frame| frame.contains("pyswagger/io.py") && frame.ends_with("apply_with"))
}
