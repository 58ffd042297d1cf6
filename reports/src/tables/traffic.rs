//! Which answers the fuzzers got, and which operations none of them reached.

use super::{leading_to_runs, target_cell, with_column};
use crate::stats::Sample;
use crate::study::{CLASSES, OperationTotal, Study, by_class};
use crate::typesetting::{Cell, Row, Table};
use crate::words::{first_of, fixed};

/// `data/operations` has the rest.
const MOST_OPERATIONS: usize = 100;

/// Adds to a matrix of operations how many each target has.
pub fn with_operations(mut table: Table, study: &Study) -> Table {
    table.method += " The total is the number of operations in the schema.";
    with_column(table, "Total", |target| match study.operations[target].len() {
        0 => Cell::default(),
        total => Cell::new(fixed(total as f64, 0)),
    })
}

/// Adds to a matrix at equal requests how many those are, and names who made fewer.
pub fn with_requests(mut table: Table, study: &Study) -> Table {
    let grid = study.grid();
    let mut cells = Vec::new();
    for (target, gave_up) in grid.target_titles.iter().zip(&study.gave_up) {
        let rivals = grid.rivals().filter(|rival| gave_up[*rival]);
        cells.extend(rivals.map(|rival| format!("{} on {target}", grid.fuzzer_titles[rival])));
    }
    if !cells.is_empty() {
        let cells = first_of(&cells, 5);
        table.method += &format!(" Judged on fewer requests, after giving up early: {cells}.");
    }
    with_column(table, "Requests", |target| match study.equal_requests[target] {
        Some(requests) => Cell::new(fixed(requests as f64, 0)),
        None => Cell::default(),
    })
}

pub fn statuses(study: &Study) -> Option<Table> {
    let grid = study.grid();
    let row = |target: usize, fuzzer: usize| -> Option<Row> {
        let counted = grid.cells[target][fuzzer].counted.iter();
        let recorded =
            counted.flat_map(|run| &study.runs[*run].traffic).filter(|it| it.requests > 0);
        let recorded: Vec<_> = recorded.collect();
        let name = Cell::new(&grid.fuzzer_titles[fuzzer]);
        let mut row = vec![target_cell(grid, target), leading_to_runs(grid, name, target, fuzzer)];
        for class in 0..CLASSES.len() {
            let shares =
                recorded.iter().map(|it| by_class(&it.answers)[class] as f64 / it.requests as f64);
            row.push(Cell::new(match 100.0 * Sample::new(shares)?.mean() {
                0.0 => "0".into(),
                ..0.05 => "<0.1".into(),
                percent => fixed(percent, 1),
            }));
        }
        Some(row)
    };
    let rows =
        |target| (0..grid.fuzzers.len()).filter_map(|it| row(target, it)).collect::<Vec<_>>();
    let body: Vec<_> = (0..grid.targets.len()).map(rows).filter(|rows| !rows.is_empty()).collect();
    (!body.is_empty()).then(|| Table {
        name: "statuses".into(),
        title: "The mix of statuses, in percent".into(),
        method: "The mean share of a run's recorded requests that got each class of status. None: \
            there was no answer."
            .into(),
        head: vec![["Target", "Fuzzer"].iter().chain(&CLASSES).map(Cell::new).collect()],
        labels: 2,
        body,
        ..Table::default()
    })
}

pub fn unreached_operations(study: &Study) -> Option<Table> {
    let grid = study.grid();
    let mut unreached: Vec<(usize, &OperationTotal)> = Vec::new();
    for (target, operations) in study.operations.iter().enumerate() {
        unreached.extend(operations.iter().filter(|it| !it.is_reached).map(|it| (target, it)));
    }
    let mut method = String::from(
        "No counted run got a 2xx from these. The numbers are the requests that all runs sent to \
         each, and how many of them got such a status.",
    );
    if unreached.len() > MOST_OPERATIONS {
        method += &format!(" These are the first {MOST_OPERATIONS} of {}.", unreached.len());
        unreached.truncate(MOST_OPERATIONS);
    }
    let row = |(target, operation): &(usize, &OperationTotal)| -> Row {
        let name = Cell::new(format!("{} {}", operation.method, operation.path));
        let answers = operation.answers.map(|count| count as f64);
        let [_, redirected, rejected, failed, ..] = answers;
        let numbers = [answers.iter().sum(), redirected, rejected, failed];
        let numbers = numbers.map(|count| Cell::new(fixed(count, 0)));
        [target_cell(grid, *target), name].into_iter().chain(numbers).collect()
    };
    let targets = unreached.chunk_by(|a, b| a.0 == b.0);
    (!unreached.is_empty()).then(|| Table {
        name: "unreached_operations".into(),
        title: "Operations that no fuzzer reached".into(),
        method,
        head: vec![["Target", "Operation", "Requests", "3xx", "4xx", "5xx"].map(Cell::new).into()],
        labels: 2,
        body: targets.map(|operations| operations.iter().map(row).collect()).collect(),
        ..Table::default()
    })
}
