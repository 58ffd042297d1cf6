//! Starting and stopping a relay.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;
use wafp_formats::FileError;

use crate::admission::Admission;
use crate::record::Recorder;
use crate::{Change, Counts, Credentials, Mutator, Upstream, connection};

/// How long the last requests of a budget get for their answers.
const BUDGET_PATIENCE: Duration = Duration::from_secs(10);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

pub struct Options {
    pub upstream: Upstream,
    /// The file that gets a line for each exchange. It is added to if it exists.
    pub record: Option<PathBuf>,
    /// How many requests may reach the target.
    pub budget: Option<u64>,
    /// Replaces the value of each request's `Host` header.
    pub host: Option<String>,
    /// Names and values that each request gets, in place of the client's headers of those names.
    pub headers: Vec<(String, String)>,
    pub mutator: Option<Mutator>,
    /// Credentials that the relay replaces with their current values in each request that has them.
    pub credentials: Option<Arc<Credentials>>,
    pub on_notice: Box<dyn Fn(Notice) + Send + Sync>,
}

impl Options {
    /// Passes everything unchanged and records nothing.
    pub fn new(upstream: Upstream) -> Self {
        let on_notice = Box::new(|_: Notice| {});
        Self {
            upstream,
            record: None,
            budget: None,
            host: None,
            headers: Vec::new(),
            mutator: None,
            credentials: None,
            on_notice,
        }
    }
}

/// Something that a person may want to see as it happens.
#[derive(Debug)]
pub enum Notice<'a> {
    /// The target cannot be reached. Told once, until it could be reached again.
    Unreachable(&'a io::Error),
    /// Told only if the mutator's variables ask for it.
    Mutated(&'a Change),
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Record(#[from] FileError),
    #[error("the listener has no address: {0}")]
    Listener(#[from] io::Error),
    #[error("{0:?} cannot be a Host header")]
    Host(String),
    #[error("the header {0:?} holds a control character")]
    Header(String),
}

/// What all connections have in common.
pub(crate) struct Shared {
    pub upstream: Upstream,
    pub admission: Admission,
    pub recorder: Option<Recorder>,
    pub host: Option<String>,
    pub headers: Vec<(String, String)>,
    pub mutator: Option<Mutator>,
    pub credentials: Option<Arc<Credentials>>,
    pub on_notice: Box<dyn Fn(Notice) + Send + Sync>,
}

/// A running relay. Dropping it stops it, but only [`Relay::shutdown`] waits for the record.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Relay {
    /// Must be called within a tokio runtime.
    pub fn start(listener: TcpListener, options: Options) -> Result<Self, StartError> {
        let Options { upstream, record, budget, host, headers, mutator, credentials, on_notice } =
            options;
        if let Some(host) = host.as_ref().filter(|host| host.contains(char::is_control)) {
            return Err(StartError::Host(host.clone()));
        }
        for (name, value) in &headers {
            if name.contains(char::is_control) || value.contains(char::is_control) {
                return Err(StartError::Header(name.clone()));
            }
        }
        let address = listener.local_addr()?;
        let recorder = record.as_deref().map(Recorder::open).transpose()?;
        let admission = Admission::new(budget);
        let shared = Arc::new(Shared {
            upstream,
            admission,
            recorder,
            host,
            headers,
            mutator,
            credentials,
            on_notice,
        });
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(accept(listener, shared.clone(), stopped));
        Ok(Self { address, shared, stop, task })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn counts(&self) -> Counts {
        self.shared.admission.counts()
    }

    /// Whether a request could still begin.
    pub fn is_passing(&self) -> bool {
        !self.shared.admission.is_closed()
    }

    /// Lets no further request begin. Those under way go on, and later ones wait unanswered.
    pub fn stop_passing(&self) {
        self.shared.admission.close();
    }

    /// Waits until no more requests pass and the last ones have had time for their answers: the
    /// budget is spent, [`Relay::stop_passing`] was called, or the record cannot be written.
    pub async fn finished(&self) {
        self.shared.admission.closed().await;
        self.shared.admission.settled(BUDGET_PATIENCE).await;
    }

    /// Gives the requests under way a moment, closes all connections and completes the record.
    pub async fn shutdown(self) -> Result<Counts, FileError> {
        self.shared.admission.close();
        self.shared.admission.settled(SHUTDOWN_PATIENCE).await;
        drop(self.stop);
        self.task.await.ok();
        self.shared.recorder.as_ref().map_or(Ok(()), Recorder::finish)?;
        Ok(self.shared.admission.counts())
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, mut stopped: oneshot::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => {
                    let shared = shared.clone();
                    connections.spawn(async move { connection::serve(client, &shared).await });
                    while connections.try_join_next().is_some() {}
                }
                // Out of file descriptors, until some connection ends.
                Err(_) => sleep(Duration::from_millis(10)).await,
            },
            _ = &mut stopped => break,
        }
    }
    connections.shutdown().await;
}
