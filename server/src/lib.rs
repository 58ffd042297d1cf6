//! Keeps fuzzing the newest commit of each of a team's services.
//!
//! ```text
//! webhook --pushes--> follower --head--> worker --state.json--> /get_errors and the page
//! ```
//!
//! Each repository has a follower, which fetches, and a worker, which takes *turns* on the machine.
//! The runner makes the runs, the report names their defects, and the regression suite tells which
//! still reproduce. All that is added here is each defect's *history* across commits.

mod config;
mod error;
mod git;
mod history;
mod http;
mod intake;
mod page;
mod replay;
mod repo;
mod store;
mod turn;
mod view;
mod worker;

use std::fs::File;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use wafp_formats::Metadata;
use wafp_runner::{CancellationToken, Progress};

pub use config::Config;
pub use error::Error;
use http::{Access, Site, Webhook};
use repo::Repo;

pub struct Options {
    pub address: SocketAddr,
    pub state_dir: PathBuf,
    /// How many repositories may have a turn at once.
    pub jobs: NonZeroUsize,
    pub webhook_secret: String,
    pub read_token: Option<String>,
}

/// Something that happened to a repository.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// This is now the newest commit.
    Commit(&'a str),
    Runner(Progress<'a>),
    Stored {
        folder: &'a Path,
        metadata: &'a Metadata,
    },
    Found {
        id: &'a str,
        title: &'a str,
    },
    Fixed {
        id: &'a str,
        title: &'a str,
    },
    /// The next attempt comes after `pause`, or at the next push.
    Failed {
        error: &'a Error,
        pause: Duration,
    },
}

type OnEvent = Arc<dyn Fn(&str, Event) + Send + Sync>;

pub struct Server {
    site: Arc<Site>,
    listener: TcpListener,
    address: SocketAddr,
    turns: Semaphore,
    _lock: File,
}

impl Server {
    /// Takes the address and opens the state. `on_event` is given the repository's key.
    pub async fn bind(
        config: Config,
        options: Options,
        on_event: impl Fn(&str, Event) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let access = Access::new(options.address, options.read_token)?;
        let refused = |cause| Error::Listen { address: options.address, cause };
        let listener = TcpListener::bind(options.address).await.map_err(refused)?;
        let _lock = store::lock(&options.state_dir)?;
        let on_event: OnEvent = Arc::new(on_event);
        let open = |repo| Repo::open(repo, &options.state_dir, on_event.clone()).map(Arc::new);
        let repos = config.repos.into_iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self {
            site: Arc::new(Site { repos, access, webhook: Webhook::new(&options.webhook_secret) }),
            address: listener.local_addr().map_err(refused)?,
            listener,
            turns: Semaphore::new(options.jobs.get().min(Semaphore::MAX_PERMITS)),
            _lock,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns once `stop` is cancelled and no container is left.
    pub async fn run(self, stop: &CancellationToken) {
        let repos = &self.site.repos;
        // In a task of its own, since followers and workers block this one while they save.
        let serve = self.site.clone().serve(self.listener);
        let serve = tokio::spawn(stop.clone().run_until_cancelled_owned(serve));
        let follow = join_all(repos.iter().map(|repo| repo.follow()));
        let work = join_all(repos.iter().map(|repo| worker::work(repo, &self.turns, stop)));
        tokio::join!(stop.run_until_cancelled(follow), work);
        serve.await.ok();
    }
}
