use std::fmt;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

/// The forms of a fuzzer's output that can be read. A catalog entry names one, the runner records
/// it, and `wafp-ingest` has a module for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    ApiFuzzer,
    Cats,
    FuzzLightyear,
    FuzzySwagger,
    GotSwag,
    Offat,
    OpenapiFuzzer,
    Raft,
    Restler,
    Schemathesis,
    Schemathesis4,
    SwaggerConformance,
    SwaggerFuzzer,
    TntFuzzer,
    #[serde(alias = "evomaster")]
    Wfc,
    /// The fuzzer is judged by its traffic, and by the target's events and log.
    None,
}

impl Reader {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
    }
}

impl fmt::Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
