//! The data that `page.js` shows.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use wafp_dedupe::{Change, Defect, Suggestion};
use wafp_formats::{EXAMPLE_URL, Request};

use super::files::TargetFiles;
use crate::Options;
use crate::evaluation::{Comparison, Evaluation};
use crate::metric::Unit;
use crate::reproductions::{bug_report_file, reportable, stack_lines};
use crate::study::Study;

#[derive(Serialize)]
pub struct Details<'a> {
    targets: &'a [String],
    fuzzers: &'a [String],
    metrics: Vec<MetricDetails<'a>>,
    runs: Vec<RunDetails<'a>>,
    /// Null for a table of runs, which has none.
    defects: Option<Vec<DefectDetails<'a>>>,
    /// The faults behind the errors that do not count.
    others: Vec<DefectDetails<'a>>,
    suggestions: Vec<SuggestionDetails<'a>>,
    /// The tables of the `defects.toml` that was given.
    rules: BTreeMap<String, BTreeMap<&'static str, String>>,
    /// By target. Empty for a table of runs.
    coverage: Vec<TargetFiles<'a>>,
}

#[derive(Serialize)]
struct MetricDetails<'a> {
    title: &'a str,
    is_share: bool,
    /// By run.
    values: &'a [Option<f64>],
}

#[derive(Default, Serialize)]
struct RunDetails<'a> {
    name: &'a str,
    target: usize,
    fuzzer: usize,
    status: String,
    left_out: Option<&'a str>,
    problems: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    shut_out: Option<String>,
    /// The defect, its number of occurrences and the time of the first.
    finds: Vec<(usize, usize, Option<f64>)>,
    /// The fault, the reason, and how many errors.
    other_errors: Vec<(usize, &'static str, usize)>,
}

#[derive(Serialize)]
struct SuggestionDetails<'a> {
    defects: &'a [usize],
    why: &'a str,
    /// Null for a merge.
    rule: Option<&'a str>,
    parts: &'a [String],
}

#[derive(Default, Serialize)]
struct DefectDetails<'a> {
    label: &'a str,
    id: &'a str,
    service: &'a str,
    source: &'a str,
    title: &'a str,
    location: &'a str,
    why: &'a str,
    /// Each line, and whether it stands out.
    stack: Vec<(String, bool)>,
    requests: Vec<RequestDetails>,
    /// What `wafp confirm` has made of it, and the script that it saw work.
    confirmation: Option<&'a str>,
    script: Option<&'a str>,
    /// The file with its bug report.
    bug_report: Option<String>,
    state: Option<&'static str>,
    link: Option<&'a str>,
}

#[derive(Serialize)]
struct RequestDetails {
    curl: String,
    truncated: bool,
}

impl<'a> Details<'a> {
    pub fn new(evaluation: &'a Evaluation) -> Self {
        let Evaluation { grid, comparisons, .. } = evaluation;
        let known =
            comparisons.iter().filter(|comparison| comparison.values.iter().any(Option::is_some));
        let metrics = known.map(|Comparison { metric, values, .. }| MetricDetails {
            title: &metric.title,
            is_share: metric.unit == Unit::Share,
            values,
        });
        let [names, reasons] = ["name", "not_counted_because"].map(|it| grid.runs.texts(it));
        let [targets, fuzzers] = ["target", "fuzzer"].map(|column| grid.runs.ids(column));
        let runs = (0..grid.runs.height()).map(|run| RunDetails {
            name: names[run].unwrap_or_default(),
            target: targets[run],
            fuzzer: fuzzers[run],
            left_out: reasons[run],
            ..RunDetails::default()
        });
        Self {
            targets: &grid.target_titles,
            fuzzers: &grid.fuzzer_titles,
            metrics: metrics.collect(),
            runs: runs.collect(),
            defects: None,
            others: Vec::new(),
            suggestions: Vec::new(),
            rules: BTreeMap::new(),
            coverage: Vec::new(),
        }
    }

    /// Adds the details that need folders of runs, and that a table of runs cannot give.
    pub fn of_study(study: &'a Study, options: &'a Options) -> Self {
        let rules = &options.rules;
        let mut details = Self::new(&study.evaluation);
        for (shown, run) in details.runs.iter_mut().zip(&study.runs) {
            shown.status = run.status.to_string().replace('_', " ");
            shown.problems = &run.problems;
            shown.shut_out = run.shut_out.map(|shut_out| shut_out.to_string());
            shown.finds =
                run.finds.iter().map(|find| (find.defect, find.occurrences, find.first)).collect();
            let errors = run.findings.other_errors.iter();
            shown.other_errors =
                errors.map(|it| (it.fault, it.reason.as_str(), it.count)).collect();
        }
        details.others = study.other_faults.iter().map(|it| DefectDetails::new(it, "")).collect();
        details.suggestions = study.suggestions.iter().map(SuggestionDetails::new).collect();
        details.rules = rules.tables();
        let defect = |(index, defect): (usize, &'a Defect)| {
            let reproduction = study.reproductions[index].as_ref();
            let (state, link) = rules.upstream(&defect.id);
            DefectDetails {
                confirmation: reproduction.map(|it| it.outcome.as_str()),
                script: reproduction.filter(|it| it.is_confirmed).map(|it| it.script.as_str()),
                state: state.map(|state| state.as_str()),
                link,
                ..DefectDetails::new(defect, &study.labels[index])
            }
        };
        let defects =
            details.defects.insert(study.defects.iter().enumerate().map(defect).collect());
        for (index, defect) in reportable(study, options) {
            defects[index].bug_report = Some(bug_report_file(defect));
        }
        details.coverage = study.coverage.targets.iter().map(TargetFiles::new).collect();
        details
    }

    pub fn suggestion_count(&self) -> usize {
        self.suggestions.len()
    }
}

impl<'a> SuggestionDetails<'a> {
    fn new(Suggestion { defects, change, why }: &'a Suggestion) -> Self {
        match change {
            Change::Merge => Self { defects, why, rule: None, parts: &[] },
            Change::Split { rule, parts } => Self { defects, why, rule: Some(rule), parts },
        }
    }
}

impl<'a> DefectDetails<'a> {
    fn new(defect: &'a Defect, label: &'a str) -> Self {
        let request = |request: &Request| RequestDetails {
            curl: request.curl(EXAMPLE_URL),
            truncated: request.truncated,
        };
        // Some tools give each request an id in a header, which makes no second example.
        let mut shown = HashSet::new();
        let distinct = (defect.requests.iter())
            .filter(|it| shown.insert((&it.method, &it.target, &it.body, &it.body_base64)));
        Self {
            label,
            id: &defect.id,
            service: &defect.service,
            source: defect.source.as_str(),
            title: &defect.title,
            location: &defect.location,
            why: &defect.why,
            stack: stack_lines(&defect.stack),
            requests: distinct.map(request).collect(),
            ..Self::default()
        }
    }
}
