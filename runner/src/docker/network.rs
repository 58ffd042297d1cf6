//! A run's networks, on whose gateways this process listens.

use std::net::Ipv4Addr;

use serde_json::{Map, json};
use tokio::net::TcpListener;

use super::{Stack, docker, engine};
use crate::{Error, Kind};

pub const ON_LOOPBACK: (&str, &str) = ("com.docker.network.bridge.host_binding_ipv4", "127.0.0.1");

/// What the built-in entries are built on, unless `WAFP_BASE_IMAGE` names another image.
pub const BASE_IMAGE: &str = "python:3.11.13-slim-bookworm";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Containers reach only each other and the gateway.
    Internal,
    Open,
}

impl Stack<'_> {
    /// Gives the stack its network, and returns the gateway.
    pub async fn create_network(&self, route: Route) -> Result<Ipv4Addr, Error> {
        let labels = self.labels();
        let labels = labels.iter().filter_map(|label| label.split_once('='));
        let name = &self.network;
        let order = json!({
            "Name": name,
            "Internal": route == Route::Internal,
            "Labels": labels.map(|(key, value)| (key.into(), value.into())).collect::<Map<_, _>>(),
            "Options": {ON_LOOPBACK.0: ON_LOOPBACK.1, "com.docker.network.bridge.name": name},
        });
        self.making(engine::post("networks/create", Some(order))).await.map_err(|error| {
            if error.to_string().contains("address pool") { Error::NoAddresses } else { error }
        })?;
        let about = engine::get(&format!("networks/{name}")).await?;
        let subnet = about["IPAM"]["Config"].as_array().into_iter().flatten().find_map(|range| {
            range["Subnet"].as_str()?.split('/').next()?.parse::<Ipv4Addr>().ok()
        });
        let subnet = subnet.ok_or(Error::Engine("a new network has no IPv4 subnet".into()))?;
        // Some engines leave the gateway out of their answer. It is the subnet's first address.
        Ok(Ipv4Addr::from_bits(subnet.to_bits() + 1))
    }

    /// Checks that a container on this network can connect to the gateway. If it could not, the run
    /// would look like a normal one that found nothing.
    pub async fn probe(&self, gateway: Ipv4Addr, kind: Kind) -> Result<(), Error> {
        let (_listener, port) = listen(gateway).await?;
        let image = std::env::var("WAFP_BASE_IMAGE").ok().filter(|image| !image.is_empty());
        let connect = format!("timeout 5 bash -c ': > /dev/tcp/{gateway}/{port}' || echo blocked");
        let labels: Vec<_> = self.labels().iter().map(|label| format!("--label={label}")).collect();
        let mut args = vec!["run", "--entrypoint=bash", "--network", &self.network];
        args.extend(labels.iter().map(String::as_str));
        args.extend([image.as_deref().unwrap_or(BASE_IMAGE), "-c", &connect]);
        if self.making(docker(&args)).await?.is_empty() {
            return Ok(());
        }
        let lost = match kind {
            Kind::Target => "the target's events would be lost",
            Kind::Fuzzer => "the fuzzer cannot reach its target",
        };
        Err(Error::Blocked { gateway, lost })
    }
}

/// Listens on a free port of `gateway`, and nowhere else.
pub async fn listen(gateway: Ipv4Addr) -> Result<(TcpListener, u16), Error> {
    let bound = TcpListener::bind((gateway, 0)).await;
    bound
        .and_then(|listener| listener.local_addr().map(|address| (listener, address.port())))
        .map_err(|cause| Error::ForeignGateway { gateway, cause })
}
