//! One turn of a repository: replay what is known, make one run, and take in what it found.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use wafp_confirm::Lab;
use wafp_formats::{Metadata, Status};
use wafp_runner::{CancellationToken, Run, Runner, Settings, Subject, Target, TargetOptions};

use crate::git::Commit;
use crate::repo::{Activity, Repo};
use crate::{Error, Event, intake, replay};

pub struct Turn<'a> {
    pub repo: &'a Arc<Repo>,
    pub commit: &'a Commit,
    /// Ends the turn.
    pub cancel: CancellationToken,
    /// Cancelled along with `cancel`, and also by a newer commit.
    pub outdated: CancellationToken,
}

impl Turn<'_> {
    pub async fn take(&self) -> Result<(), Error> {
        let (repo, config) = (self.repo, &self.repo.config);
        repo.status().activity = Activity::Building;
        intake::take_in(repo).await?;
        let folder = repo.git.check_out(self.commit, &config.project_root).await?;
        // The images are this commit's alone, so that removing them hits no study and leaves none.
        let mark = format!("{} {}", repo.store.folder.display(), self.commit.short());
        let target = Target::from_folder(&folder, &config.key.as_str().into())?;
        let target = target.with_image_mark(mark);
        let told = repo.clone();
        let runner =
            Runner::connect(Settings::default(), move |it| told.tell(Event::Runner(it))).await?;
        self.build(&runner, &target).await?;
        replay::known_defects(repo, self.commit, self.lab(&runner, &target, &self.outdated))
            .await?;
        let fuzzed = self.fuzz(&runner, &target).await;
        intake::take_in(repo).await?;
        // A new defect's cases can be proved only at the commit that has it, so a push waits.
        let lab = self.lab(&runner, &target, &self.cancel);
        fuzzed.and(replay::new_defects(repo, self.commit, lab).await)
    }

    fn lab<'l>(
        &self,
        runner: &'l Runner,
        target: &'l Target,
        cancel: &'l CancellationToken,
    ) -> Lab<'l> {
        let settings =
            wafp_confirm::Settings { limits: self.repo.config.limits, ..Default::default() };
        Lab::new(runner, target, settings, cancel)
    }

    /// Earlier commits' images go only now, since their layers speed up the build.
    async fn build(&self, runner: &Runner, target: &Target) -> Result<(), Error> {
        let images = runner.built_images(target, &self.outdated).await?;
        let old = self.repo.state().images.clone();
        for image in old.iter().filter(|image| !images.contains(image)) {
            // The user may have removed it, or may be running it.
            runner.remove_image(image).await.ok();
        }
        if images != old {
            self.repo.update(|state| state.images = images)?;
        }
        Ok(())
    }

    async fn fuzz(&self, runner: &Runner, target: &Target) -> Result<(), Error> {
        let (repo, config) = (self.repo, &self.repo.config);
        let iteration = repo.update(|state| {
            state.unread = Some(self.commit.clone());
            state.iterations += 1;
            state.iterations
        })?;
        let fuzzer = &config.fuzzers[(iteration - 1) as usize % config.fuzzers.len()];
        let folder = repo.store.run(self.commit, fuzzer.name(), &config.key, iteration);
        repo.status().activity =
            Activity::Fuzzing { fuzzer: fuzzer.name().clone(), iteration, since: Timestamp::now() };
        let run = Run {
            fuzzer: fuzzer.clone(),
            subject: Subject::Target(target.clone().into(), TargetOptions::default()),
            headers: Vec::new(),
            seed: iteration as u32,
            budget: config.budget,
            limits: config.limits,
            label: None,
        };
        let metadata = runner.run(&run, &folder, &self.outdated).await?;
        repo.tell(Event::Stored { folder: &folder, metadata: &metadata });
        judge(&folder, &metadata)
    }
}

/// Fails for a run that should not be repeated at once.
fn judge(folder: &Path, metadata: &Metadata) -> Result<(), Error> {
    let reason = metadata.record.reason.as_deref().unwrap_or("no cause known");
    let is_idle = metadata.record.relayed_requests == Some(0);
    let cause = match metadata.status {
        Some(Status::TargetFailed) => {
            format!("the target did not get ready ({reason}); see target/stdout.txt")
        }
        Some(Status::TargetDied) => {
            format!("the target went down under the fuzzer ({reason}); see target/stdout.txt")
        }
        Some(Status::Crashed | Status::Truncated) => format!("the fuzzer was killed ({reason})"),
        _ if is_idle => "the fuzzer made no request; see fuzzer/stdout.txt".into(),
        _ => return Ok(()),
    };
    Err(Error::PoorRun { folder: folder.into(), cause })
}
