//! The tables and figures that any metric has.

use crate::document::{Exhibit, Section, figure, table};
use crate::evaluation::{Comparison, Evaluation};
use crate::metric::Shown;
use crate::table::Table;
use crate::{figures, tables};

/// Adds a metric's exhibits to a section. `matrix` is its table by target and fuzzer.
pub fn add(section: &mut Section, evaluation: &Evaluation, comparison: &Comparison, matrix: Table) {
    let (grid, metric) = (&evaluation.grid, &comparison.metric);
    let first = [table(matrix), figure(figures::over_time(grid, comparison))];
    section.add(metric.shown != Shown::Folded, first);

    if matches!(metric.shown, Shown::Foremost | Shown::InFull) {
        let spread_and_ranks: [Option<Exhibit>; 2] = [
            figure(figures::spread(grid, comparison)),
            figure(figures::critical_difference(grid, comparison)),
        ];
        section.add(metric.shown == Shown::Foremost, spread_and_ranks);
        let tests = tables::against_baseline(grid, comparison, evaluation.baseline);
        section.add(false, [table(tests)]);
    }
}
