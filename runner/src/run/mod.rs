//! One run: a fuzzer against a target, once.

mod folder;
mod fuzzing;
mod gate;
mod record;
mod site;
mod start;

use std::path::Path;

use tokio::sync::Semaphore;
use wafp_formats::{AtPath, Metadata, Name, atomic, layout};

use folder::Claim;
use fuzzing::Fuzzed;
use record::Record;

use crate::docker::{self, Container, Stack};
use crate::runner::unless_cancelled;
use crate::target::{Ending, Stage};
use crate::{
    Budget, CancellationToken, Endpoint, Error, Fuzzer, Header, Kind, Limits, Progress, Runner,
    Target, TargetOptions,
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

/// Lets a run start up while the one before it is cleared away, but neither while the other fuzzes.
pub(crate) struct Slots {
    /// Held from a run's start until its fuzzer ends.
    start: Semaphore,
    /// Held from its fuzzer's start until the run ends.
    fuzz: Semaphore,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { start: Semaphore::new(count), fuzz: Semaphore::new(count) }
    }
}

impl Runner {
    /// Makes the raw run `folder`, which must not hold anything yet. A target that does not get
    /// ready and a fuzzer that crashes are results. After an error, [`Error::Cancelled`] included,
    /// there is no folder. Either way no container is left.
    pub async fn run(
        &self,
        run: &Run,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<Metadata, Error> {
        self.run_in(&Slots::new(1), run, folder, cancel).await
    }

    pub(crate) async fn run_in(
        &self,
        slots: &Slots,
        run: &Run,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<Metadata, Error> {
        let starting = unless_cancelled(cancel, async { Ok(slots.start.acquire().await) }).await?;
        let claim = Claim::take(folder)?;
        let (folder, stack) = (claim.path(), Stack::new(self, Kind::Fuzzer));
        let mut stage = match &run.subject {
            Subject::Target(target, options) => {
                Some(Stage::new(self, target, options, Some(folder)))
            }
            Subject::Service(..) => None,
        };
        let mut _fuzzing = None;
        let turn = async { _fuzzing = Some(slots.fuzz.acquire().await) };
        let fuzzed = start::fuzz(run, &stack, stage.as_mut(), folder, turn);
        let fuzzed = unless_cancelled(cancel, fuzzed).await;
        drop(starting);
        let mut record = Record::new(run, stage.as_ref());

        // The two sides end side by side.
        let end_fuzzer = async {
            let collected = match &fuzzed {
                Ok(fuzzed) => Some(unless_cancelled(cancel, collect(&stack, fuzzed, folder)).await),
                Err(_) => None,
            };
            (collected, stack.remove().await)
        };
        let end_target = async {
            let Some(mut stage) = stage else { return (Ok(Ending::default()), Ok(())) };
            let ending = match &fuzzed {
                Ok(fuzzed) => unless_cancelled(cancel, stop(&mut stage, fuzzed)).await,
                Err(Error::NotReady(_)) => unless_cancelled(cancel, stage.stop(None)).await,
                Err(_) => Ok(Ending::default()),
            };
            (ending, stage.remove().await)
        };
        let ((collected, fuzzer_removed), (ending, target_removed), version) =
            tokio::join!(end_fuzzer, end_target, docker::version());
        match fuzzed {
            Ok(fuzzed) => {
                let container = collected.expect("what fuzzed is collected")?;
                record.add_results(Fuzzed { container, ..fuzzed }, ending?);
                record.add_build(&*self.prepare(&run.fuzzer.entry).await?);
                if let Subject::Target(target, _) = &run.subject {
                    record.add_build(&*self.prepare(&target.entry).await?);
                }
            }
            Err(Error::NotReady(reason)) => {
                // A fuzzer that was held has an empty log by now.
                std::fs::remove_file(folder.join(layout::STDOUT)).ok();
                record.add_failure(ending.and(Ok(reason))?);
            }
            Err(error) => return Err(error),
        }
        let (metadata, path) = (record.finish(version.ok()), folder.join(layout::METADATA));
        atomic::write(&path, serde_json::to_vec_pretty(&metadata).at(&path)?)?;
        claim.commit()?;
        for error in [fuzzer_removed, target_removed].iter().filter_map(|it| it.as_ref().err()) {
            self.tell(Progress::NotRemoved { error });
        }
        Ok(metadata)
    }
}

/// Returns the container as it ended. No request at all is believed only if one could have come.
async fn collect(stack: &Stack<'_>, fuzzed: &Fuzzed, folder: &Path) -> Result<Container, Error> {
    let container = fuzzed.container.ended().await?;
    if fuzzed.counts.passed == 0 {
        stack.probe(Kind::Fuzzer).await?;
    }
    fuzzing::collect(&container, folder).await?;
    Ok(container)
}

/// No event at all is believed only if one could have come.
async fn stop(stage: &mut Stage<'_>, fuzzed: &Fuzzed) -> Result<Ending, Error> {
    let ending = stage.stop(Some(fuzzed.counts)).await?;
    if ending.events.is_some_and(|events| events.stored == 0) {
        stage.stack.probe(Kind::Target).await?;
    }
    Ok(ending)
}
