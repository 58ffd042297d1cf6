//! A run's own metrics: the named numbers and curves of its `metrics.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Pairs of seconds into the run and the value from then on, in order of time. Never empty.
pub type Curve = Vec<(f64, f64)>;

/// By name. A name is an ASCII letter, followed by letters, digits and `_`.
pub type UserMetrics = BTreeMap<String, UserMetric>;

/// A metric that a user, a fuzzer or a target recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserMetric {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lower_is_better: bool,
    pub value: MetricValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricValue {
    Number(f64),
    Curve(Curve),
}

impl MetricValue {
    /// The value at the end of the run.
    pub fn last(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Curve(curve) => curve.last().map(|(_, value)| *value),
        }
    }
}
