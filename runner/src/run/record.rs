//! A run's `metadata.json`.

use wafp_formats::{
    EventCounts, Hardware, Metadata, RUNNER_FORMAT, RecordedTargetInfo, RunRecord, Status, Versions,
};

use super::fuzzing::{Cut, Fuzzed};
use crate::docker::Prepared;
use crate::target::{Ending, Stage};
use crate::{Kind, Run, Subject, TargetInfo};

/// The exit code of a container that got SIGKILL.
const KILLED: i32 = 137;

pub struct Record {
    metadata: Metadata,
}

impl Record {
    pub fn new(run: &Run, stage: Option<&Stage>) -> Self {
        let mut record = RunRecord {
            runner_format: Some(RUNNER_FORMAT),
            seed: Some(run.seed.into()),
            budget: Some(run.budget.recorded()),
            limits: Some(run.limits.recorded()),
            fuzzer_options: Some(run.fuzzer.options.recorded()),
            fuzzer_settings: Some(run.fuzzer.settings()),
            versions: Some(Versions {
                wafp: Some(env!("CARGO_PKG_VERSION").into()),
                fuzzer: run.fuzzer.version().map(Into::into),
                ..Versions::default()
            }),
            hardware: Some(hardware()),
            ..RunRecord::default()
        };
        if let Subject::Target(target, _) = &run.subject {
            record.target_info = Some(target_info(target.info().clone()));
        }
        for container in stage.iter().flat_map(|stage| &stage.containers) {
            let images = record.images.get_or_insert_default();
            images.target.insert(container.service().into(), container.image.clone());
        }
        let metadata = Metadata {
            fuzzer: run.fuzzer.name().clone(),
            target: run.subject.name().clone(),
            run_id: stage
                .map_or_else(|| crate::random_hex(12), |stage| stage.run_id.clone())
                .into(),
            duration: None,
            started_at: None,
            status: None,
            reader: Some(run.fuzzer.reader().to_string()),
            record,
            other: Default::default(),
        };
        Self { metadata }
    }

    pub fn add_build(&mut self, prepared: &Prepared) {
        let builds = self.metadata.record.builds.get_or_insert_default();
        let build = Some(prepared.build.clone());
        match prepared.entry.kind {
            Kind::Fuzzer => builds.fuzzer = build,
            Kind::Target => builds.target = build,
        }
    }

    pub fn add_failure(&mut self, reason: String) {
        self.metadata.status = Some(Status::TargetFailed);
        self.metadata.record.reason = Some(reason);
    }

    pub fn add_results(&mut self, fuzzed: Fuzzed, ending: Ending) {
        let Fuzzed { container, started_at, counts, cut } = fuzzed;
        let state = &container.state;
        let end = cut.as_ref().map_or(state.finished_at, |(at, _)| state.finished_at.min(*at));
        let milliseconds = end.duration_since(started_at).as_millis().max(0);
        let unreachable = counts.target_down.then(|| "it refused the last connection".to_owned());
        let (status, reason) = match (cut, ending.death.or(unreachable)) {
            (Some((_, Cut::TargetDied(how))), _) | (_, Some(how)) => {
                (Status::TargetDied, Some(how))
            }
            (Some((_, Cut::Budget)), _) => (Status::Budget, None),
            _ if state.out_of_memory => (Status::Crashed, Some(container.obituary())),
            _ if state.exit_code == KILLED => (Status::Truncated, Some(container.obituary())),
            _ => (Status::Complete, None),
        };
        self.metadata.status = Some(status);
        self.metadata.started_at = Some(started_at);
        self.metadata.duration = Some(milliseconds as f64 / 1000.0);
        let record = &mut self.metadata.record;
        record.reason = reason;
        record.exit_code = Some(state.exit_code);
        record.relayed_requests = Some(counts.passed);
        record.events = ending.events.map(|tally| EventCounts {
            stored: Some(tally.stored),
            lost: Some(tally.lost),
            ..EventCounts::default()
        });
        record.target_restarts = Some(ending.restarts.into());
        record.images.get_or_insert_default().fuzzer = Some(container.image.clone());
        record.versions.get_or_insert_default().compose =
            container.compose_version().map(Into::into);
    }

    pub fn finish(mut self, docker_version: Option<String>) -> Metadata {
        self.metadata.record.versions.get_or_insert_default().docker = docker_version;
        self.metadata
    }
}

fn target_info(info: TargetInfo) -> RecordedTargetInfo {
    RecordedTargetInfo {
        language: info.language,
        framework: info.framework,
        schema_version: info.schema_version,
        schema_origin: info.schema_origin,
        validates_input: info.validates_input,
        ..RecordedTargetInfo::default()
    }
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
