//! Demšar's diagram of mean ranks.

use super::{Figure, short_names, widest};
use crate::drawing::{Anchor, COLUMN_WIDTH, Colour, Drawing, Pen};
use crate::evaluation::{Comparison, Grid, Standing};
use crate::stats;

const ROW: f64 = 9.5;
const AXIS_Y: f64 = 31.0;
const THIN: Pen = Pen::solid(Colour::INK, 0.5);

/// A row per fuzzer, which stays legible in one column however long the names are.
pub fn critical_difference(grid: &Grid, comparison: &Comparison) -> Option<Figure> {
    let ranking = &comparison.ranking;
    let ranked = ranking.best_first();
    let k = ranked.len();
    if k < 2 {
        return None;
    }
    let names = short_names(&grid.fuzzer_titles[grid.rivals()]);
    let (left, right) = (widest(&names) + 8.0, COLUMN_WIDTH - 26.0);
    let x = |rank: f64| left + (right - left) * (rank - 1.0) / (k - 1) as f64;
    let difference = stats::critical_difference(k, ranking.blocks.len());
    let significant = ranking.friedman.is_some_and(|test| test.p <= stats::ALPHA);
    // Nemenyi's test may only part fuzzers once Friedman's has found a difference.
    let mean_ranks: Vec<f64> = ranked.iter().map(|standing| standing.mean_rank).collect();
    let groups = groups(&mean_ranks, if significant { difference } else { f64::INFINITY });
    let first_row = AXIS_Y + 10.0 + 3.5 * groups.len() as f64;
    let mut drawing = Drawing::new(COLUMN_WIDTH, first_row + ROW * (k - 1) as f64 + 6.0);

    let end = x(1.0 + difference);
    if end <= right {
        drawing.line(
            [(left, 6.0), (left, 12.0), (left, 9.0), (end, 9.0), (end, 6.0), (end, 12.0)],
            THIN,
        );
    }
    drawing.label((left - 6.0, 9.0), Anchor::End, format!("CD = {difference:.2}"));
    if end > right {
        drawing.label((left, 9.0), Anchor::Start, "(longer than the axis)").colour(Colour::GREY);
    }
    drawing.label((left - 6.0, AXIS_Y - 8.0), Anchor::End, "Mean rank");
    drawing.line([(left, AXIS_Y), (right, AXIS_Y)], THIN);
    for rank in (1..=k).step_by(k.div_ceil(12)) {
        let x = x(rank as f64);
        drawing.line([(x, AXIS_Y - 3.0), (x, AXIS_Y)], THIN);
        drawing.label((x, AXIS_Y - 8.0), Anchor::Middle, rank).size(6.5);
    }
    for (row, &Standing { fuzzer, mean_rank: rank }) in ranked.iter().enumerate() {
        let y = first_row + ROW * row as f64;
        drawing.line(
            [(x(rank), AXIS_Y), (x(rank), y), (left - 4.0, y)],
            Pen::solid(Colour::GREY, 0.45),
        );
        drawing.polygon((x(rank), y), 1.5, 12, Colour::INK);
        drawing.label((left - 6.0, y), Anchor::End, &names[fuzzer]);
        drawing.label((COLUMN_WIDTH - 1.0, y), Anchor::End, format!("{rank:.2}"));
    }
    for (place, (best, worst)) in groups.into_iter().enumerate() {
        let y = AXIS_Y + 5.0 + 3.5 * place as f64;
        drawing.line([(x(best) - 1.5, y), (x(worst) + 1.5, y)], Pen::solid(super::PALETTE[0], 1.8));
    }

    let bars = if significant {
        "A bar joins fuzzers whose ranks differ by less than the critical difference (CD) of Nemenyi's test at 0.05."
    } else {
        "With no difference shown, one bar joins all fuzzers; CD is the critical difference of Nemenyi's test at 0.05."
    };
    let metric = &comparison.metric;
    Some(Figure {
        name: format!("{}_ranks", metric.file_stem()),
        title: format!("{}: mean ranks", metric.title),
        method: format!(
            "Rank 1 is the best. Friedman's test: {}. {bars} {}",
            ranking.verdict(),
            ranking.scope(grid)
        ),
        drawing,
    })
}

/// The first and last rank of each longest stretch within the critical difference.
fn groups(ranked: &[f64], difference: f64) -> Vec<(f64, f64)> {
    let mut groups = Vec::new();
    let mut covered = 0;
    for (first, &rank) in ranked.iter().enumerate() {
        let last = ranked.partition_point(|other| other - rank < difference) - 1;
        if last > first.max(covered) {
            groups.push((rank, ranked[last]));
            covered = last;
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_group_lies_within_another() {
        let ranked = [1.0, 1.5, 1.9, 2.6, 5.0];
        assert_eq!(super::groups(&ranked, 1.0), [(1.0, 1.9), (1.9, 2.6)]);
    }
}
