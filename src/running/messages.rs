//! What a person is told of runs.

use std::path::Path;

use wafp_formats::{Metadata, Status};
use wafp_runner::Progress;

use crate::terminal;

pub fn describe(progress: Progress) -> String {
    match progress {
        Progress::Swept { count } => {
            format!("removed {count} containers, networks and volumes that a killed wafp had left")
        }
        Progress::Preparing { name } => format!("preparing the images of {name}"),
        Progress::Fuzzing { fuzzer, target } => format!("{target} is ready; {fuzzer} starts"),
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
        Progress::NotRemoved { error } => format!("warning: left until the next start: {error}"),
        Progress::Kept { label } => format!("kept what has the Docker label {label}"),
    }
}

/// Prints a line about a stored run, and returns whether it counts as a failure of ours.
pub fn announce(folder: &Path, metadata: &Metadata) -> bool {
    let (folder, status) = (folder.display(), metadata.status.unwrap_or(Status::Unknown));
    let record = &metadata.record;
    let reason = record.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let Some(duration) = metadata.duration else {
        terminal::error(format_args!("{folder}: {status}{reason}; see target/stdout.txt there"));
        return true;
    };
    let mut line = format!("{folder}: {status}{reason} after {duration:.1} s");
    line.extend(record.relayed_requests.map(|count| format!(", {count} requests")));
    let stored = record.events.as_ref().and_then(|events| events.stored);
    line.extend(stored.map(|count| format!(", {count} events")));
    line.extend(record.exit_code.map(|code| format!(", exit code {code}")));
    terminal::say(line);
    if record.relayed_requests == Some(0) {
        terminal::note(format_args!(
            "warning: {folder}: no request was made; see fuzzer/stdout.txt"
        ));
    }
    let lost = metadata.lost_events().unwrap_or(0);
    if lost > 0 {
        terminal::error(format_args!(
            "{folder}: {lost} events were dropped by the SDK, or unreadable"
        ));
    }
    lost > 0
}
