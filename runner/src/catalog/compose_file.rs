//! The little that must be known of a Compose file in order to add to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Document;
use super::template::Variables;
use crate::{Error, Kind};

pub const DEFAULT_NAME: &str = "docker-compose.yml";

#[derive(Clone, Debug, Deserialize)]
pub struct ComposeFile {
    pub services: BTreeMap<String, Service>,
    networks: Option<BTreeMap<String, Value>>,
    volumes: Option<BTreeMap<String, Value>>,
    include: Option<Value>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Service {
    pub image: Option<String>,
    pub build: Option<Value>,
    pub command: Option<Value>,
    pub environment: Option<Value>,
    container_name: Option<String>,
    network_mode: Option<String>,
    networks: Option<Value>,
    ports: Option<Vec<Value>>,
    volumes: Option<Vec<Value>>,
}

/// The Compose file of a target that is one Dockerfile, whose container listens on `port` and gets
/// the variables of `env`.
pub fn of_dockerfile(port: u16, env: &Variables) -> String {
    let ours = ["SENTRY_DSN", "WAFP_RUN_ID", "WAFP_FUZZER_ID"];
    let names: BTreeSet<_> = env.keys().map(String::as_str).chain(ours).collect();
    let service = json!({
        "build": {"context": ".", "args": ["WAFP_BASE_IMAGE"]},
        "init": true,
        "environment": names,
        "ports": [format!("${{PORT}}:{port}")],
    });
    json!({"services": {"web": service}}).to_string()
}

impl ComposeFile {
    pub fn parse(document: &Document, kind: Kind) -> Result<Self, Error> {
        let file: Self = document.yaml()?;
        match file.forbidden_key(kind) {
            Some((culprit, message)) => Err(document.mistake(culprit, message)),
            None => Ok(file),
        }
    }

    /// Finds a key of the file that would let a container leave the run's networks. Returns the
    /// key, and the reason why it is refused.
    fn forbidden_key(&self, kind: Kind) -> Option<(&'static str, &'static str)> {
        let any = |is: fn(&Service) -> bool| self.services.values().any(is);
        if self.include.is_some() {
            Some(("include", "list the services in this file, so that they can be cleaned up"))
        } else if any(Service::leaves_the_network) {
            Some(("network_mode", "remove network_mode: each run gets networks of its own"))
        } else if self.networks.as_ref().is_some_and(|all| all.contains_key("default")) {
            Some(("default", "remove the network `default`: each run gets its own"))
        } else if kind == Kind::Fuzzer && any(|service| service.networks.is_some()) {
            Some(("networks", "remove networks; for a route out, set `internet = true`"))
        } else if any(Service::publishes_widely) {
            Some(("ports", "give no host address: ports are published on loopback only"))
        } else {
            None
        }
    }

    pub fn own_networks(&self) -> impl Iterator<Item = &str> {
        not_external(&self.networks)
    }

    /// Whether the file uses a network that was made elsewhere. We cannot close such a network, and
    /// it may lead anywhere.
    pub fn has_external_network(&self) -> bool {
        self.networks.iter().flatten().count() > self.own_networks().count()
    }

    pub fn own_volumes(&self) -> impl Iterator<Item = &str> {
        not_external(&self.volumes)
    }

    /// Whether a fixed port or name keeps two copies from running at once.
    pub fn is_exclusive(&self) -> bool {
        self.services.values().any(|service| {
            let is_fixed = |port: &Value| match port.as_str() {
                Some(short) => short.contains(':') && !short.contains("PORT"),
                None => port.get("published").is_some_and(|on| !on.to_string().contains("PORT")),
            };
            service.container_name.is_some() || service.ports.iter().flatten().any(is_fixed)
        })
    }
}

fn not_external(all: &Option<BTreeMap<String, Value>>) -> impl Iterator<Item = &str> {
    let is_own = |about: &Value| about.get("external").is_none_or(|external| external == false);
    all.iter().flatten().filter(move |(_, about)| is_own(about)).map(|(name, _)| name.as_str())
}

impl Service {
    /// As the file spells it, in a mapping or in a list of `NAME=value`.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let environment = self.environment.as_ref()?;
        let mut list = environment.as_array().into_iter().flatten().filter_map(Value::as_str);
        environment[name].as_str().or(list.find_map(|it| it.strip_prefix(name)?.strip_prefix('=')))
    }

    /// The relative paths that it mounts, and whether each is read-only.
    pub fn mounts(&self) -> impl Iterator<Item = (&str, bool)> {
        let all = self.volumes.iter().flatten().filter_map(|volume| match volume.as_str() {
            Some(short) => {
                Some((short.split(':').next()?, short.split([':', ',']).any(|it| it == "ro")))
            }
            None => Some((volume["source"].as_str()?, volume["read_only"] == true)),
        });
        all.filter(|(source, _)| source.starts_with('.'))
    }

    fn leaves_the_network(&self) -> bool {
        let mode = self.network_mode.as_deref();
        mode.is_some_and(|mode| mode != "none" && !mode.starts_with("service:"))
    }

    fn publishes_widely(&self) -> bool {
        self.ports.iter().flatten().any(|port| {
            let address = match port.as_str() {
                Some(short) if short.starts_with('[') => short[1..].split(']').next(),
                Some(short) => short.split(':').next(),
                None => port["host_ip"].as_str(),
            };
            let address = address.and_then(|address| address.parse::<std::net::IpAddr>().ok());
            address.is_some_and(|address| !address.is_loopback())
        })
    }

    /// Whether the build reads files outside the entry's folder.
    pub fn builds_from_outside(&self) -> bool {
        let places =
            self.build.iter().flat_map(|build| [build, &build["context"], &build["dockerfile"]]);
        places.filter_map(Value::as_str).any(|place| {
            place.starts_with(['/', '~']) || place.contains("..") || place.contains([':', '$'])
        })
    }
}
