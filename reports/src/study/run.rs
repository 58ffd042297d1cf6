//! What the report keeps of one run.

use std::collections::BTreeMap;

use wafp_dedupe::RunFindings;
use wafp_formats::{
    Answers, FORMAT, FileError, Metadata, Moment, Name, Operation, ProcessedMetadata, ProcessedRun,
    Recorded, RecordedTargetInfo, RunFolder, ShutOut, ShutOutCause, ShutOutWatch, Status, Tally,
    Text, Traffic, Usages, UserMetrics,
};

use super::kinds::{self, KindCount};
use super::occurrences::Find;
use super::setup::Conditions;
use crate::coverage::{RunCoverage, Sources};
use crate::evaluation::{LeftOut, RunInfo};

pub struct StudyRun {
    pub name: String,
    pub fuzzer: Name,
    pub target: Name,
    pub iteration: Option<u64>,
    pub status: Status,
    pub left_out: Option<LeftOut>,
    pub problems: Vec<String>,
    /// An earlier release processed it, and kept fewer facts about its errors.
    pub is_of_format_1: bool,
    pub duration: Option<f64>,
    pub budget: Budget,
    pub conditions: Conditions,
    pub requests: Option<u64>,
    pub failures: Option<u64>,
    pub reports: Option<u64>,
    /// How often the fuzzer was started.
    pub rounds: Option<u64>,
    pub usage: Option<Usages>,
    /// By kind of failure.
    pub kinds: BTreeMap<Text, KindCount>,
    pub target_info: Option<RecordedTargetInfo>,
    pub traffic: Option<TrafficReach>,
    pub shut_out: Option<ShutOut>,
    /// The number of requests at which the fuzzers on its target are compared.
    pub equal_requests: Option<u64>,
    pub coverage: Option<RunCoverage>,
    pub metrics: UserMetrics,
    /// Its occurrences have moved into the study's frame.
    pub findings: RunFindings,
    /// In order of defect.
    pub finds: Vec<Find>,
    tested: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub seconds: Option<f64>,
    pub requests: Option<u64>,
    /// Whether a fuzzer that ended early was started again.
    pub restart: bool,
}

/// What a run's recorded requests reached.
pub struct TrafficReach {
    pub requests: u64,
    pub answers: Answers,
    /// Those of the schema.
    pub operations: Vec<Operation>,
    /// The first such answer of each operation that gave one. Unknown without a schema.
    pub reached_2xx: Option<Vec<Moment>>,
    pub reached_5xx: Option<Vec<Moment>>,
    /// Only the requests' times are left in it.
    pub clock: Recorded,
}

impl StudyRun {
    pub fn new(name: &str, run: ProcessedRun, sources: &Sources) -> Self {
        let (kinds, shut_out) = (kinds::of_run(&run), shut_out(&run));
        let (status, is_of_format_1) = (run.metadata.status(), run.metadata.format == Some(1));
        let ProcessedMetadata {
            raw, iteration, requests, failures, reports, tested, problems, ..
        } = run.metadata;
        let conditions = Conditions::new(&raw.record);
        let budget = raw.record.budget.unwrap_or_default();
        Self {
            name: name.into(),
            conditions,
            target_info: raw.record.target_info,
            fuzzer: raw.fuzzer,
            target: raw.target,
            duration: raw.duration,
            budget: Budget {
                seconds: budget.seconds,
                requests: budget.requests,
                restart: budget.restart == Some(true),
            },
            rounds: Some(raw.record.rounds.len() as u64).filter(|rounds| *rounds > 0),
            usage: raw.record.usage,
            traffic: run.traffic.and_then(TrafficReach::new),
            shut_out,
            equal_requests: None,
            coverage: run.coverage.map(|coverage| sources.keep(coverage)),
            metrics: run.metrics,
            tested: tested == Some(true),
            left_out: None,
            findings: RunFindings::default(),
            finds: Vec::new(),
            iteration,
            status,
            problems,
            is_of_format_1,
            requests,
            failures,
            reports,
            kinds,
        }
    }

    /// Stores the defects that comparing all runs has found in this one, and decides whether the
    /// run counts.
    pub fn set_findings(&mut self, findings: RunFindings, exclude_crashed: bool) {
        let other = |reason: &str| Some(LeftOut::Other(reason.into()));
        self.left_out = match self.status {
            Status::Crashed if exclude_crashed || !self.tested => Some(LeftOut::Crashed),
            Status::Crashed if self.traffic.as_ref().is_some_and(|t| t.requests == 0) => {
                Some(LeftOut::Crashed)
            }
            Status::TargetFailed => Some(LeftOut::TargetFailed),
            Status::Truncated => other("its output breaks off"),
            Status::Unreadable => other("it could not be read"),
            _ => findings.refusal.and_then(|refusal| other(&refusal.to_string())),
        };
        self.findings = findings;
    }

    /// Its finds, without the bare answers.
    pub fn defects(&self) -> impl Iterator<Item = &Find> {
        self.finds.iter().filter(|find| !find.is_bare)
    }

    pub fn reached_2xx(&self) -> Option<&[Moment]> {
        self.traffic.as_ref()?.reached_2xx.as_deref()
    }

    pub fn reached_5xx(&self) -> Option<&[Moment]> {
        self.traffic.as_ref()?.reached_5xx.as_deref()
    }

    pub fn lines(&self) -> Option<Tally> {
        Some(self.coverage.as_ref()?.lines)
    }

    pub fn branches(&self) -> Option<Tally> {
        self.coverage.as_ref()?.branches
    }

    /// Its duration, or its time budget if it used that up. By how many milliseconds a stop comes
    /// early or late says nothing about the fuzzer.
    pub fn time_used(&self) -> Option<f64> {
        let duration = self.duration?;
        let is_used_up = |budget: &f64| budget - duration <= (budget / 20.0).min(1.0);
        Some(self.budget.seconds.filter(is_used_up).unwrap_or(duration))
    }

    pub fn info(&self) -> RunInfo {
        let times = [self.budget.seconds.or(self.duration), self.last_find()];
        RunInfo {
            name: self.name.clone(),
            target: self.target.clone(),
            fuzzer: self.fuzzer.clone(),
            left_out: self.left_out.clone(),
            seconds: times.into_iter().flatten().reduce(f64::max),
        }
    }

    fn last_find(&self) -> Option<f64> {
        let reached =
            self.traffic.iter().flat_map(|t| [&t.reached_2xx, &t.reached_5xx]).flatten().flatten();
        self.finds
            .iter()
            .filter_map(|find| find.first)
            .chain(reached.map(|moment| moment.time))
            .reduce(f64::max)
    }

    /// Whether the run has evidence of defects at all. If it has none, its count is unknown and not
    /// 0.
    pub fn shows_defects(&self) -> bool {
        self.findings.refusal.is_none()
            && !matches!(self.status, Status::Unreadable | Status::TargetFailed)
    }

    /// Whether anything tells which answers it got.
    pub fn shows_answers(&self) -> bool {
        // This must not depend on whether the run found any 5xx, or only the runs with 0 would be
        // left out of the mean.
        let is_told = self.failures.is_some() || self.reports.is_some() || self.traffic.is_some();
        is_told && self.shows_defects()
    }
}

impl TrafficReach {
    fn new(traffic: Traffic) -> Option<Self> {
        let (operations, recorded) = (traffic.operations, traffic.recorded?);
        let reached = |first: fn(&Operation) -> Option<Moment>| {
            (!operations.is_empty()).then(|| operations.iter().filter_map(first).collect())
        };
        Some(Self {
            requests: recorded.requests(),
            answers: recorded.answers(u64::MAX),
            reached_2xx: reached(|operation| operation.first_2xx),
            reached_5xx: reached(|operation| operation.first_5xx),
            clock: Recorded { gaps_ms: recorded.gaps_ms, ..Recorded::default() },
            operations,
        })
    }
}

fn shut_out(run: &ProcessedRun) -> Option<ShutOut> {
    let recorded = run.traffic.as_ref()?.recorded.as_ref()?;
    // An earlier release kept only the class of each status, which is enough to tell a hang.
    let of_class = |class| if class == Answers::class(None) { 0 } else { 200 };
    let (mut watch, mut last) = (ShutOutWatch::default(), 0.0);
    for (place, (time, class)) in recorded.times().zip(recorded.classes.bytes()).enumerate() {
        let status = recorded.statuses.get(place).copied().unwrap_or_else(|| of_class(class));
        watch.add(time, recorded.request_lines.get(place).map_or("", |line| line), status);
        last = time;
    }
    // The runner logs in again when working credentials are refused. If that failed, it knows.
    let lost_login = || {
        let login = run.metadata.raw.record.logins.last().filter(|login| login.error.is_some())?;
        let request = recorded.times().take_while(|time| *time <= login.time).count() as u64;
        Some(ShutOut { cause: ShutOutCause::LoginFailed, request, time: login.time })
    };
    watch.shut_out(run.metadata.raw.duration.unwrap_or(last)).or_else(lost_login)
}

/// Stands in for a run whose files could not be read, so that the report still names it.
pub fn unreadable(folder: &RunFolder, error: &FileError) -> ProcessedRun {
    let file = error.path.strip_prefix(&folder.path).unwrap_or(&error.path);
    let metadata = ProcessedMetadata {
        raw: Metadata { status: Some(Status::Unreadable), ..folder.metadata.clone() },
        format: Some(FORMAT),
        iteration: folder.iteration,
        requests: None,
        failures: None,
        reports: None,
        tested: None,
        processed_files: Vec::new(),
        problems: vec![format!("{}: {}", file.display(), error.cause)],
    };
    ProcessedRun {
        metadata,
        cases: Default::default(),
        reports: Default::default(),
        events: Default::default(),
        log_failures: Default::default(),
        other_errors: Default::default(),
        traffic: None,
        metrics: Default::default(),
        coverage: None,
    }
}
