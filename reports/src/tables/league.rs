//! The three scores of the SBFT REST League.

use super::by_rival;
use crate::evaluation::Gap;
use crate::study::{Study, built_in};
use crate::typesetting::{Cell, Row, Table};
use crate::words::fixed;

const OPERATIONS: &str = "operations_2xx";

/// By rival. `None` if no target has the metric for every fuzzer.
type Scores = Option<Vec<f64>>;

pub fn league(study: &Study) -> Option<Table> {
    let grid = study.grid();
    if grid.rivals().len() < 2 {
        return None;
    }
    let parts = |suffix: &str| {
        [built_in::DEFECTS, OPERATIONS, built_in::LINES].map(|metric| {
            let means = means(study, &format!("{metric}{suffix}"), metric == built_in::LINES)?;
            Some(z_scores(&means))
        })
    };
    let (at_end, areas) = (parts(""), parts("_auc"));
    at_end[0].as_ref()?;
    let rows = [
        ("Fault detection", at_end[0].clone()),
        ("Effectiveness", sum(&at_end)),
        ("Efficiency", sum(&areas)),
    ];
    let row = |(name, scores): (&str, Scores)| -> Row {
        let cell = |fuzzer: usize| match &scores {
            Some(scores) => {
                let is_best = scores.iter().all(|other| *other <= scores[fuzzer]);
                let is_tie = scores.iter().all(|other| *other == scores[fuzzer]);
                Cell::new(fixed(scores[fuzzer], 2)).bold_if(is_best && !is_tie)
            }
            None => Cell::gap(Gap::Unknown),
        };
        std::iter::once(Cell::new(name)).chain(grid.rivals().map(cell)).collect()
    };
    Some(Table {
        method: "Each metric is averaged over the targets on which every fuzzer has it, and \
            z-normalised over the fuzzers. Fault detection is z(defects). Effectiveness adds \
            z(operations with a 2xx) and z(share of lines gained). Efficiency is that sum for the \
            areas under their curves. A fuzzer that always crashed has 0 of each."
            .into(),
        body: vec![rows.map(row).into()],
        ..by_rival(grid, "league", "Scores of the REST League", &["Score"])
    })
}

/// Each fuzzer's mean over the targets, of its mean over its runs.
fn means(study: &Study, column: &str, is_share_of_lines: bool) -> Scores {
    let comparison = study.evaluation.comparison(column)?;
    let value = |run: &usize| {
        let whole = if is_share_of_lines { study.runs[*run].lines()?.total.max(1) } else { 1 };
        Some(comparison.values[*run]? / whole as f64)
    };
    let on_target = |target: usize| -> Option<Vec<f64>> {
        let samples = &comparison.targets[target].samples[study.grid().rivals()];
        if samples.iter().all(Result::is_err) {
            return None;
        }
        let cells = study.grid().cells[target].iter().zip(samples);
        let means = cells.map(|(runs, sample)| match sample {
            Ok(_) => mean(&Vec::from_iter(runs.counted.iter().filter_map(value))),
            Err(gap) => (*gap == Gap::Crashed).then_some(0.0),
        });
        means.collect()
    };
    let targets = Vec::from_iter((0..comparison.targets.len()).filter_map(on_target));
    let of_fuzzer = |fuzzer: usize| mean(&Vec::from_iter(targets.iter().map(|it| it[fuzzer])));
    study.grid().rivals().map(of_fuzzer).collect()
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The fuzzers are the whole population and not a sample, so this divides by n.
fn z_scores(values: &[f64]) -> Vec<f64> {
    let centre = mean(values).unwrap_or(0.0);
    let squares = Vec::from_iter(values.iter().map(|value| (value - centre).powi(2)));
    let deviation = mean(&squares).unwrap_or(0.0).sqrt();
    // Equal means can differ by their rounding, which must not be blown up into a lead.
    let is_tie = deviation <= centre.abs() * 1e-12;
    values.iter().map(|value| if is_tie { 0.0 } else { (value - centre) / deviation }).collect()
}

fn sum(parts: &[Scores]) -> Scores {
    let parts: Vec<&Vec<f64>> = parts.iter().map(Option::as_ref).collect::<Option<_>>()?;
    Some((0..parts[0].len()).map(|fuzzer| parts.iter().map(|it| it[fuzzer]).sum()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_are_in_deviations_and_a_tie_is_zero() {
        assert_eq!(z_scores(&[2.0, 6.0]), [-1.0, 1.0]);
        assert_eq!(z_scores(&[0.1 + 0.2, 0.3]), [0.0, 0.0]);
    }
}
