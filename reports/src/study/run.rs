//! What the report keeps of one run.

use std::collections::BTreeMap;

use wafp_dedupe::{RunFindings, Source};
use wafp_formats::{
    FORMAT, FileError, Metadata, Moment, Name, Operation, ProcessedMetadata, ProcessedRun,
    Recorded, RecordedTargetInfo, RunFolder, Status, Text, Traffic,
};

use crate::comparison::LeftOut;
use crate::timeline::Timeline;

pub struct Run {
    pub name: String,
    pub fuzzer: Name,
    pub target: Name,
    pub iteration: Option<u64>,
    pub status: Status,
    pub left_out: Option<LeftOut>,
    pub problems: Vec<String>,
    pub duration: Option<f64>,
    pub budget: Budget,
    pub requests: Option<u64>,
    pub failures: Option<u64>,
    pub reports: Option<u64>,
    /// By kind of failure.
    pub kinds: BTreeMap<Text, KindCount>,
    pub target_info: Option<RecordedTargetInfo>,
    pub traffic: Option<Reach>,
    pub findings: RunFindings,
    /// In order of defect.
    pub finds: Vec<Find>,
    tested: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub seconds: Option<f64>,
    pub requests: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct KindCount {
    pub reports: u64,
    pub failures: u64,
}

/// What a run's recorded requests reached.
pub struct Reach {
    pub requests: u64,
    pub accepted: u64,
    /// How many the schema has.
    pub operations: usize,
    /// The first such answer of each operation that gave one. Unknown without a schema.
    pub reached_2xx: Option<Vec<Moment>>,
    pub reached_5xx: Option<Vec<Moment>>,
    /// Only the requests' times are left in it.
    pub clock: Recorded,
}

/// A run's occurrences of one defect.
pub struct Find {
    pub defect: usize,
    pub is_bare: bool,
    pub occurrences: usize,
    pub first: Option<f64>,
}

impl Run {
    pub fn new(name: &str, run: ProcessedRun) -> Self {
        let mut kinds: BTreeMap<Text, KindCount> = BTreeMap::new();
        for failure in run.cases.iter().filter_map(|case| case.failure()) {
            kinds.entry(failure.kind.clone()).or_default().failures += 1;
        }
        for (kind, count) in run.reports.iter().flat_map(|report| report.counts()) {
            let reports = &mut kinds.entry(kind.into()).or_default().reports;
            *reports = reports.saturating_add(count);
        }
        let status = run.metadata.status();
        let ProcessedMetadata {
            raw, iteration, requests, failures, reports, tested, problems, ..
        } = run.metadata;
        let budget = raw.record.budget.unwrap_or_default();
        Self {
            name: name.into(),
            target_info: raw.record.target_info,
            fuzzer: raw.fuzzer,
            target: raw.target,
            duration: raw.duration,
            budget: Budget { seconds: budget.seconds, requests: budget.requests },
            traffic: run.traffic.and_then(Reach::new),
            tested: tested == Some(true),
            left_out: None,
            findings: RunFindings::default(),
            finds: Vec::new(),
            iteration,
            status,
            problems,
            requests,
            failures,
            reports,
            kinds,
        }
    }

    /// Takes in what joining all runs has shown, and decides whether this one counts.
    pub fn learn(&mut self, findings: RunFindings, exclude_crashed: bool) {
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
        let mut finds = BTreeMap::new();
        for seen in &findings.occurrences {
            let (defect, is_bare) = (seen.defect, seen.source == Source::Response);
            let find = finds.entry(defect).or_insert(Find {
                defect,
                is_bare,
                occurrences: 0,
                first: None,
            });
            find.is_bare &= is_bare;
            find.occurrences += 1;
            find.first = find.first.into_iter().chain(seen.time).reduce(f64::min);
        }
        self.finds = finds.into_values().collect();
        self.findings = findings;
    }

    /// Its finds, without the bare answers.
    pub fn defects(&self) -> impl Iterator<Item = &Find> {
        self.finds.iter().filter(|find| !find.is_bare)
    }

    pub fn last_find(&self) -> Option<f64> {
        let reached =
            self.traffic.iter().flat_map(|t| [&t.reached_2xx, &t.reached_5xx]).flatten().flatten();
        self.finds
            .iter()
            .filter_map(|find| find.first)
            .chain(reached.map(|moment| moment.time))
            .reduce(f64::max)
    }

    /// Whether its count of defects is a measurement, rather than a lack of one.
    pub fn shows_defects(&self) -> bool {
        self.findings.refusal.is_none()
            && !matches!(self.status, Status::Unreadable | Status::TargetFailed)
    }

    /// Whether anything tells which answers it got.
    pub fn shows_answers(&self) -> bool {
        // Having found some must not decide this, or only the runs with 0 would leave the mean.
        let is_told = self.failures.is_some() || self.reports.is_some() || self.traffic.is_some();
        is_told && self.shows_defects()
    }
}

impl Reach {
    fn new(traffic: Traffic) -> Option<Self> {
        let (operations, recorded) = (traffic.operations, traffic.recorded?);
        let reached = |first: fn(&Operation) -> Option<Moment>| {
            (!operations.is_empty()).then(|| operations.iter().filter_map(first).collect())
        };
        Some(Self {
            requests: recorded.requests(),
            accepted: recorded.answers(u64::MAX).accepted,
            operations: operations.len(),
            reached_2xx: reached(|operation| operation.first_2xx),
            reached_5xx: reached(|operation| operation.first_5xx),
            clock: Recorded { gaps_ms: recorded.gaps_ms, ..Recorded::default() },
        })
    }
}

pub fn timeline(moments: &[Moment]) -> Option<Timeline> {
    Timeline::new(moments.iter().map(|moment| Some(moment.time)))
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
    let (cases, reports, events, log_failures, other_errors) = Default::default();
    ProcessedRun {
        metadata,
        cases,
        reports,
        events,
        log_failures,
        other_errors,
        traffic: None,
        metrics: Default::default(),
        coverage: None,
    }
}
