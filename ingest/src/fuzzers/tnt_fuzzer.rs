//! TnT-Fuzzer prints a row per request: `METHOD | URL |-| STATUS | DESCRIPTION | BODY | CURL`.

use bstr::ByteSlice;
use wafp_formats::{
    Case, ErrorKind, Request, Status, Verdict, layout, path_of, target_of, without_colours,
};

use super::{Reading, ReportSource, console, http};
use crate::input::{Problems, RawRecord, RunPath, scan_lines};

enum Line {
    Fetching,
    /// `curl` is the last cell of a failure.
    Row {
        case: Case,
        curl: Option<String>,
        is_whole: bool,
    },
    SchemaRefused,
    Crash,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let mut reading = Reading::new(Status::Truncated, ReportSource::Derived);
    let take = |line| match line {
        Line::Fetching => reading.status = Status::Complete,
        Line::Row { case, curl, is_whole } => {
            reading.status = if is_whole { Status::Complete } else { Status::Truncated };
            reading.add(case, || request(&curl?));
        }
        Line::SchemaRefused => {
            reading.status = Status::Crashed;
            reading.add(Case::new(None, None, Verdict::error(ErrorKind::Schema)), || None);
        }
        Line::Crash => reading.status = Status::Crashed,
    };
    if !scan_lines(&folder.join(layout::STDOUT), problems, |line| Ok(parse_line(line)), take) {
        return Reading::unreadable();
    }
    // Without `--log_all` only failures are printed, and then their number is not the requests'.
    if reading.cases.iter().any(|case| case.result == Verdict::Pass) {
        reading.requests = Some(reading.cases.iter().filter_map(|case| case.status).count() as u64);
    }
    reading
}

fn parse_line(line: RawRecord) -> Option<Line> {
    let text = line.bytes.to_str_lossy();
    let Some((request, response)) = text.split_once(" |-| ") else {
        let starts = |start| text.starts_with(start);
        return if starts("Fetching open API from") {
            Some(Line::Fetching)
        } else if starts("Error: Severe schema validation error") {
            Some(Line::SchemaRefused)
        } else {
            (starts(console::TRACEBACK) || starts("Unable to get swagger file"))
                .then_some(Line::Crash)
        };
    };
    let request = without_colours(request.as_bytes());
    let request = String::from_utf8_lossy(&request);
    let (method, url) = request.split_once(" | ")?;
    let (status, rest) = response.split_once(" | ")?;
    // Rows with the status 000 are remarks on the schema.
    let status = status.trim().parse().ok().filter(|status| *status > 0)?;
    let is_described =
        rest.split('|').next().is_some_and(|description| description.trim() != "None");
    let result = match Verdict::if_server_error(status) {
        None if is_described => Verdict::Pass,
        _ => Verdict::bad_status(status),
    };
    let curl = rest.rsplit_once(" | curl ").filter(|_| result != Verdict::Pass);
    let (method, path) = (method.trim().to_uppercase(), path_of(url.trim()));
    let case =
        Case { status: Some(status), ..Case::new(Some(method.into()), Some(path.into()), result) };
    Some(Line::Row { case, curl: curl.map(|(_, curl)| curl.into()), is_whole: line.terminated })
}

/// The command is not quoted for a shell, so it is taken apart by position.
fn request(curl: &str) -> Option<Request> {
    let method = curl.strip_prefix("-X")?.split(' ').next()?;
    let (options, url) = curl.split_at(curl.rfind(" http")?);
    let body =
        options.split_once(" -d '").map_or("", |(_, body)| body.strip_suffix('\'').unwrap_or(body));
    Some(Request::new(method, &target_of(url.trim()), http::JSON_HEADERS, body.as_bytes()))
}
