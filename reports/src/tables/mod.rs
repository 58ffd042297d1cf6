//! The tables, each with a note that states its method.

mod ablations;
mod baseline;
mod coverage;
mod defects;
mod doubts;
mod league;
mod matrix;
mod outcomes;
mod overlap;
mod reports;
mod runs_needed;
mod setup;
mod several;
mod targets;
mod traffic;

use std::ops::Range;

pub use ablations::ablations;
pub use baseline::against_baseline;
pub use coverage::{leading_to_files, lines_alone, with_start_up};
pub use defects::{MOST_DEFECTS, defect_list, hit_rates, time_to_find};
pub use doubts::{identity, other_errors};
pub use league::league;
use matrix::with_column;
pub use matrix::{average_cell, matrix, mean_ranks, with_lead, with_totals};
pub use outcomes::{counted_runs, outcomes};
pub use overlap::overlap;
pub use reports::{kinds, reports_per_defect};
pub use runs_needed::{about, runs_needed};
pub use setup::setup;
pub use targets::targets;
pub use traffic::{statuses, unreached_operations, with_operations, with_requests};

use crate::evaluation::Grid;
use crate::typesetting::{Cell, Row, Table};

/// A table with these columns of words, and then a column for each rival.
fn by_rival(grid: &Grid, name: &str, title: &str, labels: &[&str]) -> Table {
    let rivals = grid.rivals().map(|rival| fuzzer_cell(grid, rival));
    Table {
        name: name.into(),
        title: title.into(),
        head: vec![labels.iter().map(Cell::new).chain(rivals).collect()],
        labels: labels.len(),
        ..Table::default()
    }
}

/// A table with a row for each target, and a cell for each of `fuzzers` that leads to its runs.
/// The targets of a group stand together, with its title in a first column.
fn by_target(
    grid: &Grid,
    fuzzers: Range<usize>,
    name: &str,
    title: &str,
    cell: impl Fn(usize, usize) -> Cell,
) -> Table {
    let labels = if grid.groups[0].is_some() { &["Group", "Target"][..] } else { &["Target"] };
    let names = fuzzers.clone().map(|fuzzer| fuzzer_cell(grid, fuzzer));
    let row = |&target: &usize| -> Row {
        let cells = fuzzers.clone().map(|it| leading_to_runs(grid, cell(target, it), target, it));
        let group = grid.groups[target].iter().map(Cell::new);
        group.chain([target_cell(grid, target)]).chain(cells).collect()
    };
    let targets = Vec::from_iter(0..grid.targets.len());
    let groups = targets.chunk_by(|a, b| grid.groups[*a] == grid.groups[*b]);
    Table {
        name: name.into(),
        title: title.into(),
        head: vec![labels.iter().map(Cell::new).chain(names).collect()],
        labels: labels.len(),
        body: groups.map(|targets| targets.iter().map(row).collect()).collect(),
        ..Table::default()
    }
}

/// A row for the foot of `table`, whose name stands in the last of its columns of words.
fn foot_row(table: &Table, name: &str, cells: impl IntoIterator<Item = Cell>) -> Row {
    let mut row = vec![Cell::default(); table.labels - 1];
    row.push(Cell::new(name));
    row.extend(cells);
    row
}

fn target_cell(grid: &Grid, target: usize) -> Cell {
    Cell::new(&grid.target_titles[target]).runs(target, None)
}

fn fuzzer_cell(grid: &Grid, fuzzer: usize) -> Cell {
    Cell::new(&grid.fuzzer_titles[fuzzer]).runs(None, fuzzer)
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
