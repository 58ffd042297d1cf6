//! Asks a commit which of the known defects it still has.

use std::path::Path;
use std::time::Duration;

use wafp_dedupe::Rules;
use wafp_formats::atomic::{self, StagedDir};
use wafp_formats::{Filter, find_runs, layout};
use wafp_regress::{Checked, Defect, Outcome, Replayer, Status, Verdict};
use wafp_runner::{CancellationToken, Endpoint, Limits, Runner, Target, TargetOptions};

use crate::Error;
use crate::git::Commit;
use crate::history::Record;
use crate::store::Store;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Replay<'a> {
    pub runner: &'a Runner,
    pub target: &'a Target,
    pub limits: Limits,
    pub commit: &'a Commit,
    pub store: &'a Store,
    pub cancel: &'a CancellationToken,
}

pub struct Replayed {
    /// Of its record in the history.
    pub place: usize,
    pub verdict: Verdict,
    /// The first of its cases that got the answer which showed it.
    pub best: Option<usize>,
}

impl Replay<'_> {
    /// Takes records with their places. The target is started anew whenever it stops answering,
    /// so that one defect which takes it down does not hide all later ones.
    pub async fn all(&self, due: &[(usize, &Record)]) -> Result<Vec<Replayed>, Error> {
        let mut done = Vec::new();
        while done.len() < due.len() {
            done.extend(self.on_fresh_target(&due[done.len()..]).await?);
        }
        Ok(done)
    }

    /// Judges the first record, and as many more as the target lasts for.
    async fn on_fresh_target(&self, due: &[(usize, &Record)]) -> Result<Vec<Replayed>, Error> {
        let (folder, options) = (StagedDir::new(&self.store.replay())?, TargetOptions::default());
        let live = self.runner.start_target(
            self.target,
            &options,
            self.limits,
            Some(folder.path()),
            self.cancel,
        );
        let live = live.await?;
        let sent = self.cancel.run_until_cancelled(send(&live.endpoint, due)).await;
        live.stop().await?;
        let mut done = sent.ok_or(wafp_runner::Error::Cancelled)??;

        // The status alone cannot tell a defect from another that the same request now meets.
        let shown = self.defects_in(folder.path()).await?;
        for (replayed, (_, record)) in done.iter_mut().zip(due) {
            if replayed.verdict == Verdict::Reproduces && record.is_absent(self.commit, &shown) {
                replayed.verdict = Verdict::Unknown("its requests fail in another place".into());
                replayed.best = None;
            }
        }
        Ok(done)
    }

    /// What the target's log and events in `folder` show, read as those of a run.
    async fn defects_in(&self, folder: &Path) -> Result<Vec<Defect>, Error> {
        let metadata = serde_json::json!({"fuzzer": "replay", "target": self.target.name()});
        atomic::write(&folder.join(layout::METADATA), metadata.to_string())?;
        let runs = find_runs(folder, &Filter::default())?.runs;
        let read = move || wafp_regress::harvest(&runs, Rules::default(), || {}).defects;
        tokio::task::spawn_blocking(read).await.map_err(|error| Error::Replay(error.to_string()))
    }
}

async fn send(endpoint: &Endpoint, due: &[(usize, &Record)]) -> Result<Vec<Replayed>, Error> {
    let headers = endpoint.headers.iter().map(|it| (it.name(), it.value()));
    let headers = headers.chain(endpoint.host.as_deref().map(|host| ("Host", host)));
    let (url, verify) = (endpoint.base_url.as_str(), !endpoint.skip_ssl_verify);
    let replayer = Replayer::new(url, verify, headers, ANSWER_TIMEOUT);
    let replayer = replayer.map_err(|error| Error::Replay(error.to_string()))?;
    let mut done = Vec::new();
    for &(place, record) in due {
        let defect = record.to_suite();
        let checked = replayer.check(&defect).await;
        let best = checked.iter().position(Checked::reproduces);
        if best.is_none() && !done.is_empty() && checked.iter().any(is_unanswered) {
            break;
        }
        done.push(Replayed { place, verdict: Checked::verdict(&checked), best });
    }
    Ok(done)
}

fn is_unanswered(checked: &Checked) -> bool {
    match &checked.outcome {
        Outcome::Replayed(replay) => replay.status() == Status::NO_ANSWER,
        Outcome::NotSent(_) => true,
        Outcome::Skipped => false,
    }
}
