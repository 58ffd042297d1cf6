//! The tables, each with a caption that states its method.

mod baseline;
mod coverage;
mod defects;
mod doubts;
mod league;
mod matrix;
mod outcomes;
mod reports;
mod several;
mod targets;

pub use baseline::against_baseline;
pub use coverage::{leading_to_files, lines_alone, with_start_up};
pub use defects::{defect_list, hit_rates, time_to_find};
pub use doubts::{identity, other_errors};
pub use league::league;
pub use matrix::{matrix, mean_ranks, with_column, with_lead, with_totals};
pub use outcomes::{counted_runs, outcomes};
pub use reports::{kinds, reports_per_defect};
pub use targets::targets;

use crate::evaluation::Grid;
use crate::table::{Cell, Row, Table};

/// A table with these columns of words, and then a column for each fuzzer.
fn by_fuzzer(grid: &Grid, name: &str, title: &str, labels: &[&str]) -> Table {
    let fuzzers =
        grid.fuzzers.iter().enumerate().map(|(fuzzer, name)| Cell::new(name).runs(None, fuzzer));
    let head = labels.iter().map(Cell::new).chain(fuzzers).collect();
    Table {
        name: name.into(),
        title: title.into(),
        head: vec![head],
        labels: labels.len(),
        ..Table::default()
    }
}

/// A row for each target, with a cell for each fuzzer that leads to its runs.
fn by_target(grid: &Grid, cell: impl Fn(usize, usize) -> Cell) -> Vec<Vec<Row>> {
    let row = |target: usize| {
        let cells = (0..grid.fuzzers.len())
            .map(|fuzzer| leading_to_runs(grid, cell(target, fuzzer), target, fuzzer));
        std::iter::once(target_cell(grid, target)).chain(cells).collect()
    };
    vec![(0..grid.targets.len()).map(row).collect()]
}

fn target_cell(grid: &Grid, target: usize) -> Cell {
    Cell::new(&grid.targets[target]).runs(target, None)
}

fn leading_to_runs(grid: &Grid, cell: Cell, target: usize, fuzzer: usize) -> Cell {
    if grid.cells[target][fuzzer].all == 0 { cell } else { cell.runs(target, fuzzer) }
}

/// What stands for a test that could not be significant, whatever the values.
const TOO_FEW: &str = "few";
const TOO_FEW_MEANS: &str = " “few”: too few runs for a test, which needs about four on each side.";

fn explain_too_few(mut table: Table) -> Table {
    if table.body.iter().flatten().flatten().any(|cell| cell.text == TOO_FEW) {
        table.method += TOO_FEW_MEANS;
    }
    table
}
