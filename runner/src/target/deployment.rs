//! A target's containers, from their start to their removal.

use std::collections::BTreeSet;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::time::timeout;
use wafp_formats::{AtPath, EventCounts, Name, layout};

use super::handshake::{self, Handshake};
use crate::catalog::target::{on_loopback, port_variable};
use crate::catalog::template::Variables;
use crate::docker::{Container, Follower, Forwarder, Prepared, Route, Seen, Stack, docker, listen};
use crate::meter::{Meter, TargetLaunch};
use crate::schema::Example;
use crate::sink::Sink;
use crate::{Endpoint, Error, Kind, Limits, Runner, Seconds, Target, TargetOptions};

const READY_TIMEOUT: Seconds = Seconds(300);

/// A target's containers and what watches them. They can be stopped and removed at any point of the
/// start-up.
pub struct Deployment<'a> {
    pub stack: Stack<'a>,
    target: Target,
    options: TargetOptions,
    pub folder: PathBuf,
    pub run_id: String,
    pub containers: Vec<Container>,
    /// The ids of those that serve the base URL.
    front: Vec<String>,
    /// How many containers had already ended when the target was ready. One that only migrates a
    /// database ends that early.
    early_exits: usize,
    /// Kept if it can log in again.
    pub login: Option<Handshake>,
    /// For the schema's parameters, once the target is ready.
    pub examples: Vec<Example>,
    /// The variables that those examples were filled in with.
    pub prepared_values: Variables,
    /// Measures coverage and metrics. A target that is started outside a run has none.
    pub meter: Option<Meter>,
    follower: Option<Follower>,
    forwarders: Vec<Forwarder>,
    sink: Option<Sink>,
    reservation: Option<(TcpSocket, u16)>,
}

/// What a target's end showed.
#[derive(Default)]
pub struct TargetEnd {
    pub events: Option<EventCounts>,
    pub restarts: u32,
    /// How it went down before it was told to.
    pub death: Option<String>,
}

impl<'a> Deployment<'a> {
    pub fn new(
        runner: &'a Runner,
        target: &Target,
        options: &TargetOptions,
        folder: Option<&Path>,
    ) -> Self {
        let stack = Stack::new(runner, Kind::Target);
        Self {
            folder: folder.map_or_else(|| stack.scratch(), Path::to_owned),
            run_id: options.run_id.clone().unwrap_or_else(|| crate::random_hex(12)),
            target: target.clone(),
            options: options.clone(),
            stack,
            containers: Vec::new(),
            front: Vec::new(),
            early_exits: 0,
            login: None,
            examples: Vec::new(),
            prepared_values: Variables::new(),
            meter: None,
            forwarders: Vec::new(),
            follower: None,
            sink: None,
            reservation: None,
        }
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join(layout::TARGET_DIR).join(layout::STDOUT)
    }

    pub async fn start(
        &mut self,
        limits: Limits,
        fuzzer: Option<&Name>,
    ) -> Result<Endpoint, Error> {
        let runner = self.stack.runner;
        let port = self.reservation.insert(reserve_port(self.options.port)?).1;
        let prepared = runner.prepare(&self.target.entry).await?;
        // A fuzzed service can be made to call any URL. But its SDK must reach a Sentry server.
        let is_open = self.target.has_internet() || self.options.sentry_dsn.is_some();
        let route = if is_open { Route::Open } else { Route::Internal };
        let gateway = self.stack.create_network(route).await?;
        let mut env = port_variable(port);
        let dsn = match &self.options.sentry_dsn {
            Some(dsn) => dsn,
            None => {
                self.stack.probe(gateway, Kind::Target).await?;
                let sink =
                    Sink::start(listen(gateway).await?.0, &self.folder.join(layout::EVENTS_DIR))?;
                self.sink.insert(sink).dsn()
            }
        };
        env.insert("SENTRY_DSN".into(), dsn.into());
        env.insert("WAFP_RUN_ID".into(), self.run_id.clone());
        env.insert("WAFP_FUZZER_ID".into(), fuzzer.map_or("", Name::as_spelled).into());

        let patience = self.target.spec.ready.timeout.unwrap_or(READY_TIMEOUT);
        let mut overlay = self.stack.overlay(&prepared, limits);
        Stack::bypass_proxy(&mut overlay, &prepared, gateway);
        if route == Route::Internal {
            Stack::close_own_networks(&mut overlay, &prepared);
        }
        let endpoint = self.endpoint(&prepared, port);
        let front_port = endpoint.base_url.port_or_known_default().unwrap_or(port);
        if fuzzer.is_some() {
            let launch =
                TargetLaunch { stack: &self.stack, prepared: &prepared, env: &env, front_port };
            self.meter = Some(Meter::attach(&launch, &self.target, &mut overlay).await?);
        }
        let up = self.stack.compose(&prepared, &overlay, &env, &["up", "--detach", "--no-build"]);
        let up = timeout(patience.duration(), up).await;
        self.watch(front_port).await?;
        if route == Route::Internal {
            for container in &self.containers {
                self.forwarders.extend(Forwarder::for_ports_of(container).await?);
            }
        }
        match up {
            Ok(Ok(_)) => self.run_handshake(endpoint, port, patience).await,
            // A port that another program holds is an error of ours, and no failure of the target.
            Ok(Err(Error::Command { output, .. }))
                if !self.containers.is_empty() && !output.contains("already") =>
            {
                Err(Error::NotReady(format!("Compose could not start it: {output}")))
            }
            Ok(Err(other)) => Err(other),
            Err(_) => {
                Err(Error::NotReady(format!("after {} s, Compose is starting it", patience.0)))
            }
        }
    }

    fn endpoint(&self, prepared: &Prepared, port: u16) -> Endpoint {
        let (spec, variables) = (&self.target.spec, port_variable(port));
        let schema = self.target.schema.fill(&variables);
        let schema = match schema.parse::<url::Url>() {
            Ok(url) => on_loopback(url).map_or(schema, String::from),
            Err(_) => prepared.folder.join(schema).display().to_string(),
        };
        Endpoint {
            base_url: self.target.base_url(port),
            schema,
            headers: Vec::new(),
            host: spec.host.as_ref().map(|host| host.fill(&variables)),
            skip_ssl_verify: self.options.skip_ssl_verify || spec.skip_ssl_verify == Some(true),
        }
    }

    async fn watch(&mut self, port: u16) -> Result<(), Error> {
        self.containers = self.stack.containers().await?;
        let (folder, log) = (self.folder.join(layout::TARGET_DIR), self.log_path());
        fs::create_dir_all(&folder).at(&folder)?;
        let patterns = handshake::log_patterns(&self.target);
        self.follower = Some(Follower::start(&self.containers, &log, patterns)?);
        for container in &self.containers {
            if let Some(address) = container.exposed_on() {
                return Err(Error::Exposed {
                    container: container.short_name(),
                    address: address.into(),
                });
            }
            if container.publishes(port) {
                self.front.push(container.id.clone());
            }
        }
        Ok(())
    }

    fn seen(&self) -> watch::Receiver<Seen> {
        self.follower.as_ref().map_or_else(|| watch::channel(Seen::default()).1, Follower::seen)
    }

    async fn run_handshake(
        &mut self,
        endpoint: Endpoint,
        port: u16,
        patience: Seconds,
    ) -> Result<Endpoint, Error> {
        if self.front.is_empty() {
            let reason = "no service publishes the port of base_url; add ports: [\"${PORT}:80\"]";
            return Err(Error::NotReady(reason.into()));
        }
        let mut containers = self.containers.clone();
        containers.sort_by_key(|container| !self.front.contains(&container.id));
        let mut handshake = Handshake {
            target: self.target.clone(),
            endpoint,
            variables: port_variable(port),
            seen: self.seen(),
            containers,
            commands_run: BTreeSet::new(),
            waiting_for: String::new(),
        };
        let front_is_down = self.exit_where(|_, container| self.front.contains(&container.id));
        let ended = tokio::select! {
            ended = timeout(patience.duration(), handshake.perform()) => ended,
            how = front_is_down => Ok(Err(how)),
        };
        let late = |_| Err(format!("after {} s, {}", patience.0, handshake.waiting_for));
        self.examples = ended.unwrap_or_else(late).map_err(Error::NotReady)?;
        self.prepared_values = handshake.prepared_values();
        self.early_exits = handshake.seen.borrow().exits.len();
        if let Some(path) = self.target.schema_in_container() {
            handshake.endpoint.schema = self.copy_schema(path).await?;
        }
        let spec = &self.target.spec;
        let can_log_in = spec.login.is_some() || !spec.from_command.is_empty();
        self.login = can_log_in.then(|| handshake.clone());
        Ok(handshake.endpoint)
    }

    /// Takes the file at `path` out of the container that serves the base URL, and says where it is.
    async fn copy_schema(&self, path: &str) -> Result<String, Error> {
        let copy = self.stack.scratch().join("schema").display().to_string();
        let original = format!("{}:{path}", self.front[0]);
        let copied = docker(&["cp", "--follow-link", &original, &copy]).await;
        copied
            .map_err(|error| Error::Schema { location: path.into(), cause: error.to_string() })?;
        Ok(copy)
    }

    /// Waits for a container's end that matters, given its place in the order of ends.
    async fn exit_where(&self, matters: impl Fn(usize, &Container) -> bool) -> String {
        let find = |seen: &Seen| {
            let mut exits = seen.exits.iter().enumerate();
            exits
                .find(|(index, container)| matters(*index, container))
                .map(|(_, it)| it.describe_exit())
        };
        let mut receiver = self.seen();
        let found =
            receiver.wait_for(|seen| find(seen).is_some()).await.ok().and_then(|seen| find(&seen));
        match found {
            Some(how) => how,
            None => std::future::pending().await,
        }
    }

    pub async fn died(&self) -> String {
        self.exit_where(|index, container| {
            self.front.contains(&container.id)
                || index >= self.early_exits && container.state.exit_code != 0
        })
        .await
    }

    /// Lets the SDK send what it has, and then stops the containers gently, at which it may send
    /// what is left.
    pub async fn stop(&mut self) -> Result<TargetEnd, Error> {
        let mut ending = TargetEnd::default();
        if let Some(meter) = &mut self.meter {
            meter.finish().await;
        }
        if let Some(sink) = &self.sink {
            sink.drained().await;
        }
        let told_at = jiff::Timestamp::now();
        // Another server's events cannot be waited for, so that SDK gets longer.
        let grace = if self.sink.is_some() { 10 } else { 30 };
        // The containers that serve the base URL stop first, so that they do not log errors about a
        // database that has gone.
        for is_front in [true, false] {
            let group = self.containers.iter().filter(|it| self.front.contains(&it.id) == is_front);
            try_join_all(group.map(|container| container.stop(grace)).collect::<Vec<_>>()).await?;
        }
        if let Some(follower) = &mut self.follower {
            follower.finish().await?;
        }
        for container in &self.seen().borrow().exits {
            ending.restarts += container.restart_count;
            if self.front.contains(&container.id) && container.state.finished_at < told_at {
                ending.death = Some(container.describe_exit());
            }
        }
        ending.events = self.sink.take().map(Sink::finish);
        Ok(ending)
    }

    /// Puts the coverage and the metrics of the stopped target into the run.
    pub async fn store_measurements(&self, started_at: jiff::Timestamp) -> Result<(), Error> {
        let Some(meter) = &self.meter else { return Ok(()) };
        Ok(meter.store(&self.stack, &self.containers, started_at, &self.folder).await?)
    }

    pub async fn remove(self) -> Result<(), Error> {
        self.stack.remove().await
    }
}

/// A socket that is bound but not listening keeps its port from being handed out to anyone else,
/// while Docker, which asks for that very port, can still have it.
fn reserve_port(wanted: Option<u16>) -> Result<(TcpSocket, u16), Error> {
    let port = wanted.unwrap_or(0);
    let reserve = || {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        socket.local_addr().map(|address| (socket, address.port()))
    };
    reserve().map_err(|cause| Error::Port { port, cause })
}
