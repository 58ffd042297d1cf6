//! RESTgym's result folders, `results/<api>/<tool>/run-YYYYmmdd-HHMMSS/`, as far as finding them
//! needs. `wafp-ingest` reads the rest.

use std::path::Path;

use serde_json::json;

use crate::{AtPath, FileError, Files, Metadata};

pub const DATABASE: &str = "results.db";
pub const STARTED: &str = "started.txt";
pub const COMPLETED: &str = "completed.txt";
pub const ERRORS: &str = "errors.txt";
pub const BUDGET: &str = "time-budget.txt";
pub const LOGS_DIR: &str = "logs";
pub const COVERAGE_DIR: &str = "code-coverage";
/// How the name of an API's schema ends.
pub const SCHEMA_ENDING: &str = "-openapi.json";

/// The key in a run's metadata that names the harness which made it, and its value for RESTgym.
const HARNESS: (&str, &str) = ("harness", "restgym");
/// RESTgym did not record its budget while it was always an hour.
const USUAL_MINUTES: u32 = 60;

pub fn has_made(run: &Metadata) -> bool {
    run.other.get(HARNESS.0).is_some_and(|harness| harness == HARNESS.1)
}

/// Whether a folder is named as RESTgym names a run. Its last number is a time, and no iteration.
pub(crate) fn is_run_name(name: &str) -> bool {
    let is_digits =
        |text: &str, count| text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
    let parts = name.strip_prefix("run-").and_then(|rest| rest.split_once('-'));
    parts.is_some_and(|(date, time)| is_digits(date, 8) && is_digits(time, 6))
}

pub(crate) fn is_result(files: &Files, folder: &Path) -> bool {
    let has = |name| files.exists(&folder.join(name));
    let is_named = || folder.file_name().is_some_and(|name| is_run_name(&name.to_string_lossy()));
    has(STARTED) && (has(DATABASE) || has(BUDGET) || is_named())
}

/// What the folder's place and its budget say of the run.
pub(crate) fn metadata(files: &Files, folder: &Path) -> Result<Metadata, FileError> {
    let real = if files.is_on_disk() { folder.canonicalize().at(folder)? } else { folder.into() };
    let mut names = real.iter().rev().map(|name| name.to_string_lossy());
    let (run, tool, api) = (names.next(), names.next(), names.next());
    let has_logs = |name: &&std::borrow::Cow<str>| {
        files.exists(&folder.join(LOGS_DIR).join(format!("{name}-stdout.log")))
    };
    // A folder that was moved would give its run to the wrong tool or API.
    let is_complete = files.exists(&folder.join(COMPLETED));
    if is_complete && api.as_ref().filter(has_logs).is_none() {
        let cause = "it lacks logs/<api>-stdout.log; a RESTgym run must lie in <api>/<tool>/";
        return Err(FileError::new(folder, cause));
    }
    let seconds = f64::from(minutes(files, &folder.join(BUDGET))?) * 60.0;
    let metadata = json!({
        "fuzzer": tool,
        "target": api,
        "run_id": run,
        "duration": is_complete.then_some(seconds),
        "status": "budget",
        "reader": "none",
        "budget": {"seconds": seconds},
        HARNESS.0: HARNESS.1,
    });
    serde_json::from_value(metadata).at(folder)
}

fn minutes(files: &Files, path: &Path) -> Result<u32, FileError> {
    if !files.exists(path) {
        return Ok(USUAL_MINUTES);
    }
    let text = files.read_text(path)?;
    let number = text.strip_prefix("Time budget:").and_then(|rest| rest.split_whitespace().next());
    let minutes = number.and_then(|number| number.parse().ok()).filter(|minutes| *minutes > 0);
    minutes.ok_or("it does not read like `Time budget: 60 minutes.`").at(path)
}
