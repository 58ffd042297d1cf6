//! Whether a fuzzer is worse than the baseline, said so that it fits a pull request.

use crate::evaluation::{Comparison, Evaluation, Gap, Pair};
use crate::typesetting::{Cell, Row, Table, escape_markdown};
use crate::words::{count, first_of, p_value};
use crate::{Error, tables};

/// The file that holds it, in the report's folder.
pub const FILE: &str = "verdict.md";
/// A pull request has no room for more rows. The worst results come first, so they are kept.
const MOST_ROWS: usize = 20;

#[derive(Clone)]
pub struct BaselineVerdict {
    /// Every comparison could be tested, and in none is a fuzzer significantly worse.
    pub has_passed: bool,
    pub markdown: String,
}

/// In order from the worst result to the most harmless.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CheckResult {
    Worse,
    Crashed,
    TooFewRuns,
    NoValue,
    Better,
    NoDifference,
}

/// One fuzzer against the baseline, by one metric on one target.
struct Check<'a> {
    comparison: &'a Comparison,
    target: usize,
    fuzzer: usize,
    pair: Option<Pair>,
    outcome: CheckResult,
}

impl BaselineVerdict {
    /// None if no metric is to be judged.
    pub fn new(evaluation: &Evaluation, metrics: &[String]) -> Result<Option<Self>, Error> {
        if metrics.is_empty() {
            return Ok(None);
        }
        let columns = || evaluation.comparisons.iter().map(|it| &it.metric.column);
        if let Some(name) = metrics.iter().find(|name| !columns().any(|column| column == *name)) {
            let known = first_of(&Vec::from_iter(columns()), 50);
            return Err(Error::NoMetricToJudge { name: name.clone(), known });
        }
        let judged = evaluation.comparisons.iter().filter(|it| metrics.contains(&it.metric.column));
        let mut checks: Vec<Check> = judged.flat_map(|it| checks(evaluation, it)).collect();
        checks.sort_by_key(|check| check.outcome);

        let number_of = |kinds: [CheckResult; 2]| {
            checks.iter().filter(|it| kinds.contains(&it.outcome)).count()
        };
        let worse = number_of([CheckResult::Worse, CheckResult::Crashed]);
        let untested = number_of([CheckResult::TooFewRuns, CheckResult::NoValue]);
        let baseline = escape_markdown(&evaluation.grid.fuzzer_titles[evaluation.baseline]);
        let all = count(checks.len(), "comparison");
        let heading = if checks.is_empty() {
            format!("Failed: there is no other fuzzer to compare with {baseline}")
        } else if worse > 0 {
            format!("Failed: worse than {baseline} in {worse} of {all}")
        } else if untested > 0 {
            format!("Failed: too few runs to tell in {untested} of {all} with {baseline}")
        } else {
            format!("Passed: not significantly worse than {baseline} in {all}")
        };
        let mut markdown = format!("### {heading}\n");
        if !checks.is_empty() {
            let table = table(evaluation, &checks);
            markdown += &format!(
                "\n{}\n{}\n",
                table.markdown_rows(&table.body),
                escape_markdown(&table.notes())
            );
        }
        Ok(Some(Self { has_passed: !checks.is_empty() && worse + untested == 0, markdown }))
    }
}

fn checks<'a>(evaluation: &Evaluation, comparison: &'a Comparison) -> Vec<Check<'a>> {
    let baseline = evaluation.baseline;
    let mut checks = Vec::new();
    for (target, on_target) in comparison.targets.iter().enumerate() {
        for fuzzer in evaluation.grid.rivals().filter(|fuzzer| *fuzzer != baseline) {
            let pair = on_target.pair(fuzzer, baseline);
            let outcome = match (pair, &on_target.samples[fuzzer], &on_target.samples[baseline]) {
                (Some(pair), ..) if pair.is_won(comparison.metric.better) => CheckResult::Better,
                (Some(pair), ..) if pair.is_significant() => CheckResult::Worse,
                (Some(pair), ..) if pair.could_be_significant => CheckResult::NoDifference,
                (Some(_), ..) => CheckResult::TooFewRuns,
                (None, Err(Gap::NotRun), Err(Gap::NotRun)) => continue,
                (None, Err(Gap::Crashed), Ok(_)) => CheckResult::Crashed,
                (None, ..) => CheckResult::NoValue,
            };
            checks.push(Check { comparison, target, fuzzer, pair, outcome });
        }
    }
    checks
}

fn table(evaluation: &Evaluation, checks: &[Check]) -> Table {
    let (grid, baseline) = (&evaluation.grid, evaluation.baseline);
    let row = |check: &Check| -> Row {
        let Check { comparison, target, fuzzer, pair, outcome } = *check;
        let value = |fuzzer: usize| {
            let cell = tables::average_cell(comparison, target, fuzzer);
            match &comparison.targets[target].samples[fuzzer] {
                Ok(sample) => cell.aside(sample.n()),
                Err(_) => cell,
            }
        };
        let words = match outcome {
            CheckResult::Worse => "worse",
            CheckResult::Crashed => "crashed",
            CheckResult::TooFewRuns => "too few runs",
            CheckResult::NoValue => "no value",
            CheckResult::Better => "better",
            CheckResult::NoDifference => "no difference shown",
        };
        let tested = pair.filter(|_| outcome != CheckResult::TooFewRuns);
        let runs_needed = pair.and_then(|pair| pair.runs_needed);
        vec![
            Cell::new(words).bold_if(outcome < CheckResult::Better),
            Cell::new(&comparison.metric.column),
            Cell::new(&grid.target_titles[target]),
            Cell::new(&grid.fuzzer_titles[fuzzer]),
            value(baseline),
            value(fuzzer),
            pair.map_or_else(Cell::default, |pair| Cell::new(format!("{:.2}", pair.a12))),
            tested.map_or_else(Cell::default, |pair| Cell::new(p_value(pair.p_holm))),
            runs_needed.map_or_else(Cell::default, |runs| Cell::new(tables::about(runs))),
        ]
    };
    let mut method = format!(
        "Values are {}s, with the number of counted runs. p is that of the Mann-Whitney test after \
         Holm's adjustment. The last column says how many runs of each fuzzer would settle an effect of \
         this size.",
        evaluation.main().average.name()
    );
    if checks.len() > MOST_ROWS {
        method += &format!(" The report has the other {}.", checks.len() - MOST_ROWS);
    }
    let head =
        ["Result", "Metric", "Target", "Fuzzer", "Baseline", "Value", "Â₁₂", "p", "Runs needed"];
    Table {
        method,
        head: vec![head.map(Cell::new).into()],
        labels: 4,
        body: vec![checks.iter().take(MOST_ROWS).map(row).collect()],
        ..Table::default()
    }
}
