//! The layout of a table that has several statistics for each fuzzer.

use super::fuzzer_cell;
use crate::evaluation::Grid;
use crate::typesetting::{Cell, Row, Table};

/// With more fuzzers than this, the statistics go below each other.
const MOST_SIDE_BY_SIDE: usize = 4;

pub struct Columns<'a> {
    pub labels: &'a [&'a str],
    pub fuzzers: &'a [usize],
    pub statistics: &'a [&'a str],
}

/// What the table says of one target or defect.
pub struct Entry {
    pub labels: Row,
    /// By fuzzer, then statistic.
    pub cells: Vec<Vec<Cell>>,
}

impl Columns<'_> {
    /// A table with no name or caption yet.
    pub fn table(&self, grid: &Grid, entries: &[Entry]) -> Table {
        let names = self.fuzzers.iter().map(|&f| fuzzer_cell(grid, f));
        if self.fuzzers.len() <= MOST_SIDE_BY_SIDE {
            self.side_by_side(names, entries)
        } else {
            self.stacked(names, entries)
        }
    }

    fn side_by_side(&self, names: impl Iterator<Item = Cell>, entries: &[Entry]) -> Table {
        // The baseline has no test against itself, so that column is left out.
        let is_used = |&(fuzzer, statistic): &(usize, usize)| {
            statistic == 0 || entries.iter().any(|it| !it.cells[fuzzer][statistic].text.is_empty())
        };
        let all = (0..self.fuzzers.len())
            .flat_map(|fuzzer| (0..self.statistics.len()).map(move |place| (fuzzer, place)));
        let columns: Vec<_> = all.filter(is_used).collect();

        let mut above = vec![Cell::default(); self.labels.len()];
        let spans = columns.chunk_by(|a, b| a.0 == b.0);
        above.extend(names.zip(spans).map(|(name, span)| name.spanning(span.len())));
        let statistics = columns.iter().map(|(_, statistic)| &self.statistics[*statistic]);
        let below = self.labels.iter().chain(statistics).map(Cell::new).collect();
        let row = |entry: &Entry| -> Row {
            let cells = columns.iter().map(|&(fuzzer, statistic)| &entry.cells[fuzzer][statistic]);
            entry.labels.iter().chain(cells).cloned().collect()
        };
        let belong_together =
            |a: &Entry, b: &Entry| self.labels.len() == 1 || a.labels[0].text == b.labels[0].text;
        let groups = entries.chunk_by(belong_together);
        Table {
            head: vec![above, below],
            labels: self.labels.len(),
            body: groups.map(|entries| entries.iter().map(row).collect()).collect(),
            ..Table::default()
        }
    }

    fn stacked(&self, names: impl Iterator<Item = Cell>, entries: &[Entry]) -> Table {
        let group = |entry: &Entry| {
            let row = |(place, statistic): (usize, &&str)| {
                let cells = entry.cells.iter().map(|cells| cells[place].clone());
                entry.labels.iter().cloned().chain([Cell::new(statistic)]).chain(cells).collect()
            };
            self.statistics.iter().enumerate().map(row).collect()
        };
        let labels = self.labels.iter().chain(&["Statistic"]).map(Cell::new);
        Table {
            head: vec![labels.chain(names).collect()],
            labels: self.labels.len() + 1,
            body: entries.iter().map(group).collect(),
            ..Table::default()
        }
    }
}
