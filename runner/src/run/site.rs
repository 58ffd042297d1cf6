//! A fuzzer's network and container, before it starts.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use serde_json::{Map, json};
use tokio::net::TcpListener;
use url::Url;
use wafp_formats::{AtPath, layout};

use super::gate::Gate;
use crate::catalog::fuzzer::SERVICE;
use crate::catalog::template::Variables;
use crate::docker::{Container, Printing, Route, Stack, docker, listen, share};
use crate::raft::Task;
use crate::{Error, Header, Run};

const INPUT: &str = "/tmp/wafp/input";
pub const OUTPUT: &str = "/tmp/wafp/output";
const HEADERS: &str = "headers.json";
pub const SCHEMA: &str = layout::SCHEMAS[0];
/// Starts the fuzzer in a container that idles.
pub const SCRIPT: &str = "/tmp/wafp/input/fuzz.sh";
const PIPE: &str = ".gate";
const IDLE: [&str; 3] = ["sh", "-c", "while sleep 3600; do :; done"];

/// A fuzzer's network, with the ports on which this process will answer there.
pub struct Site<'a> {
    pub(super) stack: &'a Stack<'a>,
    pub(super) run: &'a Run,
    /// The run's.
    pub(super) folder: &'a Path,
    gateway: Ipv4Addr,
    pub(super) relay: TcpListener,
    /// Serves the schema, and is a RAFT tool's sidecar.
    pub(super) server: (TcpListener, u16),
    /// The target, as the fuzzer sees it.
    pub base_url: Url,
}

/// A container in which the fuzzer has not begun.
pub struct Ready {
    pub container: Container,
    /// If it is running already.
    pub held: Option<(Gate, Printing)>,
}

impl<'a> Site<'a> {
    pub async fn new(
        stack: &'a Stack<'a>,
        run: &'a Run,
        base_path: &str,
        folder: &'a Path,
    ) -> Result<Self, Error> {
        let route = if run.fuzzer.has_internet() { Route::Open } else { Route::Internal };
        let gateway = stack.create_network(route).await?;
        let (relay, port) = listen(gateway).await?;
        let mut base_url = Url::parse(&format!("http://{gateway}:{port}")).expect("an address");
        base_url.set_path(base_path);
        Ok(Self { stack, run, folder, gateway, relay, server: listen(gateway).await?, base_url })
    }

    fn server_url(&self) -> String {
        format!("http://{}:{}", self.gateway, self.server.1)
    }

    fn schema_url(&self) -> String {
        format!("{}/{SCHEMA}", self.server_url())
    }

    fn raft_task<'b>(&'b self, headers: &'b [Header]) -> Result<Option<Task<'b>>, Error> {
        let fuzzer = &self.run.fuzzer;
        let Some(tool) = &fuzzer.raft else { return Ok(None) };
        Ok(Some(Task {
            tool,
            options: &fuzzer.options,
            job: &self.stack.name,
            work_folder: OUTPUT,
            agent_url: self.server_url(),
            schema_url: self.schema_url(),
            base_url: self.base_url.as_str().trim_end_matches('/'),
            seconds: self.run.budget.seconds.map(|seconds| seconds.0),
            token: Task::token_of(headers)?,
        }))
    }

    /// What a fuzzer's command can refer to. It has them as `WAFP_<NAME>` too.
    fn variables(&self) -> Variables {
        let (url, budget) = (&self.base_url, self.run.budget);
        let all = [
            ("SCHEMA", Some(format!("{INPUT}/{SCHEMA}"))),
            ("SCHEMA_URL", Some(self.schema_url())),
            ("BASE_URL", Some(url.as_str().trim_end_matches('/').into())),
            ("ORIGIN", Some(url.origin().ascii_serialization())),
            ("HOST", Some(self.gateway.to_string())),
            ("PORT", url.port().map(|port| port.to_string())),
            ("OUTPUT", Some(OUTPUT.into())),
            ("SEED", Some(self.run.seed.to_string())),
            ("BUDGET_SECONDS", budget.seconds.map(|seconds| seconds.0.to_string())),
            ("BUDGET_REQUESTS", budget.requests.map(|requests| requests.to_string())),
            ("HEADERS_FILE", Some(format!("{INPUT}/{HEADERS}"))),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    /// Where what the fuzzer prints goes, until the rest of its output is collected.
    pub(super) fn log_path(&self) -> PathBuf {
        self.folder.join(layout::STDOUT)
    }

    /// What the container sees as [`INPUT`].
    fn input_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.stack.scratch().join("input");
        fs::create_dir_all(&folder).and_then(|()| share(&folder, 0o755)).at(&folder)?;
        Ok(folder)
    }

    pub(super) fn write_input(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.input_folder()?.join(name);
        Ok(fs::write(&path, bytes).and_then(|()| share(&path, 0o644)).at(&path)?)
    }

    pub async fn make(&self, headers: &[Header]) -> Result<Ready, Error> {
        Ok(Ready { container: self.create(&[], headers).await?, held: None })
    }

    /// Starts the container with the fuzzer behind a gate. None if the image is not fit for that.
    pub async fn start_held(&self) -> Result<Option<Ready>, Error> {
        let pipe = self.input_folder()?.join(PIPE);
        let shell = Gate::prepare(&pipe, &format!("{INPUT}/{PIPE}")).at(&pipe)?;
        let container = self.create(&shell, &[]).await?;
        if container.variables().iter().all(|variable| Gate::passes(variable)) {
            let printing = container.start_into(&self.log_path()).await?;
            if let Some(gate) = Gate::reached(&pipe, &printing).await {
                return Ok(Some(Ready { container, held: Some((gate, printing)) }));
            }
            fs::remove_file(self.log_path()).at(self.log_path())?;
        }
        container.remove().await.map(|()| None)
    }

    /// Makes the fuzzer's container without starting it, and starts any that it comes with.
    async fn create(&self, wrapper: &[String], headers: &[Header]) -> Result<Container, Error> {
        let (stack, fuzzer) = (self.stack, &self.run.fuzzer);
        let prepared = stack.runner.prepare(&fuzzer.entry).await?;
        let by_name = headers.iter().map(|header| (header.name().into(), header.value().into()));
        let headers_json = json!(by_name.collect::<Map<_, _>>()).to_string();
        self.write_input(HEADERS, headers_json.as_bytes())?;

        let mut variables = self.variables();
        let mut environment: Variables =
            variables.iter().map(|(name, value)| (format!("WAFP_{name}"), value.clone())).collect();
        // An interrupt then reaches a fuzzer that a script started, as Ctrl-C would.
        environment.insert("TINI_KILL_PROCESS_GROUP".into(), "1".into());
        // Docker may give every container the machine's proxy.
        environment
            .extend(["no_proxy", "NO_PROXY"].map(|name| (name.into(), self.gateway.to_string())));
        if !headers.is_empty() {
            variables.insert("HEADERS_JSON".into(), headers_json);
        }
        let task = self.raft_task(headers)?;
        environment.extend(task.iter().flat_map(Task::environment));
        let mut entrypoint =
            task.as_ref().map_or_else(|| fuzzer.command(&variables, headers), Task::entrypoint);
        if fuzzer.options.idle {
            let line = shlex::try_join(entrypoint.iter().map(String::as_str)).at(SCRIPT)?;
            self.write_input("fuzz.sh", format!("exec {line}\n").as_bytes())?;
            let own = task.as_ref().and_then(Task::idle_entrypoint);
            entrypoint = own.unwrap_or(IDLE.map(Into::into).into());
        }
        let mut overlay = stack.overlay(&prepared, self.run.limits);
        let service = &mut overlay["services"][SERVICE];
        service["entrypoint"] = json!([wrapper, &entrypoint].concat());
        service["command"] = json!([]);
        service["environment"] = json!(environment);
        service["init"] = json!(true);
        service["restart"] = json!("no");
        service["logging"] = json!({"driver": "none"});
        // Output is copied out of a volume, which makes it the user's whoever wrote it.
        let input = self.input_folder()?;
        let volumes = [json!(format!("{}:{INPUT}:ro,z", input.display())), json!(OUTPUT)];
        service["volumes"] = volumes.into_iter().chain(task.as_ref().map(Task::mount)).collect();

        let services = prepared.entry.compose.services.keys().map(String::as_str);
        let companions: Vec<_> = services.filter(|name| *name != SERVICE).collect();
        let no_variables = Variables::new();
        let compose =
            async |args: &[&str]| stack.compose(&prepared, &overlay, &no_variables, args).await;
        if !companions.is_empty() {
            compose(&[&["up", "--detach", "--no-build"], &companions[..]].concat()).await?;
        }
        compose(&["up", "--no-start", "--no-build", "--no-deps", SERVICE]).await?;
        let found = stack.containers().await?.into_iter().find(|it| it.service() == SERVICE);
        let container = found.ok_or_else(|| Error::Command {
            command: "compose up".into(),
            output: "it made no container for the service `fuzzer`".into(),
        })?;
        if !container.runs_as_root() || task.is_some() {
            // A new volume is root's, and copying a folder over it opens it up.
            let open = stack.scratch().join("output");
            fs::create_dir_all(&open).and_then(|()| share(&open, 0o777)).at(&open)?;
            for (name, text) in task.iter().flat_map(Task::files) {
                fs::write(open.join(name), text).at(open.join(name))?;
            }
            docker(&["cp", &open.to_string_lossy(), &format!("{}:/tmp/wafp", container.id)])
                .await?;
        }
        Ok(container)
    }
}
