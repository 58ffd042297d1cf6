//! The runs of an evaluation, with their defects and every metric.

mod copies;
mod hits;
mod metrics;
mod run;

use std::collections::BTreeMap;

pub use hits::{DefectHits, Hits, sole_finder};
pub use metrics::columns;
use rayon::prelude::*;
pub use run::Run;
use wafp_dedupe::{Collector, Defect, Findings, Service, Source};
use wafp_formats::{FileError, ProcessedRun, Request, RunFolder, mask_secrets};

use crate::comparison::{Comparison, Grid};
use crate::timeline::{Timeline, Timelines};
use crate::{Error, Options};

pub struct Study {
    /// In order of name.
    pub runs: Vec<Run>,
    pub grid: Grid,
    pub defects: Vec<Defect>,
    /// By defect: `D1`, or `B1` for a bare answer. Unlike ids they hold only within one report.
    pub labels: Vec<String>,
    pub ignored: Vec<Defect>,
    pub services: Vec<Service>,
    /// The first is of defects.
    pub comparisons: Vec<Comparison>,
    pub baseline: usize,
    /// By target.
    pub hits: Vec<Vec<DefectHits>>,
    /// By target: the number of requests at which its fuzzers are compared.
    pub equal_requests: Vec<Option<u64>>,
    pub defects_over_time: Timelines,
    pub reached_2xx: Timelines,
    pub reached_5xx: Timelines,
    /// What a reader should know about the input.
    pub remarks: Vec<String>,
}

impl Study {
    pub fn read(
        folders: &[RunFolder],
        read: &(dyn Fn(&RunFolder) -> Result<ProcessedRun, FileError> + Sync),
        options: &Options,
    ) -> Result<Self, Error> {
        let (folders, mut remarks) = copies::distinct(folders);
        let collector = Collector::new(options.rules.clone());
        // Each run is dropped as soon as it is reduced, so only a few are ever in memory.
        let reduce = |(name, folder): &(String, &RunFolder)| {
            let processed = read(folder).unwrap_or_else(|error| run::unreadable(folder, &error));
            let evidence = collector.add(name, &processed);
            (Run::new(name, processed), evidence)
        };
        let (mut runs, evidence): (Vec<_>, Vec<_>) =
            folders.par_iter().with_max_len(1).map(reduce).unzip();
        let Findings { mut defects, runs: findings, mut services, ignored, unused_rules, .. } =
            collector.finish(evidence);
        runs.par_iter_mut()
            .zip(findings)
            .for_each(|(run, found)| run.learn(found, options.exclude_crashed));
        defects.iter_mut().for_each(mask);
        remarks.extend(unused_rules.iter().map(|rule| format!("A rule has no effect: {rule}.")));

        let places: Vec<_> =
            runs.iter().map(|run| (&run.target, &run.fuzzer, run.left_out.as_ref())).collect();
        let grid = Grid::new(&places)?;
        services.par_iter_mut().for_each(|service| recount(service, &grid, &runs));
        let horizons: Vec<f64> =
            (0..grid.targets.len()).map(|target| horizon(&grid, &runs, target)).collect();
        let timelines = |of: &dyn Fn(&Run) -> Option<Timeline>| Timelines {
            by_run: runs.iter().map(of).collect(),
            horizons: horizons.clone(),
        };
        let mut study = Self {
            defects_over_time: timelines(&|run| {
                Timeline::new(run.defects().map(|find| find.first))
            }),
            reached_2xx: timelines(&|run| {
                run.traffic.as_ref()?.reached_2xx.as_deref().and_then(run::timeline)
            }),
            reached_5xx: timelines(&|run| {
                run.traffic.as_ref()?.reached_5xx.as_deref().and_then(run::timeline)
            }),
            equal_requests: metrics::equal_requests(&grid, &runs),
            labels: labels(&defects),
            comparisons: Vec::new(),
            baseline: 0,
            hits: Vec::new(),
            runs,
            grid,
            defects,
            ignored,
            services,
            remarks,
        };
        study.comparisons = metrics::compare_all(&study);
        study.baseline = study.grid.baseline(options.baseline.as_ref(), study.main())?;
        study.hits = (0..horizons.len())
            .into_par_iter()
            .map(|target| hits::on_target(&study, target))
            .collect();
        Ok(study)
    }

    pub fn main(&self) -> &Comparison {
        &self.comparisons[0]
    }

    /// The comparison of one of [`columns`], if any counted run has that metric.
    pub fn comparison(&self, column: &str) -> Option<&Comparison> {
        self.comparisons.iter().find(|c| c.metric.column == column).filter(|c| c.has_values())
    }

    pub fn is_bare(&self, defect: usize) -> bool {
        self.defects[defect].source == Source::Response
    }

    /// Each target with each defect, other than a bare answer, that a counted run found there.
    pub fn found(&self) -> impl Iterator<Item = (usize, &DefectHits)> {
        let all = self
            .hits
            .iter()
            .enumerate()
            .flat_map(|(target, all)| all.iter().map(move |hits| (target, hits)));
        all.filter(|(_, hits)| !self.is_bare(hits.defect))
    }

    /// The same, gathered by defect.
    pub fn by_defect(&self) -> BTreeMap<usize, Vec<&DefectHits>> {
        let mut variants: BTreeMap<usize, Vec<&DefectHits>> = BTreeMap::new();
        for (_, hits) in self.found() {
            variants.entry(hits.defect).or_default().push(hits);
        }
        variants
    }

    /// A defect's label and title, in at most about `limit` characters.
    pub fn defect_name(&self, defect: usize, limit: usize) -> String {
        let title = &self.defects[defect].title;
        let shown: String = title.chars().take(limit).collect();
        format!(
            "{} {shown}{}",
            self.labels[defect],
            if shown.len() < title.len() { "…" } else { "" }
        )
    }
}

/// Keeps a service's numbers to its counted runs, so that they agree with the other tables.
fn recount(service: &mut Service, grid: &Grid, runs: &[Run]) {
    let first = grid.targets.partition_point(|target| target.base() < service.name.as_str());
    let variants = grid.targets[first..].iter().take_while(|target| target.base() == service.name);
    let cells = grid.cells[first..first + variants.count()].iter().flatten();
    let counted = cells.flat_map(|cell| &cell.counted).map(|run| &runs[*run]);
    (service.defects, service.groups, service.operations) =
        wafp_dedupe::distinct(counted.flat_map(|run| &run.findings.occurrences));
}

/// The longest budget or, for a run without one, duration among a target's counted runs.
fn horizon(grid: &Grid, runs: &[Run], target: usize) -> f64 {
    let counted = grid.cells[target].iter().flat_map(|cell| &cell.counted).map(|run| &runs[*run]);
    counted
        .flat_map(|run| [run.budget.seconds.or(run.duration), run.last_find()])
        .flatten()
        .fold(0.0, f64::max)
}

fn labels(defects: &[Defect]) -> Vec<String> {
    let (mut with_stack, mut bare) = (0, 0);
    let label = |defect: &Defect| {
        let (letter, number) = if defect.source == Source::Response {
            ('B', &mut bare)
        } else {
            ('D', &mut with_stack)
        };
        *number += 1;
        format!("{letter}{number}")
    };
    defects.iter().map(label).collect()
}

/// Reports are passed around. Messages can quote a request, and other tools write processed runs.
fn mask(defect: &mut Defect) {
    let messages = defect.stack.iter_mut().filter_map(|exception| exception.value.as_mut());
    for text in messages.chain([&mut defect.title]) {
        *text = mask_secrets(text).into_owned();
    }
    for request in &mut defect.requests {
        let masked = Request::new(
            &request.method,
            &request.target,
            request.headers.clone(),
            &request.body_bytes(),
        );
        *request = Request { truncated: masked.truncated || request.truncated, ..masked };
    }
}
