//! One Compose project: a target or a fuzzer, for one run.

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use wafp_formats::AtPath;

use super::cli::{PATIENCE, output};
use super::engine::{self, remove_labelled};
use super::network::ON_LOOPBACK;
use super::{Container, Prepared};
use crate::catalog::template::Variables;
use crate::{Error, Kind, Limits, Progress, Runner};

const SETTLING: Duration = Duration::from_secs(2);
const BUILD_PATIENCE: Duration = Duration::from_secs(4 * 3600);

/// Creating a stack starts nothing. Everything that is started through it carries its label, so it
/// can be removed at any point.
pub struct Stack<'a> {
    pub runner: &'a Runner,
    pub name: String,
    /// Also names the interface, in at most 15 bytes, so one firewall rule can cover all ours.
    pub(super) network: String,
    /// How many requests to create something were sent to Docker and have not finished.
    unfinished: AtomicU32,
}

impl<'a> Stack<'a> {
    pub fn new(runner: &'a Runner, kind: Kind) -> Self {
        Self {
            runner,
            name: format!("wafp-{kind}-{}", crate::random_hex(6)),
            network: format!("wafp{}", crate::random_hex(5)),
            unfinished: 0.into(),
        }
    }

    pub(super) fn label(&self) -> String {
        format!("wafp.stack={}", self.name)
    }

    pub fn labels(&self) -> Vec<String> {
        // Objects without an owner are never removed by a later process.
        let owner = (!self.runner.settings.keep).then(|| self.runner.owner.label());
        owner.into_iter().chain([self.label()]).collect()
    }

    /// A private folder that lasts as long as the stack.
    pub fn scratch(&self) -> PathBuf {
        self.runner.scratch().join(&self.name)
    }

    /// What we add to the entry's Compose file.
    pub fn overlay(&self, prepared: &Prepared, limits: Limits) -> Value {
        let (file, labels) = (&prepared.entry.compose, self.labels());
        let mut overlay =
            json!({"networks": {"default": {"external": true, "name": self.network}}});
        for name in file.own_networks() {
            overlay["networks"][name] =
                json!({"labels": labels, "driver_opts": {ON_LOOPBACK.0: ON_LOOPBACK.1}});
        }
        for name in file.own_volumes() {
            overlay["volumes"][name] = json!({"labels": labels});
        }
        for name in file.services.keys() {
            let service = &mut overlay["services"][name];
            service["labels"] = json!(labels);
            // The engine's own settings might rotate lines away, or send them elsewhere.
            service["logging"] = json!({"driver": "json-file", "options": {"max-size": "1000g"}});
            if let Some(image) = prepared.images.get(name) {
                service["image"] = json!(image);
            }
            // A limit can be stated in two places, and the entry may have used either.
            if let Some(cpus) = limits.cpus {
                service["deploy"]["resources"]["limits"]["cpus"] = json!(cpus.0.to_string());
                service["cpus"] = json!(cpus.0);
            }
            if let Some(memory) = limits.memory {
                service["deploy"]["resources"]["limits"]["memory"] = json!(memory.0.to_string());
                service["mem_limit"] = json!(memory.0.to_string());
                service["memswap_limit"] = json!(memory.0.to_string());
            }
        }
        overlay
    }

    /// Takes the route out from the networks that the entry's Compose file adds.
    pub fn close_own_networks(overlay: &mut Value, prepared: &Prepared) {
        for name in prepared.entry.compose.own_networks() {
            overlay["networks"][name]["internal"] = json!(true);
        }
    }

    /// Docker may give every container the machine's proxy, which can reach neither this process
    /// nor the stack's own services.
    pub fn bypass_proxy(overlay: &mut Value, prepared: &Prepared, gateway: Ipv4Addr) {
        let services = &prepared.entry.compose.services;
        let ours = format!("{gateway},localhost,127.0.0.1");
        for (name, service) in services {
            let own = service.variable("no_proxy").or(service.variable("NO_PROXY"));
            let hosts = [&ours].into_iter().chain(services.keys()).map(String::as_str).chain(own);
            let hosts = hosts.collect::<Vec<_>>().join(",");
            for key in ["no_proxy", "NO_PROXY"] {
                overlay["services"][name]["environment"][key] = json!(hosts);
            }
        }
    }

    pub(super) async fn making<T>(&self, order: impl Future<Output = T>) -> T {
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        let result = order.await;
        self.unfinished.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub async fn compose(
        &self,
        prepared: &Prepared,
        overlay: &Value,
        env: &Variables,
        args: &[&str],
    ) -> Result<String, Error> {
        let overlay_file = self.scratch().join("overlay.json");
        // Compose takes `$$` for a literal dollar sign.
        let text = overlay.to_string().replace('$', "$$");
        fs::create_dir_all(self.scratch())
            .and_then(|()| fs::write(&overlay_file, text))
            .at(&overlay_file)?;
        let mut command = self.runner.compose.command();
        command.current_dir(&prepared.folder).envs(&prepared.entry.env).envs(env);
        command.args(["--ansi=never", "--project-name", &self.name]);
        match &prepared.entry.generated_compose {
            None => command.args(["--file", &prepared.entry.compose_name]),
            Some(text) => {
                let file = self.scratch().join(&prepared.entry.compose_name);
                fs::write(&file, text).at(&file)?;
                command.arg("--project-directory").arg(&prepared.folder).arg("--file").arg(file)
            }
        };
        command.arg("--file").arg(overlay_file).args(args);
        let shown_as = format!("compose {} of {}", args[0], prepared.entry.name);
        let patience = if matches!(args[0], "build" | "pull") { BUILD_PATIENCE } else { PATIENCE };
        self.making(output(command, shown_as, patience)).await
    }

    /// Those that Compose made, in order of service.
    pub async fn containers(&self) -> Result<Vec<Container>, Error> {
        let label = format!("com.docker.compose.project={}", self.name);
        let listed = engine::list("containers", &label).await?;
        let mut containers =
            try_join_all(listed.iter().map(|it| Container::inspect(engine::id_of(it)))).await?;
        containers.sort_by_key(Container::short_name);
        Ok(containers)
    }

    /// Removes all of it, or only stops it if the user wants to keep it.
    pub async fn remove(&self) -> Result<(), Error> {
        if self.unfinished.load(Ordering::Relaxed) > 0 {
            // The engine finishes creating an object even if we stopped waiting, and lists the
            // object only then.
            tokio::time::sleep(SETTLING).await;
        }
        if self.runner.settings.keep {
            let containers = self.containers().await?;
            if !containers.is_empty() {
                try_join_all(containers.iter().map(|container| container.stop(1))).await?;
                self.runner.tell(Progress::Kept { label: &self.label() });
                return Ok(());
            }
        }
        for _ in 0..3 {
            if remove_labelled(&self.label()).await.is_ok() {
                fs::remove_dir_all(self.scratch()).ok();
                return Ok(());
            }
            tokio::time::sleep(SETTLING).await;
        }
        remove_labelled(&self.label()).await.map(drop)
    }
}
