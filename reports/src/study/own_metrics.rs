//! The metrics that the runs' own `metrics.json` add.

use std::collections::{BTreeMap, HashSet};

use wafp_formats::{MetricValue, UserMetric};

use super::StudyRun;
use super::measure::{Definition, Measured};
use crate::metric::{Better, Metric, Unit};
use crate::words::list;

/// Each metric gets a dozen files, so there must be a limit for a program that makes up a new name
/// for every request.
const MOST_METRICS: usize = 100;

/// Their definitions, and remarks on those that are left out. `taken` are the columns that
/// `data/runs` has without them.
pub fn definitions(
    runs: &[StudyRun],
    taken: impl Iterator<Item = String>,
) -> (Vec<Definition>, Vec<String>) {
    let mut by_name: BTreeMap<&str, Vec<&UserMetric>> = BTreeMap::new();
    for (name, recorded) in runs.iter().flat_map(|run| &run.metrics) {
        by_name.entry(name).or_default().push(recorded);
    }
    // Spreadsheets, SQL and some file systems take names that differ in case for one.
    let mut taken: HashSet<String> = taken.collect();
    let mut definitions = Vec::new();
    let mut refused = Vec::new();
    let mut too_many = Vec::new();
    let mut disputed = Vec::new();
    for (name, recorded) in by_name {
        let metric = metric(name, &recorded);
        let columns: Vec<String> = metric.columns().map(|column| column.to_lowercase()).collect();
        if columns.iter().any(|column| taken.contains(column)) {
            refused.push(name);
        } else if definitions.len() == MOST_METRICS {
            too_many.push(name);
        } else {
            if recorded.iter().any(|it| it.lower_is_better != recorded[0].lower_is_better) {
                disputed.push(name);
            }
            taken.extend(columns);
            let name = name.to_owned();
            definitions.push(metric.read_by(move |run| reading(run.metrics.get(&name)?)));
        }
    }

    let remarks = [
        (refused, "Left out of metrics.json, since data/runs has a column of that name".into()),
        (too_many, format!("Left out of metrics.json, since a report takes {MOST_METRICS}")),
        (disputed, "Ranked with the lowest first, although only some runs ask for it".into()),
    ];
    let remarks = remarks.into_iter().filter(|(names, _)| !names.is_empty());
    (definitions, remarks.map(|(names, what)| format!("{what}: {}.", list(&names))).collect())
}

fn metric(name: &str, recorded: &[&UserMetric]) -> Metric {
    /// Above this, a float no longer holds every whole number.
    const LARGEST_COUNT: f64 = 9e15;
    let is_count = |value: f64| value.fract() == 0.0 && (0.0..LARGEST_COUNT).contains(&value);
    let are_counts = recorded.iter().filter_map(|it| it.value.last()).all(is_count);
    let is_lower_better = recorded.iter().any(|it| it.lower_is_better);
    let plain = Metric::named(name);
    Metric {
        title: recorded.iter().find_map(|it| it.title.clone()).unwrap_or(plain.title),
        better: if is_lower_better { Better::Lower } else { Better::Higher },
        unit: if are_counts { Unit::Count } else { Unit::Other },
        has_curve: recorded.iter().any(|it| matches!(it.value, MetricValue::Curve(_))),
        ..plain
    }
}

fn reading(recorded: &UserMetric) -> Option<Measured> {
    let last = recorded.value.last()?;
    Some(match &recorded.value {
        MetricValue::Number(_) => last.into(),
        MetricValue::Curve(curve) => Measured::with_curve(last, curve),
    })
}
