//! How many runs would settle the comparisons that are still undecided.

use super::target_cell;
use crate::evaluation::{Comparison, Evaluation, Pair};
use crate::typesetting::{Cell, Row, Table};
use crate::words::fixed;

/// `data/pairwise` has the rest.
const MOST_PAIRS: usize = 50;
/// Beyond this, the estimate says only that the effect is too small to pursue.
const MOST_RUNS: u64 = 1000;

pub fn about(runs: u64) -> String {
    if runs > MOST_RUNS { format!(">{MOST_RUNS}") } else { fixed(runs as f64, 0) }
}

struct Undecided<'a> {
    comparison: &'a Comparison,
    target: usize,
    pair: &'a Pair,
}

pub fn runs_needed(evaluation: &Evaluation) -> Option<Table> {
    let grid = &evaluation.grid;
    let mut undecided = Vec::new();
    for comparison in evaluation.main_metrics() {
        for (target, on_target) in comparison.targets.iter().enumerate() {
            let pairs = on_target.pairs.iter().filter(|pair| !pair.is_significant());
            undecided.extend(pairs.map(|pair| Undecided { comparison, target, pair }));
        }
    }
    let mut method = String::from(
        "For each pair that does not differ significantly: about how many runs of each would show \
         an effect of this size four times in five, after Holm's adjustment. “∞”: no effect was \
         seen. Few runs give a rough Â₁₂, so take this as a guide for a new study.",
    );
    if undecided.len() > MOST_PAIRS {
        method += &format!(" Of {} pairs, these {MOST_PAIRS} need the fewest.", undecided.len());
        let mut numbered: Vec<_> = undecided.into_iter().enumerate().collect();
        numbered.sort_by_key(|(_, it)| it.pair.runs_needed.unwrap_or(u64::MAX));
        numbered.truncate(MOST_PAIRS);
        numbered.sort_by_key(|(place, _)| *place);
        undecided = numbered.into_iter().map(|(_, it)| it).collect();
    }
    let row = |&Undecided { comparison, target, pair }: &Undecided| -> Row {
        let samples = &comparison.targets[target].samples;
        let sizes = [pair.a, pair.b].into_iter().flat_map(|fuzzer| &samples[fuzzer]);
        vec![
            Cell::new(&comparison.metric.title),
            target_cell(grid, target),
            Cell::new(&grid.fuzzer_titles[pair.a]),
            Cell::new(&grid.fuzzer_titles[pair.b]),
            Cell::new(format!("{:.2}", pair.a12)),
            Cell::new(sizes.map(|sample| sample.n()).min().unwrap_or(0)),
            Cell::new(pair.runs_needed.map_or("∞".into(), about)),
        ]
    };
    let metrics = undecided.chunk_by(|a, b| std::ptr::eq(a.comparison, b.comparison));
    let head = ["Metric", "Target", "Fuzzer", "Against", "Â₁₂", "Runs", "Needed"];
    (!undecided.is_empty()).then(|| Table {
        name: "runs_needed".into(),
        title: "Runs that would settle the undecided pairs".into(),
        method,
        head: vec![head.map(Cell::new).into()],
        labels: 4,
        body: metrics.map(|pairs| pairs.iter().map(row).collect()).collect(),
        ..Table::default()
    })
}
