//! The runs of an evaluation, with their defects and every metric.

pub mod built_in;
mod copies;
mod editions;
mod equal_requests;
mod facts;
mod hits;
mod kinds;
mod measure;
mod occurrences;
mod operations;
mod overlap;
mod own_metrics;
mod run;
mod setup;

use std::collections::{BTreeMap, HashMap};

use editions::Editions;
pub use hits::{DefectHits, Hits, sole_finder};
use kinds::Kinds;
pub use operations::{CLASSES, OperationTotal, by_class};
use overlap::Overlap;
use rayon::prelude::*;
pub use run::StudyRun;
pub use setup::Setting;
use wafp_dedupe::{Collector, Defect, Findings, Service, Source, Suggestion};
use wafp_formats::{FileError, ProcessedRun, RunFolder, StudyFile, read_each};

use crate::coverage::{Sources, Unions};
use crate::evaluation::{Evaluation, Grid};
use crate::frames::Frame;
use crate::{Error, Options, Reproduction};

pub struct Study {
    /// In order of name. The index is the id.
    pub runs: Vec<StudyRun>,
    /// Its main metric is the number of defects.
    pub evaluation: Evaluation,
    /// The columns of `data/runs` before the metrics, and those after them.
    pub facts: [Frame; 2],
    pub occurrences: Frame,
    pub kinds: Kinds,
    pub coverage: Unions,
    pub defects: Vec<Defect>,
    /// By defect: `D1`, or `B1` for a bare answer. Unlike ids they hold only within one report.
    pub labels: Vec<String>,
    /// By defect. Absent if `wafp confirm` has not tried it.
    pub reproductions: Vec<Option<Reproduction>>,
    pub ignored: Vec<Defect>,
    /// The faults behind the errors that do not count.
    pub other_faults: Vec<Defect>,
    pub suggestions: Vec<Suggestion>,
    pub services: Vec<Service>,
    /// By target.
    pub hits: Vec<Vec<DefectHits>>,
    /// By target: the number of requests at which its fuzzers are compared.
    pub equal_requests: Vec<Option<u64>>,
    /// By target, then fuzzer: whether it gave up too early to have a say in that number.
    pub gave_up: Vec<Vec<bool>>,
    /// By target.
    pub operations: Vec<Vec<OperationTotal>>,
    pub overlap: Overlap,
    /// By rival: how many defects it finds that the others looked for and missed.
    pub found_alone: Vec<usize>,
    pub settings: Vec<Setting>,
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
        let (collector, sources) = (Collector::new(options.rules.clone()), Sources::default());
        // Each run is dropped as soon as it is reduced, so only a few are ever in memory.
        let reduce = |(name, folder): &(String, &RunFolder)| {
            let processed = read(folder).unwrap_or_else(|error| run::unreadable(folder, &error));
            let evidence = collector.add(name, &processed);
            (StudyRun::new(name, processed, &sources), evidence)
        };
        let (mut runs, evidence): (Vec<_>, Vec<_>) =
            read_each(&folders, |(_, folder)| folder, reduce).into_iter().unzip();
        let Findings {
            defects,
            runs: findings,
            mut services,
            ignored,
            other_faults,
            suggestions,
            unused_rules,
        } = collector.finish(evidence);
        for (run, findings) in runs.iter_mut().zip(findings) {
            run.set_findings(findings, options.exclude_crashed);
        }
        remarks.extend(unused_rules.iter().map(|rule| format!("A rule has no effect: {rule}.")));
        recount(&mut services, &mut runs);

        // Builds are told apart only now, since those of one target are one service and share their
        // defects.
        let editions = Editions::new(&Vec::from_iter(folders.iter().map(|(_, it)| &it.metadata)));
        for (run, names) in runs.iter_mut().zip(editions.fuzzers.into_iter().zip(editions.targets))
        {
            (run.fuzzer, run.target) = names;
        }
        remarks.extend(editions.remarks);

        let by_run = runs.iter_mut().map(|run| std::mem::take(&mut run.findings.occurrences));
        let occurrences = occurrences::frame(by_run.collect());
        let finds = occurrences::finds(&occurrences);
        for (run, find) in occurrences::rows(&finds) {
            runs[run].finds.push(find);
        }

        let grid = Grid::new(&Vec::from_iter(runs.iter().map(StudyRun::info)), &options.study)?;
        remarks.extend(orphans(&grid, &options.study));
        let (equal_requests, gave_up) = equal_requests::by_target(&grid, &runs);
        for (run, target) in runs.iter_mut().zip(grid.runs.ids("target")) {
            run.equal_requests = equal_requests[target];
        }
        let facts = facts::frames(&runs);
        let mut definitions = built_in::definitions();
        let taken = definitions.iter().flat_map(|definition| definition.metric.columns());
        let taken = taken.chain(facts.iter().flat_map(Frame::column_names).map(String::from));
        let (own_definitions, own_remarks) = own_metrics::definitions(&runs, taken);
        definitions.extend(own_definitions);
        remarks.extend(own_remarks);

        let measurements = measure::measure(&runs, definitions);
        let evaluation = Evaluation::new(grid, measurements, &options.method)?;
        let coverage: Vec<_> =
            runs.iter().map(|run| run.coverage.as_ref().filter(|it| it.has_files())).collect();
        let mut study = Self {
            operations: operations::by_target(&evaluation.grid, &runs),
            settings: setup::settings(&evaluation.grid, &runs),
            overlap: Overlap::default(),
            found_alone: Vec::new(),
            gave_up,
            hits: hits::by_target(&evaluation, &runs, &finds, &defects),
            coverage: Unions::new(&evaluation.grid, &coverage),
            kinds: Kinds::new(&runs),
            labels: labels(&defects),
            reproductions: defects
                .iter()
                .map(|it| options.reproductions.get(&*it.id).cloned())
                .collect(),
            runs,
            evaluation,
            facts,
            occurrences,
            defects,
            ignored,
            other_faults,
            suggestions,
            services,
            equal_requests,
            remarks,
        };
        let (grid, by_defect) = (study.grid(), study.by_defect());
        let mut found_alone = vec![0; grid.rivals().len()];
        for fuzzer in by_defect.values().filter_map(|variants| sole_finder(grid, variants)) {
            found_alone[fuzzer] += 1;
        }
        (study.overlap, study.found_alone) = (Overlap::new(grid, by_defect.values()), found_alone);
        Ok(study)
    }

    pub fn grid(&self) -> &Grid {
        &self.evaluation.grid
    }

    pub fn is_bare(&self, defect: usize) -> bool {
        self.defects[defect].source == Source::Response
    }

    /// Unknown if `wafp confirm` has not tried it.
    pub fn is_confirmed(&self, defect: usize) -> Option<bool> {
        Some(self.reproductions[defect].as_ref()?.is_confirmed)
    }

    /// How many of these defects are confirmed, unless `wafp confirm` has tried none of them.
    pub fn count_confirmed(&self, defects: impl IntoIterator<Item = usize>) -> Option<usize> {
        let tried = defects.into_iter().filter_map(|defect| self.is_confirmed(defect));
        tried.map(usize::from).reduce(|sum, one| sum + one)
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

    /// Those of [`Self::found`] that not only an ablation found.
    pub fn found_by_rivals(&self) -> impl Iterator<Item = (usize, &DefectHits)> {
        self.found().filter(|(_, hits)| hits.is_found_by_rival(self.grid()))
    }

    /// All of [`Self::found`], gathered by defect.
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

/// Keeps the services' numbers to their counted runs, so that they agree with the other tables.
fn recount(services: &mut [Service], runs: &mut [StudyRun]) {
    let mut by_service: HashMap<String, Vec<&mut StudyRun>> = HashMap::new();
    for run in runs {
        by_service.entry(run.target.base().into()).or_default().push(run);
    }
    let of_service = |service: &Service| by_service.remove(service.name.as_str());
    let runs: Vec<Vec<&mut StudyRun>> =
        services.iter().map(of_service).map(Option::unwrap_or_default).collect();
    services.par_iter_mut().zip(runs).for_each(|(service, runs)| {
        let counted = runs.iter().filter(|run| run.left_out.is_none());
        service.counts = wafp_dedupe::counts(counted.flat_map(|run| &run.findings.occurrences));
        // A run that found nothing has 0 groups even where no Sentry server made any.
        if service.counts.groups.unwrap_or(0) == 0 {
            runs.into_iter().for_each(|run| run.findings.counts.groups = None);
        }
    });
}

/// Remarks on the ablations whose parent has no runs.
fn orphans(grid: &Grid, file: &StudyFile) -> Vec<String> {
    let rivals = &grid.fuzzers[grid.rivals()];
    let mut remarks = Vec::new();
    for (parent, ablations) in &file.ablations {
        for name in ablations.iter().filter(|name| rivals.contains(name)) {
            remarks.push(format!(
                "{name} is ranked as a rival, since its parent {parent} has no runs."
            ));
        }
    }
    remarks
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
