//! A fuzzer's network and containers.

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Bytes;
use serde_json::{Map, json};
use tokio::net::TcpListener;
use url::Url;
use wafp_formats::{AtPath, layout};

use crate::catalog::fuzzer::SERVICE;
use crate::catalog::template::Variables;
use crate::docker::{Container, Route, Stack, docker, listen, share};
use crate::http::{self, Server};
use crate::raft::{Agent, Task};
use crate::schema::Schema;
use crate::{Budget, Endpoint, Error, Header, Kind, Run};

const INPUT: &str = "/tmp/wafp/input";
pub const OUTPUT: &str = "/tmp/wafp/output";
const HEADERS: &str = "headers.json";
pub const SCHEMA: &str = layout::SCHEMAS[0];
/// Starts the fuzzer in a container that idles.
pub const SCRIPT: &str = "/tmp/wafp/input/fuzz.sh";
const IDLE: [&str; 3] = ["sh", "-c", "while sleep 3600; do :; done"];

/// A fuzzer's network, and what this process serves there.
pub struct Site<'a> {
    stack: &'a Stack<'a>,
    pub run: &'a Run,
    gateway: Ipv4Addr,
    /// The target, as the fuzzer sees it.
    pub base_url: Url,
    pub schema: Bytes,
    headers: Vec<Header>,
    /// A RAFT tool's sidecar.
    pub agent: Option<Arc<Agent>>,
    server_url: String,
    _server: Server,
}

impl<'a> Site<'a> {
    /// Also returns the listener that is to be the relay's.
    pub async fn open(
        stack: &'a Stack<'a>,
        run: &'a Run,
        target: &Endpoint,
        schema: Schema,
    ) -> Result<(Self, TcpListener), Error> {
        let mut agent = None;
        if run.fuzzer.raft.is_some() {
            let (token, on_progress) =
                (Task::token_of(&target.headers)?, &stack.runner.on_progress);
            agent = Some(Arc::new(Agent::new(run.fuzzer.name(), token, on_progress.clone())));
        }
        let route = if run.fuzzer.has_internet() { Route::Open } else { Route::Internal };
        let gateway = stack.create_network(route).await?;
        stack.probe(gateway, Kind::Fuzzer).await?;
        let (relay, port) = listen(gateway).await?;
        let mut base_url = Url::parse(&format!("http://{gateway}:{port}")).expect("an address");
        base_url.set_path(schema.shared_base());
        let schema = Bytes::from(schema.aimed_at(&base_url));
        let (listener, port) = listen(gateway).await?;
        let _server = serve(listener, schema.clone(), agent.clone());
        let (server_url, headers) = (format!("http://{gateway}:{port}"), target.headers.clone());
        let site =
            Self { stack, run, gateway, base_url, schema, headers, agent, server_url, _server };
        site.write_input(SCHEMA, &site.schema)?;
        Ok((site, relay))
    }

    fn schema_url(&self) -> String {
        format!("{}/{SCHEMA}", self.server_url)
    }

    fn raft_task(&self, budget: Budget) -> Result<Option<Task<'_>>, Error> {
        let fuzzer = &self.run.fuzzer;
        let Some(tool) = &fuzzer.raft else { return Ok(None) };
        Ok(Some(Task {
            tool,
            options: &fuzzer.options,
            job: &self.stack.name,
            work_folder: OUTPUT,
            agent_url: self.server_url.clone(),
            schema_url: self.schema_url(),
            base_url: self.base_url.as_str().trim_end_matches('/'),
            seconds: budget.seconds.map(|seconds| seconds.0),
            token: Task::token_of(&self.headers)?,
        }))
    }

    /// What a fuzzer's command can refer to. It has them as `WAFP_<NAME>` too.
    fn variables(&self, seed: u32, budget: Budget) -> Variables {
        let url = &self.base_url;
        let all = [
            ("SCHEMA", Some(format!("{INPUT}/{SCHEMA}"))),
            ("SCHEMA_URL", Some(self.schema_url())),
            ("BASE_URL", Some(url.as_str().trim_end_matches('/').into())),
            ("ORIGIN", Some(url.origin().ascii_serialization())),
            ("HOST", Some(self.gateway.to_string())),
            ("PORT", url.port().map(|port| port.to_string())),
            ("OUTPUT", Some(OUTPUT.into())),
            ("SEED", Some(seed.to_string())),
            ("BUDGET_SECONDS", budget.seconds.map(|seconds| seconds.0.to_string())),
            ("BUDGET_REQUESTS", budget.requests.map(|requests| requests.to_string())),
            ("HEADERS_FILE", Some(format!("{INPUT}/{HEADERS}"))),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    /// What the container sees as [`INPUT`].
    fn input_folder(&self) -> Result<PathBuf, Error> {
        let folder = self.stack.scratch().join("input");
        fs::create_dir_all(&folder).and_then(|()| share(&folder, 0o755)).at(&folder)?;
        Ok(folder)
    }

    fn write_input(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.input_folder()?.join(name);
        Ok(fs::write(&path, bytes).and_then(|()| share(&path, 0o644)).at(&path)?)
    }

    /// Makes the container for one round without starting it, and starts any that it comes with.
    pub async fn create(&self, seed: u32, budget: Budget) -> Result<Container, Error> {
        let (stack, fuzzer, headers) = (self.stack, &self.run.fuzzer, &self.headers);
        let prepared = stack.runner.prepare(&fuzzer.entry).await?;
        let by_name = headers.iter().map(|header| (header.name().into(), header.value().into()));
        let headers_json = json!(by_name.collect::<Map<_, _>>()).to_string();
        self.write_input(HEADERS, headers_json.as_bytes())?;

        let mut variables = self.variables(seed, budget);
        let mut environment: Variables =
            variables.iter().map(|(name, value)| (format!("WAFP_{name}"), value.clone())).collect();
        // An interrupt then reaches a fuzzer that a script started, as Ctrl-C would.
        environment.insert("TINI_KILL_PROCESS_GROUP".into(), "1".into());
        if !headers.is_empty() {
            variables.insert("HEADERS_JSON".into(), headers_json);
        }
        let task = self.raft_task(budget)?;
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
        service["entrypoint"] = json!(entrypoint);
        service["command"] = json!([]);
        service["environment"] = json!(environment);
        service["init"] = json!(true);
        service["restart"] = json!("no");
        service["logging"] = json!({"driver": "none"});
        // Output is copied out of a volume, which makes it the user's whoever wrote it.
        let input = self.input_folder()?;
        let volumes = [json!(format!("{}:{INPUT}:ro,z", input.display())), json!(OUTPUT)];
        service["volumes"] = volumes.into_iter().chain(task.as_ref().map(Task::mount)).collect();
        Stack::bypass_proxy(&mut overlay, &prepared, self.gateway);

        let services = prepared.entry.compose.services.keys().map(String::as_str);
        let companions: Vec<_> = services.filter(|name| *name != SERVICE).collect();
        let no_variables = Variables::new();
        let compose =
            async |args: &[&str]| stack.compose(&prepared, &overlay, &no_variables, args).await;
        if !companions.is_empty() {
            compose(
                &[&["up", "--detach", "--no-build", "--no-recreate"], &companions[..]].concat(),
            )
            .await?;
        }
        compose(&["up", "--no-start", "--no-build", "--no-deps", SERVICE]).await?;
        let found = stack.containers().await?.into_iter().find(|it| it.service() == SERVICE);
        let container = found.ok_or_else(|| Error::Command {
            command: "compose up".into(),
            output: "it made no container for the service `fuzzer`".into(),
        })?;
        // A new volume is root's, and copying a folder over it opens it up.
        let open = stack.scratch().join("output");
        fs::create_dir_all(&open).and_then(|()| share(&open, 0o777)).at(&open)?;
        for (name, text) in task.iter().flat_map(Task::files) {
            fs::write(open.join(name), text).at(open.join(name))?;
        }
        docker(&["cp", &open.to_string_lossy(), &format!("{}:/tmp/wafp", container.id)]).await?;
        Ok(container)
    }
}

fn serve(listener: TcpListener, schema: Bytes, sidecar: Option<Arc<Agent>>) -> Server {
    http::serve(listener, move |request| {
        let (schema, sidecar) = (schema.clone(), sidecar.clone());
        async move {
            match sidecar.filter(|_| !request.uri().path().ends_with(SCHEMA)) {
                Some(sidecar) => sidecar.answer(request).await,
                None => (StatusCode::OK, schema),
            }
        }
    })
}
