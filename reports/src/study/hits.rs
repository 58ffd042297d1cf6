//! For each defect on a target: how often and how soon each fuzzer finds it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use wafp_dedupe::{Defect, Source};
use wafp_formats::Status;

use super::StudyRun;
use crate::evaluation::{Evaluation, Grid};
use crate::frames::{Frame, Group};
use crate::stats::{self, FindTimes, Proportion, Survival};

pub struct DefectHits {
    pub defect: usize,
    /// None for a fuzzer with no counted run that could show the defect.
    pub by_fuzzer: Vec<Option<Hits>>,
}

pub struct Hits {
    pub found: Proportion,
    /// Unknown if a run found the defect at an unknown time.
    pub time: Option<Survival>,
    /// None for the baseline itself and for an ablation, and where that has no runs.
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

    pub fn is_found_by_rival(&self, grid: &Grid) -> bool {
        grid.rivals().any(|rival| self.is_found_by(rival))
    }

    /// By rival.
    pub fn of_rivals(&self, grid: &Grid) -> &[Option<Hits>] {
        &self.by_fuzzer[grid.rivals()]
    }

    /// The variance of the hit rates: how well the defect tells the rivals apart.
    pub fn contrast(&self, grid: &Grid) -> f64 {
        let rates =
            stats::Sample::new(self.of_rivals(grid).iter().flatten().map(|hits| hits.found.rate()));
        rates.and_then(|rates| rates.sd()).unwrap_or(0.0).powi(2)
    }
}

/// The one rival that finds a defect, given its hits on each variant, if others tried.
pub fn sole_finder(grid: &Grid, variants: &[&DefectHits]) -> Option<usize> {
    let had_rivals = variants.iter().any(|hits| hits.of_rivals(grid).iter().flatten().count() > 1);
    let finders: BTreeSet<usize> =
        variants.iter().flat_map(|hits| hits.finders()).filter(|it| grid.is_rival(*it)).collect();
    finders.first().copied().filter(|_| had_rivals && finders.len() == 1)
}

/// By target, the hits of each defect that a counted run found there.
pub fn by_target(
    evaluation: &Evaluation,
    runs: &[StudyRun],
    finds: &Frame,
    defects: &[Defect],
) -> Vec<Vec<DefectHits>> {
    let grid = &evaluation.grid;
    let trials = trials(evaluation, runs);
    // A bare 5xx can only be seen in a run that recorded its answers.
    let ends_of = |trials: &Frame| {
        let ends = trials.numbers("end");
        grid.matrix(trials, |cell| {
            let mut ends: Vec<f64> = cell.values(&ends).collect();
            ends.sort_by(f64::total_cmp);
            ends
        })
    };
    let (all_ends, ends_with_answers) =
        (ends_of(&trials), ends_of(&trials.filter("shows_answers")));

    let finds = finds.select(["run", "defect", "first"]).join(&trials, "run");
    let [firsts, ends] = ["first", "end"].map(|column| finds.numbers(column));
    let shows_answers = finds.flags("shows_answers");
    let of_defect = |cells: &[Group<3>]| {
        let [target, defect, _] = cells[0].ids;
        let is_bare = defects[defect].source == Source::Response;
        let ends_of_all = if is_bare { &ends_with_answers[target] } else { &all_ends[target] };
        let trial = |(fuzzer, ends_of_all)| {
            let cell = cells.iter().filter(|cell| cell.ids == [target, defect, fuzzer]);
            let rows = cell.flat_map(Group::rows).filter(|row| !is_bare || shows_answers[*row]);
            let finders = rows.map(|row| Some((firsts[row]?.max(0.0), ends[row]?)));
            Trial::new(ends_of_all, finders.collect())
        };
        let trials: Vec<_> = ends_of_all.iter().map(Vec::as_slice).enumerate().map(trial).collect();
        (target, compare(evaluation, &trials, defect, grid.horizons[target]))
    };
    let cells = finds.group_by(["target", "defect", "fuzzer"]);
    let by_defect = cells.all().par_chunk_by(|a, b| a.ids[..2] == b.ids[..2]);
    let mut hits: Vec<Vec<DefectHits>> = grid.targets.iter().map(|_| Vec::new()).collect();
    for (target, of_defect) in by_defect.map(of_defect).collect::<Vec<_>>() {
        hits[target].push(of_defect);
    }
    hits
}

/// The counted runs: `run`, `target`, `fuzzer`, `shows_answers`, and the `end` of the time for
/// which the run is known to have missed what it did not find.
fn trials(evaluation: &Evaluation, runs: &[StudyRun]) -> Frame {
    let grid = &evaluation.grid;
    let counted: Vec<_> =
        grid.counted.ids("run").into_iter().zip(grid.counted.ids("target")).collect();
    let budgets: Vec<_> = counted.iter().map(|(run, _)| runs[*run].budget.seconds).collect();
    let longest_budgets = grid.per_target(&grid.counted, |runs| runs.max(&budgets).unwrap_or(0.0));
    let columns = Frame::of(&counted)
        .flag("shows_answers", |&(run, _)| runs[run].shows_answers())
        .number("end", |&(run, target)| {
            cut_short(&runs[run], longest_budgets[target]).unwrap_or(grid.horizons[target])
        });
    grid.counted.beside(&columns.finish())
}

/// One fuzzer's search for one defect on one target.
struct Trial<'a> {
    found: Proportion,
    /// Unknown if a find has no time.
    times: Option<FindTimes<'a>>,
}

impl<'a> Trial<'a> {
    /// From the ends of all its runs, and the time of the find and the end of each that has one.
    fn new(ends: &'a [f64], finders: Vec<Option<(f64, f64)>>) -> Option<Self> {
        let found = Proportion { hits: finders.len(), runs: ends.len() };
        let timed: Option<Vec<_>> = finders.into_iter().collect();
        (found.runs > 0).then(|| Self { found, times: timed.map(|it| FindTimes::new(ends, it)) })
    }
}

/// The moment at which a run was cut short, if it had less time than the others. A run that ended
/// by itself or spent its requests was not cut short, since it would not have found the defect
/// later either. Censoring its miss at its own end would make giving up early look like speed.
fn cut_short(run: &StudyRun, longest_budget: f64) -> Option<f64> {
    match run.status {
        Status::TargetDied => run.duration,
        Status::Budget => run.budget.seconds.filter(|seconds| *seconds < longest_budget),
        _ => None,
    }
}

/// `trials` are by fuzzer.
fn compare(
    evaluation: &Evaluation,
    trials: &[Option<Trial>],
    defect: usize,
    horizon: f64,
) -> DefectHits {
    let (grid, baseline) = (&evaluation.grid, evaluation.baseline);
    let hits = |fuzzer: usize| {
        let Trial { found, times } = trials[fuzzer].as_ref()?;
        let baseline =
            trials[baseline].as_ref().filter(|_| fuzzer != baseline && grid.is_rival(fuzzer));
        let against_baseline = baseline.map(|theirs| HitTest {
            fisher: stats::fisher(*found, theirs.found),
            fisher_holm: 1.0,
            log_rank: times.as_ref().zip(theirs.times.as_ref()).map(|(a, b)| stats::log_rank(a, b)),
            enough_runs: stats::enough_runs(found.runs, theirs.found.runs),
        });
        let time = times.as_ref().map(|times| stats::survival(times, horizon));
        Some(Hits { found: *found, time, against_baseline })
    };
    let mut by_fuzzer: Vec<_> = (0..trials.len()).map(hits).collect();
    let tests: Vec<_> =
        by_fuzzer.iter_mut().flatten().filter_map(|hits| hits.against_baseline.as_mut()).collect();
    let adjusted = stats::holm(&tests.iter().map(|test| test.fisher).collect::<Vec<_>>());
    for (test, p) in tests.into_iter().zip(adjusted) {
        test.fisher_holm = p;
    }
    DefectHits { defect, by_fuzzer }
}
