//! For each defect on a target: how often and how soon each fuzzer finds it.

use std::collections::{BTreeSet, HashMap};

use wafp_formats::Status;

use super::{Run, Study};
use crate::comparison::Runs;
use crate::stats::{self, Proportion, Search, Survival};

pub struct DefectHits {
    pub defect: usize,
    /// None for a fuzzer with no counted run that could show the defect.
    pub by_fuzzer: Vec<Option<Hits>>,
}

pub struct Hits {
    pub found: Proportion,
    /// Unknown if a run found the defect at an unknown time.
    pub time: Option<Survival>,
    /// None for the baseline itself, and where that has no runs.
    pub against_baseline: Option<HitTest>,
}

pub struct HitTest {
    pub fisher: f64,
    /// Over the fuzzers, for one defect on one target.
    pub fisher_holm: f64,
    pub log_rank: Option<f64>,
    pub enough_runs: bool,
}

impl DefectHits {
    pub fn is_found_by(&self, fuzzer: usize) -> bool {
        self.by_fuzzer[fuzzer].as_ref().is_some_and(|hits| hits.found.hits > 0)
    }

    pub fn finders(&self) -> impl Iterator<Item = usize> {
        (0..self.by_fuzzer.len()).filter(|fuzzer| self.is_found_by(*fuzzer))
    }

    /// The variance of the hit rates: how well the defect tells the fuzzers apart.
    pub fn contrast(&self) -> f64 {
        let rates =
            stats::Sample::new(self.by_fuzzer.iter().flatten().map(|hits| hits.found.rate()));
        rates.and_then(|rates| rates.sd()).unwrap_or(0.0).powi(2)
    }
}

/// The one fuzzer that finds a defect, given its hits on each variant, if others tried.
pub fn sole_finder(variants: &[&DefectHits]) -> Option<usize> {
    let had_rivals = variants.iter().any(|hits| hits.by_fuzzer.iter().flatten().count() > 1);
    let finders: BTreeSet<usize> = variants.iter().flat_map(|hits| hits.finders()).collect();
    finders.first().copied().filter(|_| had_rivals && finders.len() == 1)
}

pub fn on_target(study: &Study, target: usize) -> Vec<DefectHits> {
    let horizon = study.defects_over_time.horizons[target];
    let cells = &study.grid.cells[target];
    let counted = cells.iter().flat_map(|cell| &cell.counted).map(|run| &study.runs[*run]);
    let longest_budget = counted.clone().filter_map(|run| run.budget.seconds).fold(0.0, f64::max);
    let runs_of = |cell: &Runs, bare: bool| {
        let runs = cell.counted.iter().map(|run| &study.runs[*run]);
        let runs = runs.filter(|run| !bare || run.shows_answers());
        Trials::new(runs.map(|run| (run, cut_short(run, longest_budget).unwrap_or(horizon))))
    };
    let [with_stack, bare] =
        [false, true].map(|bare| Vec::from_iter(cells.iter().map(|cell| runs_of(cell, bare))));
    let defects: BTreeSet<usize> =
        counted.flat_map(|run| &run.finds).map(|find| find.defect).collect();
    let hits = |defect| {
        let trials = if study.is_bare(defect) { &bare } else { &with_stack };
        of_defect(trials, defect, study.baseline, horizon)
    };
    defects.into_iter().map(hits).collect()
}

/// The runs of one cell that could show a defect. Defects can be as many as runs, so each is
/// looked up here, and not sought in every run.
struct Trials {
    /// For how long each run is known to have missed what it did not find, in rising order.
    ends: Vec<f64>,
    /// By defect, for each run that has it: the time of the find, and the run's end.
    finds: HashMap<usize, Vec<(Option<f64>, f64)>>,
}

impl Trials {
    fn new<'a>(runs: impl Iterator<Item = (&'a Run, f64)>) -> Self {
        let mut trials = Self { ends: Vec::new(), finds: HashMap::new() };
        for (run, end) in runs {
            trials.ends.push(end);
            for find in &run.finds {
                trials.finds.entry(find.defect).or_default().push((find.first, end));
            }
        }
        trials.ends.sort_by(f64::total_cmp);
        trials
    }

    /// How often the defect is found and, unless a find has no time, when. None without runs.
    fn of(&self, defect: usize) -> Option<(Proportion, Option<Search<'_>>)> {
        let finds = self.finds.get(&defect).map_or(&[][..], Vec::as_slice);
        let found = Proportion { hits: finds.len(), runs: self.ends.len() };
        let timed: Option<Vec<_>> =
            finds.iter().map(|&(first, end)| Some((first?.max(0.0), end))).collect();
        (found.runs > 0).then(|| (found, timed.map(|finds| Search::new(&self.ends, finds))))
    }
}

/// When a run lost the time that the others had. One that ended by itself or spent its requests
/// lost none: it would not have found the defect later either, and censoring its miss at its own
/// end would make giving up early look like speed.
fn cut_short(run: &Run, longest_budget: f64) -> Option<f64> {
    match run.status {
        Status::TargetDied => run.duration,
        Status::Budget => run.budget.seconds.filter(|seconds| *seconds < longest_budget),
        _ => None,
    }
}

fn of_defect(cells: &[Trials], defect: usize, baseline: usize, horizon: f64) -> DefectHits {
    let trials: Vec<_> = cells.iter().map(|cell| cell.of(defect)).collect();
    let hits = |fuzzer: usize| {
        let (found, times) = trials[fuzzer].as_ref()?;
        let baseline = trials[baseline].as_ref().filter(|_| fuzzer != baseline);
        let against_baseline = baseline.map(|(theirs, their_times)| HitTest {
            fisher: stats::fisher(*found, *theirs),
            fisher_holm: 1.0,
            log_rank: times.as_ref().zip(their_times.as_ref()).map(|(a, b)| stats::log_rank(a, b)),
            enough_runs: stats::enough_runs(found.runs, theirs.runs),
        });
        let time = times.as_ref().map(|times| stats::survival(times, horizon));
        Some(Hits { found: *found, time, against_baseline })
    };
    let mut by_fuzzer: Vec<_> = (0..cells.len()).map(hits).collect();
    let tests: Vec<_> =
        by_fuzzer.iter_mut().flatten().filter_map(|hits| hits.against_baseline.as_mut()).collect();
    let adjusted = stats::holm(&tests.iter().map(|test| test.fisher).collect::<Vec<_>>());
    for (test, p) in tests.into_iter().zip(adjusted) {
        test.fisher_holm = p;
    }
    DefectHits { defect, by_fuzzer }
}
