//! Schemathesis. The files that are there tell which version ran, and how.

mod pytest;
mod recorded;
mod v3;
mod v4;

use wafp_formats::Status;

use super::{Reading, ReportSource, console, wfc};
use crate::input::{Problems, RunPath};

pub fn read(folder: &RunPath, problems: &mut Problems) -> Reading {
    let logs = folder.list(|name| name == "out.jsonl" || name.ends_with(".ndjson"), problems);
    let Some((log, earlier)) = logs.split_last() else { return read_without_log(folder, problems) };
    for log in earlier {
        problems.add(log, "left out, since a run has one log and there is a later one");
    }
    let read_log = if log.name() == "out.jsonl" { v3::read } else { v4::read };
    let (reading, last_line_is_cut) = read_log(log, problems);
    // A full disk ends in a traceback too, but it cuts the log first.
    if reading.status == Status::Truncated && !last_line_is_cut {
        let stdout = console::read_stdout(folder, &mut Problems::default()).unwrap_or_default();
        if console::ends_in_traceback(&stdout) && !stdout.ends_with("KeyboardInterrupt\n") {
            return reading.ending(Status::Crashed);
        }
    }
    reading
}

fn read_without_log(folder: &RunPath, problems: &mut Problems) -> Reading {
    if let Some(reading) = wfc::read_if_present(folder, problems) {
        return reading;
    }
    let Some(stdout) = console::read_stdout(folder, problems) else { return Reading::unreadable() };
    if stdout.contains("test session starts") {
        pytest::read(&stdout)
    } else if console::ends_in_traceback(&stdout) || stdout.starts_with("Usage: ") {
        Reading::crashed_at_start()
    } else if stdout.is_empty() {
        Reading::new(Status::Truncated, ReportSource::NoVerdicts)
    } else {
        problems.add(folder, "Schemathesis left neither out.jsonl nor an .ndjson report");
        Reading::unreadable()
    }
}
