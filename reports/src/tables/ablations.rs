//! Each tool's ablations against the tool itself.

use super::several::{Columns, Entry};
use super::{TOO_FEW, average_cell, explain_too_few, leading_to_runs, target_cell};
use crate::evaluation::{Comparison, Evaluation};
use crate::typesetting::{Cell, Table};
use crate::words::{capitalise, file_stem, p_value};

/// A table for each fuzzer that has ablations.
pub fn ablations(evaluation: &Evaluation) -> Vec<Table> {
    evaluation.grid.rivals().filter_map(|parent| of_parent(evaluation, parent)).collect()
}

fn of_parent(evaluation: &Evaluation, parent: usize) -> Option<Table> {
    let grid = &evaluation.grid;
    grid.ablations_of(parent).next()?;
    let fuzzers: Vec<usize> = std::iter::once(parent).chain(grid.ablations_of(parent)).collect();
    let cells = |comparison: &Comparison, target: usize, fuzzer: usize| {
        let [effect, p] = match comparison.targets[target].pair(fuzzer, parent) {
            Some(pair) => [
                Cell::new(format!("{:.2}", pair.a12)).bold_if(pair.is_significant()),
                if pair.enough_runs {
                    Cell::new(p_value(pair.p_holm))
                } else {
                    Cell::remark(TOO_FEW)
                },
            ],
            None => Default::default(),
        };
        let cells = [average_cell(comparison, target, fuzzer), effect, p];
        cells.map(|cell| leading_to_runs(grid, cell, target, fuzzer)).into()
    };
    let mut entries = Vec::new();
    for comparison in evaluation.main_metrics() {
        for (target, on_target) in comparison.targets.iter().enumerate() {
            if fuzzers.iter().any(|fuzzer| on_target.samples[*fuzzer].is_ok()) {
                entries.push(Entry {
                    labels: vec![Cell::new(&comparison.metric.title), target_cell(grid, target)],
                    cells: fuzzers
                        .iter()
                        .map(|fuzzer| cells(comparison, target, *fuzzer))
                        .collect(),
                });
            }
        }
    }
    let average = capitalise(evaluation.main().average.name());
    let columns = Columns {
        labels: &["Metric", "Target"],
        fuzzers: &fuzzers,
        statistics: &[&average, "Â₁₂", "Holm"],
    };
    let name = &grid.fuzzer_titles[parent];
    let table = Table {
        name: format!("ablations_{}", file_stem(&grid.fuzzers[parent].to_string())),
        title: format!("Ablations of {name}"),
        method: format!(
            "Â₁₂ is the chance that a run of the ablation has a higher value than a run of {name}, \
             ties counting half. Holm is the p of the two-sided Mann-Whitney test, adjusted for \
             this tool's ablations on the target. Â₁₂ is bold where that is at most 0.05."
        ),
        ..columns.table(grid, &entries)
    };
    (!entries.is_empty()).then(|| explain_too_few(table))
}
