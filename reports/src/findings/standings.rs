//! Who is ahead by each main metric, and how sure that is.

use crate::evaluation::{Comparison, Evaluation, Grid, Pair, Standing};
use crate::stats::ALPHA;
use crate::tables::{about, average_cell};
use crate::words::{count, first_of, list, p_equals};

/// A sentence names this many significant differences, and only counts the rest.
const NAMED_DIFFERENCES: usize = 2;

/// A paragraph for each main metric, and then a sentence on the runs that are lacking.
pub fn standings(evaluation: &Evaluation) -> Vec<String> {
    let paragraph = |comparison: &Comparison| {
        let sentences = [
            leaders(&evaluation.grid, comparison),
            friedman(comparison),
            against_rivals(evaluation, comparison),
            ablations(&evaluation.grid, comparison),
        ];
        let sentences: Vec<String> = sentences.into_iter().flatten().collect();
        (!sentences.is_empty())
            .then(|| format!("{}: {}", comparison.metric.title, sentences.join(" ")))
    };
    evaluation.main_metrics().filter_map(paragraph).chain(lacking_runs(evaluation)).collect()
}

/// Who ranks first, and who next.
fn leaders(grid: &Grid, comparison: &Comparison) -> Option<String> {
    let ranking = &comparison.ranking;
    let ranked = ranking.best_first();
    let mut places = ranked.chunk_by(|a, b| a.mean_rank == b.mean_rank);
    let names = |place: &[Standing]| {
        list(&Vec::from_iter(place.iter().map(|standing| &grid.fuzzer_titles[standing.fuzzer])))
    };
    let first = places.next()?;
    let Some(second) = places.next() else {
        return (first.len() > 1).then(|| "The fuzzers rank equally.".into());
    };
    let verb = if first.len() == 1 { "ranks" } else { "rank" };
    let basis = match ranking.blocks[..] {
        [only] => format!("on {}", grid.target_titles[only]),
        _ => format!(
            "over {}, with a mean rank of {:.2}",
            count(ranking.blocks.len(), "target"),
            first[0].mean_rank
        ),
    };
    Some(format!("{} {verb} first {basis}; next: {}.", names(first), names(second)))
}

fn friedman(comparison: &Comparison) -> Option<String> {
    let p = comparison.ranking.friedman?.p;
    let verdict = if p <= ALPHA { "shows" } else { "does not show" };
    Some(format!(
        "Friedman's test {verdict} that the fuzzers differ across targets ({}).",
        p_equals(p)
    ))
}

/// The tests that had enough runs, each with its target.
fn tested(comparison: &Comparison, pairs: &[(usize, usize)]) -> Vec<(usize, Pair)> {
    let mut tested = Vec::new();
    for (target, on_target) in comparison.targets.iter().enumerate() {
        let pairs = pairs.iter().filter_map(|(a, b)| on_target.pair(*a, *b));
        tested.extend(pairs.filter(|pair| pair.enough_runs).map(|pair| (target, pair)));
    }
    tested
}

fn against_rivals(evaluation: &Evaluation, comparison: &Comparison) -> Option<String> {
    let (grid, baseline) = (&evaluation.grid, evaluation.baseline);
    let rivals = grid.rivals().filter(|rival| *rival != baseline);
    let tested = tested(comparison, &Vec::from_iter(rivals.map(|rival| (baseline, rival))));
    let tally = |p: fn(&Pair) -> f64| {
        let pairs = tested.iter().map(|(_, pair)| Pair { p_holm: p(pair), ..*pair });
        let significant: Vec<Pair> = pairs.filter(Pair::is_significant).collect();
        let ahead = significant.iter().filter(|pair| pair.is_won(comparison.metric.better)).count();
        match (ahead, significant.len() - ahead) {
            (0, 0) => "never significantly ahead or behind".to_owned(),
            (ahead, behind) => format!("significantly ahead in {ahead} and behind in {behind}"),
        }
    };
    let (adjusted, raw) = (tally(|pair| pair.p_holm), tally(|pair| pair.p));
    let before = if raw == adjusted { String::new() } else { format!(" (before it, {raw})") };
    let examples = differences(grid, comparison, &tested).map(|words| format!(": {words}"));
    (!tested.is_empty()).then(|| {
        format!(
            "In {} with a rival on one target, {} is {adjusted} after Holm's adjustment{before}{}.",
            count(tested.len(), "comparison"),
            grid.fuzzer_titles[baseline],
            examples.unwrap_or_default(),
        )
    })
}

fn ablations(grid: &Grid, comparison: &Comparison) -> Option<String> {
    let parents = grid.parents.iter().zip(0..);
    let pairs: Vec<_> =
        parents.filter_map(|(parent, ablation)| Some(((*parent)?, ablation))).collect();
    let tested = tested(comparison, &pairs);
    (!tested.is_empty()).then(|| match differences(grid, comparison, &tested) {
        Some(words) => format!("Of the ablations, these differ significantly: {words}."),
        None => "No ablation differs significantly from its parent.".into(),
    })
}

/// The significant differences with their values, those in which the first fuzzer loses first.
fn differences(grid: &Grid, comparison: &Comparison, tested: &[(usize, Pair)]) -> Option<String> {
    let mut significant: Vec<_> = tested.iter().filter(|(_, pair)| pair.is_significant()).collect();
    significant.sort_by_key(|(_, pair)| pair.is_won(comparison.metric.better));
    let words = |&(target, pair): &(usize, Pair)| {
        let [first, second] = [pair.a, pair.b].map(|it| average_cell(comparison, target, it).text);
        let (other, target) = (&grid.fuzzer_titles[pair.b], &grid.target_titles[target]);
        let whose = if grid.is_rival(pair.b) { "its" } else { "its parent's" };
        format!("{other} has {second} to {whose} {first} on {target}")
    };
    let words: Vec<String> = significant.into_iter().map(words).collect();
    (!words.is_empty()).then(|| first_of(&words, NAMED_DIFFERENCES))
}

fn lacking_runs(evaluation: &Evaluation) -> Option<String> {
    let pairs = || evaluation.main_metrics().flat_map(|it| &it.targets).flat_map(|it| &it.pairs);
    let too_few = pairs().filter(|pair| !pair.enough_runs).count();
    if too_few > 0 {
        let is_all = too_few == pairs().count();
        let which = if is_all { "any comparison".into() } else { count(too_few, "comparison") };
        return Some(format!(
            "There are too few runs to test {which} of two fuzzers: that needs about four runs \
             each, and ten or more are advised."
        ));
    }
    let fewest = pairs().filter_map(|pair| pair.runs_needed).min()?;
    Some(format!(
        "Undecided: {} of {}. Settling the closest would take about {} runs of each fuzzer; see \
         tables/runs_needed.",
        pairs().filter(|pair| !pair.is_significant()).count(),
        count(pairs().count(), "comparison"),
        about(fewest),
    ))
}
