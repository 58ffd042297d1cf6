//! The keys that the runner adds to a run's `metadata.json`.
//!
//! Every key is optional, because WAFP and other harnesses write none of them. Each object keeps
//! the keys that this release does not know in `other`, and writes them back unchanged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::whole;

/// The version of the keys in [`RunRecord`].
pub const RUNNER_FORMAT: u32 = 1;

/// The conditions of a run, and what the runner saw of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRecord {
    #[serde(deserialize_with = "whole::optional", skip_serializing_if = "Option::is_none")]
    pub runner_format: Option<u32>,
    /// Tells this run's fuzzer or target from another one of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,

    #[serde(deserialize_with = "whole::optional", skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<RecordedBudget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<RecordedLimits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuzzer_options: Option<RecordedOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuzzer_settings: Option<FuzzerSettings>,
    /// From the fuzzer's entry; see [`RunRecord::is_ok_exit`].
    #[serde(deserialize_with = "whole::optional_list", skip_serializing_if = "Option::is_none")]
    pub ok_exit_codes: Option<Vec<i32>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_info: Option<RecordedTargetInfo>,
    /// From the target's entry: which code is the service's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own: Vec<String>,
    /// From the target's entry: a regular expression for a log with an unusual layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_pattern: Option<String>,
    /// The ids of the target's prepared data that the fuzzer was given, by their variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prepared: BTreeMap<String, String>,

    /// Why the run has its status, if it ended badly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The fuzzer's, from its last round.
    #[serde(deserialize_with = "whole::optional")]
    pub exit_code: Option<i32>,
    /// Each start of the fuzzer, the first one included. Empty if the runner did not record them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
    /// How many requests reached the target.
    #[serde(deserialize_with = "whole::optional", skip_serializing_if = "Option::is_none")]
    pub relayed_requests: Option<u64>,
    /// Absent if the events went to a Sentry server.
    pub events: Option<EventCounts>,
    /// The parts of the run that are not whole, by their path in it, each with the cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unstored: BTreeMap<String, String>,
    /// How often Docker restarted a container of the target.
    #[serde(deserialize_with = "whole::optional", skip_serializing_if = "Option::is_none")]
    pub target_restarts: Option<u64>,
    /// Each time that the credentials were refused and the runner logged in again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logins: Vec<Login>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usages>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub builds: Option<Builds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<Versions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<Hardware>,
}

impl RunRecord {
    /// Whether the fuzzer's entry takes `code` for a normal end. By default only 0 is one.
    pub fn is_ok_exit(&self, code: i32) -> bool {
        self.ok_exit_codes.as_deref().unwrap_or(&[0]).contains(&code)
    }
}

/// One start of the fuzzer. Its output is in [`crate::layout::round_dir`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    #[serde(default, deserialize_with = "whole::optional")]
    pub seed: Option<u64>,
    /// In seconds into the run.
    pub start: f64,
    /// In seconds.
    pub duration: f64,
    #[serde(default, deserialize_with = "whole::optional")]
    pub exit_code: Option<i32>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object")]
pub struct Login {
    /// In seconds into the run.
    pub time: f64,
    /// Why the run has no working credentials after it.
    pub error: Option<String>,
}

/// What each side used while the fuzzer ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Usages {
    pub fuzzer: Usage,
    /// Absent if the runner did not start the target.
    pub target: Option<Usage>,
}

/// Of all the containers of one side together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Usage {
    pub cpu_seconds: f64,
    /// In bytes.
    #[serde(deserialize_with = "peak_memory")]
    pub peak_memory: u64,
}

fn peak_memory<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    Ok(whole::optional(from)?.unwrap_or(0))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct RecordedBudget {
    #[serde(serialize_with = "whole::write_if_whole")]
    pub seconds: Option<f64>,
    #[serde(deserialize_with = "whole::optional")]
    pub requests: Option<u64>,
    /// Whether a fuzzer that ended early was started again. If it is absent, none was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<bool>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// For each container of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct RecordedLimits {
    pub cpus: Option<f64>,
    /// In bytes.
    #[serde(deserialize_with = "whole::optional")]
    pub memory: Option<u64>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// What the user said of the fuzzer without editing its entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct RecordedOptions {
    pub internet: bool,
    /// A RAFT tool's `toolConfiguration`.
    pub configuration: Option<Value>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// What the fuzzer's entry tells the fuzzer and the relay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct FuzzerSettings {
    /// With the variables left in.
    pub command: Vec<String>,
    pub mutation: BTreeMap<String, String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// What the report's table of targets says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct RecordedTargetInfo {
    pub language: Option<String>,
    pub framework: Option<String>,
    pub schema_version: Option<String>,
    pub schema_origin: Option<String>,
    pub validates_input: Option<bool>,
    /// The service's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The entry's `exclude`. Absent if the runner did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<Vec<String>>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// The Sentry events that the runner collected itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct EventCounts {
    #[serde(deserialize_with = "whole::optional")]
    pub stored: Option<u64>,
    /// Messages that could not be read, and events that the SDK says it dropped.
    #[serde(deserialize_with = "whole::optional")]
    pub lost: Option<u64>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Builds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuzzer: Option<Build>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Build>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// Tells whether an entry's images were edited between two runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object")]
pub struct Build {
    /// A hash of the images' names, which change with any file of the entry.
    pub names: String,
    /// A hash of their contents, which differ between machines that each build them.
    pub layers: String,
    /// A hash of what its containers get besides: variables, commands and mounted files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    /// The engine that built the images, if from files outside the entry. `names` does not cover
    /// those, so only that engine's `layers` tell of an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builder: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Build {
    pub fn is_edit_of(&self, earlier: &Self) -> bool {
        let has_same_builder = self.builder.is_some() && self.builder == earlier.builder;
        let has_other_images =
            self.layers != earlier.layers && (self.names != earlier.names || has_same_builder);
        let inputs = self.inputs.as_ref().zip(earlier.inputs.as_ref());
        has_other_images || inputs.is_some_and(|(now, then)| now != then)
    }
}

/// The ids of the images that ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Images {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuzzer: Option<String>,
    /// By Compose service.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub target: BTreeMap<String, String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Versions {
    pub wafp: Option<String>,
    pub fuzzer: Option<String>,
    pub docker: Option<String>,
    pub compose: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Hardware {
    pub cpu: Option<String>,
    #[serde(deserialize_with = "whole::optional")]
    pub cores: Option<u64>,
    /// In bytes.
    #[serde(deserialize_with = "whole::optional")]
    pub memory: Option<u64>,
    pub architecture: Option<String>,
    pub kernel: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}
