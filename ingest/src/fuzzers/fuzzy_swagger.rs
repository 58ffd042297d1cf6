//! fuzzy-swagger's verbose log has a block per operation. The tool itself judges nothing.

use bstr::ByteSlice;
use wafp_formats::{Case, ErrorKind, Request, SkipKind, Status, Text, Verdict, layout};

use super::console::{self, pattern};
use super::{Reading, ReportSource, http};
use crate::input::{Problems, RawRecord, RunPath, scan_lines};

enum Line {
    Open {
        method: Text,
        path: Text,
    },
    /// One per redirect.
    Answer {
        target: String,
        status: u16,
    },
    Close,
    /// All that is printed of a failed request without `--verbose`.
    TerseFailure,
    Traceback,
    Finished,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let file = folder.join(layout::STDOUT);
    let mut reading = Reading::new(Status::Truncated, ReportSource::Derived);
    let (mut open, mut first_target, mut requests) = (None::<Case>, None, 0);
    let take = |line| match (line, &mut open) {
        (Line::Open { method, path }, _) => {
            let unsent = Verdict::skip(SkipKind::CanNotTest, "Sends only GET and POST");
            (open, first_target) = (Some(Case::new(Some(method), Some(path), unsent)), None);
            reading.status = Status::Truncated;
        }
        (Line::Answer { target, status }, Some(case)) => {
            case.result = Verdict::if_server_error(status).unwrap_or(Verdict::Pass);
            case.status = Some(status);
            first_target.get_or_insert(target);
            requests += 1;
        }
        (Line::Close, Some(case)) => {
            // A POST's body is not logged.
            let target = first_target.take().filter(|_| case.method.as_deref() == Some("GET"));
            reading
                .add(case.clone(), || Some(Request::new("GET", &target?, http::NO_HEADERS, b"")));
            (open, reading.status) = (None, Status::Complete);
        }
        (Line::Traceback, _) => {
            let result = Verdict::error(ErrorKind::Internal);
            reading.cases.extend(open.take().map(|case| Case { result, ..case }));
            reading.status = Status::Crashed;
        }
        (Line::TerseFailure, None) => reading.list = ReportSource::NoVerdicts,
        (Line::Finished, _) => reading.status = Status::Complete,
        _ => {}
    };
    if !scan_lines(&file, problems, |line| Ok(parse_line(line)), take) {
        return Reading::unreadable();
    }
    if reading.list == ReportSource::NoVerdicts {
        problems.add(&file, "without --verbose the tool prints no statuses");
    } else {
        reading.requests = Some(requests);
    }
    reading
}

fn parse_line(line: RawRecord) -> Option<Line> {
    let text = line.bytes.to_str_lossy();
    if let Some(operation) = text.strip_prefix("DEBUG:root:Checking path: ") {
        let (path, method) = operation.rsplit_once(", http method: ")?;
        Some(Line::Open { method: method.to_uppercase().into(), path: path.into() })
    } else if let Some(exchange) = text.strip_prefix("DEBUG:urllib3.connectionpool:") {
        let found =
            pattern!(r#"^[^ ]+ "[A-Z]+ /*(/.*) HTTP/[0-9.]+" ([0-9]{3}) "#).captures(exchange)?;
        Some(Line::Answer { target: found[1].into(), status: found[2].parse().ok()? })
    } else if text == "DEBUG:root:------------------" {
        Some(Line::Close)
    } else if text.starts_with("INFO:root:Sending ") {
        Some(Line::TerseFailure)
    } else if text == console::TRACEBACK {
        Some(Line::Traceback)
    } else {
        // WAFP's launcher does the work during an import, which then fails.
        let is_last =
            !text.starts_with("INFO:") && text.contains("Error while finding module spec");
        is_last.then_some(Line::Finished)
    }
}
