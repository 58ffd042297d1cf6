//! What all the runs of one command share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tempfile::TempDir;
use tokio::sync::Mutex;
use wafp_formats::{AtPath, Name};

use crate::catalog::entry::Entry;
use crate::docker::{Compose, Owner, Prepared, share};
use crate::meter::Setups;
use crate::{CancellationToken, Error, Run};

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Build images even if their files have not changed.
    pub build: bool,
    /// Stop containers, but leave them there.
    pub keep: bool,
    /// Measure no code coverage, even where a target's entry asks for it.
    pub no_coverage: bool,
}

/// Something that a person may want to see as it happens.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// Containers, networks and volumes of a killed process were removed.
    Swept { count: usize },
    /// Images are being built or pulled.
    Preparing { name: &'a Name },
    /// The fuzzer has started. Its run grows in `staging`, and moves to `destination` at the end.
    Fuzzing { run: &'a Run, destination: &'a Path, staging: &'a Path, started_at: Timestamp },
    /// What a RAFT tool says of itself.
    ToolStatus { fuzzer: &'a Name, status: &'a str },
    /// The containers are up and wait for a person.
    Idling {
        /// The fuzzer's container, and the script in it that starts the fuzzer.
        fuzzer: &'a str,
        script: &'a str,
        /// The target's services and their containers.
        target: &'a [(&'a str, &'a str)],
        /// The target as this machine sees it, and as the fuzzer does.
        urls: [&'a str; 2],
    },
    /// The schema and the base URL name different base paths. The base URL's is used.
    OtherBasePath { schema: &'a str, base_url: &'a str },
    /// A run is stored, but some of its containers are left until the next start.
    NotRemoved { error: &'a Error },
    /// A run is stored, but the credentials that it was given may be in its log or events.
    NotMasked { error: &'a Error },
    /// The containers with this label were stopped, but not removed.
    Kept { label: &'a str },
}

pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// An entry's images are prepared once in a runner's life, so a process that should notice edits
/// makes a new runner for each job. Its futures need a tokio runtime, and are to be ended through
/// their token and not dropped: only then do they clean up.
pub struct Runner {
    pub(crate) settings: Settings,
    pub(crate) compose: Compose,
    pub(crate) owner: Owner,
    prepared: Mutex<HashMap<String, Arc<Prepared>>>,
    pub(crate) meter_setups: Setups,
    scratch: TempDir,
    pub(crate) on_progress: OnProgress,
}

impl Runner {
    /// Finds Docker and Compose, and removes what a killed process left.
    pub async fn connect(
        settings: Settings,
        on_progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::NoDocker("this is not Linux".into()));
        }
        let owner = Owner::this_process();
        let (compose, swept) = tokio::join!(Compose::find(), owner.sweep());
        let swept = swept.map_err(|error| match error {
            Error::NoDocker(_) => error,
            other => Error::NoDocker(other.to_string()),
        })?;
        if let count @ 1.. = swept {
            on_progress(Progress::Swept { count });
        }
        let scratch = TempDir::with_prefix(owner.scratch_prefix()).at(std::env::temp_dir())?;
        // Credentials pass through this folder, so only our user may read it.
        share(scratch.path(), 0o700).at(scratch.path())?;
        Ok(Self {
            settings,
            compose: compose?,
            owner,
            prepared: Mutex::default(),
            meter_setups: Setups::default(),
            scratch,
            on_progress: Arc::new(on_progress),
        })
    }

    pub(crate) fn tell(&self, progress: Progress) {
        (self.on_progress)(progress);
    }

    pub(crate) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub(crate) async fn prepare(&self, entry: &Entry) -> Result<Arc<Prepared>, Error> {
        let key = format!("{} {} {:?}", entry.kind, entry.name, entry.folder());
        let mut prepared = self.prepared.lock().await;
        if !prepared.contains_key(&key) {
            prepared.insert(key.clone(), Arc::new(Prepared::new(self, entry).await?));
        }
        Ok(prepared[&key].clone())
    }
}

/// The result of `work`, which is dropped if `cancel` comes first.
pub(crate) async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled))
}
