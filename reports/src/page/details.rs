//! The data that `page.js` shows.

use std::collections::HashSet;

use serde::Serialize;
use wafp_dedupe::Defect;
use wafp_formats::{Exception, Name, Request};

use crate::comparison::{Comparison, Grid, LeftOut};
use crate::metric::Unit;
use crate::sheet::SheetRun;
use crate::study::Study;
use crate::words::shorten;

/// Where the copied command sends its request. The target's real address is gone with its run.
const BASE_URL: &str = "http://127.0.0.1:8080";
const MOST_FRAMES: usize = 60;

#[derive(Serialize)]
pub struct Details<'a> {
    targets: Vec<String>,
    fuzzers: Vec<String>,
    metrics: Vec<MetricDetails<'a>>,
    runs: Vec<RunDetails<'a>>,
    /// Null for a CSV, which has none.
    defects: Option<Vec<DefectDetails<'a>>>,
}

#[derive(Serialize)]
struct MetricDetails<'a> {
    title: &'a str,
    is_share: bool,
    /// By run.
    values: &'a [Option<f64>],
}

#[derive(Serialize)]
struct RunDetails<'a> {
    name: String,
    target: usize,
    fuzzer: usize,
    status: String,
    left_out: Option<&'a str>,
    problems: &'a [String],
    /// The defect, its number of occurrences and the time of the first.
    finds: Vec<(usize, usize, Option<f64>)>,
}

#[derive(Serialize)]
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
}

#[derive(Serialize)]
struct RequestDetails {
    curl: String,
    truncated: bool,
}

impl<'a> Details<'a> {
    pub fn of_study(study: &'a Study) -> Self {
        let runs = study.runs.iter().map(|run| RunDetails {
            status: run.status.to_string().replace('_', " "),
            problems: &run.problems,
            finds: run
                .finds
                .iter()
                .map(|find| (find.defect, find.occurrences, find.first))
                .collect(),
            ..RunDetails::new(
                &study.grid,
                run.name.clone(),
                (&run.target, &run.fuzzer),
                &run.left_out,
            )
        });
        let defects = study
            .defects
            .iter()
            .zip(&study.labels)
            .map(|(defect, label)| DefectDetails::new(defect, label));
        Self {
            defects: Some(defects.collect()),
            ..Self::new(&study.grid, &study.comparisons, runs.collect())
        }
    }

    pub fn of_sheet(grid: &Grid, comparison: &'a Comparison, runs: &'a [SheetRun]) -> Self {
        let details = |run: &'a SheetRun| {
            RunDetails::new(
                grid,
                format!("line {}", run.line),
                (&run.target, &run.fuzzer),
                &run.left_out,
            )
        };
        Self::new(grid, std::slice::from_ref(comparison), runs.iter().map(details).collect())
    }

    fn new(grid: &Grid, comparisons: &'a [Comparison], runs: Vec<RunDetails<'a>>) -> Self {
        let names = |names: &[Name]| names.iter().map(Name::to_string).collect();
        let known =
            comparisons.iter().filter(|comparison| comparison.values.iter().any(Option::is_some));
        let metrics = known.map(|Comparison { metric, values, .. }| MetricDetails {
            title: &metric.title,
            is_share: metric.unit == Unit::Share,
            values,
        });
        Self {
            targets: names(&grid.targets),
            fuzzers: names(&grid.fuzzers),
            metrics: metrics.collect(),
            runs,
            defects: None,
        }
    }
}

impl<'a> RunDetails<'a> {
    fn new(
        grid: &Grid,
        name: String,
        (target, fuzzer): (&Name, &Name),
        left_out: &'a Option<LeftOut>,
    ) -> Self {
        Self {
            name,
            target: grid.targets.partition_point(|other| other < target),
            fuzzer: grid.fuzzers.partition_point(|other| other < fuzzer),
            status: String::new(),
            left_out: left_out.as_ref().map(LeftOut::reason),
            problems: &[],
            finds: Vec::new(),
        }
    }
}

impl<'a> DefectDetails<'a> {
    fn new(defect: &'a Defect, label: &'a str) -> Self {
        let request = |request: &Request| RequestDetails {
            curl: request.curl(BASE_URL),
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
        }
    }
}

/// The cause first, and in each exception the innermost frame first.
fn stack_lines(chain: &[Exception]) -> Vec<(String, bool)> {
    let mut lines = Vec::new();
    for (place, exception) in chain.iter().enumerate() {
        let parts = [exception.kind.as_deref(), exception.value.as_deref()];
        let heading = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let link = if place == 0 { "" } else { "which led to " };
        lines.push((format!("{link}{}", shorten(&heading, 1000)), true));
        let frames = exception.frames();
        for frame in frames.iter().rev().take(MOST_FRAMES) {
            let line = frame.line_no.map_or(String::new(), |line| format!(":{line}"));
            let [file, function] =
                [&frame.filename, &frame.function].map(|text| text.as_deref().unwrap_or("?"));
            lines.push((format!("    {file}{line} in {function}"), frame.in_app == Some(true)));
        }
        if frames.len() > MOST_FRAMES {
            lines.push((format!("    and {} more frames", frames.len() - MOST_FRAMES), false));
        }
    }
    lines
}
