//! From runs to the report's folder, and what the report shows in which order.

use std::path::Path;

use wafp_dedupe::{Defect, Rules};
use wafp_formats::{FileError, Found, ProcessedRun, RunFolder, Status, StudyFile};

use crate::data::Data;
use crate::document::{self, Document, Section, Summary, figure, table};
use crate::evaluation::{Comparison, Method};
use crate::metric::Topic;
use crate::numbers::Numbers;
use crate::output::Output;
use crate::page::Details;
use crate::reproductions::{Reproductions, write_bug_reports};
use crate::study::{Study, StudyRun, built_in};
use crate::typesetting::Table;
use crate::verdict::BaselineVerdict;
use crate::{Error, coverage, exhibits, figures, findings, tables, words};

#[derive(Default)]
pub struct Options {
    pub method: Method,
    /// Leave out a crashed run even if it had tested something.
    pub exclude_crashed: bool,
    pub rules: Rules,
    pub study: StudyFile,
    pub reproductions: Reproductions,
    /// Write a bug report also for the defects that `wafp confirm` has not tried.
    pub all_bug_reports: bool,
}

pub struct Report {
    pub summary: Summary,
    /// Of all runs, counted or not, and with the bare answers.
    pub defects: Vec<Defect>,
    /// For each folder that could not be read, its name and the cause.
    pub unreadable: Vec<String>,
}

/// Writes the report of the runs into `out`. `read` is called once for each distinct run, on
/// several threads, so it is also the place to show progress.
pub fn report(
    found: &Found,
    read: &(dyn Fn(&RunFolder) -> Result<ProcessedRun, FileError> + Sync),
    options: &Options,
    out: &Path,
) -> Result<Report, Error> {
    let output = Output::new(out)?;
    let mut study = Study::read(&found.runs, read, options)?;
    if !found.broken.is_empty() {
        let names: Vec<_> = found.broken.iter().map(|(name, _)| name.display()).collect();
        study.remarks.push(format!(
            "Not in this report, since they could not be read: {}.",
            words::list(&names)
        ));
    }
    let verdict = BaselineVerdict::new(&study.evaluation, &options.method.fail_if_worse)?;
    coverage::write_lcov(&output, study.grid(), &study.coverage)?;
    write_bug_reports(&output, &study, options)?;
    let (data, document) =
        (|| Data::of_study(&study, &options.rules), || document(&study, options, verdict));
    let numbers = |it: &Document| Numbers::new(&study.evaluation, it).with_study(&study).finish();
    let summary =
        document::publish(output, data, document, numbers, &Details::of_study(&study, options))?;

    let runs = study.runs.iter().filter(|run| run.status == Status::Unreadable);
    let runs = runs.map(|run| format!("{}: {}", run.name, run.problems.join("; ")));
    let unreadable = found.broken.iter().map(|(_, error)| error.to_string()).chain(runs).collect();
    Ok(Report { summary, defects: study.defects, unreadable })
}

fn document(study: &Study, options: &Options, verdict: Option<BaselineVerdict>) -> Document {
    let evaluation = &study.evaluation;
    let grid = &evaluation.grid;
    let add_metrics = |section: &mut Section, topic: Topic| {
        for (place, comparison) in evaluation.comparisons.iter().enumerate() {
            let is_main = place == 0;
            if comparison.metric.topic == topic && (is_main || comparison.has_values()) {
                exhibits::add(section, evaluation, comparison, matrix(study, comparison));
            }
        }
    };

    let mut defects = Section::new("Defects");
    add_metrics(&mut defects, Topic::Defects);
    defects.open_with([figure(figures::overlap(study))]);
    defects.exhibits.splice(
        ..0,
        [figure(figures::heat_map(study)), table(tables::overlap(study))].into_iter().flatten(),
    );

    let mut each_defect = Section::new("Each defect");
    each_defect.add(true, [table(tables::defect_list(study, &options.rules))]);
    each_defect.add(false, [table(tables::hit_rates(study)), table(tables::time_to_find(study))]);
    each_defect.add(true, [table(tables::identity(study))]);
    each_defect.add(false, [table(tables::other_errors(study))]);
    add_metrics(&mut each_defect, Topic::EachDefect);

    let mut coverage = Section::new("Coverage");
    add_metrics(&mut coverage, Topic::Coverage);
    coverage.add(true, [table(tables::lines_alone(study))]);

    let mut own = Section::new("Your metrics");
    add_metrics(&mut own, Topic::Own);

    let mut traffic = Section::new("Traffic");
    add_metrics(&mut traffic, Topic::Traffic);
    traffic.add(true, [table(tables::statuses(study)), table(tables::unreached_operations(study))]);

    let mut reports = Section::new("Reports");
    reports.add(true, [table(tables::kinds(study)), table(tables::reports_per_defect(study))]);
    add_metrics(&mut reports, Topic::Reports);

    let mut runs = Section::new("Runs");
    let outcomes = tables::outcomes(study, options.exclude_crashed);
    runs.add(true, [table(tables::targets(study)), table(outcomes)]);
    runs.add(false, [table(tables::counted_runs(grid))]);
    add_metrics(&mut runs, Topic::Runs);

    let mut all_metrics = exhibits::all_metrics(evaluation);
    all_metrics.open_with([table(tables::setup(study))]);
    all_metrics.add(false, [table(tables::league(study))]);

    let mut sections = vec![defects, each_defect, coverage, traffic, reports, runs, all_metrics];
    // The user's metrics come last here, so that on a clash it is their files that are renamed.
    document::make_names_unique(sections.iter_mut().chain([&mut own]));
    sections.insert(3, own);
    Document {
        title: "Fuzzer evaluation".into(),
        subtitle: findings::size(grid),
        findings: [
            findings::defects(study),
            findings::standings(evaluation),
            findings::ways_of_counting(study),
        ]
        .concat(),
        warnings: findings::warnings(study),
        sections,
        verdict,
    }
}

/// A metric's table by target and fuzzer, with the columns that only some metrics have.
fn matrix(study: &Study, comparison: &Comparison) -> Table {
    let (metric, table) = (&comparison.metric, tables::matrix(study.grid(), comparison));
    let table = match metric.column.as_str() {
        _ if metric.topic == Topic::Own => tables::with_lead(table, comparison),
        built_in::DEFECTS => {
            tables::with_lead(tables::with_totals(table, study, false), comparison)
        }
        built_in::BARE_5XX => {
            tables::with_lead(tables::with_totals(table, study, true), comparison)
        }
        built_in::LINES => tables::with_start_up(table, study, StudyRun::lines),
        built_in::BRANCHES => tables::with_start_up(table, study, StudyRun::branches),
        column if built_in::OPERATIONS.contains(&column) => tables::with_operations(table, study),
        column => match column.strip_suffix(built_in::AT_EQUAL_REQUESTS) {
            Some(built_in::DEFECTS) => tables::with_requests(table, study),
            Some(_) => tables::with_requests(tables::with_operations(table, study), study),
            None => table,
        },
    };
    if metric.topic == Topic::Coverage { tables::leading_to_files(table, study) } else { table }
}
