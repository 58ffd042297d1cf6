//! One run: a fuzzer against a target, once.

mod folder;
mod fuzzer_stack;
mod fuzzing;
mod record;
mod rounds;
mod secrets;

use std::path::Path;

use wafp_formats::{AtPath, Metadata, Name, layout};

use folder::FolderClaim;

use crate::docker::{self, Stack};
use crate::runner::unless_cancelled;
use crate::target::{Deployment, TargetEnd};
use crate::{
    Budget, CancellationToken, Endpoint, Error, Fuzzer, Header, Kind, Label, Limits, Progress,
    Runner, Target, TargetOptions,
};

#[derive(Clone, Debug)]
pub struct Run {
    pub fuzzer: Fuzzer,
    pub subject: Subject,
    /// Added to the target's own.
    pub headers: Vec<Header>,
    pub seed: u32,
    pub budget: Budget,
    pub limits: Limits,
    pub label: Option<Label>,
}

/// What is tested.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Started for this run alone.
    Target(Box<Target>, TargetOptions),
    /// Up already, and named by the user.
    Service(Name, Box<Endpoint>),
}

impl Subject {
    pub fn name(&self) -> &Name {
        match self {
            Self::Target(target, _) => target.name(),
            Self::Service(name, _) => name,
        }
    }
}

impl Runner {
    /// Makes the raw run `folder`, which must not hold anything yet. A target that does not get
    /// ready and a fuzzer that crashes are results, and so is whatever fails once the fuzzer has
    /// started. A run that is cancelled before its fuzzer ends leaves no folder. No container is
    /// ever left.
    pub async fn run(
        &self,
        run: &Run,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<Metadata, Error> {
        let has_end = run.budget.seconds.is_some() || run.budget.requests.is_some();
        if run.fuzzer.is_restgym_tool() && !has_end && !run.fuzzer.options.idle {
            return Err(Error::Endless(run.fuzzer.name().clone()));
        }
        let begin = async { Ok((FolderClaim::take(folder)?, record::begin(self, run).await?)) };
        let (claim, mut metadata) = unless_cancelled(cancel, begin).await?;
        let stack = Stack::new(self, Kind::Fuzzer);
        let mut deployment = match &run.subject {
            Subject::Target(target, options) => {
                Some(Deployment::new(self, target, options, Some(claim.path())))
            }
            Subject::Service(..) => None,
        };
        let fuzzing = fuzzing::fuzz(run, &stack, deployment.as_mut(), &claim);
        let mut fuzzed = unless_cancelled(cancel, fuzzing).await;
        let ending = match (&mut deployment, &fuzzed) {
            (Some(deployment), Ok(_) | Err(Error::NotReady(_))) => deployment.stop().await,
            _ => Ok(TargetEnd::default()),
        };
        if let (Some(deployment), Ok(fuzzed)) = (&deployment, &mut fuzzed)
            && let Err(error) = deployment.store_measurements(fuzzed.rounds.started_at).await
        {
            fuzzed.unstored.insert(layout::RAW_COVERAGE.into(), error.to_string());
        }
        let mut removals = vec![stack.remove().await];
        if let Some(deployment) = deployment {
            record::add_target(&mut metadata, &deployment);
            removals.push(deployment.remove().await);
        }
        match fuzzed {
            Ok(mut fuzzed) => {
                let (staging, values) = (claim.path().to_owned(), fuzzed.secrets.clone());
                let masking = tokio::task::spawn_blocking(move || secrets::mask(&staging, &values));
                if let Err(error) = masking.await.at(folder).flatten() {
                    self.tell(Progress::NotMasked { error: &error.into() });
                }
                let ending = ending.unwrap_or_else(|error| {
                    fuzzed.unstored.insert(layout::TARGET_DIR.into(), error.to_string());
                    TargetEnd::default()
                });
                record::add_results(&mut metadata, fuzzed, ending);
            }
            Err(Error::NotReady(reason)) => record::add_failure(&mut metadata, reason),
            Err(error) => return Err(error),
        }
        metadata.record.versions.get_or_insert_default().docker = docker::version().await.ok();
        claim.commit(&serde_json::to_vec_pretty(&metadata).at(folder)?)?;
        for error in removals.iter().filter_map(|removal| removal.as_ref().err()) {
            self.tell(Progress::NotRemoved { error });
        }
        Ok(metadata)
    }
}
