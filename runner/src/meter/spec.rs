//! The table `[coverage]` of a target's entry.

use serde::Deserialize;

use super::jacoco_port::OwnAgent;
use crate::Error;
use crate::catalog::entry::Entry;
use crate::catalog::source::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Python,
    Jvm,
    Node,
    /// The service measures itself, and writes lcov files into a folder.
    Lcov,
}

/// The table as it is written.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CoverageSpec {
    runtime: Option<Runtime>,
    own: Option<Vec<String>>,
    omit: Option<Vec<String>>,
    service: Option<String>,
}

/// What is measured, and how.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub runtime: Runtime,
    pub own: Vec<String>,
    /// Parts of the paths of files that do not count.
    omit: Vec<String>,
    /// The Compose service, if it is not the one that serves the base URL.
    pub service: Option<String>,
    /// If the service runs JaCoCo itself, so that our kit only translates.
    pub own_agent: Option<OwnAgent>,
}

impl CoverageSpec {
    /// `entry_own` is the key `own` at the top of the entry.
    pub fn check(
        self,
        entry_own: &[String],
        entry: &Entry,
        document: &Document,
    ) -> Result<Measurement, Error> {
        let mistake = |message: &str| document.mistake("coverage", message);
        let runtime = self
            .runtime
            .ok_or_else(|| mistake("coverage needs a `runtime`: python, jvm, node or lcov"))?;
        let own = self.own.unwrap_or_else(|| entry_own.to_vec());
        let omit = self.omit.unwrap_or_default();
        if own.iter().chain(&omit).any(|name| name.trim().is_empty()) {
            return Err(mistake("an empty entry of `own` or `omit` would match all code"));
        }
        if runtime != Runtime::Lcov {
            if own.is_empty() {
                return Err(mistake("coverage needs `own`, which says what code is the service's"));
            }
            // Our probes get the list with colons between its entries.
            let is_foreign = |c: char| match runtime {
                Runtime::Jvm => !c.is_alphanumeric() && !"._$/".contains(c),
                _ => ":*?".contains(c),
            };
            if let Some(name) = own.iter().find(|name| name.contains(is_foreign)) {
                let message = format!("`{name}` is no package or path; `own` takes no patterns");
                return Err(document.mistake(name, message));
            }
        }
        let services = &entry.compose.services;
        if let Some(service) = self.service.as_ref().filter(|name| !services.contains_key(*name)) {
            let message = format!("{} has no service `{service}`", entry.compose_name);
            return Err(document.mistake(service, message));
        }
        let own = match runtime {
            Runtime::Jvm => own.iter().map(|name| java_name(name)).collect(),
            _ => own,
        };
        Ok(Measurement { runtime, own, omit, service: self.service, own_agent: None })
    }
}

/// `com.shop` of `com/shop/` or `com.shop.`.
fn java_name(name: &str) -> String {
    name.replace('/', ".").trim_matches('.').to_owned()
}

impl Measurement {
    /// Of all the class files in the image's folder `classes`, by the agent that listens on `port`.
    pub fn of_jacoco_port(port: u16, classes: &'static str) -> Self {
        Self {
            runtime: Runtime::Jvm,
            own: Vec::new(),
            omit: Vec::new(),
            service: None,
            own_agent: Some(OwnAgent { port, classes }),
        }
    }

    /// Whether a file that the runtime's tool lists belongs in the result.
    pub fn counts(&self, path: &str) -> bool {
        let is_in = |parts: &[String]| parts.iter().any(|part| path.contains(part));
        // Our own probes are only in the service's code to begin with.
        let is_own = self.runtime != Runtime::Lcov || self.own.is_empty() || is_in(&self.own);
        is_own && !is_in(&self.omit)
    }
}
