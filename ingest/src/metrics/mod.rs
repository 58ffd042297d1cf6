//! Gathers a run's own metrics from the `metrics.json` of the run, its fuzzer and its target.

mod file;

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{Metadata, MetricValue, UserMetric, UserMetrics, layout, unix_seconds};

use crate::input::{Problems, RunPath};
use file::{AcrossRounds, Clock, Stated};

pub fn read(root: &RunPath, metadata: &Metadata, problems: &mut Problems) -> UserMetrics {
    let clock = Clock { run_start: metadata.started_at.map(unix_seconds), writer_start: 0.0 };
    let own_file = root.join(layout::METRICS);
    let fuzzer_file = root.join(layout::FUZZER_DIR).join(layout::METRICS);
    let target_file = root.join(layout::TARGET_DIR).join(layout::METRICS);
    let sources = [
        (&own_file, read_one(&own_file, clock, problems)),
        (&fuzzer_file, read_rounds(root, metadata, clock, problems)),
        (&target_file, read_one(&target_file, clock, problems)),
    ];
    let mut metrics = UserMetrics::new();
    let mut written_by = BTreeMap::new();
    for (file, found) in sources {
        for (name, metric) in found {
            if let Some(other) = written_by.get(&name) {
                let place = format_args!("{file}, metric `{name}`");
                problems.add(place, format_args!("{other} has taken this name"));
                continue;
            }
            written_by.insert(name.clone(), file);
            metrics.insert(name, metric);
        }
    }
    metrics
}

fn read_one(file: &RunPath, clock: Clock, problems: &mut Problems) -> UserMetrics {
    let found = file::read(file, clock, problems).into_iter();
    found.filter_map(|(name, stated)| Some((name, stated?.metric))).collect()
}

/// The fuzzer's metrics. If it was started again during the run, each round wrote its own.
fn read_rounds(
    root: &RunPath,
    metadata: &Metadata,
    clock: Clock,
    problems: &mut Problems,
) -> UserMetrics {
    let first_file = root.join(layout::FUZZER_DIR).join(layout::METRICS);
    let mut rounds = vec![file::read(&first_file, clock, problems)];
    for (index, round) in metadata.record.rounds.iter().enumerate().skip(1) {
        let folder = root.join(layout::round_dir(index + 1));
        let clock = Clock { writer_start: round.start, ..clock };
        rounds.push(file::read(&folder.join(layout::METRICS), clock, problems));
    }
    let names: BTreeSet<_> = rounds.iter().flat_map(BTreeMap::keys).cloned().collect();
    let mut metrics = UserMetrics::new();
    for name in names {
        // One round's unknown value makes the whole unknown.
        let parts: Option<Vec<_>> = rounds.iter_mut().filter_map(|it| it.remove(&name)).collect();
        let place = format_args!("{first_file}, metric `{name}`");
        if let Some(metric) = parts.and_then(|parts| problems.check(place, join_rounds(parts))) {
            metrics.insert(name, metric);
        }
    }
    metrics
}

fn join_rounds(parts: Vec<Stated>) -> Result<UserMetric, &'static str> {
    let mut parts = parts.into_iter();
    let Stated { mut metric, across_rounds } = parts.next().expect("some round has the name");
    for part in parts {
        let rule = across_rounds.ok_or(
            "several rounds wrote it, so it needs `across_rounds`: \"sum\", \"max\", \"min\" or \
             \"last\"",
        )?;
        let so_far = metric.value.last().expect("a curve has points");
        let join = |value: f64| match rule {
            AcrossRounds::Sum => so_far + value,
            AcrossRounds::Max => so_far.max(value),
            AcrossRounds::Min => so_far.min(value),
            AcrossRounds::Last => value,
        };
        match (&mut metric.value, part.metric.value) {
            (MetricValue::Number(number), MetricValue::Number(next)) => {
                *number = join(next);
            }
            (MetricValue::Curve(curve), MetricValue::Curve(next)) => {
                for (seconds, value) in next {
                    let previous = curve.last().map_or(0.0, |(seconds, _)| *seconds);
                    curve.push((seconds.max(previous), join(value)));
                }
            }
            _ => return Err("it is a number in one round and a curve in another"),
        }
    }
    Ok(metric)
}
