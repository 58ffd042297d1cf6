//! Starting a target, watching it, and stopping it with nothing of its log or events lost.

mod access;
mod deployment;
mod endpoint;
mod handshake;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub(crate) use access::Access;
pub(crate) use deployment::{Deployment, TargetEnd};
pub use endpoint::{Endpoint, Header};

use crate::runner::unless_cancelled;
use crate::{CancellationToken, Error, Limits, Runner, Target};

#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    /// The port on loopback. By default a free one is chosen.
    pub port: Option<u16>,
    /// By default a new id is made.
    pub run_id: Option<String>,
    /// Where the target sends its events. By default the runner receives them itself.
    pub sentry_dsn: Option<String>,
    pub skip_ssl_verify: bool,
}

impl Runner {
    /// Starts `target` and waits until it is ready. Its log and events go into `folder`, laid out
    /// as in a run; without one they are not kept.
    pub async fn start_target(
        &self,
        target: &Target,
        options: &TargetOptions,
        limits: Limits,
        folder: Option<&Path>,
        cancel: &CancellationToken,
    ) -> Result<LiveTarget<'_>, Error> {
        let mut deployment = Deployment::new(self, target, options, folder);
        match unless_cancelled(cancel, deployment.start(limits, None)).await {
            Ok(endpoint) => Ok(LiveTarget { endpoint, deployment }),
            Err(error) => {
                let log = deployment.log_path();
                let stopped = deployment.stop().await;
                let log = fs::read(log).unwrap_or_default();
                deployment.remove().await?;
                Err(match error {
                    Error::NotReady(reason) if stopped.is_ok() && !log.is_empty() => {
                        let log = String::from_utf8_lossy(&log);
                        let last: Vec<_> = log.lines().rev().take(20).collect();
                        let last = last.into_iter().rev().collect::<Vec<_>>().join("\n");
                        Error::NotReady(format!("{reason}. Its log ends:\n{last}"))
                    }
                    other => other,
                })
            }
        }
    }
}

/// A target that is ready.
#[must_use = "its containers stay until it is stopped"]
pub struct LiveTarget<'a> {
    pub endpoint: Endpoint,
    deployment: Deployment<'a>,
}

impl LiveTarget<'_> {
    pub fn run_id(&self) -> &str {
        &self.deployment.run_id
    }

    /// Where its log and events grow, laid out as in a run.
    pub fn folder(&self) -> &Path {
        &self.deployment.folder
    }

    /// The ids of its prepared data, by the variables that its entry gives them.
    pub fn prepared_values(&self) -> &BTreeMap<String, String> {
        &self.deployment.prepared_values
    }

    /// Waits until the target goes down by itself, and says how.
    pub async fn died(&self) -> String {
        self.deployment.died().await
    }

    /// Removes the containers at once, without waiting for the rest of the log and the events.
    pub async fn discard(self) -> Result<(), Error> {
        self.deployment.remove().await
    }

    /// Completes the log and the events, and removes the containers.
    pub async fn stop(mut self) -> Result<(), Error> {
        let stopped = self.deployment.stop().await;
        self.deployment.remove().await.and(stopped.map(drop))
    }
}
