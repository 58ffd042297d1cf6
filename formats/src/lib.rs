//! The types of every file on disk, run names and filters, and atomic writes.
//!
//! The words used throughout: a *run* is one fuzzer against one target, once. A *case* is one
//! verdict of the fuzzer, and a *report* is a failure that it asks a person to read.

pub mod atomic;
mod case;
mod case_list;
mod coverage;
mod curl;
mod error;
mod event;
mod exchange;
mod files;
mod filter;
pub mod layout;
pub mod lcov;
mod lock;
mod masking;
mod metadata;
mod metrics;
mod name;
mod openapi;
mod processed;
mod reader;
mod request;
pub mod restgym;
mod run_record;
mod runs;
mod secrets;
mod shut_out;
mod stack;
mod study_file;
mod text;
mod time;
mod traceback;
mod traffic;
mod url;
mod whole;
mod yaml;

pub use case::{Case, ErrorKind, Failure, Report, SkipKind, Verdict};
pub use coverage::{Coverage, CoverageCounts, FileCoverage, Point, Reach, Tally};
pub use curl::{EXAMPLE_URL, shell_word};
pub use error::{AtPath, FileError};
pub use event::{Escape, Event, EventSummary, Level, LoggedError, OtherErrors};
pub use exchange::{Exchange, ExchangeError, ResponseStart};
pub use files::{Child, Contents, Files, Kind, MemoryFile, read_each};
pub use filter::{Filter, Unmatched};
pub use lock::Lock;
pub use metadata::{FORMAT, Metadata, ProcessedMetadata, Status};
pub use metrics::{Curve, MetricValue, UserMetric, UserMetrics};
pub use name::Name;
pub use openapi::{METHODS, server_path};
pub use processed::ProcessedRun;
pub use reader::Reader;
pub use request::{Request, describes_connection, is_safe_method};
pub use run_record::{
    Build, Builds, EventCounts, FuzzerSettings, Hardware, Images, Login, RUNNER_FORMAT,
    RecordedBudget, RecordedLimits, RecordedOptions, RecordedTargetInfo, Round, RunRecord, Usage,
    Usages, Versions,
};
pub use runs::{Found, RunFolder, Stage, find_runs, find_runs_to_read};
pub use secrets::{
    MASK, find_secrets, is_secret, mask_code, mask_message, mask_ranges, mask_secrets,
};
pub use shut_out::{ShutOut, ShutOutCause, ShutOutWatch};
pub use stack::{Exception, Frame, Handler, Stack, Stacktrace};
pub use study_file::{StudyFile, StudyMistake};
pub use text::{bytes_without_bom, without_bom, without_colours};
pub use time::{parse_timestamp, unix_seconds};
pub use traceback::Traceback;
pub use traffic::{Answers, KeptRequest, Moment, Operation, Recorded, Traffic, has_failed};
pub use url::{path_and_query, path_of, target_of, without_fragment, without_query};
pub use yaml::yaml_to_json;

/// Text that is usually short and often repeated: small values need no allocation, and a clone
/// is free.
pub type Text = smol_str::SmolStr;

/// Property tests draw the same cases every time, so that a failure can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
