//! One `metrics.json`, as a person or a program wrote it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use wafp_formats::{Curve, MetricValue, UserMetric};

use crate::input::{Problems, RunPath};

const MAX_NAME_LENGTH: usize = 64;
/// Statistics square the values, which past this size would overflow.
const LARGEST_VALUE: f64 = 1e150;
/// A curve's time beyond this is a Unix time, since no run lasts for thirty years.
const FIRST_UNIX_TIME: f64 = 1e9;

/// A string, which is passed over, or what Python's `json` writes for a number that is not finite.
static NOT_FINITE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("a valid pattern"));

/// How the values of a fuzzer's rounds make the value of the run.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AcrossRounds {
    Sum,
    Max,
    Min,
    Last,
}

#[derive(Debug)]
pub struct Stated {
    pub metric: UserMetric,
    pub across_rounds: Option<AcrossRounds>,
}

/// The long form of a metric.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Described {
    value: Value,
    title: Option<String>,
    #[serde(default)]
    lower_is_better: bool,
    across_rounds: Option<AcrossRounds>,
}

/// Turns the times of a file's curves into seconds into the run.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The Unix time at which the run's fuzzer started.
    pub run_start: Option<f64>,
    /// The seconds into the run at which the file's writer started to count.
    pub writer_start: f64,
}

/// The file's metrics by name. One that is null or bad is None, and a bad one is a problem too.
pub fn read(
    file: &RunPath,
    clock: Clock,
    problems: &mut Problems,
) -> BTreeMap<String, Option<Stated>> {
    let mut metrics = BTreeMap::new();
    if !file.exists() {
        return metrics;
    }
    let bytes = problems.check(file, file.read());
    let members = bytes.and_then(|bytes| problems.check(file, members(&bytes)));
    for (name, json) in members.unwrap_or_default() {
        let stated = if metrics.contains_key(&name) {
            Err("the file has this name twice".into())
        } else {
            check_name(&name).and_then(|()| parse_metric(&json, clock))
        };
        let stated = problems.check(format_args!("{file}, metric `{name}`"), stated);
        metrics.insert(name, stated.flatten());
    }
    metrics
}

/// The members of a JSON object, still unparsed, so that a bad one costs only itself.
fn members(bytes: &[u8]) -> Result<Vec<(String, Box<RawValue>)>, String> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(String, Box<RawValue>)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(r#"an object such as {"mutants": 14}"#)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    let text = str::from_utf8(bytes).map_err(|_| "this is not UTF-8 text")?;
    let quote = |found: &Captures| match found.get(1) {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => found[0].to_owned(),
    };
    let text = NOT_FINITE.replace_all(wafp_formats::without_bom(text), quote);
    let mut parser = serde_json::Deserializer::from_str(&text);
    let members = parser.deserialize_map(Members).map_err(|error| error.to_string())?;
    parser.end().map_err(|error| error.to_string())?;
    Ok(members)
}

/// A name becomes a column, a file's name and a key in LaTeX.
fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain && name.len() <= MAX_NAME_LENGTH {
        return Ok(());
    }
    Err(format!(
        "a name is up to {MAX_NAME_LENGTH} ASCII letters, digits and `_`, and begins with a \
         letter; other text can be its `title`"
    ))
}

fn parse_metric(json: &RawValue, clock: Clock) -> Result<Option<Stated>, String> {
    let json: Value = serde_json::from_str(json.get()).map_err(|error| error.to_string())?;
    let described = match json {
        Value::Object(_) => Described::deserialize(json).map_err(|error| error.to_string())?,
        value => Described { value, ..Described::default() },
    };
    let Described { value, title, lower_is_better, across_rounds } = described;
    let value = match &value {
        Value::Null => return Ok(None),
        Value::Array(pairs) => MetricValue::Curve(parse_curve(pairs, clock)?),
        other => {
            let number =
                other.as_f64().ok_or(format!("{other} is neither a number nor a curve"))?;
            MetricValue::Number(check_size(number)?)
        }
    };
    Ok(Some(Stated { metric: UserMetric { title, lower_is_better, value }, across_rounds }))
}

fn check_size(value: f64) -> Result<f64, String> {
    if value.abs() > LARGEST_VALUE {
        return Err(format!("{value:e} is beyond {LARGEST_VALUE:e}; an unknown value is null"));
    }
    Ok(value)
}

fn parse_curve(pairs: &[Value], clock: Clock) -> Result<Curve, String> {
    if pairs.is_empty() {
        return Err("the curve has no points".into());
    }
    let mut curve = Vec::with_capacity(pairs.len());
    for pair in pairs {
        let (time, value) = <(f64, f64)>::deserialize(pair)
            .map_err(|_| format!("{pair} is not a pair of seconds and value"))?;
        curve.push((clock.seconds_into_run(time)?, check_size(value)?));
    }
    curve.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Of the values from before the fuzzer started, only the last one holds at its start.
    let early = curve.partition_point(|(seconds, _)| *seconds <= 0.0);
    curve.drain(..early.saturating_sub(1));
    curve[0].0 = curve[0].0.max(0.0);
    Ok(curve)
}

impl Clock {
    fn seconds_into_run(self, time: f64) -> Result<f64, String> {
        if time < 0.0 {
            return Err(format!("the time {time} is negative"));
        }
        if time < FIRST_UNIX_TIME {
            return Ok(self.writer_start + time);
        }
        let run_start = self.run_start.ok_or("a Unix time needs `started_at` in metadata.json")?;
        let seconds = ((time - run_start) * 1000.0).round() / 1000.0;
        if seconds >= FIRST_UNIX_TIME {
            return Err(format!("the time {time} is not in seconds"));
        }
        Ok(seconds)
    }
}
