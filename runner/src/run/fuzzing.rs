//! A fuzzer at work, and the relay that is its only way to the target.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use hyper::StatusCode;
use hyper::body::Bytes;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use wafp_formats::{AtPath, atomic, layout};
use wafp_relay::{Brake, Counts, Options, Relay, Upstream};

use super::site::{OUTPUT, Ready, SCHEMA, Site};
use crate::docker::{Container, docker, share};
use crate::http::{self, Server};
use crate::raft::{Agent, Task};
use crate::target::Stage;
use crate::{Endpoint, Error, Run};

/// How long an interrupted fuzzer gets to write what it found.
const GRACE: Duration = Duration::from_secs(15);

/// How the fuzzer ended.
pub struct Fuzzed {
    pub container: Container,
    /// Docker's delays come before this, so that they are no fuzzer's loss.
    pub started_at: Timestamp,
    pub counts: Counts,
    /// When no more requests could begin, if that was before the fuzzer ended, and why.
    pub cut: Option<(Timestamp, Cut)>,
}

pub enum Cut {
    Budget,
    TargetDied(String),
}

impl Site<'_> {
    fn raft_agent(&self, endpoint: &Endpoint) -> Result<Option<Arc<Agent>>, Error> {
        if self.run.fuzzer.raft.is_none() {
            return Ok(None);
        }
        let (token, events) =
            (Task::token_of(&endpoint.headers)?, self.folder.join(layout::RAFT_EVENTS));
        let on_progress = self.stack.runner.on_progress.clone();
        Ok(Some(Agent::new(self.run.fuzzer.name(), token, events, on_progress).into()))
    }

    /// Runs the fuzzer until it ends, its budget does, or the target does.
    pub async fn fuzz(
        self,
        ready: Ready,
        endpoint: &Endpoint,
        schema: Vec<u8>,
        stage: Option<&Stage<'_>>,
    ) -> Result<Fuzzed, Error> {
        let (folder, log) = (self.folder, self.log_path());
        atomic::write(&folder.join(SCHEMA), &schema)?;
        self.write_input(SCHEMA, &schema)?;
        let agent = self.raft_agent(endpoint)?;
        let _server = serve_schema(self.server.0, schema.into(), agent.clone());
        let brake = stage.and_then(Stage::brake);
        let relay =
            start_relay(self.relay, self.run, endpoint, brake, folder).map_err(Error::Relay)?;

        let Ready { container, held } = ready;
        let (started_at, mut printing) = match held {
            Some((gate, printing)) => {
                let now = Timestamp::now();
                gate.open().map_err(|_| Error::Engine("a waiting fuzzer was stopped".into()))?;
                (now, printing)
            }
            None => {
                let printing = container.start_into(&log).await?;
                (container.refreshed().await?.state.started_at, printing)
            }
        };
        let ending = tokio::select! {
            biased;
            Some(how) = OptionFuture::from(stage.map(Stage::died)) => Err(Cut::TargetDied(how)),
            () = relay.finished() => Err(Cut::Budget),
            () = time_is_spent(started_at, self.run) => Err(Cut::Budget),
            printed = &mut printing => Ok(printed),
        };
        relay.stop_passing();
        let (printed, cut) = match ending {
            Ok(printed) => (printed, None),
            Err(cut) => {
                let at = Timestamp::now();
                (interrupt(&container, printing).await?, Some((at, cut)))
            }
        };
        let counts = relay.shutdown().await?;
        printed.at(&log)??;
        agent.map(|agent| agent.check()).transpose()?;
        Ok(Fuzzed { container, started_at, counts, cut })
    }
}

/// Ends a fuzzer as Ctrl-C would, or else by force, and waits for the last of its output.
async fn interrupt<F: Future + Unpin>(
    container: &Container,
    mut printing: F,
) -> Result<F::Output, Error> {
    for signal in ["INT", "KILL"] {
        container.signal(signal).await;
        if let Ok(printed) = timeout(GRACE, &mut printing).await {
            return Ok(printed);
        }
    }
    Err(Error::Engine("it cannot kill the fuzzer".into()))
}

fn serve_schema(listener: TcpListener, schema: Bytes, sidecar: Option<Arc<Agent>>) -> Server {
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

fn start_relay(
    listener: TcpListener,
    run: &Run,
    endpoint: &Endpoint,
    brake: Option<Brake>,
    folder: &Path,
) -> Result<Relay, String> {
    let upstream = Upstream::new(endpoint.base_url.as_str(), !endpoint.skip_ssl_verify);
    let options = Options {
        record: Some(folder.join(layout::RECORDED_TRAFFIC)),
        budget: run.budget.requests.map(u64::from),
        host: endpoint.host.clone(),
        mutator: run.fuzzer.mutator(run.seed).map_err(|error| error.to_string())?,
        brake,
        ..Options::new(upstream.map_err(|error| error.to_string())?)
    };
    Relay::start(listener, options).map_err(|error| error.to_string())
}

async fn time_is_spent(started_at: Timestamp, run: &Run) {
    let Some(budget) = run.budget.seconds else { return std::future::pending().await };
    let spent = Duration::try_from(Timestamp::now().duration_since(started_at));
    sleep(budget.duration().saturating_sub(spent.unwrap_or_default())).await;
}

/// Puts what the fuzzer wrote and what it printed into the run's folder for it.
pub async fn collect(container: &Container, folder: &Path) -> Result<(), Error> {
    let output = folder.join(layout::FUZZER_DIR);
    docker(&["cp", &format!("{}:{OUTPUT}", container.id), &output.to_string_lossy()]).await?;
    share(&output, 0o755).at(&output)?;
    let log = output.join(layout::STDOUT);
    if log.symlink_metadata().is_ok() {
        fs::rename(&log, output.join("own-stdout.txt")).at(&log)?;
    }
    let events = folder.join(layout::RAFT_EVENTS);
    if events.exists() {
        fs::rename(&events, output.join(layout::RAFT_EVENTS)).at(&events)?;
    }
    Ok(fs::rename(folder.join(layout::STDOUT), &log).at(&log)?)
}
