//! Finds the few earlier requests that a defect needs.
//!
//! A start of the target costs as much as hundreds of requests. So the run's writes are replayed
//! on one start, with the failing request sent after each. The first write after which it shows
//! the defect is the *trigger*, however far back it lay. That write and the requests that gave it
//! its ids are mostly all that is needed. If not, the other writes are halved, one start a try.

use std::collections::{BTreeSet, HashSet};

use wafp_regress::{Case, Sighting};

use crate::Error;
use crate::trial::{MANY_SAMPLES, Probe, SAMPLES, Trial, is_erratic};

/// The histories of this many runs are searched.
const MAX_RUNS: usize = 3;

/// Places in a run's history.
type Setup = BTreeSet<usize>;

#[derive(Default)]
struct Scan {
    /// The requests that had an effect, up to the trigger.
    sent: Setup,
    trigger: Option<usize>,
    /// The target accepted a probe as a write, which may have brought on the defect or kept it off.
    is_disturbed: bool,
}

impl Trial<'_, '_> {
    /// A case that has shown the defect on a fresh target, with as short a setup as time allowed.
    pub async fn search(&mut self) -> Result<Option<Case>, Error> {
        let mut runs = HashSet::new();
        let firsts = self.sighted.sightings.iter().filter(|it| runs.insert(&it.history.run));
        for sighting in Vec::from_iter(firsts.take(MAX_RUNS)) {
            if self.has_time()
                && let Some(case) = self.search_run(sighting).await?
            {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    async fn search_run(&mut self, sighting: &Sighting) -> Result<Option<Case>, Error> {
        if let Some(case) = self.repeat_alone(sighting).await? {
            return Ok(Some(case));
        }
        let Sighting { history, at, .. } = sighting;
        let pools = [history.neighbours(*at), history.writes_before(*at)];
        let mut pools = Vec::from(pools.map(|writes| history.with_sources(writes, *at)));
        pools.dedup();
        for pool in pools.into_iter().filter(|pool| !pool.is_empty()) {
            if let Some(setup) = self.find_setup(sighting, pool).await? {
                return self.case(sighting, &setup).await.map(Some);
            }
        }
        Ok(None)
    }

    /// The defect may come by chance, or at the second of two equal requests.
    async fn repeat_alone(&mut self, sighting: &Sighting) -> Result<Option<Case>, Error> {
        self.lab.refresh().await?;
        let mut case = self.case(sighting, &Setup::new()).await?;
        let values = self.first_values(&case).await?;
        let probes = self.sample(&case, &values, MANY_SAMPLES).await?;
        let Some(misses) = probes.iter().position(|probe| probe.is_hit) else { return Ok(None) };
        let misses_made_state = probes[..misses].iter().all(Probe::has_changed_state);
        self.comes_sometimes = is_erratic(&probes) || !misses_made_state;
        if !self.comes_sometimes {
            case.setup = vec![case.request.clone(); misses];
        }
        Ok(Some(case))
    }

    /// A part of `pool` after which the sighting's request shows the defect.
    async fn find_setup(
        &mut self,
        sighting: &Sighting,
        pool: Setup,
    ) -> Result<Option<Setup>, Error> {
        let Scan { sent, trigger, is_disturbed } = self.scan(sighting, &pool).await?;
        // Only an undisturbed scan tells for sure what works.
        let mut working = trigger.filter(|_| !is_disturbed).map(|_| sent.clone());
        if trigger.is_none() && is_disturbed && self.works(sighting, &pool).await? {
            working = Some(pool.clone());
        }
        if trigger.is_none() && working.is_none() {
            return Ok(None);
        }
        let most = if trigger.is_some() { sent } else { pool.clone() };
        let mut guesses = guesses(sighting, trigger, &most);
        guesses.extend([most, pool]);
        guesses.dedup();
        for guess in guesses {
            if working.as_ref() == Some(&guess) || self.works(sighting, &guess).await? {
                return self.halve(sighting, guess, trigger).await.map(Some);
            }
        }
        Ok(working)
    }

    /// Replays `pool` on a fresh target, and probes after each write until the defect shows.
    async fn scan(&mut self, sighting: &Sighting, pool: &Setup) -> Result<Scan, Error> {
        let mut scan = Scan::default();
        if !self.has_time() {
            return Ok(scan);
        }
        self.lab.refresh().await?;
        let case = self.case(sighting, pool).await?;
        let mut values = self.first_values(&case).await?;
        for (step, &place) in case.setup.iter().zip(pool) {
            let sent = self.send_setup_step(&case, step, &mut values).await?;
            let Some(sent) = sent.filter(|_| self.has_time()) else { break };
            if !sent.status().is_accepted() && !sent.has_failed() {
                continue;
            }
            scan.sent.insert(place);
            let probe = self.probe(&case, &values).await?;
            if probe.is_hit {
                let mut probes = vec![probe];
                probes.extend(self.sample(&case, &values, SAMPLES).await?);
                self.comes_sometimes = is_erratic(&probes);
                return Ok(Scan { trigger: Some(place), ..scan });
            }
            scan.is_disturbed |= probe.has_changed_state() || !self.lab.is_running();
            if !self.lab.is_running() {
                break;
            }
        }
        Ok(scan)
    }

    /// Whether the request shows the defect after `setup`, on a fresh target and while there is time.
    async fn works(&mut self, sighting: &Sighting, setup: &Setup) -> Result<bool, Error> {
        if !self.has_time() {
            return Ok(false);
        }
        self.lab.refresh().await?;
        let case = self.case(sighting, setup).await?;
        Ok(self.play(&case).await?.is_some())
    }

    /// Drops ever smaller parts of a setup that works, for as long as it still does.
    async fn halve(
        &mut self,
        sighting: &Sighting,
        mut setup: Setup,
        trigger: Option<usize>,
    ) -> Result<Setup, Error> {
        // Where chance has a part, the trigger may be any write after the one that matters.
        let needed = trigger.filter(|_| !self.comes_sometimes);
        let mut size = setup.len();
        while size > 1 && self.has_time() {
            size = size.div_ceil(2);
            let droppable = Vec::from_iter(setup.iter().copied().filter(|it| Some(*it) != needed));
            // A later request can be dropped before the one that gives it an id can.
            for part in droppable.rchunks(size) {
                let rest = setup.iter().copied().filter(|it| !part.contains(it));
                let shorter = &sighting.history.with_sources(rest.collect(), sighting.at) & &setup;
                if shorter.len() < setup.len() && self.works(sighting, &shorter).await? {
                    setup = shorter;
                }
            }
            size = size.min(setup.len());
        }
        Ok(setup)
    }
}

/// Parts of `most` that may be enough, the smallest first.
fn guesses(
    Sighting { history, at, .. }: &Sighting,
    trigger: Option<usize>,
    most: &Setup,
) -> Vec<Setup> {
    let around = |related: &dyn Fn(usize) -> Setup| {
        let writes = trigger.into_iter().chain([*at]).flat_map(related).chain(trigger);
        &history.with_sources(writes.collect(), *at) & most
    };
    let mut guesses = vec![
        around(&|_| Setup::new()),
        around(&|place| history.likely_causes(place)),
        around(&|place| history.neighbours(place)),
    ];
    guesses.retain(|guess| !guess.is_empty());
    guesses
}
