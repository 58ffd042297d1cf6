//! Each fuzzer against the baseline.

use super::several::{Columns, Entry};
use super::{TOO_FEW, explain_too_few, leading_to_runs, target_cell};
use crate::evaluation::{Comparison, Gap, Grid};
use crate::typesetting::{Cell, Table};
use crate::words::p_value;

pub fn against_baseline(grid: &Grid, comparison: &Comparison, baseline: usize) -> Option<Table> {
    let rivals: Vec<usize> = grid.rivals().filter(|fuzzer| *fuzzer != baseline).collect();
    if rivals.is_empty() {
        return None;
    }
    let cells = |target: usize, rival: usize| {
        let on_target = &comparison.targets[target];
        let cells = match on_target.pair(rival, baseline) {
            Some(pair) => {
                let p = |p| {
                    if pair.enough_runs { Cell::new(p_value(p)) } else { Cell::remark(TOO_FEW) }
                };
                [
                    Cell::new(format!("{:.2}", pair.a12)).bold_if(pair.is_significant()),
                    p(pair.p),
                    p(pair.p_holm),
                ]
            }
            None => {
                let gap = on_target.samples[rival].as_ref().err().copied();
                [gap.map_or_else(Cell::default, Cell::gap), Cell::default(), Cell::default()]
            }
        };
        cells.map(|cell| leading_to_runs(grid, cell, target, rival)).into()
    };
    let (targets, without): (Vec<usize>, Vec<usize>) = (0..grid.targets.len())
        .partition(|target| comparison.targets[*target].samples[baseline].is_ok());
    if targets.is_empty() {
        return None;
    }
    let entry = |&target: &usize| Entry {
        labels: vec![target_cell(grid, target)],
        cells: rivals.iter().map(|&rival| cells(target, rival)).collect(),
    };
    let columns =
        Columns { labels: &["Target"], fuzzers: &rivals, statistics: &["Â₁₂", "p", "Holm"] };
    let mut table = columns.table(grid, &Vec::from_iter(targets.iter().map(entry)));
    let (metric, name) = (&comparison.metric, &grid.fuzzer_titles[baseline]);
    table.name = format!("{}_against_baseline", metric.file_stem());
    table.title = format!("{} against {name}", metric.title);
    table.method = format!(
        "Â₁₂ is the chance that a run of the fuzzer has a higher value than a run of {name}, ties \
         counting half. p is that of the two-sided Mann-Whitney test. Holm is p adjusted for all \
         pairs of fuzzers on the target, and Â₁₂ is bold where Holm is at most 0.05."
    );
    if without.iter().any(|target| {
        comparison.targets[*target].samples[grid.rivals()].iter().any(|s| *s != Err(Gap::NotRun))
    }) {
        let names: Vec<_> = without.iter().map(|target| &grid.target_titles[*target]).collect();
        table.method += &format!(" {name} has no value on {}.", crate::words::list(&names));
    }
    Some(explain_too_few(table))
}
