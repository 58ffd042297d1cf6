use std::time::Duration;

use wafp_formats::{Filter, Name};

/// Has no `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Settings {
    pub url: String,
    pub token: String,
    pub organization: String,
    pub projects: Projects,
    pub filter: Filter,
    /// At most this many requests a second to each endpoint. The server's own limit comes first.
    pub rate: f64,
    /// The pause before the first retry. It doubles, up to a hundred times its length.
    pub first_pause: Duration,
    /// How long the server may be silent.
    pub timeout: Duration,
}

impl Settings {
    pub const DEFAULT_ORGANIZATION: &str = "sentry";
    pub const DEFAULT_RATE: f64 = 25.0;

    pub fn new(url: &str, token: &str) -> Self {
        Self {
            url: url.into(),
            token: token.into(),
            organization: Self::DEFAULT_ORGANIZATION.into(),
            projects: Projects::default(),
            filter: Filter::default(),
            rate: Self::DEFAULT_RATE,
            first_pause: Duration::from_millis(100),
            timeout: Duration::from_secs(60),
        }
    }
}

/// Which Sentry project holds a target's events. By default, the one named as its service.
#[derive(Clone, Debug, Default)]
pub struct Projects {
    /// A name without a variant stands for all variants that have no entry of their own.
    pub by_target: Vec<(Name, String)>,
    /// For every target that has no entry.
    pub otherwise: Option<String>,
}

impl Projects {
    pub(crate) fn of(&self, target: &Name) -> String {
        let entries = self.by_target.iter().filter(|(name, _)| name.selects(target));
        let closest = entries.max_by_key(|(name, _)| name.as_spelled().len());
        let project = closest.map(|(_, project)| project).or(self.otherwise.as_ref());
        project.map_or(target.base(), String::as_str).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_names_the_project() {
        let by_target = vec![("shop:Linked".into(), "b".into()), ("shop".into(), "a".into())];
        let projects = Projects { by_target, otherwise: None };
        let slugs = ["shop:Linked", "shop:Other", "bank:Linked"].map(|t| projects.of(&t.into()));
        assert_eq!(slugs, ["b", "a", "bank"]);
    }
}
