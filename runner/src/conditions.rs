//! What a run may spend. Each quantity is read by one rule, from a file or a command line.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, de};
use wafp_formats::{RecordedBudget, RecordedLimits};

/// The fuzzer is stopped when either part is spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub seconds: Option<Seconds>,
    pub requests: Option<NonZeroU64>,
    /// Whether a fuzzer that ends before its time is up is started again. By default it is.
    pub restart: Option<bool>,
}

/// For each container of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub cpus: Option<Cpus>,
    pub memory: Option<Memory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpus(pub f64);

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory(pub u64);

/// Tells runs from others whose fuzzer and target have the same names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label(pub(crate) String);

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let checked = crate::catalog::entry::check_name(text);
        checked.map(|()| Self(text.into())).map_err(|_| "use letters, digits, `_`, `-` and `.`")
    }
}

/// A number times the factor of the unit that follows it.
fn scaled(text: &str, factor: impl Fn(&str) -> Option<u64>) -> Option<f64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    Some(number.trim().parse::<f64>().ok()? * factor(unit)? as f64)
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_seconds(text)
            .filter(|seconds| (1.0..=u32::MAX.into()).contains(seconds))
            .map(|seconds| Self(seconds.round() as u32))
            .ok_or("expected a duration of at least a second, such as 90, 10m or 1h30m")
    }
}

/// Reads a bare number of seconds, or a duration with units such as `1h30m`.
fn parse_seconds(text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase();
    // jiff takes a comma for a decimal mark, so it would read `1,800s` as two seconds.
    if text.contains(',') {
        return None;
    }
    if let Ok(duration) = text.parse::<SignedDuration>() {
        return Some(duration.as_secs_f64());
    }
    // jiff refuses a number without a unit, and one that lacks a digit, as in `.5h`.
    scaled(&text, |unit| match unit {
        "" | "s" => Some(1),
        "m" | "min" => Some(60),
        "h" => Some(3600),
        _ => None,
    })
}

impl FromStr for Cpus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        scaled(text, |unit| unit.is_empty().then_some(1))
            .filter(|cpus| (0.01..=65536.0).contains(cpus))
            .map(Self)
            .ok_or("expected a number of cores, such as 1 or 0.5")
    }
}

impl FromStr for Memory {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = |unit: &str| match unit {
            "" => Some(1),
            "m" | "mb" | "mib" => Some(1 << 20),
            "g" | "gb" | "gib" => Some(1 << 30),
            _ => None,
        };
        scaled(text, factor)
            .map(|bytes| Self(bytes as u64))
            // The least that Docker accepts.
            .filter(|memory| memory.0 >= 6 << 20)
            .ok_or("expected a size of 6m or more, such as 512m or 2g")
    }
}

macro_rules! deserialize_from_number_or_text {
    ($($quantity:ty),*) => {$(
        impl<'de> Deserialize<'de> for $quantity {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = serde_json::Value::deserialize(deserializer)?;
                value.to_string().trim_matches('"').parse().map_err(de::Error::custom)
            }
        }
    )*};
}
deserialize_from_number_or_text!(Seconds, Cpus, Memory);

impl Seconds {
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.into())
    }
}

impl Budget {
    pub(crate) fn restarts(self) -> bool {
        self.seconds.is_some() && self.restart != Some(false)
    }

    pub(crate) fn recorded(self) -> RecordedBudget {
        RecordedBudget {
            seconds: self.seconds.map(|seconds| seconds.0.into()),
            requests: self.requests.map(NonZeroU64::get),
            restart: Some(self.restarts()),
            ..RecordedBudget::default()
        }
    }
}

impl Limits {
    pub(crate) fn recorded(self) -> RecordedLimits {
        RecordedLimits {
            cpus: self.cpus.map(|cpus| cpus.0),
            memory: self.memory.map(|memory| memory.0),
            ..RecordedLimits::default()
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.seconds.map(|seconds| format!("{} s", seconds.0));
        let requests = self.requests.map(|requests| format!("{requests} requests"));
        write_either(f, seconds, " or ", requests)?;
        f.write_str(if self.restart == Some(false) { " without restarts" } else { "" })
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = self.cpus.map(|cpus| format!("{} CPU", cpus.0));
        let memory = self.memory.map(|memory| format!("{} MiB", memory.0 >> 20));
        write_either(f, cpus, " and ", memory)
    }
}

fn write_either(
    f: &mut fmt::Formatter<'_>,
    first: Option<String>,
    joint: &str,
    second: Option<String>,
) -> fmt::Result {
    let parts: Vec<_> = first.into_iter().chain(second).collect();
    if parts.is_empty() { f.write_str("none") } else { f.write_str(&parts.join(joint)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_may_have_several_units() {
        for text in ["1h30m", "1h 30min", "90 minutes", "1:30:00", "5400", "5400.2", "90.m"] {
            assert_eq!(text.parse(), Ok(Seconds(5400)), "{text}");
        }
        assert_eq!(".5h".parse(), Ok(Seconds(1800)));
        for wrong in ["1h30", "1:30", "30m1h", "1h ago", "500ms", "1,800s"] {
            assert!(wrong.parse::<Seconds>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn quantities_are_read_as_people_type_them() {
        assert_eq!("1.5h".parse(), Ok(Seconds(5400)));
        assert_eq!(" 10 M".parse(), Ok(Seconds(600)));
        assert_eq!("2GiB".parse(), Ok(Memory(2 << 30)));
        for wrong in ["0", "-1", "", "nan", "1d", "1e99", "1,5"] {
            assert!(wrong.parse::<Seconds>().is_err(), "{wrong}");
            assert!(wrong.parse::<Cpus>().is_err(), "{wrong}");
        }
        assert!("512".parse::<Memory>().is_err(), "512 bytes is never meant");
    }
}
