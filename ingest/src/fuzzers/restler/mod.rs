//! RESTler: `<Task>/RestlerResults/experiment<pid>/`, for each task that was run.
//!
//! `ResponseBuckets/` is not read. It is a sample of the network log, and is often missing.

mod bugs;
mod message;
mod network;
mod operations;

use std::collections::BTreeMap;

use jiff::tz::Offset;
use serde::Deserialize;
use wafp_formats::{Status, unix_seconds};

use super::{Reading, ReportSource, console};
use crate::input::json;
use crate::input::{Problems, RunPath};
use network::NetworkLog;
use operations::GrammarOperations;

const TASKS: [&str; 3] = ["Test", "FuzzLean", "Fuzz"];

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let mut experiments = Vec::new();
    for task in TASKS.map(|task| folder.join(task)) {
        let found =
            task.join("RestlerResults").list(|name| name.starts_with("experiment"), problems);
        experiments.extend(found.into_iter().map(|experiment| (task.clone(), experiment)));
    }
    if experiments.is_empty() {
        return read_without_results(folder, problems);
    }
    let operations = GrammarOperations::read(folder, experiments.iter().map(|(_, e)| e), problems);
    let mut reading = Reading::new(Status::Complete, ReportSource::Own);
    let mut traffic = NetworkLog::new(&operations);
    for (task, experiment) in &experiments {
        let logs = experiment.join("logs");
        let has_traffic = traffic.read(&logs, problems);
        let reports = bugs::read(experiment, &operations, problems);
        let own_total = count_bugs(&logs, problems);
        if let Some(total) = own_total.filter(|total| *total != reports.len() as u64) {
            let listed = reports.len();
            problems
                .add(experiment, format_args!("lists {listed} bugs, but its summary has {total}"));
            reading.list = ReportSource::Lost;
        }
        reading.reports.extend(reports);
        let status = match engine_status(task, own_total.is_some()) {
            Status::Complete if !has_traffic => {
                problems.add(&logs, "there is no network log");
                Status::Unreadable
            }
            status => status,
        };
        reading.status = reading.status.max(status);
    }
    let start = traffic.start.and_then(|start| Offset::UTC.to_timestamp(start).ok());
    reading.local_zero = start.map(unix_seconds);
    (reading.cases, reading.requests) = (traffic.cases, Some(traffic.requests));
    reading
}

/// The compiler refused the schema, or the engine did not start.
fn read_without_results(folder: &RunPath, problems: &mut Problems) -> Reading {
    let stdout = console::read_stdout(folder, problems).unwrap_or_default().to_lowercase();
    if stdout.contains("error") || stdout.contains("failed") {
        return Reading::crashed_at_start();
    }
    if folder.join("Compile").exists() {
        return Reading::new(Status::Truncated, ReportSource::NoVerdicts);
    }
    problems.add(folder, "there is no Test, FuzzLean or Fuzz folder with RestlerResults");
    Reading::unreadable()
}

/// The engine's own count. `None` if it did not get to write its summary.
fn count_bugs(logs: &RunPath, problems: &mut Problems) -> Option<u64> {
    #[derive(Deserialize)]
    struct Summary {
        bug_buckets: BTreeMap<String, u64>,
    }
    let file = Some(logs.join("testing_summary.json")).filter(RunPath::exists)?;
    let bytes = problems.check(&file, file.read())?;
    let summary: Summary = problems.check(&file, json::parse(&bytes))?;
    Some(summary.bug_buckets.into_values().fold(0, u64::saturating_add))
}

/// The engine writes its summary even after an exception, but then does not say that it is done.
fn engine_status(task: &RunPath, has_summary: bool) -> Status {
    let text =
        |name| task.join(name).read().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let stdout = text("EngineStdOut.txt").unwrap_or_default();
    let has_traceback = |text: &str| text.contains(console::TRACEBACK);
    if stdout.lines().any(|line| line.trim_end() == "Done.") || (has_summary && stdout.is_empty()) {
        Status::Complete
    } else if has_summary
        || has_traceback(&stdout)
        || text("EngineStdErr.txt").is_ok_and(|stderr| has_traceback(&stderr))
    {
        Status::Crashed
    } else {
        Status::Truncated
    }
}
