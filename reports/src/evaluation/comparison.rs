//! One metric over the matrix of targets and fuzzers: samples, ranks and tests.

use super::ranking::Ranking;
use super::{Curves, Gap, Grid, Method, Runs};
use crate::metric::{Better, Metric};
use crate::stats::{self, MannWhitney, Planner, Sample};

/// The average that represents a fuzzer's runs on a target, in tables and for its rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Average {
    #[default]
    Mean,
    Median,
}

impl Average {
    pub fn of(self, sample: &Sample) -> f64 {
        match self {
            Self::Mean => sample.mean(),
            Self::Median => sample.median(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Median => "median",
        }
    }
}

/// How far a fuzzer's runs on a target lie apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    Deviation,
    /// The 95% confidence interval of the mean.
    Interval,
    Quartiles,
}

#[derive(Debug)]
pub struct Comparison {
    pub metric: Metric,
    pub average: Average,
    pub spread: Option<Spread>,
    /// By run.
    pub values: Vec<Option<f64>>,
    pub curves: Option<Curves>,
    pub targets: Vec<OnTarget>,
    pub ranking: Ranking,
}

#[derive(Debug)]
pub struct OnTarget {
    /// By fuzzer, as are the ranks. An ablation has no rank.
    pub samples: Vec<Result<Sample, Gap>>,
    pub ranks: Vec<Option<f64>>,
    /// Each two rivals, and each ablation with its parent, in order of their fuzzers.
    pub pairs: Vec<Pair>,
}

/// The test of two fuzzers on one target.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub a: usize,
    pub b: usize,
    pub a12: f64,
    pub p: f64,
    pub p_holm: f64,
    pub enough_runs: bool,
    /// Whether samples of these sizes could still differ significantly after Holm's adjustment.
    pub could_be_significant: bool,
    /// About how many runs of each fuzzer would make the difference significant. None if it already
    /// is, or if there is no difference.
    pub runs_needed: Option<u64>,
}

impl Pair {
    pub fn is_significant(&self) -> bool {
        self.enough_runs && self.p_holm <= stats::ALPHA
    }

    /// Whether `a` is significantly better than `b`.
    pub fn is_won(&self, better: Better) -> bool {
        self.is_significant() && (self.a12 > 0.5) == (better == Better::Higher)
    }

    pub fn reversed(self) -> Self {
        Self { a: self.b, b: self.a, a12: 1.0 - self.a12, ..self }
    }
}

impl Comparison {
    pub fn new(grid: &Grid, metric: Metric, mut values: Vec<Option<f64>>, method: &Method) -> Self {
        let (average, spread) = (method.rank_by, method.spread);
        if metric.needs_whole_cells {
            grid.keep_whole_cells(&mut values);
        }
        let sample = |runs: &Runs| {
            Sample::new(runs.counted.iter().filter_map(|run| values[*run])).ok_or(runs.gap())
        };
        let on_target = |row: &Vec<Runs>| {
            let samples: Vec<_> = row.iter().map(sample).collect();
            let mut ranks = ranks(&samples[grid.rivals()], metric.better, average);
            ranks.resize(samples.len(), None);
            OnTarget { ranks, pairs: pairs(grid, &samples), samples }
        };
        let targets: Vec<_> = grid.cells.iter().map(on_target).collect();
        let ranking = Ranking::new(grid, &targets);
        Self { metric, average, spread, values, curves: None, targets, ranking }
    }

    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.targets.iter().flat_map(|target| target.samples.iter().flatten())
    }

    pub fn has_values(&self) -> bool {
        self.samples().next().is_some()
    }
}

impl OnTarget {
    /// The test of `a` against `b`, in that direction.
    pub fn pair(&self, a: usize, b: usize) -> Option<Pair> {
        let index = self.pairs.binary_search_by_key(&(a.min(b), a.max(b)), |pair| (pair.a, pair.b));
        let pair = self.pairs[index.ok()?];
        Some(if a < b { pair } else { pair.reversed() })
    }

    /// The largest average of those that have a rank. It decides how many decimals are printed.
    pub fn largest(&self, average: Average) -> f64 {
        let ranked = self.samples.iter().zip(&self.ranks).filter(|(_, rank)| rank.is_some());
        let samples = ranked.flat_map(|(sample, _)| sample);
        samples.map(|sample| average.of(sample).abs()).fold(0.0, f64::max)
    }

    /// The rank and the sample of each fuzzer that has values.
    pub fn best_first(&self) -> Vec<(f64, &Sample)> {
        let ranked = self.ranks.iter().zip(&self.samples);
        let mut ranked: Vec<_> =
            ranked.filter_map(|(rank, sample)| Some(((*rank)?, sample.as_ref().ok()?))).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }
}

fn ranks(samples: &[Result<Sample, Gap>], better: Better, average: Average) -> Vec<Option<f64>> {
    // A fuzzer that always crashed ranks last, but only if some other fuzzer has a value.
    let unmeasured = samples.contains(&Err(Gap::Unknown)) && samples.iter().all(Result::is_err);
    let key = |sample: &Result<Sample, Gap>| match sample {
        Ok(sample) if better == Better::Lower => Some(without_noise(average.of(sample))),
        Ok(sample) => Some(-without_noise(average.of(sample))),
        Err(Gap::Crashed) if !unmeasured => Some(f64::INFINITY),
        Err(_) => None,
    };
    let keys: Vec<Option<f64>> = samples.iter().map(key).collect();
    let ranked: Vec<f64> = keys.iter().flatten().copied().collect();
    let mut ranks = stats::mid_ranks(&ranked).into_iter();
    keys.iter().map(|key| key.and_then(|_| ranks.next())).collect()
}

/// Rounds to 13 digits, so that the mean of 0.1 and 0.2 ties with 0.15.
fn without_noise(average: f64) -> f64 {
    format!("{average:.12e}").parse().unwrap_or(average)
}

/// The rivals are one of Holm's families, and each tool's ablations are another.
fn pairs(grid: &Grid, samples: &[Result<Sample, Gap>]) -> Vec<Pair> {
    let rivals = grid.rivals().flat_map(|a| (a + 1..grid.rivals().end).map(move |b| (a, b)));
    let mut pairs = family(samples, rivals);
    for parent in grid.rivals() {
        pairs.extend(family(samples, grid.ablations_of(parent).map(|ablation| (parent, ablation))));
    }
    pairs.sort_by_key(|pair| (pair.a, pair.b));
    pairs
}

/// Tests those of the `members` in which both have values, and adjusts for their number.
fn family(
    samples: &[Result<Sample, Gap>],
    members: impl Iterator<Item = (usize, usize)>,
) -> Vec<Pair> {
    struct Tested {
        a: usize,
        b: usize,
        sizes: (usize, usize),
        test: MannWhitney,
    }
    let test = |(a, b): (usize, usize)| {
        let (first, second) = (samples[a].as_ref().ok()?, samples[b].as_ref().ok()?);
        let test = stats::mann_whitney(first, second);
        Some(Tested { a, b, sizes: (first.n(), second.n()), test })
    };
    let tests: Vec<_> = members.filter_map(test).collect();
    if tests.is_empty() {
        return Vec::new();
    }
    let adjusted = stats::holm(&Vec::from_iter(tests.iter().map(|tested| tested.test.p)));
    let planner = Planner::new(tests.len());
    let mut pairs = Vec::new();
    for (&Tested { a, b, sizes: (n, m), test }, p_holm) in tests.iter().zip(adjusted) {
        let pair = Pair {
            a,
            b,
            a12: test.a12,
            p: test.p,
            p_holm,
            enough_runs: stats::enough_runs(n, m),
            could_be_significant: stats::least_p(n, m) * tests.len() as f64 <= stats::ALPHA,
            runs_needed: None,
        };
        // The present runs were not enough, so ask for more even if the formula gives fewer.
        let runs_needed = planner.runs_needed(&test).map(|runs| runs.max(n.min(m) as u64 + 1));
        pairs.push(Pair { runs_needed: runs_needed.filter(|_| !pair.is_significant()), ..pair });
    }
    pairs
}
