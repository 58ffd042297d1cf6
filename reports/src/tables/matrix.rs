//! A metric by target and fuzzer, and the mean ranks of all metrics.

use std::collections::BTreeSet;

use super::{by_rival, by_target, foot_row};
use crate::evaluation::{Comparison, Evaluation, Grid, OnTarget, Runs, Spread};
use crate::metric::{Better, Metric, Unit};
use crate::stats::Sample;
use crate::study::Study;
use crate::typesetting::{Cell, Table};
use crate::words;

pub fn matrix(grid: &Grid, comparison: &Comparison) -> Table {
    let Comparison { metric, ranking, average, spread, .. } = comparison;
    let has_rivals = grid.rivals().len() > 1;
    let cell = |target: usize, fuzzer: usize| {
        let on_target = &comparison.targets[target];
        let cell = average_cell(comparison, target, fuzzer)
            .bold_if(is_best(&ranks_with_values(on_target), fuzzer));
        let aside = match spread {
            Some(spread) => on_target.samples[fuzzer].as_ref().ok().and_then(|sample| {
                show_spread(sample, *spread, |it| metric.unit.show(it, on_target.largest(*average)))
            }),
            None => on_target.ranks[fuzzer].filter(|_| has_rivals).map(|rank| rank.to_string()),
        };
        Cell { aside, ..cell }
    };
    let mut table = by_target(grid, grid.rivals(), &metric.file_stem(), &metric.title, cell);
    let (aside, aside_in_full) = match spread {
        None => ("rank", "rank"),
        Some(Spread::Deviation) => ("SD", "standard deviation"),
        Some(Spread::Interval) => ("interval", "95% confidence interval of the mean"),
        Some(Spread::Quartiles) => ("quartiles", "first and third quartile"),
    };
    (table.values, table.aside) = (average.name(), aside);

    let samples = || comparison.targets.iter().flat_map(|it| &it.samples[grid.rivals()]).flatten();
    let sizes = || samples().map(Sample::n);
    let runs = match (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0)) {
        (fewest, most) if fewest == most => words::count(most, "run"),
        (fewest, most) => format!("{fewest} to {most} runs"),
    };
    let average = words::capitalise(average.name());
    table.method = format!("{} {average} of {runs}", metric.definition).trim_start().into();
    if has_rivals || spread.is_some() {
        table.method += &format!(" ({aside_in_full})");
    }
    if !has_rivals {
        table.method += ".";
        return table;
    }
    table.method += &format!("; the {} is bold. {}", metric.better.end(), ranking.scope(grid));
    table.foot = vec![
        foot_row(&table, "Mean rank", grid.rivals().map(|fuzzer| mean_rank(comparison, fuzzer))),
        foot_row(&table, "Friedman", [Cell::new(ranking.verdict()).spanning(grid.rivals().len())]),
    ];
    table
}

/// A fuzzer's mean or median on a target, or the sign for why it has none.
pub fn average_cell(comparison: &Comparison, target: usize, fuzzer: usize) -> Cell {
    let (on_target, average) = (&comparison.targets[target], comparison.average);
    match &on_target.samples[fuzzer] {
        Ok(it) => {
            Cell::new(comparison.metric.unit.show(average.of(it), on_target.largest(average)))
        }
        Err(gap) => Cell::gap(*gap),
    }
}

/// One run has no spread.
fn show_spread(sample: &Sample, spread: Spread, show: impl Fn(f64) -> String) -> Option<String> {
    let deviation = sample.sd()?;
    let (low, high) = match spread {
        Spread::Deviation => return Some(show(deviation)),
        Spread::Interval => sample.interval()?,
        Spread::Quartiles => (sample.quantile(0.25), sample.quantile(0.75)),
    };
    // A dash beside a minus sign would be hard to read.
    Some(format!("{}{}{}", show(low), if low < 0.0 { " to " } else { "–" }, show(high)))
}

/// A fuzzer is not printed in bold if all the others only crashed.
fn ranks_with_values(target: &OnTarget) -> Vec<Option<f64>> {
    target
        .ranks
        .iter()
        .zip(&target.samples)
        .map(|(rank, sample)| rank.filter(|_| sample.is_ok()))
        .collect()
}

/// If all fuzzers are equal, none is printed in bold.
fn is_best(ranks: &[Option<f64>], fuzzer: usize) -> bool {
    let others = || ranks.iter().flatten();
    ranks[fuzzer]
        .is_some_and(|own| others().all(|rank| own <= *rank) && others().any(|rank| own < *rank))
}

fn mean_rank(comparison: &Comparison, fuzzer: usize) -> Cell {
    let ranks = &comparison.ranking.mean_ranks;
    ranks[fuzzer].map_or_else(Cell::default, |rank| {
        Cell::new(format!("{rank:.2}")).bold_if(is_best(ranks, fuzzer))
    })
}

/// Adds a column to a [`matrix`], with a cell for each target.
pub fn with_column(mut table: Table, heading: &str, cell: impl Fn(usize) -> Cell) -> Table {
    table.head[0].push(Cell::new(heading));
    for (target, row) in table.body.iter_mut().flatten().enumerate() {
        row.push(cell(target));
    }
    for row in &mut table.foot {
        match row.last_mut() {
            Some(sentence) if sentence.extra_columns > 0 => sentence.extra_columns += 1,
            _ => row.push(Cell::default()),
        }
    }
    table
}

/// Adds how far the best average is ahead of the next.
pub fn with_lead(mut table: Table, comparison: &Comparison) -> Table {
    let Comparison { metric, targets, average, .. } = comparison;
    if targets.iter().all(|target| target.best_first().len() < 2) {
        return table;
    }
    let lead = |target: usize| match targets[target].best_first()[..] {
        [(1.0, best), (_, next), ..] => {
            let lead = (average.of(best) - average.of(next)).abs();
            Cell::new(metric.unit.show(lead, targets[target].largest(*average)))
        }
        [_, _, ..] => Cell::remark("tie"),
        _ => Cell::default(),
    };
    let ratio = |target: usize| match targets[target].best_first()[..] {
        [(1.0, best), (_, next), ..] if average.of(next) > 0.0 => {
            Cell::new(format!("{:.2}×", average.of(best) / average.of(next)))
        }
        _ => Cell::default(),
    };
    table = with_column(table, "Lead", lead);
    let average = average.name();
    // A ratio makes sense only for a metric in which zero means none.
    if metric.unit == Unit::Count {
        table.method += &format!(" Lead and ratio compare the best {average} with the second.");
        with_column(table, "Ratio", ratio)
    } else {
        table.method += &format!(" The lead is that of the best {average} over the second.");
        table
    }
}

/// Adds how many distinct defects, or bare answers, the rivals' counted runs found together.
pub fn with_totals(mut table: Table, study: &Study, bare: bool) -> Table {
    let of_kind = |target: usize| {
        let found = study.hits[target].iter().filter(|hits| hits.is_found_by_rival(study.grid()));
        found.filter(move |hits| study.is_bare(hits.defect) == bare)
    };
    let all = || (0..study.hits.len()).flat_map(of_kind);
    let distinct = |defects: BTreeSet<usize>| Cell::new(words::fixed(defects.len() as f64, 0));
    // Where no run could have shown any, there is no total rather than 0.
    let could_show =
        |runs: &Runs| runs.counted.iter().any(|run| !bare || study.runs[*run].shows_answers());
    let of_fuzzer = |fuzzer: usize| {
        if !study.grid().column(fuzzer).any(could_show) {
            return Cell::default();
        }
        let found = all().filter(|hits| hits.is_found_by(fuzzer));
        distinct(found.map(|hits| hits.defect).collect()).runs(None, fuzzer)
    };
    let totals = study.grid().rivals().map(of_fuzzer);
    table.foot.insert(0, foot_row(&table, "Total", totals));
    let of_target = |target: usize| {
        if !study.grid().cells[target][study.grid().rivals()].iter().any(could_show) {
            return Cell::default();
        }
        distinct(of_kind(target).map(|hits| hits.defect).collect()).runs(target, None)
    };
    table = with_column(table, "Total", of_target);
    table.method += " Totals count each once over all counted runs.";
    table.foot[0].pop();
    table.foot[0].push(distinct(all().map(|hits| hits.defect).collect()).runs(None, None));
    table
}

/// Every metric's mean ranks at a glance.
pub fn mean_ranks(evaluation: &Evaluation) -> Option<Table> {
    let grid = &evaluation.grid;
    let mut table = by_rival(grid, "mean_ranks", "Mean ranks by every metric", &["Metric"]);
    table.head[0].extend(["Targets", "p"].map(Cell::new));
    let row = |comparison: &Comparison| {
        let ranking = &comparison.ranking;
        let ranks = grid.rivals().map(|fuzzer| mean_rank(comparison, fuzzer));
        let p =
            ranking.friedman.map_or_else(Cell::default, |test| Cell::new(words::p_value(test.p)));
        let Metric { title, better, .. } = &comparison.metric;
        let title = if *better == Better::Lower { format!("{title}†") } else { title.clone() };
        [Cell::new(title)]
            .into_iter()
            .chain(ranks)
            .chain([Cell::new(ranking.blocks.len()), p])
            .collect()
    };
    let ranked = evaluation.with_values().filter(|c| c.ranking.best_first().len() > 1);
    table.body = vec![ranked.map(row).collect()];
    table.method = format!(
        "Rank 1 is the highest {} on a target, or the lowest where a † says so. Each metric uses \
         the targets on which all its fuzzers have a rank, one variant per service; a fuzzer with \
         too few is blank. p is that of Friedman's test, which needs two services.",
        evaluation.main().average.name()
    );
    (!table.body[0].is_empty()).then_some(table)
}
