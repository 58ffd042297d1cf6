//! A fuzzer's network and containers.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Bytes;
use serde_json::{Map, json};
use tokio::net::TcpListener;
use url::Url;
use wafp_formats::{AtPath, layout};

use crate::catalog::fuzzer::SERVICE;
use crate::catalog::template::Variables;
use crate::docker::{Container, Prepared, Route, Stack, docker, listen, share};
use crate::http::{self, Server};
use crate::packaged::{Files, Launch, PackagedTool};
use crate::raft::{self, Agent};
use crate::schema::Schema;
use crate::{Budget, Endpoint, Error, Header, Kind, Run, restgym};

const INPUT: &str = "/tmp/wafp/input";
pub const OUTPUT: &str = "/tmp/wafp/output";
const HEADERS: &str = "headers.json";
pub const SCHEMA: &str = layout::SCHEMAS[0];
/// Starts the fuzzer in a container that idles.
pub const SCRIPT: &str = "/tmp/wafp/input/fuzz.sh";
const IDLE: [&str; 3] = ["sh", "-c", "while sleep 3600; do :; done"];

/// A fuzzer's network, and what this process serves there.
pub struct FuzzerStack<'a> {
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

impl<'a> FuzzerStack<'a> {
    /// Also returns the listener that is to be the relay's.
    pub async fn open(
        stack: &'a Stack<'a>,
        run: &'a Run,
        target: &Endpoint,
        schema: Schema,
    ) -> Result<(Self, TcpListener), Error> {
        let mut agent = None;
        if run.fuzzer.raft_tool().is_some() {
            let (token, on_progress) =
                (raft::Task::token_of(&target.headers)?, &stack.runner.on_progress);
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
        let server_url = format!("http://{gateway}:{port}");
        // Such a tool cannot be given headers, so the relay adds them.
        let headers =
            if run.fuzzer.is_restgym_tool() { Vec::new() } else { target.headers.clone() };
        let fuzzer_stack =
            Self { stack, run, gateway, base_url, schema, headers, agent, server_url, _server };
        fuzzer_stack.write_input(SCHEMA, &fuzzer_stack.schema)?;
        Ok((fuzzer_stack, relay))
    }

    fn schema_url(&self) -> String {
        format!("{}/{SCHEMA}", self.server_url)
    }

    /// How the fuzzer is started, by its entry or by the harness that it was packaged for.
    async fn launch(
        &self,
        prepared: &Prepared,
        variables: &Variables,
        budget: Budget,
    ) -> Result<Launch, Error> {
        let fuzzer = &self.run.fuzzer;
        match &fuzzer.packaged {
            None => {
                let entrypoint = fuzzer.command(variables, &self.headers);
                Ok(Launch { entrypoint, ..Launch::default() })
            }
            Some(PackagedTool::Raft(tool)) => {
                let task = raft::Task {
                    tool,
                    options: &fuzzer.options,
                    job: &self.stack.name,
                    work_folder: OUTPUT,
                    agent_url: self.server_url.clone(),
                    schema_url: self.schema_url(),
                    base_url: self.base_url.as_str().trim_end_matches('/'),
                    seconds: budget.seconds.map(|seconds| seconds.0),
                    token: raft::Task::token_of(&self.headers)?,
                };
                Ok(task.launch())
            }
            Some(PackagedTool::Restgym(tool)) => {
                let task = restgym::Task {
                    tool,
                    image: &prepared.images[SERVICE],
                    subject: &self.run.subject,
                    base_url: &self.base_url,
                    schema: &self.schema,
                    seconds: budget.seconds,
                };
                task.launch().await
            }
        }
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
        let launch = self.launch(&prepared, &variables, budget).await?;
        environment.extend(launch.environment);
        let mut entrypoint = launch.entrypoint;
        if fuzzer.options.idle {
            let line = shlex::try_join(entrypoint.iter().map(String::as_str)).at(SCRIPT)?;
            self.write_input("fuzz.sh", format!("exec {line}\n").as_bytes())?;
            entrypoint = launch.idle_entrypoint.unwrap_or(IDLE.map(Into::into).into());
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
        service["volumes"] = volumes.into_iter().chain(launch.mounts).collect();
        Stack::bypass_proxy(&mut overlay, &prepared, self.gateway);

        let services = prepared.entry.compose.services.keys().map(String::as_str);
        let companions: Vec<_> = services.filter(|name| *name != SERVICE).collect();
        for companion in &companions {
            for name in ["WAFP_HOST", "WAFP_PORT"] {
                overlay["services"][companion]["environment"][name] = json!(environment[name]);
            }
        }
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
        // A new volume belongs to root. Copying a folder over it lets other users write to it.
        self.copy_in(&container, &Files { folder: OUTPUT, by_name: Vec::new() }).await?;
        if let Some(files) = &launch.files {
            self.copy_in(&container, files).await?;
        }
        Ok(container)
    }

    /// Whichever user the container runs as can change the folder and its files.
    async fn copy_in(&self, container: &Container, files: &Files) -> Result<(), Error> {
        let inside = Path::new(files.folder);
        let copy = self.stack.scratch().join(inside.file_name().unwrap_or_default());
        fs::create_dir_all(&copy).and_then(|()| share(&copy, 0o777)).at(&copy)?;
        for (name, bytes) in &files.by_name {
            let path = copy.join(name);
            fs::write(&path, bytes).and_then(|()| share(&path, 0o666)).at(&path)?;
        }
        let destination =
            format!("{}:{}", container.id, inside.parent().unwrap_or(inside).display());
        docker(&["cp", &copy.to_string_lossy(), &destination]).await.map(drop)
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
