//! The kinds of failure that the fuzzers saw and reported.

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{ProcessedRun, Text};

use super::StudyRun;
use crate::frames::Frame;

#[derive(Clone, Copy, Default)]
pub struct KindCount {
    pub reports: u64,
    pub failures: u64,
}

pub fn of_run(run: &ProcessedRun) -> BTreeMap<Text, KindCount> {
    let mut kinds: BTreeMap<Text, KindCount> = BTreeMap::new();
    for failure in run.cases.iter().filter_map(|case| case.failure()) {
        kinds.entry(failure.kind.clone()).or_default().failures += 1;
    }
    for (kind, count) in run.reports.iter().flat_map(|report| report.counts()) {
        let reports = &mut kinds.entry(kind.into()).or_default().reports;
        *reports = reports.saturating_add(count);
    }
    kinds
}

pub struct Kinds {
    /// In order. The index is the id.
    pub names: Vec<Text>,
    /// `run`, `kind`, `failures` and `reports`.
    pub counts: Frame,
}

impl Kinds {
    pub fn new(runs: &[StudyRun]) -> Self {
        struct Row<'a> {
            run: usize,
            kind: &'a Text,
            count: KindCount,
        }
        let mut rows = Vec::new();
        for (id, run) in runs.iter().enumerate() {
            rows.extend(run.kinds.iter().map(|(kind, count)| Row { run: id, kind, count: *count }));
        }
        let names: BTreeSet<&Text> = rows.iter().map(|row| row.kind).collect();
        let names: Vec<Text> = names.into_iter().cloned().collect();
        let counts = Frame::of(&rows)
            .id("run", |row| row.run)
            .id("kind", |row| names.partition_point(|name| name < row.kind))
            .count("failures", |row| runs[row.run].failures.map(|_| row.count.failures))
            .count("reports", |row| runs[row.run].reports.map(|_| row.count.reports))
            .finish();
        Self { names, counts }
    }
}
