//! A run's `metadata.json`.

use wafp_formats::{
    Builds, Hardware, Login, Metadata, RUNNER_FORMAT, RecordedTargetInfo, RunRecord, Status,
    Versions,
};

use super::fuzzing::{Cut, FuzzingResult};
use super::rounds::{MAX_FALSE_STARTS, seconds_between};
use crate::target::{Deployment, TargetEnd};
use crate::{Error, Run, Runner, Subject};

/// The exit code of a container that got SIGKILL.
const KILLED: i32 = 137;

/// What is known before anything starts. The images are built if they are not there.
pub async fn begin(runner: &Runner, run: &Run) -> Result<Metadata, Error> {
    let mut record = RunRecord {
        runner_format: Some(RUNNER_FORMAT),
        label: run.label.clone().map(|label| label.0),
        seed: Some(run.seed.into()),
        budget: Some(run.budget.recorded()),
        limits: Some(run.limits.recorded()),
        fuzzer_options: Some(run.fuzzer.options.recorded()),
        fuzzer_settings: Some(run.fuzzer.settings()),
        ok_exit_codes: run.fuzzer.ok_exit_codes().map(Into::into),
        versions: Some(Versions {
            wafp: Some(env!("CARGO_PKG_VERSION").into()),
            fuzzer: run.fuzzer.version().map(Into::into),
            ..Versions::default()
        }),
        hardware: Some(hardware()),
        ..RunRecord::default()
    };
    let mut builds = Builds::default();
    if let Subject::Target(target, _) = &run.subject {
        let excluded = Some(target.spec.exclude.clone().unwrap_or_default());
        record.target_info = Some(RecordedTargetInfo { excluded, ..target.info().clone() });
        record.own = target.own().into();
        record.log_pattern = target.log_pattern().map(Into::into);
        builds.target = Some(runner.prepare(&target.entry).await?.build.clone());
    }
    builds.fuzzer = Some(runner.prepare(&run.fuzzer.entry).await?.build.clone());
    record.builds = Some(builds);
    Ok(Metadata {
        fuzzer: run.fuzzer.name().clone(),
        target: run.subject.name().clone(),
        run_id: crate::random_hex(12).into(),
        duration: None,
        started_at: None,
        status: None,
        reader: Some(run.fuzzer.reader().to_string()),
        record,
        other: Default::default(),
    })
}

pub fn add_target(metadata: &mut Metadata, deployment: &Deployment) {
    metadata.run_id = deployment.run_id.clone().into();
    metadata.record.prepared = deployment.prepared_values.clone();
    let images = deployment.containers.iter().map(|it| (it.service().into(), it.image.clone()));
    metadata.record.images.get_or_insert_default().target = images.collect();
}

pub fn add_failure(metadata: &mut Metadata, reason: String) {
    metadata.status = Some(Status::TargetFailed);
    metadata.record.reason = Some(reason);
}

pub fn add_results(metadata: &mut Metadata, fuzzed: FuzzingResult, ending: TargetEnd) {
    let FuzzingResult { rounds, counts, cut, usage, logins, unstored, .. } = fuzzed;
    let (container, state) = (&rounds.container, &rounds.container.state);
    let restarts = metadata.record.budget.as_ref().is_some_and(|it| it.restart == Some(true));
    let end = match &cut {
        // The time may have run out between two rounds.
        Some((at, _)) if restarts || *at < state.finished_at => *at,
        _ => state.finished_at,
    };
    let unreachable = counts.target_down.then(|| "it refused the last connection".to_owned());
    let (status, reason) = match (cut, ending.death.or(unreachable)) {
        (Some((_, Cut::Failure(cause))), _) => (Status::Truncated, Some(cause)),
        (Some((_, Cut::TargetDied(how))), _) | (_, Some(how)) => (Status::TargetDied, Some(how)),
        (Some((_, Cut::Budget)), _) => (Status::Budget, None),
        _ if state.out_of_memory => (Status::Crashed, Some(container.describe_exit())),
        _ if rounds.false_starts == MAX_FALSE_STARTS => {
            (Status::Crashed, Some(format!("it ended at once, {MAX_FALSE_STARTS} times in a row")))
        }
        _ if state.exit_code == KILLED => (Status::Truncated, Some(container.describe_exit())),
        _ => (Status::Complete, None),
    };
    metadata.status = Some(status);
    metadata.started_at = Some(rounds.started_at);
    metadata.duration = Some(seconds_between(rounds.started_at, end));
    let record = &mut metadata.record;
    record.reason = reason;
    record.exit_code = rounds.ended.last().and_then(|round| round.exit_code);
    record.relayed_requests = Some(counts.passed);
    record.events = ending.events;
    record.target_restarts = Some(ending.restarts.into());
    record.images.get_or_insert_default().fuzzer = Some(container.image.clone());
    record.versions.get_or_insert_default().compose = container.compose_version().map(Into::into);
    let login = |(at, error)| Login { time: seconds_between(rounds.started_at, at), error };
    record.logins = logins.into_iter().map(login).collect();
    (record.rounds, record.usage, record.unstored) = (rounds.ended, Some(usage), unstored);
}

fn hardware() -> Hardware {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let field = |text: &str, key: &str| {
        let line = text.lines().find(|line| line.starts_with(key))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    };
    let processors = read("/proc/cpuinfo");
    let memory = field(&read("/proc/meminfo"), "MemTotal");
    let kibibytes = memory.and_then(|text| text.strip_suffix(" kB")?.parse::<u64>().ok());
    Hardware {
        cpu: field(&processors, "model name"),
        cores: Some(processors.lines().filter(|line| line.starts_with("processor")).count() as u64),
        memory: kibibytes.map(|kibibytes| kibibytes << 10),
        architecture: Some(std::env::consts::ARCH.into()),
        kernel: Some(read("/proc/sys/kernel/osrelease").trim().into()),
        ..Hardware::default()
    }
}
