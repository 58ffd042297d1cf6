//! The frames that only folders of runs give.

use wafp_dedupe::{Defect, OtherError, Rules};

use crate::evaluation::Comparison;
use crate::frames::Frame;
use crate::metric::Unit;
use crate::study::{CLASSES, Hits, OperationTotal, Study, built_in};

pub fn frames(study: &Study, rules: &Rules) -> Vec<(&'static str, Frame)> {
    vec![
        ("occurrences", study.occurrences.without("is_bare")),
        ("runs", runs(study)),
        ("kinds", study.kinds.counts.clone()),
        ("defects", defects(study, rules)),
        ("other_errors", other_errors(study)),
        ("hits", hits(study)),
        ("operations", operations(study)),
        ("coverage_files", study.coverage.files()),
        ("lines_alone", study.coverage.lines_alone()),
    ]
}

fn runs(study: &Study) -> Frame {
    let ids: Vec<usize> = (0..study.runs.len()).collect();
    let mut metrics = Frame::of(&ids);
    for Comparison { metric, values, .. } in &study.evaluation.comparisons {
        metrics = match metric.unit {
            // As it was measured. Only the statistics round it to the budget.
            _ if metric.column == built_in::DURATION => {
                metrics.number(&metric.column, |run| study.runs[*run].duration)
            }
            Unit::Count => metrics.count(&metric.column, |run| Some(values[*run]? as u64)),
            _ => metrics.number(&metric.column, |run| values[*run]),
        };
    }
    let [before, after] = &study.facts;
    before.beside(&metrics.finish()).beside(after)
}

fn defects(study: &Study, rules: &Rules) -> Frame {
    let rows = Vec::from_iter(study.defects.iter().enumerate());
    let reproduction = |index: &usize| study.reproductions[*index].as_ref();
    let confirmed = |index: &usize| reproduction(index).filter(|it| it.is_confirmed);
    Frame::of(&rows)
        .place("defect")
        .text("service", |(_, defect)| &defect.service)
        .text("source", |(_, defect)| defect.source.as_str())
        .text("title", |(_, defect)| &defect.title)
        .text("location", |(_, defect)| &defect.location)
        .text("label", |(index, _)| &study.labels[*index])
        .text("why", |(_, defect)| &defect.why)
        .flag("confirmed", |(index, _)| study.is_confirmed(*index))
        .count("confirmed_requests", |(index, _)| Some(confirmed(index)?.requests? as u64))
        .flag("sometimes", |(index, _)| Some(confirmed(index)?.comes_sometimes))
        .optional_text("state", |(_, defect)| Some(rules.upstream(&defect.id).0?.as_str()))
        .optional_text("link", |(_, defect)| rules.upstream(&defect.id).1)
        .finish()
}

fn other_errors(study: &Study) -> Frame {
    struct Row<'a> {
        run: usize,
        error: &'a OtherError,
        fault: &'a Defect,
    }
    let mut rows = Vec::new();
    for (run, errors) in study.runs.iter().map(|it| &it.findings.other_errors).enumerate() {
        rows.extend(errors.iter().map(|error| Row {
            run,
            error,
            fault: &study.other_faults[error.fault],
        }));
    }
    Frame::of(&rows)
        .id("run", |row| row.run)
        .text("id", |row| &row.fault.id)
        .text("service", |row| &row.fault.service)
        .text("reason", |row| row.error.reason.as_str())
        .count("count", |row| row.error.count as u64)
        .text("source", |row| row.fault.source.as_str())
        .text("title", |row| &row.fault.title)
        .text("location", |row| &row.fault.location)
        .number("time", |row| row.error.time)
        .optional_text("method", |row| row.error.method.as_deref())
        .optional_text("path", |row| row.error.path.as_deref())
        .count("status", |row| row.error.status.map(u64::from))
        .finish()
}

fn operations(study: &Study) -> Frame {
    let mut rows: Vec<(usize, &OperationTotal)> = Vec::new();
    for (target, operations) in study.operations.iter().enumerate() {
        rows.extend(operations.iter().map(|operation| (target, operation)));
    }
    let mut columns = Frame::of(&rows)
        .id("target", |(target, _)| *target)
        .text("method", |(_, operation)| &operation.method)
        .text("path", |(_, operation)| &operation.path)
        .flag("reached", |(_, operation)| operation.is_reached);
    for (place, class) in CLASSES.iter().enumerate() {
        let name = format!("answers_{}", class.to_lowercase());
        columns = columns.count(&name, |(_, operation)| operation.answers[place]);
    }
    columns.finish()
}

fn hits(study: &Study) -> Frame {
    struct Row<'a> {
        target: usize,
        defect: usize,
        fuzzer: usize,
        hits: &'a Hits,
    }
    let mut rows = Vec::new();
    for (target, defects) in study.hits.iter().enumerate() {
        for of_defect in defects {
            for (fuzzer, hits) in of_defect.by_fuzzer.iter().enumerate() {
                let defect = of_defect.defect;
                rows.extend(hits.iter().map(|hits| Row { target, defect, fuzzer, hits }));
            }
        }
    }
    Frame::of(&rows)
        .id("target", |row| row.target)
        .id("defect", |row| row.defect)
        .id("fuzzer", |row| row.fuzzer)
        .count("n", |row| row.hits.found.runs as u64)
        .count("hits", |row| row.hits.found.hits as u64)
        .number("rate", |row| row.hits.found.rate())
        .number("rate_low", |row| row.hits.found.interval().0)
        .number("rate_high", |row| row.hits.found.interval().1)
        .number("median_time", |row| row.hits.time?.median)
        .number("restricted_mean_time", |row| Some(row.hits.time?.restricted_mean))
        .id("baseline", |_| study.evaluation.baseline)
        .number("fisher_p", |row| Some(row.hits.against_baseline.as_ref()?.fisher))
        .number("fisher_p_holm", |row| Some(row.hits.against_baseline.as_ref()?.fisher_holm))
        .number("log_rank_p", |row| row.hits.against_baseline.as_ref()?.log_rank)
        .finish()
}
