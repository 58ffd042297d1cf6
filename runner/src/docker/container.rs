//! What the engine says of a container.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use jiff::Timestamp;
use serde::Deserialize;

use super::engine;
use crate::Error;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    pub id: String,
    /// The image's id.
    pub image: String,
    pub state: State,
    pub restart_count: u32,
    config: Config,
    host_config: HostConfig,
    network_settings: NetworkSettings,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    pub running: bool,
    pub restarting: bool,
    #[serde(rename = "OOMKilled")]
    pub out_of_memory: bool,
    pub exit_code: i32,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    tty: bool,
    labels: BTreeMap<String, String>,
}

type Ports = Option<BTreeMap<String, Option<Vec<Binding>>>>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HostConfig {
    port_bindings: Ports,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkSettings {
    ports: Ports,
    networks: Option<BTreeMap<String, Attachment>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Attachment {
    #[serde(rename = "IPAddress")]
    address: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Binding {
    host_ip: String,
    host_port: String,
}

fn bindings(ports: &Ports) -> impl Iterator<Item = &Binding> {
    ports.iter().flat_map(BTreeMap::values).flatten().flatten()
}

impl Container {
    pub async fn inspect(id: &str) -> Result<Self, Error> {
        let answer = engine::get(&format!("containers/{id}/json")).await?;
        serde_json::from_value(answer).map_err(|error| Error::Engine(error.to_string()))
    }

    /// The same container as it is now.
    pub async fn refreshed(&self) -> Result<Self, Error> {
        Self::inspect(&self.id).await
    }

    /// Waits for the container to stop, stops it if that takes too long, and returns its final
    /// state.
    pub async fn ended(&self) -> Result<Self, Error> {
        self.stop(1).await?;
        self.refreshed().await
    }

    pub async fn remove(&self) -> Result<(), Error> {
        engine::remove("containers", &self.id).await
    }

    /// Kills it if it has not ended `seconds` after being asked to.
    pub async fn stop(&self, seconds: u32) -> Result<(), Error> {
        engine::post(&format!("containers/{}/stop?t={seconds}", self.id), None).await.map(drop)
    }

    /// The container may end by itself at any moment, so a failure to signal it is ignored.
    pub async fn signal(&self, signal: &str) {
        engine::post(&format!("containers/{}/kill?signal={signal}", self.id), None).await.ok();
    }

    fn compose_label(&self, key: &str) -> &str {
        self.config.labels.get(&format!("com.docker.compose.{key}")).map_or("", String::as_str)
    }

    pub fn service(&self) -> &str {
        self.compose_label("service")
    }

    pub fn short_id(&self) -> &str {
        self.id.get(..12).unwrap_or(&self.id)
    }

    /// As Compose names it in a log.
    pub fn short_name(&self) -> String {
        format!("{}-{}", self.service(), self.compose_label("container-number"))
    }

    pub fn describe_exit(&self) -> String {
        if self.state.out_of_memory {
            format!("{} ran out of memory", self.short_name())
        } else {
            format!("{} exited with code {}", self.short_name(), self.state.exit_code)
        }
    }

    /// Some builds of Compose leave this out.
    pub fn compose_version(&self) -> Option<&str> {
        Some(self.compose_label("version")).filter(|version| !version.is_empty())
    }

    pub fn has_terminal(&self) -> bool {
        self.config.tty
    }

    pub fn publishes(&self, port: u16) -> bool {
        bindings(&self.host_config.port_bindings)
            .any(|binding| binding.host_port.parse() == Ok(port))
    }

    /// The TCP ports that its Compose file publishes: each one's place on loopback, and its number
    /// in the container.
    pub fn tcp_ports(&self) -> Vec<(SocketAddr, u16)> {
        let mut all = Vec::new();
        for (inner, bindings) in self.host_config.port_bindings.iter().flatten() {
            let Ok(inner) = inner.trim_end_matches("/tcp").parse() else { continue };
            for binding in bindings.iter().flatten() {
                let Ok(outer) = binding.host_port.parse() else { continue };
                let address = binding.host_ip.parse().ok().filter(IpAddr::is_loopback);
                all.push(((address.unwrap_or(Ipv4Addr::LOCALHOST.into()), outer).into(), inner));
            }
        }
        all
    }

    /// The container's address on any of its networks. It has none while it is not running.
    pub fn address(&self) -> Option<Ipv4Addr> {
        let mut networks = self.network_settings.networks.iter().flat_map(BTreeMap::values);
        networks.find_map(|network| network.address.parse().ok())
    }

    /// An address beyond loopback on which it has a port.
    pub fn exposed_on(&self) -> Option<&str> {
        bindings(&self.network_settings.ports)
            .map(|binding| binding.host_ip.as_str())
            .find(|address| !address.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
    }
}
