//! CATS: a file per test, `Test<n>.js` in 5.x and `Test<n>.json` from 6.1, and then a summary.

mod verdict;

use rayon::prelude::*;
use serde::Deserialize;
use wafp_formats::{Case, Request, Status, target_of};

use super::{Reading, ReportSource, console, http};
use crate::input::json::{self, Str, Unparsed};
use crate::input::{Problems, RunPath};

const REPORT_FOLDERS: [&str; 2] = ["cats-report", "test-report"];
const SUMMARIES: [&str; 3] = ["summary.js", "cats-summary-report.js", "cats-summary-report.json"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test<'a> {
    #[serde(borrow, default)]
    fuzzer: Str<'a>,
    result: Str<'a>,
    result_details: Option<Str<'a>>,
    path: Option<Str<'a>>,
    contract_path: Option<Str<'a>>,
    full_request_path: Option<Str<'a>>,
    request: Option<SentRequest<'a>>,
    response: Option<Response<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SentRequest<'a> {
    #[serde(borrow)]
    http_method: Option<Str<'a>>,
    timestamp: Option<Str<'a>>,
    headers: Option<Unparsed<'a>>,
    payload: Option<Unparsed<'a>>,
}

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow, alias = "key")]
    name: Str<'a>,
    value: Option<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    response_code: Option<u16>,
    #[serde(borrow)]
    http_method: Option<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    total_tests: usize,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let nested = REPORT_FOLDERS.iter().map(|name| folder.join(name)).find(RunPath::is_dir);
    let reports = nested.as_ref().unwrap_or(folder);
    let mut files = reports.list(|name| test_number(name).is_some(), problems);
    files.sort_by_cached_key(|file| test_number(&file.name()));
    let read_case = |file| with_test(file, |test| test.case());
    let (cases, own_total): (Vec<_>, _) =
        rayon::join(|| files.par_iter().map(read_case).collect(), || read_total(reports, problems));

    let status = match own_total {
        Some(_) => Status::Complete,
        None if files.is_empty() => return read_without_tests(folder, reports, problems),
        None => Status::Truncated,
    };
    let mut reading = Reading::new(status, ReportSource::Derived);
    for (file, case) in files.iter().zip(cases) {
        if let Some(case) = problems.check(file, case) {
            // Few tests become reports, so it is cheaper to read those again than to keep all.
            reading.add(case, || with_test(file, |test| test.request()).ok()?);
        }
    }
    if let Some(total) = own_total.filter(|total| *total != files.len()) {
        problems
            .add(reports, format_args!("has {} tests, but its summary has {total}", files.len()));
    }
    reading.requests =
        Some(reading.cases.iter().filter(|case| case.status.is_some()).count() as u64);
    reading.started = reading.cases.iter().find_map(|case| case.time);
    reading
}

fn test_number(name: &str) -> Option<u64> {
    let (number, extension) = name.strip_prefix("Test")?.split_once('.')?;
    matches!(extension, "js" | "json").then(|| number.parse().ok())?
}

/// A script is `var name = ` and then the same object.
fn json_of(file: &[u8]) -> &[u8] {
    &file[memchr::memchr(b'{', file).unwrap_or(0)..]
}

fn with_test<T>(file: &RunPath, use_test: impl FnOnce(&Test) -> T) -> Result<T, String> {
    let bytes = file.read().map_err(|error| error.to_string())?;
    json::parse(json_of(&bytes)).map(|test| use_test(&test))
}

fn read_total(reports: &RunPath, problems: &mut Problems) -> Option<usize> {
    let file = SUMMARIES.iter().map(|name| reports.join(name)).find(RunPath::exists)?;
    let bytes = problems.check(&file, file.read())?;
    let summary: Summary = problems.check(&file, json::parse(json_of(&bytes)))?;
    Some(summary.total_tests)
}

fn read_without_tests(folder: &RunPath, reports: &RunPath, problems: &mut Problems) -> Reading {
    if reports.join("index.html").exists() {
        problems.add(reports, "CATS 6.0 writes only HTML, which is not read");
        return Reading::unreadable();
    }
    match console::read_stdout(folder, problems).map(|stdout| stdout.to_lowercase()) {
        None => Reading::unreadable(),
        Some(stdout) if stdout.contains("exception") || stdout.contains("error") => {
            Reading::crashed_at_start()
        }
        Some(_) => Reading::new(Status::Truncated, ReportSource::NoVerdicts),
    }
}

impl Test<'_> {
    fn code(&self) -> Option<u16> {
        self.response.as_ref()?.response_code
    }

    /// Where no answer came, CATS writes 100 or a number over 900.
    fn status(&self) -> Option<u16> {
        self.code().filter(|code| (101..900).contains(code))
    }

    fn method(&self) -> Option<&Str<'_>> {
        let answered = self.response.as_ref().and_then(|response| response.http_method.as_ref());
        let sent = self.request.as_ref().and_then(|request| request.http_method.as_ref());
        let is_method = |method: &&Str| !matches!(&***method, "" | "SKIPPED" | "####");
        answered.filter(is_method).or(sent.filter(is_method))
    }

    fn case(&self) -> Case {
        let path =
            [&self.contract_path, &self.path].into_iter().flatten().find(|p| p.starts_with('/'));
        let time = self.request.as_ref().and_then(|request| request.timestamp.as_ref());
        Case {
            method: self.method().map(Str::text),
            path: path.map(Str::text),
            result: verdict::of(self),
            status: self.status(),
            time: time.and_then(|time| http::parse_date(time)),
        }
    }

    fn request(&self) -> Option<Request> {
        let (sent, method) = (self.request.as_ref()?, self.method()?);
        let headers: Vec<Header> = sent.headers.and_then(Unparsed::parse).unwrap_or_default();
        let headers =
            headers.iter().filter_map(|header| Some((&header.name, header.value.as_ref()?)));
        // For these methods the payload only shows what went into the URL.
        let payload = sent.payload.filter(|_| !matches!(&**method, "GET" | "HEAD" | "DELETE"));
        // 5.x stores the payload as JSON, later versions as a string that holds it.
        let text: Option<Str> = payload.and_then(Unparsed::parse);
        let body = text.as_deref().map(str::as_bytes).or(payload.map(|json| json.0));
        let target = &target_of(self.full_request_path.as_ref()?);
        Some(Request::new(method, target, headers, body.unwrap_or_default()))
    }
}
