//! `defects.toml`: the user's corrections.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Value;

use crate::fault::{CALLERS, Ownership};
use crate::key::Key;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) defects: BTreeMap<Key, DefectRule>,
    /// From a merged defect to the one that takes it in.
    merged: BTreeMap<Key, Key>,
    pub(crate) services: BTreeMap<String, ServiceRule>,
}

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("{0}")]
    Syntax(#[from] toml::de::Error),
    #[error("{0}")]
    Mistake(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<u32>,
    #[serde(default)]
    defects: BTreeMap<String, DefectRule>,
    #[serde(default)]
    services: BTreeMap<String, ServiceRule>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DefectRule {
    pub name: Option<String>,
    #[serde(default)]
    pub ignore: bool,
    /// Makes a defect of an error that would not count.
    #[serde(default)]
    pub count: bool,
    #[serde(default)]
    merge: Vec<String>,
    pub split: Option<Split>,
    /// Which caller a split by caller goes by. The nearest is 1.
    pub depth: Option<usize>,
    pub state: Option<UpstreamState>,
    /// The URL of the bug report.
    pub link: Option<String>,
}

/// What has become of a defect with the service's maintainers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpstreamState {
    Reported,
    Accepted,
    Fixed,
}

impl UpstreamState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reported => "reported",
            Self::Accepted => "accepted",
            Self::Fixed => "fixed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Split {
    Caller,
    Message,
    Operation,
    Type,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServiceRule {
    #[serde(default)]
    own: Vec<String>,
    #[serde(default)]
    libraries: Vec<String>,
}

impl Rules {
    /// The error does not name the file, which the caller knows.
    pub fn parse(text: &str) -> Result<Self, RulesError> {
        let file: File = toml::from_str(wafp_formats::without_bom(text))?;
        Self::checked(file).map_err(RulesError::Mistake)
    }

    fn checked(file: File) -> Result<Self, String> {
        if let Some(format) = file.format.filter(|format| *format > 1) {
            return Err(format!("format {format} needs a newer wafp"));
        }
        let mut rules = Self { services: file.services, ..Self::default() };
        for (id, rule) in file.defects {
            let key: Key = id.parse()?;
            let is_described = rule.name.is_some() || rule.state.is_some() || rule.link.is_some();
            if rule.split.is_some() && (rule.ignore || is_described || !rule.merge.is_empty()) {
                return Err(format!("{key} is split, so give other rules to its parts' ids"));
            }
            // The page makes it a link, which must not run a script.
            let is_web_address =
                |link: &str| link.starts_with("https://") || link.starts_with("http://");
            if rule.link.as_deref().is_some_and(|link| !is_web_address(link)) {
                return Err(format!("{key}: a link begins with https:// or http://"));
            }
            if rule.count && rule.ignore {
                return Err(format!("{key} cannot be both counted and ignored"));
            }
            let is_by_caller = rule.split == Some(Split::Caller);
            if rule.depth.is_some_and(|depth| !is_by_caller || !(1..=CALLERS).contains(&depth)) {
                return Err(format!(
                    "{key}: depth is 1 to {CALLERS}, and needs split = \"caller\""
                ));
            }
            for member in &rule.merge {
                let member: Key = member.parse()?;
                match rules.merged.insert(member, key) {
                    Some(other) if other != key => {
                        return Err(format!("{member} is merged into both {other} and {key}"));
                    }
                    _ => {}
                }
            }
            if rules.defects.insert(key, rule).is_some() {
                return Err(format!("{key} has two tables"));
            }
        }
        rules.merged.retain(|member, into| member != into);
        if let Some((member, into)) =
            rules.merged.iter().find(|(m, _)| rules.defects.contains_key(m))
        {
            return Err(format!("{member} is merged into {into}, so its rules belong there"));
        }
        for (name, rule) in &rules.services {
            if rule.own.iter().chain(&rule.libraries).any(|part| part.trim().is_empty()) {
                return Err(format!(
                    "services.{name} has an empty entry, which would match any file"
                ));
            }
        }
        Ok(rules)
    }

    /// The state of the defect with this id, and the link to its bug report.
    pub fn upstream(&self, id: &str) -> (Option<UpstreamState>, Option<&str>) {
        let rule = id.parse().ok().and_then(|key| self.defects.get(&key));
        rule.map_or((None, None), |rule| (rule.state, rule.link.as_deref()))
    }

    /// `own` is what the target's entry says is its own.
    pub(crate) fn ownership<'a>(&'a self, service: &'a str, own: &'a [String]) -> Ownership<'a> {
        let rule = self.services.get(service);
        let own = own.iter().chain(rule.iter().flat_map(|rule| &rule.own));
        let libraries = rule.iter().flat_map(|rule| &rule.libraries);
        Ownership {
            service,
            own: own.map(String::as_str).collect(),
            libraries: libraries.map(String::as_str).collect(),
        }
    }

    /// How the fault is split, and by which caller if by one.
    pub(crate) fn split(&self, key: Key) -> Option<(Split, usize)> {
        let rule = self.defects.get(&key)?;
        Some((rule.split?, rule.depth.unwrap_or(1)))
    }

    pub(crate) fn splits_by_message(&self) -> bool {
        self.defects.values().any(|rule| rule.split == Some(Split::Message))
    }

    pub(crate) fn counts(&self, key: Key) -> bool {
        self.defects.get(&key).is_some_and(|rule| rule.count)
    }

    pub(crate) fn counts_any(&self) -> bool {
        self.defects.values().any(|rule| rule.count)
    }

    pub(crate) fn merged_into(&self, key: Key) -> Key {
        self.merged.get(&key).copied().unwrap_or(key)
    }

    /// The same rules as the tables of a file: each by its name, with its values in TOML.
    pub fn tables(&self) -> BTreeMap<String, BTreeMap<&'static str, String>> {
        let list = |items: &[String]| (!items.is_empty()).then(|| Value::from(items.to_vec()));
        let flag = |is_set: bool| is_set.then_some(Value::from(true));
        let table = |values: &[(&'static str, Option<Value>)]| {
            values
                .iter()
                .filter_map(|(key, value)| Some((*key, value.as_ref()?.to_string())))
                .collect()
        };
        let defects = self.defects.iter().map(|(id, rule)| {
            let values = [
                ("name", rule.name.clone().map(Value::from)),
                ("ignore", flag(rule.ignore)),
                ("count", flag(rule.count)),
                ("merge", list(&rule.merge)),
                ("split", rule.split.and_then(|split| Value::try_from(split).ok())),
                ("depth", rule.depth.map(|depth| Value::from(depth as i64))),
                ("state", rule.state.map(|state| Value::from(state.as_str()))),
                ("link", rule.link.clone().map(Value::from)),
            ];
            (format!("defects.{id}"), table(&values))
        });
        let services = self.services.iter().map(|(name, rule)| {
            let values = [("own", list(&rule.own)), ("libraries", list(&rule.libraries))];
            (format!("services.{}", Value::from(name.as_str())), table(&values))
        });
        defects.chain(services).collect()
    }

    /// Every id that the rules name.
    pub(crate) fn ids(&self) -> impl Iterator<Item = Key> {
        self.defects.keys().chain(self.merged.keys()).copied()
    }
}
