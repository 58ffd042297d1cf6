//! The frames of an evaluation's statistics.

use crate::evaluation::{Comparison, Evaluation, Grid, Measurements, Pair, Standing};
use crate::frames::Frame;
use crate::metric::Topic;
use crate::stats::{self, Sample};

pub fn frames(evaluation: &Evaluation) -> Vec<(&'static str, Frame)> {
    let comparisons: Vec<&Comparison> = evaluation.with_values().collect();
    vec![
        ("samples", samples(&evaluation.measurements)),
        ("summary", summary(&comparisons)),
        ("pairwise", pairwise(&evaluation.grid, &comparisons)),
        ("ranking", ranking(&comparisons)),
        ("nemenyi", nemenyi(&comparisons)),
        ("friedman", friedman(&comparisons)),
    ]
}

/// The curves that were sampled during the runs. The others only count up first finds.
fn samples(measurements: &Measurements) -> Frame {
    let curves = measurements.metrics.iter().zip(&measurements.samples);
    let sampled = curves.filter(|(metric, _)| matches!(metric.topic, Topic::Coverage | Topic::Own));
    Frame::concat(sampled.map(|(_, samples)| samples.clone()))
}

fn summary(comparisons: &[&Comparison]) -> Frame {
    struct Row<'a> {
        metric: &'a str,
        target: usize,
        fuzzer: usize,
        sample: &'a Sample,
        rank: Option<f64>,
    }
    let mut rows = Vec::new();
    for Comparison { metric, targets, .. } in comparisons {
        for (target, on_target) in targets.iter().enumerate() {
            for (fuzzer, sample) in on_target.samples.iter().enumerate() {
                let (metric, rank) = (&metric.column, on_target.ranks[fuzzer]);
                rows.extend(sample.iter().map(|sample| Row {
                    metric,
                    target,
                    fuzzer,
                    sample,
                    rank,
                }));
            }
        }
    }
    Frame::of(&rows)
        .text("metric", |row| row.metric)
        .id("target", |row| row.target)
        .id("fuzzer", |row| row.fuzzer)
        .count("n", |row| row.sample.n() as u64)
        .number("mean", |row| row.sample.mean())
        .number("sd", |row| row.sample.sd())
        .number("median", |row| row.sample.median())
        .number("min", |row| row.sample.quantile(0.0))
        .number("max", |row| row.sample.quantile(1.0))
        .number("rank", |row| row.rank)
        .finish()
}

fn pairwise(grid: &Grid, comparisons: &[&Comparison]) -> Frame {
    struct Row<'a> {
        metric: &'a str,
        target: usize,
        pair: &'a Pair,
    }
    let mut rows = Vec::new();
    for Comparison { metric, targets, .. } in comparisons {
        for (target, on_target) in targets.iter().enumerate() {
            let pairs = on_target.pairs.iter();
            rows.extend(pairs.map(|pair| Row { metric: &metric.column, target, pair }));
        }
    }
    Frame::of(&rows)
        .text("metric", |row| row.metric)
        .id("target", |row| row.target)
        .id("fuzzer_a", |row| row.pair.a)
        .id("fuzzer_b", |row| row.pair.b)
        .number("a12", |row| row.pair.a12)
        .number("p", |row| row.pair.p)
        .number("p_holm", |row| row.pair.p_holm)
        .flag("enough_runs", |row| row.pair.enough_runs)
        .count("runs_needed", |row| row.pair.runs_needed)
        .flag("is_ablation", |row| !grid.is_rival(row.pair.b))
        .finish()
}

fn ranking(comparisons: &[&Comparison]) -> Frame {
    struct Row<'a> {
        comparison: &'a Comparison,
        standing: Standing,
    }
    let mut rows = Vec::new();
    for comparison in comparisons {
        let standings = comparison.ranking.best_first().into_iter();
        rows.extend(standings.map(|standing| Row { comparison, standing }));
    }
    Frame::of(&rows)
        .text("metric", |row| &row.comparison.metric.column)
        .id("fuzzer", |row| row.standing.fuzzer)
        .number("mean_rank", |row| row.standing.mean_rank)
        .text("first_is", |row| row.comparison.metric.better.end())
        .text("ranked_by", |row| row.comparison.average.name())
        .finish()
}

fn nemenyi(comparisons: &[&Comparison]) -> Frame {
    struct Row<'a> {
        metric: &'a str,
        better: usize,
        worse: usize,
        p: f64,
    }
    let mut rows = Vec::new();
    for Comparison { metric, ranking, .. } in comparisons {
        let (standings, blocks) = (ranking.best_first(), ranking.blocks.len());
        for (place, better) in standings.iter().enumerate().filter(|_| blocks > 1) {
            rows.extend(standings[place + 1..].iter().map(|worse| Row {
                metric: &metric.column,
                better: better.fuzzer,
                worse: worse.fuzzer,
                p: stats::nemenyi(worse.mean_rank - better.mean_rank, standings.len(), blocks),
            }));
        }
    }
    Frame::of(&rows)
        .text("metric", |row| row.metric)
        .id("fuzzer_a", |row| row.better)
        .id("fuzzer_b", |row| row.worse)
        .number("p", |row| row.p)
        .finish()
}

fn friedman(comparisons: &[&Comparison]) -> Frame {
    Frame::of(comparisons)
        .text("metric", |it| &it.metric.column)
        .number("statistic", |it| it.ranking.friedman.map(|test| test.statistic))
        .number("p", |it| it.ranking.friedman.map(|test| test.p))
        .count("fuzzers", |it| it.ranking.best_first().len() as u64)
        .count("targets", |it| it.ranking.blocks.len() as u64)
        .finish()
}
