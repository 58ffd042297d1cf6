//! What the web side, the follower and the worker of one repository share.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use wafp_formats::{FileError, Name};

use crate::config::RepoConfig;
use crate::git::{Commit, Git};
use crate::store::{State, Store};
use crate::{Error, Event, OnEvent};

/// A longer burst is taken to end at the branch's tip.
const MAX_PUSHES: usize = 1000;
const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30 * 60);

pub struct Repo {
    pub config: RepoConfig,
    pub store: Store,
    pub git: Git,
    /// The commit to fuzz, once there is one.
    pub head: watch::Sender<Option<Commit>>,
    pushes: Mutex<BTreeSet<Commit>>,
    pushed: Notify,
    state: Mutex<Arc<State>>,
    /// Held for a whole update, so that readers of `state` never wait for the disk.
    updating: Mutex<()>,
    status: Mutex<Status>,
    on_event: OnEvent,
}

#[derive(Clone, Default)]
pub struct Status {
    pub activity: Activity,
    pub is_fetching: bool,
    pub fetch_error: Option<String>,
    pub run_error: Option<String>,
}

#[derive(Clone, Default, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Activity {
    /// Until a push.
    #[default]
    Idle,
    Fetching,
    /// While other repositories have the machine.
    Queued,
    Building,
    Replaying,
    Fuzzing {
        fuzzer: Name,
        iteration: u64,
        since: Timestamp,
    },
    /// After a failure.
    Paused {
        until: Timestamp,
    },
}

impl Repo {
    pub fn open(
        config: RepoConfig,
        state_dir: &Path,
        on_event: OnEvent,
    ) -> Result<Self, FileError> {
        let (store, state) = Store::open(&state_dir.join(&config.key))?;
        let pushed = Notify::new();
        if config.fuzz_on_start {
            pushed.notify_one();
        }
        Ok(Self {
            git: Git::new(&store.folder),
            config,
            store,
            head: watch::Sender::new(None),
            pushes: Mutex::default(),
            pushed,
            state: Mutex::new(Arc::new(state)),
            updating: Mutex::default(),
            status: Mutex::default(),
            on_event,
        })
    }

    pub fn tell(&self, event: Event) {
        (self.on_event)(&self.config.key, event);
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        locked(&self.status)
    }

    pub fn state(&self) -> Arc<State> {
        locked(&self.state).clone()
    }

    /// Readers see a change only once it is on disk.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T, FileError> {
        let _updating = locked(&self.updating);
        let mut state = State::clone(&self.state());
        let result = change(&mut state);
        self.store.save(&state)?;
        state.changed = Timestamp::now();
        *locked(&self.state) = Arc::new(state);
        Ok(result)
    }

    pub fn push(&self, commit: Commit) {
        let mut pushes = locked(&self.pushes);
        if pushes.len() < MAX_PUSHES {
            pushes.insert(commit);
        }
        self.pushed.notify_one();
    }

    /// Turns pushes into `head`, for ever. Those that come during a fetch share the next one.
    pub async fn follow(&self) {
        let mut backoff = Backoff::default();
        let mut pushes = BTreeSet::new();
        let mut wants_tip = self.config.fuzz_on_start;
        self.pushed.notified().await;
        loop {
            pushes.append(&mut locked(&self.pushes));
            if wants_tip || pushes.len() >= MAX_PUSHES {
                wants_tip = true;
                pushes.clear();
            }
            self.status().is_fetching = true;
            let result = self.advance(&pushes).await;
            self.status().is_fetching = false;
            self.status().fetch_error = result.as_ref().err().map(Error::to_string);
            if let Err(error) = &result {
                let pause = backoff.next();
                self.tell(Event::Failed { error, pause });
                tokio::time::timeout(pause, self.pushed.notified()).await.ok();
                continue;
            }
            (backoff, pushes, wants_tip) = Default::default();
            while locked(&self.pushes).is_empty() {
                self.pushed.notified().await;
            }
        }
    }

    async fn advance(&self, pushes: &BTreeSet<Commit>) -> Result<(), Error> {
        self.git.fetch(&self.config.remote, &self.config.branch).await?;
        let commit = self.git.newest(pushes, self.state().commit.as_ref()).await?;
        if self.head.borrow().as_ref() != Some(&commit) {
            self.update(|state| state.commit = Some(commit.clone()))?;
            self.tell(Event::Commit(commit.short()));
            self.head.send_replace(Some(commit));
        }
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Pauses that double with each failure in a row.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.0
    }
}
