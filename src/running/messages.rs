//! The messages that tell the user about runs.

use std::path::Path;

use wafp_formats::{Login, Metadata, Status};
use wafp_runner::Progress;

use super::live::TrafficCounts;
use crate::terminal;

pub fn describe(progress: Progress) -> String {
    match progress {
        Progress::Swept { count } => {
            format!("removed {count} containers, networks and volumes that a killed wafp had left")
        }
        Progress::Preparing { name } => format!("preparing the images of {name}"),
        Progress::Fuzzing { run, .. } => {
            format!("{} is ready; {} starts", run.subject.name(), run.fuzzer.name())
        }
        Progress::ToolStatus { fuzzer, status } => format!("{fuzzer}: {status}"),
        Progress::Idling { fuzzer, script, target, urls: [url, relay_url] } => {
            let enter = |(name, id)| format!("enter the {name}: docker exec -it {id} sh\n");
            let services = target.iter().map(|(name, id)| (format!("service {name}"), *id));
            let containers = services.chain([("fuzzer".into(), fuzzer)]).map(enter);
            format!(
                "the target is at {url}, and for the fuzzer at {relay_url}\n{}\
                 start the fuzzer there: sh {script}\nidling until Ctrl-C; nothing is stored",
                containers.collect::<String>()
            )
        }
        Progress::OtherBasePath { schema, base_url } => format!(
            "warning: the schema puts its operations under {schema}, but the fuzzer is sent to the \
             base URL's path, {base_url}"
        ),
        Progress::NotRemoved { error } => format!(
            "warning: some containers could not be removed, and the next start of wafp will try again: {error}"
        ),
        Progress::NotMasked { error } => {
            format!("warning: the run's credentials are not masked: {error}")
        }
        Progress::Kept { label } => {
            format!("kept the containers that have the Docker label {label}")
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunHealth {
    Good,
    /// It is stored whole, but it probably says little about the fuzzer.
    Doubtful,
    /// The target never got ready, or some of the run is lost.
    Failed,
}

/// Prints a line about a stored run, and one for each thing that is wrong with it.
pub fn announce(
    folder: &Path,
    metadata: &Metadata,
    mut counts: Option<TrafficCounts>,
) -> RunHealth {
    let (folder, status) = (folder.display(), metadata.status.unwrap_or(Status::Unknown));
    let record = &metadata.record;
    let reason = record.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let Some(duration) = metadata.duration else {
        terminal::error(format_args!("{folder}: {status}{reason}; see target/stdout.txt there"));
        return RunHealth::Failed;
    };
    let mut line = format!("{folder}: {status}{reason} after {duration:.1} s");
    line.extend((record.rounds.len() > 1).then(|| format!(" and {} rounds", record.rounds.len())));
    line.extend(record.relayed_requests.map(|count| format!(", {count} requests")));
    let events = record.events.as_ref().and_then(|events| events.stored);
    if let Some(counts) = &mut counts {
        (counts.seconds, counts.events) = (duration, None);
        line += &format!(" at {counts}");
    }
    line.extend(events.map(|count| format!(", {count} events")));
    line.extend(record.exit_code.map(|code| format!(", exit code {code}")));
    terminal::say(line);

    let doubts = doubts(metadata, counts.as_ref());
    doubts.iter().for_each(|doubt| terminal::note(format_args!("warning: {folder}: {doubt}")));
    let lost = metadata.lost_events().filter(|lost| *lost > 0);
    if let Some(lost) = lost {
        terminal::error(format_args!(
            "{folder}: {lost} events were dropped by the SDK, or could not be read or written"
        ));
    }
    for (path, cause) in &record.unstored {
        terminal::error(format_args!("{folder}: {path} is not stored whole: {cause}"));
    }
    if lost.is_some() || !record.unstored.is_empty() {
        RunHealth::Failed
    } else if doubts.is_empty() {
        RunHealth::Good
    } else {
        RunHealth::Doubtful
    }
}

fn doubts(metadata: &Metadata, counts: Option<&TrafficCounts>) -> Vec<String> {
    let (record, mut doubts) = (&metadata.record, Vec::new());
    if record.relayed_requests == Some(0) {
        doubts.push("no request was made; see fuzzer/stdout.txt".into());
    } else if let Some(shut_out) = counts.and_then(TrafficCounts::shut_out) {
        doubts.push(format!("the fuzzer was shut out: {shut_out}"));
    } else if counts.is_some_and(TrafficCounts::has_no_success) {
        doubts.push("no request succeeded; see traffic.jsonl".into());
    }
    if let Some(Login { time, error: Some(error) }) = record.logins.last() {
        doubts.push(format!("logging in again failed at second {time:.1}: {error}"));
    }
    // What a reader's tool means by its exit code is for that reader to say.
    let has_failed = metadata.reader.as_deref() == Some("none")
        && record.exit_code.is_some_and(|code| !record.is_ok_exit(code));
    match metadata.status {
        Some(Status::Crashed) => doubts.push("the fuzzer crashed; see fuzzer/stdout.txt".into()),
        Some(Status::Complete) if has_failed => doubts.push(
            "the fuzzer's exit code is not among its `ok_exit_codes`, so it counts as crashed"
                .into(),
        ),
        Some(Status::Truncated | Status::TargetDied) => doubts.push("the run ended early".into()),
        _ => {}
    }
    doubts
}
