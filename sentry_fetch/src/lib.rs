//! Downloads the Sentry events of fuzzing runs, completely and within the server's rate limits.
//!
//! Sentry cannot select events by tag, and whole events are costly. So each project is *listed*
//! without bodies, the wanted events that are not on disk are *fetched*, and the two steps are
//! repeated until a listing shows nothing new.

mod api;
mod error;
mod fetch;
mod ledger;
mod listing;
mod page;
mod project;
mod settings;
mod throttle;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use wafp_formats::{RunFolder, Stage};

use api::Api;
pub use error::{Error, Failure, Problem};
use ledger::Ledger;
pub use settings::{Projects, Settings};

const PROJECTS_AT_ONCE: usize = 8;

#[derive(Debug, Default)]
pub struct Download {
    /// The selected runs whose events were looked for, in order of name.
    pub runs: Vec<RunEvents>,
    /// The download is complete exactly if there are none.
    pub problems: Vec<Problem>,
    pub requests: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunEvents {
    /// [`RunFolder::name`].
    pub run: PathBuf,
    /// How many events the server listed with the run's tag.
    pub wanted: usize,
    /// How many of those are on disk.
    pub stored: usize,
    /// How many of those this download wrote.
    pub new: usize,
    /// Whether the project was listed to its end. If not, `wanted` may be too low.
    pub listed: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Rows read from listings, whichever run they belong to.
    pub listed: u64,
    /// Events found so far that had to be fetched.
    pub missing: u64,
    pub fetched: u64,
}

/// Stores the events of the raw runs that `settings.filter` selects, each as
/// `<run>/sentry_events/<eventID>.json`. The other runs only serve to notice a shared `run_id`.
///
/// Blocks, and so must not be called from an async task.
pub fn download(
    settings: &Settings,
    runs: &[RunFolder],
    on_progress: impl Fn(Progress),
) -> Result<Download, Error> {
    let api = Api::new(settings)?;
    let mut download = Download::default();
    let total = TotalProgress { progress: Cell::default(), report: &on_progress };
    let projects = assign(settings, runs, &mut download.problems);
    let count = projects.len();
    let work = stream::iter(projects)
        .map(|(slug, runs)| project::download(&api, Ledger::new(slug, runs, &total)))
        .buffer_unordered(PROJECTS_AT_ONCE)
        .try_collect::<Vec<_>>();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let mut ledgers = runtime.map_err(|error| Error::Start(error.to_string()))?.block_on(work)?;
    ledgers.sort_by(|a, b| a.project.cmp(&b.project));
    for ledger in ledgers {
        ledger.close(&mut download);
    }
    download.runs.sort_by(|a, b| a.run.cmp(&b.run));
    download.requests = api.requests();

    // If one project is forbidden, the user is not in its team. If all are, the token is at fault.
    let is_closed =
        |problem: &&Problem| matches!(problem, Problem::Listing { cause: Failure::Forbidden, .. });
    if count > 0 && download.problems.iter().filter(is_closed).count() == count {
        return Err(Error::TokenForbidden { organization: settings.organization.clone() });
    }
    Ok(download)
}

/// The selected runs by project and `run_id`.
fn assign<'a>(
    settings: &Settings,
    runs: &'a [RunFolder],
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, Vec<(String, &'a RunFolder)>> {
    let is_selected = |run: &RunFolder| {
        settings.filter.selects_names(&run.metadata.fuzzer, &run.metadata.target)
            && settings.filter.selects_iteration(run.iteration)
    };
    let mut by_tag = BTreeMap::<_, Vec<_>>::new();
    for run in runs.iter().filter(|run| run.stage == Stage::Raw) {
        match run.metadata.run_id().filter(|id| !id.is_empty()) {
            Some(id) => {
                let project = settings.projects.of(&run.metadata.target);
                by_tag.entry((project, id)).or_default().push(run);
            }
            None if is_selected(run) => problems.push(Problem::NoRunId { run: run.name.clone() }),
            None => {}
        }
    }
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for ((project, run_id), runs) in by_tag {
        match runs[..] {
            _ if !runs.iter().any(|run| is_selected(run)) => {}
            [run] => projects.entry(project).or_default().push((run_id, run)),
            _ => {
                let runs = runs.iter().map(|run| run.name.display().to_string()).collect();
                problems.push(Problem::SharedRunId { project, run_id, runs });
            }
        }
    }
    projects
}

/// Sums the progress of all projects.
struct TotalProgress<'a> {
    progress: Cell<Progress>,
    report: &'a dyn Fn(Progress),
}

impl TotalProgress<'_> {
    fn advance(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.get();
        change(&mut progress);
        self.progress.set(progress);
        (self.report)(progress);
    }
}
