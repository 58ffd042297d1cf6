//! The report's statistics for somebody's table of runs.

use std::path::Path;

use icu_normalizer::ComposingNormalizer;
use wafp_formats::{FileError, Name, StudyFile};

use crate::data::Data;
use crate::document::{self, Document, Section, Summary};
use crate::evaluation::{Evaluation, Grid, Measurements, Method};
use crate::frames::Frame;
use crate::metric::{Better, Metric, Shown};
use crate::numbers::Numbers;
use crate::output::Output;
use crate::page::Details;
use crate::sheet::{self, ColumnNames, Sheet, Wanted, same_name};
use crate::verdict::BaselineVerdict;
use crate::{Error, exhibits, findings, tables};

pub struct CompareOptions {
    /// The columns to compare, at least one. The first chooses the baseline.
    pub metrics: Vec<String>,
    /// Those of them in which the lowest value ranks first.
    pub lower_is_better: Vec<String>,
    pub columns: ColumnNames,
    pub method: Method,
    pub study: StudyFile,
}

/// A table that has been read and evaluated, so that only writing it can still fail.
pub struct Compared<'a> {
    table: &'a Path,
    evaluation: Evaluation,
    warnings: Vec<String>,
    verdict: Option<BaselineVerdict>,
}

/// Compares the fuzzers of a table.
pub fn compare<'a>(table: &'a Path, options: &CompareOptions) -> Result<Compared<'a>, Error> {
    let is_in = |names: &[String], name: &str| names.iter().any(|it| same_name(it, name));
    if let Some(name) = options.lower_is_better.iter().find(|it| !is_in(&options.metrics, it)) {
        return Err(Error::NoSuchMetric(name.clone()));
    }
    let wanted = Wanted { metrics: &options.metrics, names: &options.columns };
    let Sheet { runs, metrics, values, samples, mut warnings } = sheet::read(table, &wanted)?;
    let metric = |(name, samples): (&String, &Frame)| Metric {
        better: if is_in(&options.lower_is_better, name) { Better::Lower } else { Better::Higher },
        has_curve: samples.height() > 0,
        shown: Shown::Foremost,
        ..Metric::named(name)
    };
    let metrics: Vec<Metric> = metrics.iter().zip(&samples).map(metric).collect();
    let mut areas = metrics.iter().filter(|it| it.has_curve).map(|it| it.area().column);
    if let Some(name) = areas.find(|area| is_in(&options.metrics, area)) {
        let cause = format!("{name:?} is also the name of the area under another metric's curve");
        return Err(FileError::new(table, cause).into());
    }

    let grid = Grid::new(&runs, &options.study)?;
    warnings.extend([&grid.fuzzers, &grid.targets].into_iter().flat_map(|it| look_alikes(it)));
    let measurements = Measurements { metrics, values, samples };
    let evaluation = Evaluation::new(grid, measurements, &options.method)?;
    let verdict = BaselineVerdict::new(&evaluation, &options.method.fail_if_worse)?;
    Ok(Compared { table, evaluation, warnings, verdict })
}

impl Compared<'_> {
    pub fn write(&self, out: &Path) -> Result<Summary, Error> {
        let output = Output::new(out)?;
        if output.holds_report()? {
            return Err(Error::HoldsReport(out.into()));
        }
        if output.owns(self.table)? {
            let cause = "is part of the result that this would replace; choose another folder";
            return Err(FileError::new(self.table, cause).into());
        }
        let (data, document) = (|| Data::new(&self.evaluation), || self.document());
        let numbers = |it: &Document| Numbers::new(&self.evaluation, it).finish();
        document::publish(output, data, document, numbers, &Details::new(&self.evaluation))
    }

    fn document(&self) -> Document {
        let evaluation = &self.evaluation;
        let (grid, metrics) = (&evaluation.grid, &evaluation.measurements.metrics);
        let mut sections: Vec<Section> = Vec::new();
        for comparison in &evaluation.comparisons {
            let metric = &comparison.metric;
            // An area stays in the section of its curve.
            if metric.shown == Shown::Foremost {
                sections.push(Section::new(&metric.title));
            }
            if let Some(section) = sections.last_mut() {
                let matrix = tables::with_lead(tables::matrix(grid, comparison), comparison);
                exhibits::add(section, evaluation, comparison, matrix);
            }
        }
        let mut all_metrics = exhibits::all_metrics(evaluation);
        // A column can have any name, so on a clash it is the metric's files that are renamed.
        document::make_names_unique([&mut all_metrics].into_iter().chain(&mut sections));
        sections.push(all_metrics);
        Document {
            title: match &metrics[..] {
                [only] => only.title.clone(),
                _ => "Fuzzer comparison".into(),
            },
            subtitle: findings::size(grid),
            findings: findings::standings(evaluation),
            verdict: self.verdict.clone(),
            warnings: self.warnings.clone(),
            sections,
        }
    }
}

fn look_alikes(names: &[Name]) -> Vec<String> {
    let mut folded: Vec<_> = names.iter().map(|name| (letters(name), name)).collect();
    folded.sort();
    let mut remarks = Vec::new();
    for [(letters_of_a, a), (letters_of_b, b)] in folded.array_windows() {
        if letters_of_a == letters_of_b {
            remarks.push(format!("{a} and {b} look alike, but are kept apart."));
        }
    }
    remarks
}

/// A name without its case and its punctuation, for finding names that look alike.
fn letters(name: &Name) -> String {
    let name = ComposingNormalizer::new_nfkc().normalize(&name.to_string()).to_lowercase();
    let is_mark = |c: char| !c.is_alphanumeric();
    name.trim_matches(is_mark).replace(is_mark, " ")
}
