//! The number of requests at which a target's fuzzers are compared.

use wafp_formats::Status;

use super::StudyRun;
use crate::evaluation::{Grid, Runs};
use crate::stats::Sample;

/// Where no budget stopped any fuzzer, one gave up early if it made less than this share of the
/// requests that the busier ones made.
const EARLY: f64 = 0.1;

/// By target: the number, and for each rival whether it gave up before it had made so many.
pub fn by_target(grid: &Grid, runs: &[StudyRun]) -> (Vec<Option<u64>>, Vec<Vec<bool>>) {
    grid.cells.iter().map(|cells| on_target(&cells[grid.rivals()], runs)).unzip()
}

/// The number is the lowest of the fuzzers' medians. If it were the shortest run, one early crash
/// would leave nothing to compare. A fuzzer that gives up early is left out for the same reason.
/// That is fair to it, because it could have made more requests.
fn on_target(cells: &[Runs], runs: &[StudyRun]) -> (Option<u64>, Vec<bool>) {
    let median = |cell: &Runs| {
        let recorded = cell.counted.iter().flat_map(|run| &runs[*run].traffic);
        Some(Sample::new(recorded.map(|traffic| traffic.requests as f64))?.median())
    };
    let was_stopped = |cell: &&Runs| {
        let is_stopped =
            |run: &&usize| matches!(runs[**run].status, Status::Budget | Status::TargetDied);
        2 * cell.counted.iter().filter(is_stopped).count() >= cell.counted.len()
    };
    let medians: Vec<Option<f64>> = cells.iter().map(median).collect();
    let of_stopped = cells.iter().filter(was_stopped).filter_map(median).reduce(f64::min);
    let lowest = of_stopped.or_else(|| {
        let all = Sample::new(medians.iter().flatten().copied())?;
        all.values().iter().copied().find(|median| *median >= EARLY * all.quantile(0.75))
    });
    let gave_up = medians.iter().map(|median| median.is_some() && *median < lowest).collect();
    (lowest.map(|requests| requests as u64), gave_up)
}
