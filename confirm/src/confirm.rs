//! Confirms the defects of one target, with as few starts as it can.

use std::collections::BTreeSet;
use std::time::Duration;

use wafp_dedupe::Collector;
use wafp_formats::{FileError, MASK};
use wafp_regress::{Case, Defect, Sighted, Step, placeholder};
use wafp_runner::Target;

use crate::trial::Trial;
use crate::{Error, Lab};

/// How many different requests of a defect are tried without a setup.
const TRIES_ALONE: usize = 8;

/// Gives each defect to `on_done` as soon as it is settled, with one case: a short one that has
/// shown it on a fresh target, or else a guess.
///
/// `study` is the collector of the runs that gave the defects. A defect's search for a setup may
/// take three quarters of `budget`, and the shrinking of its request the rest.
pub async fn confirm(
    lab: &mut Lab<'_>,
    defects: &[Sighted],
    study: &Collector,
    budget: Duration,
    mut on_done: impl FnMut(Defect) -> Result<(), FileError>,
) -> Result<(), Error> {
    // Most defects need no state. They share one start to be found and shrunk.
    let (mut alone, mut rest) = (Vec::new(), Vec::new());
    for sighted in defects {
        match Trial::new(lab, sighted, study).find_alone().await? {
            Some(case) => alone.push((sighted, case)),
            None => rest.push(sighted),
        }
    }
    let mut shrunk = Vec::new();
    for (sighted, case) in &alone {
        let mut trial = Trial::new(lab, sighted, study);
        trial.allow(budget / 4);
        shrunk.push(trial.shrink_request(case).await?);
    }

    // They share another to be proved. Even a request that fails may leave something behind, so the
    // order is turned round: none can then rest on the same predecessor twice.
    lab.close().await?;
    for ((sighted, case), shrunk) in alone.into_iter().zip(shrunk).rev() {
        match Trial::new(lab, sighted, study).prove_either(&shrunk, &case).await? {
            Some(proved) => on_done(confirmed(sighted, proved))?,
            None => rest.push(sighted),
        }
    }

    for sighted in rest {
        on_done(Trial::new(lab, sighted, study).confirm_with_setup(budget).await?)?;
    }
    Ok(())
}

impl Trial<'_, '_> {
    /// A case without a setup that shows the defect on the target as it is.
    async fn find_alone(&mut self) -> Result<Option<Case>, Error> {
        let mut sightings = Vec::from_iter(&self.sighted.sightings);
        sightings.sort_by_key(|it| (!it.is_whole, it.step().size(), &it.step().target));
        sightings.dedup_by_key(|it| it.step());
        // The small ones shrink fastest, and the first of its run needs the least state.
        sightings.truncate(TRIES_ALONE - 1);
        for sighting in sightings.into_iter().chain(self.sighted.sightings.first()) {
            let case = self.case(sighting, &BTreeSet::new()).await?;
            if self.play(&case).await?.is_some() {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    async fn prove_either(&mut self, shrunk: &Case, whole: &Case) -> Result<Option<Case>, Error> {
        match self.prove(shrunk).await? {
            None if shrunk != whole => self.prove(whole).await,
            proved => Ok(proved),
        }
    }

    async fn confirm_with_setup(&mut self, budget: Duration) -> Result<Defect, Error> {
        self.allow(budget - budget / 4);
        let Some(case) = self.search().await? else {
            let why = match self.last_miss.take() {
                None if self.sighted.sightings.is_empty() => {
                    "no request that caused it was recorded".into()
                }
                Some(miss) if self.has_time() => {
                    format!("even after the writes of its run, {miss}")
                }
                _ => "its budget ran out".into(),
            };
            return Ok(not_confirmed(self.sighted, why));
        };
        self.allow(budget / 4);
        let shrunk = self.shrink_request(&case).await?;
        self.lab.close().await?;
        Ok(match self.prove_either(&shrunk, &case).await? {
            Some(proved) => confirmed(self.sighted, proved),
            None => not_confirmed(self.sighted, "a replay showed it once, but not again".into()),
        })
    }
}

fn confirmed(Sighted { defect, .. }: &Sighted, case: Case) -> Defect {
    Defect { confirmed: Some(true), cases: vec![case], ..defect.clone() }.with_id(&defect.id)
}

/// Its case is left out of replays, so that the suite passes on the build that it was made on.
fn not_confirmed(sighted: &Sighted, why: String) -> Defect {
    let mut defect = Defect { confirmed: Some(false), why: Some(why), ..sighted.guess() };
    defect.cases.truncate(1);
    defect.cases.iter_mut().for_each(|case| case.skip = Some("it is not confirmed".into()));
    defect
}

/// The requests with which the target's entry prepares its data, with its credentials masked.
pub fn prepare_steps(target: &Target) -> Vec<Step> {
    let credentials = || target.header_names().map(|name| format!("{name}: {MASK}"));
    let step = |(request, keep)| {
        let step = Step::new(&request);
        Step { headers: credentials().chain(step.headers).collect(), keep, ..step }
    };
    target.prepare_requests(placeholder).into_iter().map(step).collect()
}
