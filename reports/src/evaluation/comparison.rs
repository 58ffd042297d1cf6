//! One metric over the matrix of targets and fuzzers: samples, ranks and tests.

use super::ranking::Ranking;
use super::{Curves, Gap, Grid, Runs};
use crate::metric::{Better, Metric};
use crate::stats::{self, Sample};

/// What stands for a fuzzer's runs on a target, in tables and for its rank.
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

#[derive(Debug)]
pub struct Comparison {
    pub metric: Metric,
    pub average: Average,
    /// By run.
    pub values: Vec<Option<f64>>,
    pub curves: Option<Curves>,
    pub targets: Vec<OnTarget>,
    pub ranking: Ranking,
}

#[derive(Debug)]
pub struct OnTarget {
    /// By fuzzer, as are the ranks.
    pub samples: Vec<Result<Sample, Gap>>,
    pub ranks: Vec<Option<f64>>,
    /// In order of their fuzzers.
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
}

impl Pair {
    pub fn is_significant(&self) -> bool {
        self.enough_runs && self.p_holm <= stats::ALPHA
    }
}

impl Comparison {
    pub fn new(
        grid: &Grid,
        metric: Metric,
        mut values: Vec<Option<f64>>,
        average: Average,
    ) -> Self {
        if metric.needs_whole_cells {
            grid.keep_whole_cells(&mut values);
        }
        let sample = |runs: &Runs| {
            Sample::new(runs.counted.iter().filter_map(|run| values[*run])).ok_or(runs.gap())
        };
        let on_target = |row: &Vec<Runs>| {
            let samples: Vec<_> = row.iter().map(sample).collect();
            let ranks = ranks(&samples, metric.better, average);
            OnTarget { ranks, pairs: pairs(&samples), samples }
        };
        let targets: Vec<_> = grid.cells.iter().map(on_target).collect();
        let ranking = Ranking::new(grid, &targets);
        Self { metric, average, values, curves: None, targets, ranking }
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
        Some(if a < b { pair } else { Pair { a, b, a12: 1.0 - pair.a12, ..pair } })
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
    // Where nobody measured the metric, a crash is not behind anything.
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

fn pairs(samples: &[Result<Sample, Gap>]) -> Vec<Pair> {
    let present: Vec<(usize, &Sample)> =
        samples.iter().enumerate().filter_map(|(f, s)| Some((f, s.as_ref().ok()?))).collect();
    let mut pairs = Vec::new();
    for (place, &(a, first)) in present.iter().enumerate() {
        for &(b, second) in &present[place + 1..] {
            let test = stats::mann_whitney(first, second);
            let enough_runs = stats::enough_runs(first.n(), second.n());
            pairs.push(Pair { a, b, a12: test.a12, p: test.p, p_holm: 1.0, enough_runs });
        }
    }
    let adjusted = stats::holm(&pairs.iter().map(|pair| pair.p).collect::<Vec<_>>());
    pairs.into_iter().zip(adjusted).map(|(pair, p_holm)| Pair { p_holm, ..pair }).collect()
}
