//! When a repository has its turns: in fair order, less often after failures, and anew at a push.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;
use wafp_runner::CancellationToken;

use crate::repo::{Activity, Backoff, Repo};
use crate::turn::Turn;
use crate::{Error, Event, intake};

/// What a turn may take beyond its budget, so that a build that hangs holds nobody up for ever.
const ALLOWANCE: Duration = Duration::from_secs(60 * 60);

/// Returns once `stop` is cancelled and the repository has no container left.
pub async fn work(repo: &Arc<Repo>, turns: &Semaphore, stop: &CancellationToken) {
    // A run that a kill left unread need not wait for a push. If this fails, the first turn tells.
    intake::take_in(repo).await.ok();
    let mut head = repo.head.subscribe();
    let mut backoff = Backoff::default();
    let (mut last_commit, mut lost_last_turn) = (None, false);
    let mut pause = Duration::ZERO;
    loop {
        let wait = async {
            head.wait_for(Option::is_some).await.ok()?;
            if *repo.head.borrow() == last_commit {
                tokio::time::timeout(pause, head.changed()).await.ok();
            }
            repo.status().activity = Activity::Queued;
            // First come, first served: a repository that has had its turn goes to the back.
            let permit = turns.acquire().await.ok()?;
            Some((permit, head.borrow_and_update().clone()?))
        };
        let Some(Some((_permit, commit))) = stop.run_until_cancelled(wait).await else { return };
        if last_commit.replace(commit.clone()).as_ref() != Some(&commit) {
            backoff = Backoff::default();
            repo.status().run_error = None;
        }

        let cancel = stop.child_token();
        let turn = Turn { repo, commit: &commit, outdated: cancel.child_token(), cancel };
        let outdate = async {
            // If pushes came faster than runs end, no run would ever be kept.
            if !lost_last_turn && head.changed().await.is_ok() {
                turn.outdated.cancel();
            }
            std::future::pending().await
        };
        let result = tokio::select! {
            result = within_allowance(&turn) => result,
            never = outdate => never,
        };

        lost_last_turn = result.as_ref().is_err_and(Error::is_cancelled);
        pause = Duration::ZERO;
        match &result {
            Ok(()) => (backoff, repo.status().run_error) = Default::default(),
            Err(_) if lost_last_turn || stop.is_cancelled() => {}
            Err(error) => {
                pause = backoff.next();
                repo.tell(Event::Failed { error, pause });
                let mut status = repo.status();
                status.run_error = Some(error.to_string());
                status.activity = Activity::Paused { until: Timestamp::now() + pause };
            }
        }
    }
}

async fn within_allowance(turn: &Turn<'_>) -> Result<(), Error> {
    let budget = turn.repo.config.budget.seconds.map_or(0, |seconds| seconds.0.into());
    let mut work = std::pin::pin!(turn.take());
    match tokio::time::timeout(Duration::from_secs(budget) + ALLOWANCE, &mut work).await {
        Ok(result) => result,
        Err(_) => {
            turn.cancel.cancel();
            work.await.map_err(|_| Error::Overdue(ALLOWANCE.as_secs() / 60))
        }
    }
}
