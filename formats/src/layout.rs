//! The names inside a run's folder, and beside the runs of a study.

use crate::restgym;

// Beside the runs of a suite.
pub const STUDY: &str = "study.toml";
/// The entries that the suite used.
pub const STUDY_CATALOG: &str = "entries";
/// Holds a regression suite for each service whose defects `wafp confirm` has tried.
pub const CONFIRMED: &str = "confirmed";

pub const METADATA: &str = "metadata.json";

// A raw run.
pub const FUZZER_DIR: &str = "fuzzer";
/// Holds the output of a restarted fuzzer; see [`round_dir`].
pub const ROUNDS_DIR: &str = "rounds";
pub const TARGET_DIR: &str = "target";
pub const EVENTS_DIR: &str = "sentry_events";
/// Inside both [`FUZZER_DIR`] and [`TARGET_DIR`].
pub const STDOUT: &str = "stdout.txt";
/// Inside [`FUZZER_DIR`]: what a RAFT tool told the runner.
pub const RAFT_EVENTS: &str = "raft-events.jsonl";
/// The schema that the fuzzer was given, under the first of these names that exists.
pub const SCHEMAS: [&str; 2] = ["schema.json", "schema.yaml"];
pub const RECORDED_TRAFFIC: &str = "traffic.jsonl";
/// In the run's own folder, in [`TARGET_DIR`], and in the folder of each of the fuzzer's rounds.
pub const METRICS: &str = "metrics.json";
pub const RAW_COVERAGE: &str = "coverage.lcov";
/// Takes the place of [`RAW_COVERAGE`] where only counts are known. It is a [`crate::Coverage`].
pub const COUNTED_COVERAGE: &str = "coverage-counts.json";
/// Says why there is no [`RAW_COVERAGE`], if it was to be measured.
pub const COVERAGE_FAILURE: &str = "coverage-failure.txt";

// A processed run.
pub const CASES: &str = "fuzzer.json";
pub const REPORTS: &str = "deduplicated_cases.json";
pub const EVENTS: &str = "sentry.json";
pub const LOG_FAILURES: &str = "target.json";
/// WAFP's name for [`LOG_FAILURES`].
pub const WAFP_LOG_FAILURES: &str = "failures.json";
pub const OTHER_ERRORS: &str = "other_errors.json";
pub const STACKS: &str = "stacks.json";
pub const TRAFFIC: &str = "traffic.json";
pub const USER_METRICS: &str = "user_metrics.json";
pub const COVERAGE: &str = "coverage.json";

/// Where a raw run has the output of the fuzzer's round `number`, counted from 1.
pub fn round_dir(number: usize) -> String {
    if number == 1 { FUZZER_DIR.into() } else { format!("{ROUNDS_DIR}/{number}") }
}

/// Whether the file at `path` is read to learn what runs there are, or for many runs.
pub(crate) fn describes_runs(path: &[u8]) -> bool {
    let endings = [METADATA, STUDY, restgym::BUDGET, restgym::SCHEMA_ENDING];
    endings.iter().any(|ending| path.ends_with(ending.as_bytes()))
}
