//! Tries cases of one defect on a lab's target, shrinks their request, and proves them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use wafp_dedupe::Collector;
use wafp_formats::MASK;
use wafp_regress::{Case, Evidence, Sent, Sighted, Sighting, Step, Values};

use crate::cuts::Shrinker;
use crate::lab::Wanted;
use crate::watch::SHORT_PATIENCE;
use crate::{Error, Lab};

/// How long an error is waited for, where one is due or where a proof rests on there being none.
pub const LONG_PATIENCE: Duration = Duration::from_secs(1);
/// How often a request is sent to learn whether it always shows its defect.
pub const SAMPLES: usize = 10;
/// How often it is sent before a defect that comes only sometimes counts as absent.
pub const MANY_SAMPLES: usize = 20;

pub struct Trial<'t, 'a> {
    pub lab: &'t mut Lab<'a>,
    pub sighted: &'t Sighted,
    study: &'t Collector,
    deadline: Instant,
    /// The same request was seen both to show the defect and not to.
    pub comes_sometimes: bool,
    /// What a request got instead of the defect, for telling why it is not confirmed.
    pub last_miss: Option<String>,
}

/// What came of sending the request of a case.
pub struct Probe {
    pub is_hit: bool,
    /// Nothing was sent if the target was down.
    pub sent: Option<Sent>,
}

impl Probe {
    pub fn has_changed_state(&self) -> bool {
        self.sent.as_ref().is_some_and(Sent::has_changed_state)
    }
}

impl<'t, 'a> Trial<'t, 'a> {
    pub fn new(lab: &'t mut Lab<'a>, sighted: &'t Sighted, study: &'t Collector) -> Self {
        Self {
            lab,
            sighted,
            study,
            deadline: Instant::now(),
            comes_sometimes: false,
            last_miss: None,
        }
    }

    /// Gives the next piece of work this much time.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now() + time;
    }

    pub fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// The sighting's request after `setup`, with every header that is sent spelled out.
    pub async fn case(
        &mut self,
        sighting: &Sighting,
        setup: &BTreeSet<usize>,
    ) -> Result<Case, Error> {
        let mut case = sighting.case(setup);
        if !std::mem::replace(&mut case.exact_headers, true) {
            for header in &self.lab.running().await?.live.endpoint.headers {
                for step in case.setup.iter_mut().chain([&mut case.request]) {
                    step.headers.retain(|own| !name_of(own).eq_ignore_ascii_case(header.name()));
                    step.headers.push(format!("{}: {MASK}", header.name()));
                }
            }
        }
        Ok(case)
    }

    pub async fn first_values(&mut self, case: &Case) -> Result<Values, Error> {
        Ok(self.lab.running().await?.replayer.first_values(case))
    }

    /// Sends one step of the setup. Returns nothing if the target is gone after it.
    pub async fn send_setup_step(
        &mut self,
        case: &Case,
        step: &Step,
        values: &mut Values,
    ) -> Result<Option<Sent>, Error> {
        let sent = self.lab.on_target(|replayer| replayer.set_up(case, step, values)).await?.ok();
        self.note(sent.as_ref()).await?;
        Ok(sent.filter(|_| self.lab.is_running()))
    }

    /// Sends the whole setup to the target as it is, and returns the values that it gave.
    pub async fn send_setup(&mut self, case: &Case) -> Result<Option<Values>, Error> {
        let mut values = self.first_values(case).await?;
        for step in &case.setup {
            if self.send_setup_step(case, step, &mut values).await?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(values))
    }

    /// Sends the request of the case once.
    pub async fn probe(&mut self, case: &Case, values: &Values) -> Result<Probe, Error> {
        let is_error_due = !self.sighted.is_bare && case.expect_crash.is_none();
        self.probe_with(case, values, if is_error_due { LONG_PATIENCE } else { SHORT_PATIENCE })
            .await
    }

    async fn probe_with(
        &mut self,
        case: &Case,
        values: &Values,
        patience: Duration,
    ) -> Result<Probe, Error> {
        let sent =
            self.lab.on_target(|replayer| replayer.send(case, &case.request, values)).await?.ok();
        let mut is_hit = false;
        if let Some(sent) = &sent {
            let wanted = Wanted::OfStudy(&self.sighted.defect, self.study);
            let evidence = self.lab.evidence(case, sent, &wanted, patience).await?;
            is_hit = if self.sighted.is_bare {
                evidence == Evidence::NoError && case.seen == Some(sent.status())
            } else {
                evidence == Evidence::SameDefect
            };
            if !is_hit {
                let cause =
                    if evidence == Evidence::OtherDefect { " from another defect" } else { "" };
                self.last_miss = Some(format!("{} got {}{cause}", sent.step, sent.status()));
            }
        }
        self.note(sent.as_ref()).await?;
        Ok(Probe { is_hit, sent })
    }

    async fn note(&mut self, sent: Option<&Sent>) -> Result<(), Error> {
        match sent {
            Some(sent) => self.lab.note(sent).await,
            None => self.lab.close().await,
        }
    }

    /// Probes `count` times, or until the target is gone.
    pub async fn sample(
        &mut self,
        case: &Case,
        values: &Values,
        count: usize,
    ) -> Result<Vec<Probe>, Error> {
        let mut probes = Vec::new();
        while probes.len() < count && self.lab.is_running() {
            probes.push(self.probe(case, values).await?);
        }
        Ok(probes)
    }

    /// Probes once, or until it hits if the defect comes only sometimes.
    async fn probe_fairly(&mut self, case: &Case, values: &Values) -> Result<Probe, Error> {
        let mut probe = self.probe(case, values).await?;
        for _ in 1..MANY_SAMPLES {
            if probe.is_hit || !self.comes_sometimes || !self.lab.is_running() {
                break;
            }
            probe = self.probe(case, values).await?;
        }
        Ok(probe)
    }

    /// Sends the whole case to the target as it is. Returns its values if it shows the defect.
    pub async fn play(&mut self, case: &Case) -> Result<Option<Values>, Error> {
        let Some(values) = self.send_setup(case).await? else { return Ok(None) };
        Ok(self.probe_fairly(case, &values).await?.is_hit.then_some(values))
    }

    /// The case with as little left of its request as still shows the defect. It may rest on what
    /// earlier requests have left on the target, so it has yet to be proved.
    pub async fn shrink_request(&mut self, case: &Case) -> Result<Case, Error> {
        let mut values = self.play(case).await?;
        if values.is_none() {
            self.lab.refresh().await?;
            values = self.play(case).await?;
        }
        let mut shrinker = Shrinker::new(&case.request);
        while let Some(current) = values.as_ref().filter(|_| self.has_time())
            && let Some(request) = shrinker.offer()
        {
            let smaller = Case { request, ..case.clone() };
            let probe = self.probe_fairly(&smaller, current).await?;
            shrinker.tell(smaller.request, probe.is_hit);
            if probe.has_changed_state() || !self.lab.is_running() {
                values = self.send_setup(case).await?;
            }
        }
        let mut best = Case { request: shrinker.best, ..case.clone() };
        // The setup has the same client's habits, such as its `User-Agent`.
        let is_habit = |header: &String| {
            let may_be_needed =
                header.contains(MASK) || name_of(header).eq_ignore_ascii_case("content-type");
            !may_be_needed
                && case.request.headers.contains(header)
                && !best.request.headers.contains(header)
        };
        best.setup.iter_mut().for_each(|step| step.headers.retain(|header| !is_habit(header)));
        best.drop_unused_values();
        Ok(best)
    }

    /// Sends the case to a fresh target. Returns it as it is to be stored, if it shows the defect.
    pub async fn prove(&mut self, case: &Case) -> Result<Option<Case>, Error> {
        self.lab.refresh().await?;
        let Some(values) = self.send_setup(case).await? else { return Ok(None) };
        let mut probes = vec![self.probe_with(case, &values, LONG_PATIENCE).await?];
        if probes[0].is_hit || self.comes_sometimes {
            let count = if self.comes_sometimes { MANY_SAMPLES } else { SAMPLES };
            probes.extend(self.sample(case, &values, count - 1).await?);
        }
        let hits = Vec::from_iter(probes.iter().filter(|it| it.is_hit).flat_map(|it| &it.sent));
        let Some(first) = hits.first() else { return Ok(None) };
        let comes_sometimes =
            is_erratic(&probes) || (self.comes_sometimes && hits.len() < probes.len());
        let sometimes = comes_sometimes.then(|| format!("{} of {}", hits.len(), probes.len()));
        let mut proved = Case { reproduced: true, doubt: None, sometimes, ..case.clone() };
        proved.set_seen(first.status(), &first.answer.response.body);
        Ok(Some(proved))
    }
}

/// A request may use up the state that it needs, or bring it about. That changes its outcome once.
/// One that changes again is a matter of chance.
pub fn is_erratic(probes: &[Probe]) -> bool {
    probes.windows(2).filter(|pair| pair[0].is_hit != pair[1].is_hit).count() > 1
}

fn name_of(header: &str) -> &str {
    header.split(':').next().unwrap_or_default()
}
