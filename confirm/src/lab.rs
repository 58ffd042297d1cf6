//! A target to replay on. It is started when a request needs it, and kept for as long as it serves.

use std::time::Duration;

use tokio::time::timeout;
use wafp_dedupe::Collector;
use wafp_formats::ExchangeError;
use wafp_regress::{Case, Defect, Evidence, Headers, Replayer, Sent};
use wafp_runner::{CancellationToken, Limits, LiveTarget, Runner, Target, TargetOptions};

use crate::Error;
use crate::watch::Watch;

/// How long Docker may take to tell that a target has gone down.
const TIME_TO_DIE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Settings {
    pub limits: Limits,
    /// The user's headers, which go with every request.
    pub headers: Vec<(String, String)>,
    /// How long to wait for each answer.
    pub timeout: Duration,
    pub skip_ssl_verify: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let timeout = Duration::from_secs(30);
        Self { limits: Limits::default(), headers: Vec::new(), timeout, skip_ssl_verify: false }
    }
}

#[must_use = "its containers stay until it is closed"]
pub struct Lab<'a> {
    runner: &'a Runner,
    pub(crate) target: &'a Target,
    settings: Settings,
    cancel: &'a CancellationToken,
    running: Option<Running<'a>>,
    /// How often the target has been started.
    pub starts: usize,
}

pub(crate) struct Running<'a> {
    pub live: LiveTarget<'a>,
    pub replayer: Replayer,
    watch: Watch<'a>,
    /// It has accepted a write, so it is no longer *fresh*.
    is_changed: bool,
}

/// Which defect a request should show.
pub(crate) enum Wanted<'a> {
    /// One of a study on this very build, whose collector gives replays the same ids.
    OfStudy(&'a Defect, &'a Collector),
    /// One of a suite, whose line may have moved since.
    OfSuite(&'a Defect),
}

impl<'a> Lab<'a> {
    pub fn new(
        runner: &'a Runner,
        target: &'a Target,
        settings: Settings,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self { runner, target, settings, cancel, running: None, starts: 0 }
    }

    /// Removes the target. The next request, if there is one, starts it anew.
    pub async fn close(&mut self) -> Result<(), Error> {
        match self.running.take() {
            Some(running) => Ok(running.live.discard().await?),
            None => Ok(()),
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.is_changed)
    }

    /// Sees to it that the next request goes to a fresh target.
    pub(crate) async fn refresh(&mut self) -> Result<(), Error> {
        if self.is_changed() { self.close().await } else { Ok(()) }
    }

    pub(crate) async fn running(&mut self) -> Result<&mut Running<'a>, Error> {
        let running = match self.running.take() {
            Some(running) => running,
            None => self.start().await?,
        };
        Ok(self.running.insert(running))
    }

    async fn start(&mut self) -> Result<Running<'a>, Error> {
        let Settings { limits, headers, timeout, skip_ssl_verify } = self.settings.clone();
        let options = TargetOptions { skip_ssl_verify, ..TargetOptions::default() };
        let live =
            self.runner.start_target(self.target, &options, limits, None, self.cancel).await?;
        self.starts += 1;
        let endpoint = &live.endpoint;
        let own = endpoint.headers.iter().map(|it| (it.name().into(), it.value().into()));
        let host = endpoint.host.clone().map(|host| ("Host".into(), host));
        let headers = Headers { given: headers, of_target: own.chain(host).collect() };
        let (url, verify) = (endpoint.base_url.as_str(), !endpoint.skip_ssl_verify);
        let connect = || {
            let replayer =
                Replayer::new(url, verify, headers, live.prepared_values().clone(), timeout)?;
            Ok((replayer, Watch::new(self.target, live.folder())?))
        };
        match connect() {
            Ok((replayer, watch)) => Ok(Running { live, replayer, watch, is_changed: false }),
            Err(error) => live.discard().await.map_err(Error::from).and(Err(error)),
        }
    }

    /// What `work` gives on the running target, unless the user stops everything first.
    pub(crate) async fn on_target<'s, T, F: Future<Output = T>>(
        &'s mut self,
        work: impl FnOnce(&'s Replayer) -> F,
    ) -> Result<T, Error> {
        let cancel = self.cancel;
        let done = cancel.run_until_cancelled(work(&self.running().await?.replayer)).await;
        Ok(done.ok_or(wafp_runner::Error::Cancelled)?)
    }

    /// Takes note of what a request did to the target, and removes one that is down or hangs.
    pub(crate) async fn note(&mut self, sent: &Sent) -> Result<(), Error> {
        let Some(running) = &mut self.running else { return Ok(()) };
        running.is_changed |= sent.has_changed_state();
        let is_lost = match sent.answer.error {
            None => false,
            Some(ExchangeError::Abandoned) => true,
            Some(_) => timeout(TIME_TO_DIE, running.live.died()).await.is_ok(),
        };
        if is_lost { self.close().await } else { Ok(()) }
    }

    /// What the target says of `sent`, the request of `case`. See [`Watch::defects_of`].
    pub(crate) async fn evidence(
        &mut self,
        case: &Case,
        sent: &Sent,
        wanted: &Wanted<'_>,
        patience: Duration,
    ) -> Result<Evidence, Error> {
        let may_have_crashed = case.expect_crash.is_some() && case.seen == Some(sent.status());
        let Some(running) = self.running.as_mut().filter(|_| sent.has_failed() || may_have_crashed)
        else {
            return Ok(Evidence::NoError);
        };
        let is_wanted = |shown: &wafp_dedupe::Defect| match wanted {
            Wanted::OfStudy(defect, _) => defect.id == shown.id,
            Wanted::OfSuite(defect) => defect.is_same_as(&shown.id, &shown.lasting_id),
        };
        let study = match wanted {
            Wanted::OfStudy(_, study) => study,
            Wanted::OfSuite(_) => &Collector::default(),
        };
        let shown = running.watch.defects_of(sent, study, is_wanted, patience).await?;
        Ok(match &shown[..] {
            [] => Evidence::NoError,
            _ if shown.iter().any(is_wanted) => Evidence::SameDefect,
            _ => Evidence::OtherDefect,
        })
    }
}
