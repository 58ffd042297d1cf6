//! From run folders to the report and the history. Only then may a run be deleted.

use std::sync::Arc;

use wafp_formats::atomic::StagedDir;
use wafp_formats::{FileError, Found, RunFolder, Status};
use wafp_regress::Suite;

use crate::git::Commit;
use crate::history::Record;
use crate::repo::Repo;
use crate::{Error, Event};

/// Takes in the last run, unless that is done. After a failure or a kill, the next call does it.
pub async fn take_in(repo: &Arc<Repo>) -> Result<(), Error> {
    let Some(commit) = repo.state().unread.clone() else { return Ok(()) };
    let repo = repo.clone();
    let work = move || {
        read(&repo, &commit)?;
        write_suite(&repo)?;
        repo.store.prune(repo.config.keep_runs)?;
        Ok(repo.update(|state| state.unread = None)?)
    };
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(Error::Intake(error.to_string())))
}

/// All of the commit's runs are read together, so that its defects are those of its report.
fn read(repo: &Repo, commit: &Commit) -> Result<(), Error> {
    let found = runs_of(repo, commit)?;
    if found.runs.is_empty() {
        return Ok(());
    }
    let read_run = |run: &RunFolder| Ok(wafp_ingest::read_run(run));
    let report =
        wafp_reports::report(&found, &read_run, &Default::default(), &repo.store.report())?;
    let known = repo.update(|state| {
        let known = state.history.0.len();
        state.history.add(commit, &report.defects);
        state.report = Some(commit.clone());
        known
    })?;
    for record in &repo.state().history.0[known..] {
        repo.tell(Event::Found { id: &record.id, title: &record.sample.title });
    }
    Ok(())
}

pub fn runs_of(repo: &Repo, commit: &Commit) -> Result<Found, FileError> {
    let mut found = repo.store.runs_of(commit)?;
    // A traceback that kept the target from starting is no fuzzer's find, and no request shows it.
    found.runs.retain(|run| run.metadata.status != Some(Status::TargetFailed));
    Ok(found)
}

/// A copy of the history's cases, for `wafp regress run`.
pub fn write_suite(repo: &Repo) -> Result<(), FileError> {
    let defects: Vec<_> = repo.state().history.0.iter().map(Record::to_suite).collect();
    let staged = StagedDir::new(&repo.store.suite())?;
    let suite = Suite::open_or_create(staged.path(), &repo.config.key.as_str().into(), Vec::new())?;
    suite.add_new(&defects)?.into_iter().try_for_each(|added| added.map(drop))?;
    staged.commit()
}
