//! A run's `metadata.json`.

use serde_json::{Value, json};
use wafp_formats::{Metadata, Status};

use super::fuzzing::{Cut, Fuzzed};
use crate::docker::Prepared;
use crate::target::{Ending, Stage};
use crate::{Run, Subject};

/// The version of the keys that the runner adds.
const RUNNER_FORMAT: u32 = 1;
/// The exit code of a container that got SIGKILL.
const KILLED: i32 = 137;

pub struct Record {
    metadata: Metadata,
    other: Value,
}

impl Record {
    pub fn new(run: &Run, stage: Option<&Stage>) -> Self {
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
            other: Default::default(),
        };
        let mut other = json!({
            "runner_format": RUNNER_FORMAT,
            "exit_code": null,
            "seed": run.seed,
            "budget": run.budget,
            "limits": run.limits,
            "fuzzer_options": run.fuzzer.options,
            "fuzzer_settings": run.fuzzer.settings(),
            "versions": {
                "wafp": env!("CARGO_PKG_VERSION"),
                "fuzzer": run.fuzzer.version(),
            },
            "hardware": hardware(),
        });
        if let Subject::Target(target, _) = &run.subject {
            other["target_info"] = json!(target.info());
        }
        for container in stage.iter().flat_map(|stage| &stage.containers) {
            other["images"]["target"][container.service()] = json!(container.image);
        }
        Self { metadata, other }
    }

    pub fn add_build(&mut self, prepared: &Prepared) {
        self.other["builds"][prepared.entry.kind.to_string()] = json!(prepared.build);
    }

    pub fn add_failure(&mut self, reason: String) {
        self.metadata.status = Some(Status::TargetFailed);
        self.other["reason"] = reason.into();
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
        let other = &mut self.other;
        if let Some(reason) = reason {
            other["reason"] = reason.into();
        }
        other["exit_code"] = state.exit_code.into();
        other["relayed_requests"] = counts.passed.into();
        other["events"] = json!(ending.events);
        other["target_restarts"] = ending.restarts.into();
        other["images"]["fuzzer"] = json!(container.image);
        other["versions"]["compose"] = json!(container.compose_version());
    }

    pub fn finish(mut self, docker_version: Option<String>) -> Metadata {
        self.other["versions"]["docker"] = docker_version.into();
        if let Value::Object(other) = self.other {
            self.metadata.other = other;
        }
        self.metadata
    }
}

fn hardware() -> Value {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let field = |text: &str, key: &str| {
        let line = text.lines().find(|line| line.starts_with(key))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    };
    let processors = read("/proc/cpuinfo");
    let memory = field(&read("/proc/meminfo"), "MemTotal");
    let kibibytes = memory.and_then(|text| text.strip_suffix(" kB")?.parse::<u64>().ok());
    json!({
        "cpu": field(&processors, "model name"),
        "cores": processors.lines().filter(|line| line.starts_with("processor")).count(),
        "memory": kibibytes.map(|kibibytes| kibibytes << 10),
        "architecture": std::env::consts::ARCH,
        "kernel": read("/proc/sys/kernel/osrelease").trim(),
    })
}
