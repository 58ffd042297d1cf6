//! The tables and figures that any metric has.

use crate::document::{Exhibit, Section, figure, table};
use crate::evaluation::{Comparison, Evaluation};
use crate::metric::Shown;
use crate::typesetting::Table;
use crate::{figures, tables};

/// Adds a metric's exhibits to a section. `matrix` is its table by target and fuzzer.
pub fn add(section: &mut Section, evaluation: &Evaluation, comparison: &Comparison, matrix: Table) {
    let (grid, metric) = (&evaluation.grid, &comparison.metric);
    let [matrix, curves] = [table(matrix), figure(figures::over_time(grid, comparison))];
    let tests = table(tables::against_baseline(grid, comparison, evaluation.baseline));
    match metric.shown {
        Shown::Foremost => section.open_with([matrix, tests, curves]),
        Shown::InFull => {
            section.open_with([matrix]);
            section.add(true, [tests, curves]);
        }
        Shown::Open | Shown::Folded => {
            section.add(metric.shown == Shown::Open, [matrix, curves]);
            section.add(false, [tests]);
        }
    }
    if metric.is_main() {
        let spread_and_ranks: [Option<Exhibit>; 2] = [
            figure(figures::spread(grid, comparison)),
            figure(figures::critical_difference(grid, comparison)),
        ];
        section.add(metric.shown == Shown::Foremost, spread_and_ranks);
    }
}

/// The section that speaks of several metrics at once.
pub fn all_metrics(evaluation: &Evaluation) -> Section {
    let mut section = Section::new("All metrics");
    section.open_with(tables::ablations(evaluation).into_iter().map(table));
    let mean_ranks = tables::mean_ranks(evaluation).filter(|_| evaluation.comparisons.len() > 1);
    section.add(true, [table(mean_ranks), table(tables::runs_needed(evaluation))]);
    section
}
