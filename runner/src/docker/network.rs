//! A run's networks, on whose gateways this process listens.

use std::fs;
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Map, json};
use tokio::net::TcpListener;

use super::{Stack, docker, engine};
use crate::{Error, Kind};

pub const ON_LOOPBACK: (&str, &str) = ("com.docker.network.bridge.host_binding_ipv4", "127.0.0.1");

/// What the built-in entries are built on, unless `WAFP_BASE_IMAGE` names another image.
const BASE_IMAGE: &str = "python:3.11.13-slim-bookworm";

/// How long a probe that passed spares later runs their own.
const PROBE_LIFE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Containers reach only each other and the gateway.
    Internal,
    Open,
}

#[derive(Clone)]
pub struct Network {
    pub name: String,
    gateway: Ipv4Addr,
    route: Route,
    /// The label of the pool that it belongs to.
    pool: Option<String>,
}

/// While it is open, an emptied network goes to the next stack, since making and removing one
/// takes about as long as starting a container.
#[derive(Default)]
pub struct Pool(Mutex<Option<(String, Vec<Network>)>>);

impl Pool {
    fn state(&self) -> MutexGuard<'_, Option<(String, Vec<Network>)>> {
        self.0.lock().expect("no holder panics")
    }

    pub async fn open_for<T>(&self, work: impl Future<Output = T>) -> (T, Result<usize, Error>) {
        let label = format!("wafp.pool={}", crate::random_hex(6));
        *self.state() = Some((label.clone(), Vec::new()));
        let result = work.await;
        *self.state() = None;
        (result, engine::remove_labelled(&label).await)
    }
}

impl Stack<'_> {
    /// Gives the stack a network that nothing else is on, and returns its gateway.
    pub async fn create_network(&self, route: Route) -> Result<Ipv4Addr, Error> {
        let (pool, spare) = match &mut *self.runner.networks.state() {
            Some((label, spare)) if !self.runner.settings.keep => {
                (Some(label.clone()), spare.extract_if(.., |it| it.route == route).next())
            }
            _ => (None, None),
        };
        let network = match spare {
            Some(network) => network,
            None => self.making(self.new_network(route, pool)).await?,
        };
        Ok(self.network.get_or_init(|| network).gateway)
    }

    pub(super) fn return_network(&self) {
        if let Some((label, spare)) = &mut *self.runner.networks.state() {
            spare.extend(self.network.get().filter(|it| it.pool.as_ref() == Some(label)).cloned());
        }
    }

    async fn new_network(&self, route: Route, pool: Option<String>) -> Result<Network, Error> {
        // Two at once would both be late, and the target's, asked for first, is needed first.
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = ONE_AT_A_TIME.lock().await;
        let mut labels = self.labels();
        if let Some(pool) = &pool {
            labels.retain(|label| *label != self.label());
            labels.push(pool.clone());
        }
        let labels = labels.iter().filter_map(|label| label.split_once('='));
        // It names the interface too, in at most 15 bytes, so one firewall rule can cover all ours.
        let name = format!("wafp{}", crate::random_hex(5));
        let order = json!({
            "Name": name,
            "Internal": route == Route::Internal,
            "Labels": labels.map(|(key, value)| (key.into(), value.into())).collect::<Map<_, _>>(),
            "Options": {ON_LOOPBACK.0: ON_LOOPBACK.1, "com.docker.network.bridge.name": name},
        });
        engine::post("networks/create", Some(order)).await.map_err(|error| {
            if error.to_string().contains("address pool") { Error::NoAddresses } else { error }
        })?;
        let about = engine::get(&format!("networks/{name}")).await?;
        let subnet = about["IPAM"]["Config"].as_array().into_iter().flatten().find_map(|range| {
            range["Subnet"].as_str()?.split('/').next()?.parse::<Ipv4Addr>().ok()
        });
        let subnet = subnet.ok_or(Error::Engine("a new network has no IPv4 subnet".into()))?;
        // Some engines leave the gateway out of their answer. It is the subnet's first address.
        Ok(Network { name, gateway: Ipv4Addr::from_bits(subnet.to_bits() + 1), route, pool })
    }

    fn probe_mark(&self, kind: Kind) -> std::path::PathBuf {
        std::env::temp_dir().join(format!("wafp-probed.{}.{kind}", self.runner.owner.session()))
    }

    /// Fails early what [`Stack::probe`] would fail after the run.
    pub async fn probe_unless_recent(&self, kind: Kind) -> Result<(), Error> {
        let passed = fs::metadata(self.probe_mark(kind)).and_then(|mark| mark.modified());
        let age = passed.ok().and_then(|passed| passed.elapsed().ok());
        if age.is_some_and(|age| age < PROBE_LIFE) { Ok(()) } else { self.probe(kind).await }
    }

    /// Checks that a container on this network can connect to the gateway. If it could not, a run
    /// would look like a clean one with no findings.
    pub async fn probe(&self, kind: Kind) -> Result<(), Error> {
        let Some(Network { name, gateway, .. }) = self.network.get() else { return Ok(()) };
        let (_listener, port) = listen(*gateway).await?;
        let image = std::env::var("WAFP_BASE_IMAGE").ok().filter(|image| !image.is_empty());
        let connect = format!("timeout 5 bash -c ': > /dev/tcp/{gateway}/{port}' || echo blocked");
        let labels: Vec<_> = self.labels().iter().map(|label| format!("--label={label}")).collect();
        let mut args = vec!["run", "--entrypoint=bash", "--network", name];
        args.extend(labels.iter().map(String::as_str));
        args.extend([image.as_deref().unwrap_or(BASE_IMAGE), "-c", &connect]);
        let is_blocked = !self.making(docker(&args)).await?.is_empty();
        fs::remove_file(self.probe_mark(kind)).ok();
        if is_blocked {
            let lost = match kind {
                Kind::Target => "the target's events would be lost",
                Kind::Fuzzer => "the fuzzer cannot reach its target",
            };
            return Err(Error::Blocked { gateway: *gateway, lost });
        }
        fs::File::create_new(self.probe_mark(kind)).ok();
        Ok(())
    }
}

/// Listens on a free port of `gateway`, and nowhere else.
pub async fn listen(gateway: Ipv4Addr) -> Result<(TcpListener, u16), Error> {
    let bound = TcpListener::bind((gateway, 0)).await;
    bound
        .and_then(|listener| listener.local_addr().map(|address| (listener, address.port())))
        .map_err(|cause| Error::ForeignGateway { gateway, cause })
}
