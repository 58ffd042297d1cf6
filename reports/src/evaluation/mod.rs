//! What a report and a comparison have in common: from frames of runs to the statistics.

mod comparison;
mod curves;
mod grid;
mod lineup;
mod ranking;

pub use comparison::{Average, Comparison, OnTarget, Pair, Spread};
pub use curves::{Curve, Curves, Point, samples};
pub use grid::{Gap, Grid, LeftOut, RunInfo, Runs};
pub use ranking::Standing;
use rayon::prelude::*;
use wafp_formats::Name;

use crate::frames::{Frame, Names};
use crate::metric::Metric;
use crate::{Error, words};

/// The choices that a user has in the statistics.
#[derive(Clone, Debug, Default)]
pub struct Method {
    /// The fuzzer that the others are tested against. By default, the best ranked.
    pub baseline: Option<Name>,
    pub rank_by: Average,
    /// What tables show beside each average, in place of its rank.
    pub spread: Option<Spread>,
    /// The metrics on which a verdict is given.
    pub fail_if_worse: Vec<String>,
}

/// What was measured of a grid's runs.
pub struct Measurements {
    /// The first is the main one. It chooses the baseline.
    pub metrics: Vec<Metric>,
    /// A row for each run, and a column for each metric.
    pub values: Frame,
    /// By metric, the points of its curves; see [`samples`].
    pub samples: Vec<Frame>,
}

pub struct Evaluation {
    pub grid: Grid,
    pub measurements: Measurements,
    /// One for each metric. That of a curve is followed by that of the area under it.
    pub comparisons: Vec<Comparison>,
    pub baseline: usize,
}

impl Evaluation {
    pub fn new(grid: Grid, measurements: Measurements, method: &Method) -> Result<Self, Error> {
        let Measurements { metrics, values, samples } = &measurements;
        let compare = |(metric, samples): (&Metric, &Frame)| {
            let curves = metric.has_curve.then(|| Curves::new(&grid, metric, samples));
            let comparison = |metric, values| Comparison::new(&grid, metric, values, method);
            let of_areas = curves.as_ref().map(|it| comparison(metric.area(), it.areas(&grid)));
            let of_values = comparison(metric.clone(), values.numbers(&metric.column));
            std::iter::once(Comparison { curves, ..of_values }).chain(of_areas)
        };
        let comparisons: Vec<_> = metrics.par_iter().zip(samples).flat_map_iter(compare).collect();
        let baseline = match &method.baseline {
            Some(name) => match grid.fuzzers.iter().position(|fuzzer| fuzzer == name) {
                Some(fuzzer) if grid.is_rival(fuzzer) => fuzzer,
                Some(_) => return Err(Error::BaselineIsAblation(name.clone())),
                None => {
                    let known = words::list(&grid.fuzzers);
                    return Err(Error::NoSuchBaseline { name: name.clone(), known });
                }
            },
            None => comparisons[0].ranking.best_first().first().map_or(0, |best| best.fuzzer),
        };
        Ok(Self { grid, measurements, comparisons, baseline })
    }

    pub fn main(&self) -> &Comparison {
        &self.comparisons[0]
    }

    /// The comparison of the metric with this column, if any counted run has a value for it.
    pub fn comparison(&self, column: &str) -> Option<&Comparison> {
        self.with_values().find(|comparison| comparison.metric.column == column)
    }

    /// The comparisons of the metrics for which any counted run has a value.
    pub fn with_values(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().filter(|comparison| comparison.has_values())
    }

    /// The comparisons that the findings speak of.
    pub fn main_metrics(&self) -> impl Iterator<Item = &Comparison> {
        self.with_values().filter(|comparison| comparison.metric.is_main())
    }

    /// The names of its runs, targets and fuzzers.
    pub fn names(&self) -> Names {
        Names::default()
            .with(&["run"], self.grid.runs.texts("name").into_iter().flatten())
            .with(&["target"], &self.grid.targets)
            .with(&["fuzzer", "fuzzer_a", "fuzzer_b", "baseline"], &self.grid.fuzzers)
    }
}
