//! What the tables of coverage have beyond those of any metric.

use wafp_formats::Tally;

use super::{by_target, with_column};
use crate::stats::Sample;
use crate::study::{Study, StudyRun};
use crate::typesetting::{Cell, Link, Table};
use crate::words::fixed;

/// Adds to a matrix of lines or branches how many start-up covered, and how many there are.
pub fn with_start_up(
    mut table: Table,
    study: &Study,
    tally: fn(&StudyRun) -> Option<Tally>,
) -> Table {
    let grid = study.grid();
    let runs = grid.counted.ids("run");
    let mut add = |heading: &str, count: fn(Tally) -> u64| {
        let counts: Vec<_> =
            runs.iter().map(|run| Some(count(tally(&study.runs[*run])?) as f64)).collect();
        let samples = grid.per_target(&grid.counted, |runs| Sample::new(runs.values(&counts)));
        let median = |target: usize| match &samples[target] {
            Some(sample) => Cell::new(fixed(sample.median(), 0)),
            None => Cell::default(),
        };
        table = with_column(std::mem::take(&mut table), heading, median);
    };
    add("Start-up", |tally| tally.start_up);
    add("Total", |tally| tally.total);
    table.method += " Start-up is how many ran before the fuzzer started, and total how many the \
        service has; both are medians of the target's runs.";
    table
}

/// Makes each cell with known coverage lead to its files, in place of its runs.
pub fn leading_to_files(mut table: Table, study: &Study) -> Table {
    for cell in table.body.iter_mut().flatten().flatten() {
        if let Some(Link::Runs { target: Some(target), fuzzer }) = cell.link {
            let measured = &study.coverage.targets[target].fuzzers;
            if fuzzer.map_or(!measured.is_empty(), |fuzzer| measured.contains(&fuzzer)) {
                cell.link = Some(Link::Files { target, fuzzer });
            }
        }
    }
    table
}

pub fn lines_alone(study: &Study) -> Option<Table> {
    let grid = study.grid();
    let files = study.coverage.files();
    let [gained, alone] = ["lines", "lines_alone"].map(|column| files.numbers(column));
    let sums = grid.matrix(&files, |cell| Some([cell.sum(&alone), cell.sum(&gained)]));

    let has_rivals = |target: usize, fuzzer| study.coverage.targets[target].has_rivals(fuzzer);
    let cell = |target: usize, fuzzer: usize| match sums[target][fuzzer] {
        Some([alone, gained]) if has_rivals(target, fuzzer) => {
            Cell::new(fixed(alone, 0)).aside(fixed(gained, 0))
        }
        Some([_, gained]) => Cell::remark("no rival").aside(fixed(gained, 0)),
        None => Cell::gap(grid.cells[target][fuzzer].gap()),
    };
    let title = "Lines that one fuzzer alone reaches";
    let mut table = by_target(grid, grid.rivals(), "lines_alone", title, cell);
    table.aside = "gained";
    table.method = "The lines that any counted run of the fuzzer gained and no run of another \
        fuzzer reached (all lines that its runs gained together). More runs reach more, so compare \
        only fuzzers with equally many."
        .into();
    let mut unions = study.coverage.targets.iter();
    let is_compared = unions.any(|union| union.fuzzers.iter().any(|it| union.has_rivals(*it)));
    is_compared.then(|| leading_to_files(table, study))
}
