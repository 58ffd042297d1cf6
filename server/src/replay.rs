//! Asks a commit which of the known defects it still has, and confirms those that are new.

use std::sync::Arc;
use std::time::Duration;

use wafp_confirm::{Lab, confirm};
use wafp_dedupe::Rules;
use wafp_regress::{Checked, harvest};

use crate::git::Commit;
use crate::repo::{Activity, Repo};
use crate::{Error, Event, intake};

/// For each new defect. It is short, since the next push waits for all of them.
const BUDGET: Duration = Duration::from_secs(60);

/// Replays the cases of each defect that this commit has not been asked about.
pub async fn known_defects(repo: &Repo, commit: &Commit, mut lab: Lab<'_>) -> Result<(), Error> {
    let replay_all = async {
        let state = repo.state();
        let records = state.history.0.iter().enumerate();
        let mut verdicts = Vec::new();
        for (place, record) in records.filter(|(_, record)| record.needs_replay(commit)) {
            repo.status().activity = Activity::Replaying;
            verdicts.push((place, Checked::verdict(&lab.check(&record.to_suite()).await?)));
        }
        Ok(verdicts)
    };
    let verdicts = replay_all.await;
    let verdicts = lab.close().await.and(verdicts)?;
    if verdicts.is_empty() {
        return Ok(());
    }
    let mut fixed = Vec::new();
    repo.update(|state| {
        for (place, verdict) in verdicts {
            let record = &mut state.history.0[place];
            if record.replayed(commit, verdict) {
                fixed.push(record.clone());
            }
        }
    })?;
    for record in fixed {
        repo.tell(Event::Fixed { id: &record.id, title: &record.sample.title });
    }
    Ok(())
}

/// Finds a case for each defect that this commit's runs show, unless it has one that works there.
pub async fn new_defects(repo: &Arc<Repo>, commit: &Commit, mut lab: Lab<'_>) -> Result<(), Error> {
    let state = repo.state();
    let place_of = |id: &str| {
        let mut records = state.history.0.iter();
        records.position(|record| record.needs_confirming(commit) && record.sample.id == id)
    };
    if !state.history.0.iter().any(|record| record.needs_confirming(commit)) {
        return Ok(());
    }
    repo.status().activity = Activity::Replaying;
    let runs = intake::runs_of(repo, commit)?.runs;
    let read = move || harvest(&runs, &wafp_ingest::open_run, Rules::default());
    let harvest = tokio::task::spawn_blocking(read).await;
    let mut harvest = harvest.map_err(|error| Error::Intake(error.to_string()))?;
    harvest.defects.retain(|sighted| place_of(&sighted.defect.id).is_some());

    let store = |defect: wafp_regress::Defect| {
        let Some(place) = place_of(&defect.id) else { return Ok(()) };
        repo.update(|state| state.history.0[place].take_confirmation(commit, defect))
    };
    let result = confirm(&mut lab, &harvest.defects, &harvest.collector, BUDGET, store).await;
    lab.close().await.and(result)?;
    Ok(intake::write_suite(repo)?)
}
