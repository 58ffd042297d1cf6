//! The status and bugs that a RAFT tool told the runner. A bug's details are free-form, so the
//! usual names are looked for.

use heck::ToSnakeCase;
use serde::Deserialize;
use serde_json::Value;
use wafp_formats::{Case, Status, Verdict, layout, path_of, unix_seconds};

use super::console::pattern;
use super::{Reading, ReportSource};
use crate::input::{Problems, RawRecord, RunPath, json, scan_lines};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Line {
    event_type: String,
    message: Value,
    time: jiff::Timestamp,
}

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    // A tool need not tell its status at all.
    let mut reading = Reading::new(Status::Complete, ReportSource::Own);
    let parse = |record: RawRecord| match json::parse(record.bytes)? {
        Line { message: Value::Null, event_type, .. } => {
            Err(format!("the tool's {event_type} message was too large, or not JSON"))
        }
        line => Ok(Some(line)),
    };
    let take = |line: Line| {
        let time = unix_seconds(line.time);
        reading.started.get_or_insert(time);
        if line.event_type == "BugFound" {
            let details = field(&line.message, &["bugDetails"]).unwrap_or(&Value::Null);
            reading.add_listed(Case { time: Some(time), ..bug(details) }, None);
            return;
        }
        let metrics = field(&line.message, &["metrics"]);
        let requests = metrics.and_then(|metrics| field(metrics, &["totalRequestCount"])?.as_u64());
        reading.requests = requests.or(reading.requests);
        reading.status =
            match text(&line.message, &["state"]).map(str::to_ascii_lowercase).as_deref() {
                Some("error") => Status::Crashed,
                _ if reading.status == Status::Crashed => Status::Crashed,
                Some("completed" | "taskcompleted" | "timedout") => Status::Complete,
                _ => Status::Truncated,
            };
    };
    let is_read = scan_lines(&folder.join(layout::RAFT_EVENTS), problems, parse, take);
    if is_read { reading } else { Reading::unreadable() }
}

/// The first of `names` that is there, in any case.
fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let members = object.as_object()?;
    let named = |name: &&str| members.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    names.iter().find_map(named).map(|(_, value)| value)
}

fn text<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    field(object, names)?.as_str()
}

fn bug(details: &Value) -> Case {
    // ZAP numbers an alert's instances, and Dredd has only a title: `GET (200) /path`.
    let title = text(details, &["name"])
        .and_then(|name| pattern!(r"^([A-Z]+) \([0-9]+\) (/.*)").captures(name));
    let from_title = |group| Some(title.as_ref()?.get(group)?.as_str());
    let method =
        text(details, &["method", "httpMethod", "verb", "Instance0-method"]).or(from_title(1));
    let url = text(details, &["path", "endpoint", "uri", "url", "Instance0-uri"]).or(from_title(2));
    // RESTler names the bug's file: `main_driver_500_1.txt`.
    let from_bucket = || {
        Some(pattern!("_([0-9]{3})_").captures(text(details, &["bugBucket"])?)?.get(1)?.as_str())
    };
    let status = match field(details, &["statusCode", "status", "responseCode"]) {
        Some(Value::Number(status)) => status.to_string().parse().ok(),
        status => status.and_then(Value::as_str).or_else(from_bucket).and_then(|s| s.parse().ok()),
    };
    let kind = text(details, &["kind", "type", "alert"]).unwrap_or("tool finding").to_snake_case();
    let result =
        status.and_then(Verdict::if_server_error).unwrap_or_else(|| Verdict::failure(&kind));
    let (method, path) = (method.map(|m| m.to_uppercase().into()), url.map(|u| path_of(u).into()));
    Case { status, ..Case::new(method, path, result) }
}
