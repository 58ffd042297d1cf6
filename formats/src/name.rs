use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::Text;

/// A fuzzer's or target's name, `base` or `base:Variant`. `base` and `base:Default` are equal and
/// both display as `base`, but a name is stored as it was spelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name(Text);

impl Name {
    pub const DEFAULT_VARIANT: &str = "Default";

    /// The name without its variant. For a target, this is the service.
    pub fn base(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(base, _)| base)
    }

    pub fn variant(&self) -> &str {
        self.0.split_once(':').map_or(Self::DEFAULT_VARIANT, |(_, variant)| variant)
    }

    pub fn as_spelled(&self) -> &str {
        &self.0
    }

    /// The label or version that tells its runs from others of the name: `0.2` for `chain@0.2`.
    pub fn edition(&self) -> Option<&str> {
        self.0.split_once('@').map(|(_, edition)| edition)
    }

    pub fn without_edition(&self) -> Self {
        self.0.split_once('@').map_or_else(|| self.clone(), |(bare, _)| bare.into())
    }

    /// Whether this name, used as a filter, selects `name`. With no variant it selects them all.
    pub fn selects(&self, name: &Name) -> bool {
        self == name || self.0 == name.base()
    }

    fn key(&self) -> (&str, Option<&str>) {
        (self.base(), Some(self.variant()).filter(|variant| *variant != Self::DEFAULT_VARIANT))
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key() {
            (base, None) => f.pad(base),
            _ => f.pad(&self.0),
        }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_variant_is_the_bare_name() {
        assert_eq!(Name::from("cats"), Name::from("cats:Default"));
        assert_eq!(Name::from("cats:Default").to_string(), "cats");
    }

    #[test]
    fn a_filter_selects_whole_names() {
        let selects = |filter: &str, name: &str| Name::from(filter).selects(&name.into());
        assert!(selects("schemathesis", "schemathesis:Negative"));
        assert!(selects("schemathesis:Default", "schemathesis"));
        assert!(!selects("schemathesis:Default", "schemathesis:Negative"));
        assert!(!selects("schemathesis", "schemathesis4"));
    }
}
