//! `metadata.json`, of a raw run and of a processed one.

use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{AtPath, FileError, Files, Name, RunRecord, whole};

/// The version of the processed files that this release writes.
pub const FORMAT: u32 = 2;

/// What was recorded when the run was made. WAFP writes the first four keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metadata {
    pub fuzzer: Name,
    pub target: Name,
    /// Text or a number; see [`Metadata::run_id`].
    #[serde(default)]
    pub run_id: Value,
    /// The fuzzer's wall time in seconds.
    pub duration: Option<f64>,
    /// When the fuzzer started: the zero of every `time` in the processed run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// In a raw run, what the runner saw. There `complete` only says that the fuzzer exited by
    /// itself, and its output may still show a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Which reader understands the fuzzer's output, if not the one of the fuzzer's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<String>,
    /// What our own runner adds.
    #[serde(flatten, deserialize_with = "naming_the_key")]
    pub record: RunRecord,
    /// Every other key, unchanged.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Metadata {
    /// How many Sentry events the runner knows to have lost, if it collected them itself.
    pub fn lost_events(&self) -> Option<u64> {
        self.record.events.as_ref()?.lost
    }

    /// Whether this is of a run that we processed, rather than WAFP or nobody.
    pub fn has_processed_keys(&self) -> bool {
        self.other.contains_key("format")
    }

    /// Drops the keys that [`ProcessedMetadata`] adds, which must not stand twice in a file.
    pub fn forget_processed_keys(&mut self) {
        for key in [
            "format",
            "iteration",
            "requests",
            "failures",
            "reports",
            "tested",
            "processed_files",
            "problems",
        ] {
            self.other.remove(key);
        }
    }

    /// The value of the events' tag `wafp.run-id`.
    pub fn run_id(&self) -> Option<String> {
        match &self.run_id {
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => None,
        }
    }
}

/// The raw keys and what was learned by reading the run. A run that WAFP processed has only the
/// raw keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessedMetadata {
    #[serde(flatten, deserialize_with = "naming_the_key")]
    pub raw: Metadata,
    #[serde(default, deserialize_with = "whole::optional")]
    pub format: Option<u32>,
    #[serde(default, deserialize_with = "whole::optional")]
    pub iteration: Option<u64>,
    /// How many requests the fuzzer made, if anything says.
    #[serde(default, deserialize_with = "whole::optional")]
    pub requests: Option<u64>,
    /// How many cases are failures. Null, not 0, where the output cannot say.
    #[serde(default, deserialize_with = "whole::optional")]
    pub failures: Option<u64>,
    /// How many reports there are. Null, not 0, if the tool was stopped before it printed them.
    #[serde(default, deserialize_with = "whole::optional")]
    pub reports: Option<u64>,
    /// Whether anything shows that the fuzzer got as far as testing the target.
    pub tested: Option<bool>,
    /// The files beside this one, so that the loss of any is noticed. [`crate::ProcessedRun::write`]
    /// fills it in, and it is empty in runs that WAFP or an earlier release processed.
    #[serde(default)]
    pub processed_files: Vec<String>,
    /// What could not be read, and where.
    #[serde(default)]
    pub problems: Vec<String>,
}

impl ProcessedMetadata {
    pub fn status(&self) -> Status {
        self.raw.status.unwrap_or(Status::Unknown)
    }

    pub fn is_from_wafp(&self) -> bool {
        self.format.is_none()
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The fuzzer came to its own end, whatever it found.
    Complete,
    /// The runner stopped it at its budget.
    Budget,
    /// The target went down under it.
    TargetDied,
    /// It died of its own error, or refused the schema.
    Crashed,
    /// Its output breaks off.
    Truncated,
    /// The target never became ready.
    TargetFailed,
    /// We could not tell what happened.
    Unreadable,
    /// WAFP processed the run, and keeps no status.
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Reads a JSON file, which an editor may have saved with a byte order mark.
pub(crate) fn read_json<T: DeserializeOwned>(files: &Files, path: &Path) -> Result<T, FileError> {
    let text = &files.read_text(path)?;
    // Keeping track of the keys is slow, so it is done only to name the one that is wrong.
    let name_the_key = |error: serde_json::Error| {
        let named: Result<T, _> = naming_the_key(&mut serde_json::Deserializer::from_str(text));
        named.err().filter(|_| error.is_data()).unwrap_or(error)
    };
    serde_json::from_str(text).map_err(name_the_key).at(path)
}

/// Deserializes with errors that say which key is wrong, such as `budget.requests`.
fn naming_the_key<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    serde_path_to_error::deserialize(from).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read<T: DeserializeOwned>(keys: &str) -> Result<T, FileError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!(r#"{{"fuzzer": "a", "target": "b", {keys}}}"#)).unwrap();
        read_json(&Files::DISK, file.path())
    }

    #[test]
    fn a_whole_number_may_be_written_with_a_point() {
        let keys = r#""requests": 60.0, "budget": {"requests": 6e1}, "ok_exit_codes": [0, 1.0]"#;
        let metadata: ProcessedMetadata = read(keys).unwrap();
        assert_eq!(metadata.requests, Some(60));
        assert!(metadata.raw.record.is_ok_exit(1));
        assert_eq!(metadata.raw.record.budget.unwrap().requests, Some(60));
    }

    #[test]
    fn a_value_of_the_wrong_type_is_named() {
        for (keys, named) in [
            (r#""budget": {"requests": "60"}"#, "budget.requests: "),
            (r#""budget": {"requests": 60.5}"#, "budget.requests: "),
            (r#""budget": 60"#, "budget: "),
            (r#""events": {"lost": -1}"#, "events.lost: -1 is out of range"),
            (r#""rounds": [{"start": "now"}]"#, "rounds[0].start: "),
            (r#""duration": "long""#, "duration: "),
            (r#""failures": true"#, "failures: "),
        ] {
            let error = read::<ProcessedMetadata>(keys).unwrap_err().cause.to_string();
            assert!(error.starts_with(named), "{keys}: {error}");
        }
    }

    #[test]
    fn unknown_keys_pass_through_at_any_depth() {
        let keys =
            r#""mine": {"n": 1.0}, "budget": {"seconds": 20, "requests": null, "cost": 2.0}"#;
        let text = serde_json::to_string(&read::<ProcessedMetadata>(keys).unwrap()).unwrap();
        assert_eq!(text.matches("budget").count(), 1);
        let written: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(written["mine"], json!({"n": 1.0}));
        assert_eq!(written["budget"], json!({"seconds": 20, "requests": null, "cost": 2.0}));
    }
}
