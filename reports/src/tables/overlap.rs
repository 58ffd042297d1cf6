//! The defects that each two rivals share.

use super::by_rival;
use crate::study::Study;
use crate::typesetting::{Cell, Row, Table};
use crate::words::fixed;

pub fn overlap(study: &Study) -> Option<Table> {
    let (grid, overlap) = (study.grid(), &study.overlap);
    if grid.rivals().len() < 2 || overlap.total() == 0 {
        return None;
    }
    let number = |count: usize| fixed(count as f64, 0);
    let row = |a: usize| -> Row {
        let all = overlap.shared(a, a);
        let cell = |b: usize| match overlap.shared(a, b) {
            _ if a == b => Cell::new(number(all)).bold_if(true),
            both => Cell::new(number(both)).aside(number(all - both)),
        };
        let name = Cell::new(&grid.fuzzer_titles[a]).runs(None, a);
        std::iter::once(name).chain(grid.rivals().map(cell)).collect()
    };
    let mut table =
        by_rival(grid, "defects_overlap", "Defects that two fuzzers share", &["Fuzzer"]);
    table.aside = "missed";
    table.method = format!(
        "The defects that both find in any counted run (those that the row's fuzzer finds and the \
         column's misses). The diagonal has all that a fuzzer finds.{}",
        grid.unequal_chances()
    );
    table.body = vec![grid.rivals().map(row).collect()];
    Some(table)
}
