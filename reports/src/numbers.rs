//! `numbers.tex`: every number that a paper's prose quotes, looked up by name.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{Display, Write};

use crate::document::{Document, Exhibit};
use crate::evaluation::{Comparison, Evaluation, Pair};
use crate::study::Study;
use crate::words::{amount, fixed, make_unique, p_equals};
use crate::{latex, tables};

pub const FILE: &str = "numbers.tex";

/// With more fuzzers, only the pairs with the baseline or with a parent are defined.
const MOST_FUZZERS_IN_ALL_PAIRS: usize = 6;
/// TeX has room for under six million characters of names, and the paper's packages need some.
const MOST_BYTES: usize = 3_000_000;

/// `\detokenize` lets a name have `_` and `:`, whatever a package has made of those. The macro only
/// expands, so that a heading in capitals changes the value and not the name.
const PREAMBLE: &str = r"% Written by wafp. Load this in the preamble; then \wafp{NAME} prints the value that NAME has below.
\newcommand\wafp[1]{\csname wafp\ifcsname wafp=\detokenize{#1}\endcsname=\detokenize{#1}\else
  unknown\fi\endcsname{#1}}
\protected\def\wafpunknown#1{\PackageError{wafp}{numbers.tex has no `\detokenize{#1}'}%
  {Look the name up in numbers.tex.}\textbf{??}}
\def\wafpset#1#2{\expandafter\gdef\csname wafp=\detokenize{#1}\endcsname##1{#2}}
";

pub struct Numbers<'a> {
    evaluation: &'a Evaluation,
    /// As they are spelled in a name.
    fuzzers: Vec<String>,
    targets: Vec<String>,
    text: String,
}

impl<'a> Numbers<'a> {
    /// Those that a report and a comparison have in common, apart from the metrics'.
    pub fn new(evaluation: &'a Evaluation, document: &Document) -> Self {
        let grid = &evaluation.grid;
        let mut numbers = Self {
            evaluation,
            fuzzers: keys(&grid.fuzzers),
            targets: keys(&grid.targets),
            text: PREAMBLE.into(),
        };
        numbers.count("study/fuzzers", grid.rivals().len());
        numbers.count("study/ablations", grid.fuzzers.len() - grid.rivals().len());
        numbers.count("study/targets", grid.targets.len());
        numbers.count("study/runs", grid.runs.height());
        numbers.count("study/counted_runs", grid.counted.height());
        numbers.set("study/baseline", &grid.fuzzer_titles[evaluation.baseline]);
        for (key, title) in numbers.fuzzers.clone().iter().zip(&grid.fuzzer_titles) {
            numbers.set(format_args!("fuzzer/{key}"), title);
        }
        for (key, title) in numbers.targets.clone().iter().zip(&grid.target_titles) {
            numbers.set(format_args!("target/{key}"), title);
        }
        for exhibit in document.exhibits() {
            match exhibit {
                Exhibit::Table(it) => {
                    numbers.set(format_args!("note/tables/{}", it.name), &it.notes())
                }
                Exhibit::Figure(it) => {
                    numbers.set(format_args!("note/figures/{}", it.name), &it.method)
                }
            }
        }
        numbers
    }

    /// Adds what only folders of runs can tell.
    pub fn with_study(mut self, study: &Study) -> Self {
        self.add_conditions(study);
        self.add_totals(study);
        self.add_defects(study);
        self
    }

    /// Adds the metrics and returns the file's text. Metrics have by far the most numbers, so they
    /// are what is left out if TeX has too little room.
    pub fn finish(mut self) -> String {
        let mut comparisons: Vec<&Comparison> = self.evaluation.with_values().collect();
        comparisons.sort_by_key(|comparison| !comparison.metric.is_main());
        let metrics = keys(&Vec::from_iter(comparisons.iter().map(|it| &it.metric.column)));
        for (metric, comparison) in metrics.iter().zip(comparisons) {
            self.add_ranking(metric, comparison);
            for target in 0..self.targets.len() {
                self.add_samples(metric, comparison, target);
                self.add_pairs(metric, comparison, target);
            }
            if self.text.len() >= MOST_BYTES {
                return self.text + "% TeX has no room for the rest.\n";
            }
        }
        self.text
    }

    fn set(&mut self, name: impl Display, text: &str) {
        self.set_latex(name, &latex::escape(text));
    }

    fn set_latex(&mut self, name: impl Display, latex: &str) {
        if self.text.len() < MOST_BYTES {
            writeln!(self.text, "\\wafpset{{{name}}}{{{latex}}}").expect("written to memory");
        }
    }

    fn count(&mut self, name: impl Display, count: usize) {
        self.set(name, &fixed(count as f64, 0));
    }

    /// With its relation, since a small p is `< 0.001`.
    fn p(&mut self, name: impl Display, p: f64) {
        self.set_latex(name, &format!("\\ensuremath{{{}}}", p_equals(p)));
    }

    /// Each is defined only if all counted runs agree on it.
    fn add_conditions(&mut self, study: &Study) {
        let counted = || study.runs.iter().filter(|run| run.left_out.is_none());
        let cells = study.grid().cells.iter().flatten().filter(|runs| runs.all > 0);
        let conditions: [(&str, Vec<Option<f64>>); 3] = [
            ("budget_seconds", counted().map(|run| run.budget.seconds).collect()),
            ("budget_requests", counted().map(|run| Some(run.budget.requests? as f64)).collect()),
            ("repetitions", cells.map(|runs| Some(runs.all as f64)).collect()),
        ];
        for (name, mut values) in conditions {
            values.dedup();
            if let [Some(value)] = values[..] {
                self.set(
                    format_args!("study/{name}"),
                    &fixed(value, usize::from(value.fract() > 0.0)),
                );
            }
        }
        for (target, key) in self.targets.clone().iter().enumerate() {
            if let Some(requests) = study.equal_requests[target] {
                self.count(format_args!("target/{key}/equal_requests"), requests as usize);
            }
            let operations = &study.operations[target];
            if !operations.is_empty() {
                let unreached = operations.iter().filter(|it| !it.is_reached).count();
                self.count(format_args!("target/{key}/operations"), operations.len());
                self.count(format_args!("target/{key}/unreached"), unreached);
            }
        }
    }

    fn add_totals(&mut self, study: &Study) {
        let (grid, overlap) = (study.grid(), &study.overlap);
        self.count("study/defects", overlap.total());
        let of_rivals = BTreeSet::from_iter(study.found_by_rivals().map(|(_, hits)| hits.defect));
        if let Some(confirmed) = study.count_confirmed(of_rivals) {
            self.count("study/defects_confirmed", confirmed);
        }
        self.count("study/defects_by_all", overlap.exactly(&Vec::from_iter(grid.rivals())));
        for (target, key) in self.targets.clone().iter().enumerate() {
            if grid.cells[target].iter().any(|runs| !runs.counted.is_empty()) {
                let found = study.found_by_rivals().filter(|(on, _)| *on == target);
                self.count(format_args!("target/{key}/defects"), found.count());
            }
        }
        let keys = self.fuzzers.clone();
        let has_runs = |fuzzer: &usize| grid.column(*fuzzer).any(|runs| !runs.counted.is_empty());
        for fuzzer in (0..keys.len()).filter(has_runs) {
            let found = study.found().filter(|(_, hits)| hits.is_found_by(fuzzer));
            let found: BTreeSet<usize> = found.map(|(_, hits)| hits.defect).collect();
            self.count(format_args!("fuzzer/{}/defects", keys[fuzzer]), found.len());
            if let Some(confirmed) = study.count_confirmed(found) {
                self.count(format_args!("fuzzer/{}/defects_confirmed", keys[fuzzer]), confirmed);
            }
        }
        for a in grid.rivals().filter(has_runs) {
            if grid.rivals().len() > 1 {
                self.count(format_args!("fuzzer/{}/defects_alone", keys[a]), study.found_alone[a]);
            }
            for b in grid.rivals().filter(|b| *b != a).filter(has_runs) {
                let (name, both) =
                    (format!("overlap/{}/{}", keys[a], keys[b]), overlap.shared(a, b));
                self.count(format_args!("{name}/both"), both);
                self.count(format_args!("{name}/only_first"), overlap.shared(a, a) - both);
            }
        }
    }

    /// A defect is named by its id, which stays the same when other defects come or go.
    fn add_defects(&mut self, study: &Study) {
        let ids = keys(&Vec::from_iter(study.defects.iter().map(|defect| &defect.id)));
        for (place, defect) in study.defects.iter().enumerate().take(tables::MOST_DEFECTS * 10) {
            let id = &ids[place];
            self.set(format_args!("defect/{id}"), &study.labels[place]);
            self.set(format_args!("defect/{id}/title"), &defect.title);
            self.set(format_args!("defect/{id}/location"), &defect.location);
        }
        for (target, of_defect) in study.found().take(tables::MOST_DEFECTS) {
            for (fuzzer, hits) in of_defect.by_fuzzer.iter().enumerate() {
                let Some(hits) = hits else { continue };
                let (id, target) = (&ids[of_defect.defect], &self.targets[target]);
                let name = format!("defect/{id}/{target}/{}", self.fuzzers[fuzzer]);
                self.count(format_args!("{name}/hits"), hits.found.hits);
                self.set(format_args!("{name}/rate"), &hits.found.percent());
                if let Some(seconds) = hits.time.and_then(|time| time.median) {
                    self.set(format_args!("{name}/median_time"), &amount(seconds));
                }
            }
        }
    }

    fn add_ranking(&mut self, metric: &str, comparison: &Comparison) {
        let (evaluation, ranking) = (self.evaluation, &comparison.ranking);
        if let Some(test) = ranking.friedman {
            self.set(format_args!("{metric}/friedman/statistic"), &fixed(test.statistic, 2));
            self.p(format_args!("{metric}/friedman/p"), test.p);
        }
        for (fuzzer, key) in self.fuzzers.clone().iter().enumerate() {
            if let Some(rank) = ranking.mean_ranks[fuzzer] {
                self.set(format_args!("{metric}/{key}/mean_rank"), &fixed(rank, 2));
            }
            for other in (0..evaluation.grid.fuzzers.len()).filter(|other| *other != fuzzer) {
                let pairs =
                    comparison.targets.iter().filter_map(|target| target.pair(fuzzer, other));
                let pairs: Vec<Pair> = pairs.collect();
                if pairs.first().is_some_and(|pair| self.is_defined(pair)) {
                    let wins = pairs.iter().filter(|pair| pair.is_won(comparison.metric.better));
                    let name = format!("{metric}/{key}/{}/wins", self.fuzzers[other]);
                    self.count(name, wins.count());
                }
            }
        }
    }

    fn add_samples(&mut self, metric: &str, comparison: &Comparison, target: usize) {
        let on_target = &comparison.targets[target];
        let largest = on_target.largest(comparison.average);
        for (fuzzer, sample) in on_target.samples.iter().enumerate() {
            let Ok(sample) = sample else { continue };
            let name = format!("{metric}/{}/{}", self.targets[target], self.fuzzers[fuzzer]);
            let values = [
                ("mean", Some(sample.mean())),
                ("sd", sample.sd()),
                ("median", Some(sample.median())),
                ("min", Some(sample.quantile(0.0))),
                ("max", Some(sample.quantile(1.0))),
            ];
            for (statistic, value) in values {
                if let Some(value) = value {
                    let shown = comparison.metric.unit.show(value, largest);
                    self.set(format_args!("{name}/{statistic}"), &shown);
                }
            }
            self.count(format_args!("{name}/n"), sample.n());
            if let Some(rank) = on_target.ranks[fuzzer] {
                self.set(format_args!("{name}/rank"), &rank.to_string());
            }
        }
    }

    fn add_pairs(&mut self, metric: &str, comparison: &Comparison, target: usize) {
        let on_target = &comparison.targets[target];
        let largest = on_target.largest(comparison.average);
        for pair in on_target.pairs.iter().flat_map(|pair| [*pair, pair.reversed()]) {
            let (Ok(a), Ok(b)) = (&on_target.samples[pair.a], &on_target.samples[pair.b]) else {
                continue;
            };
            if !self.is_defined(&pair) {
                continue;
            }
            let (first, second) = (&self.fuzzers[pair.a], &self.fuzzers[pair.b]);
            let name = format!("{metric}/{}/{first}/{second}", self.targets[target]);
            let (a, b) = (comparison.average.of(a), comparison.average.of(b));
            self.set(format_args!("{name}/a12"), &fixed(pair.a12, 2));
            self.set(
                format_args!("{name}/difference"),
                &comparison.metric.unit.show(a - b, largest),
            );
            if b > 0.0 {
                self.set(format_args!("{name}/ratio"), &fixed(a / b, 2));
                self.set(format_args!("{name}/percent_more"), &fixed(100.0 * (a / b - 1.0), 0));
            }
            if pair.enough_runs {
                self.p(format_args!("{name}/p"), pair.p);
                self.p(format_args!("{name}/p_holm"), pair.p_holm);
            }
            if let Some(runs) = pair.runs_needed {
                self.count(format_args!("{name}/runs_needed"), runs as usize);
            }
        }
    }

    fn is_defined(&self, pair: &Pair) -> bool {
        let Evaluation { grid, baseline, .. } = self.evaluation;
        let is_special = |fuzzer: &usize| fuzzer == baseline || !grid.is_rival(*fuzzer);
        grid.rivals().len() <= MOST_FUZZERS_IN_ALL_PAIRS || [pair.a, pair.b].iter().any(is_special)
    }
}

/// Names as parts of a macro's name. A character that TeX could act on becomes a `-`.
fn keys(names: &[impl Display]) -> Vec<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:@+".contains(c);
    let names: Vec<String> = names.iter().map(ToString::to_string).collect();
    // A name that needs no change keeps its spelling, whatever the others become.
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let key = |name: String| {
        if name.chars().all(is_plain) {
            name
        } else {
            make_unique(&name.replace(|c| !is_plain(c), "-"), &mut taken)
        }
    };
    names.into_iter().map(key).collect()
}
