//! The conditions of the counted runs, as a paper states them.

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{Build, RunRecord};

use super::StudyRun;
use crate::evaluation::{Grid, Runs};
use crate::words::{count, first_of, fixed};

/// What a run's record says of its conditions, in words.
#[derive(Default)]
pub struct Conditions {
    fuzzer_version: Option<String>,
    target_version: Option<String>,
    /// The target's `exclude`, where the runner recorded it.
    excluded: Option<Vec<String>>,
    seed: Option<u64>,
    limits: Option<String>,
    processor: Option<String>,
    machine: Option<String>,
    kernel: Option<String>,
    wafp: Option<String>,
    docker: Option<String>,
}

impl Conditions {
    pub fn new(record: &RunRecord) -> Self {
        let (builds, versions) = (record.builds.as_ref(), record.versions.as_ref());
        let (hardware, info) = (record.hardware.as_ref(), record.target_info.as_ref());
        let version = |stated: Option<&String>, build: Option<&Build>| {
            joined([
                stated.map(|version| format!("version {version}")),
                build.map(|build| format!("build {:.8}", build.names)),
            ])
        };
        // Machines of one make differ by a few pages of memory.
        let gibibytes = |bytes: u64| fixed(bytes as f64 / f64::from(1 << 30), 0) + " GiB";
        let limits = record.limits.as_ref().map(|limits| {
            let cpus = limits.cpus.map(|cpus| format!("{cpus} CPU"));
            let memory = limits.memory.map(|bytes| fixed((bytes >> 20) as f64, 0) + " MiB");
            joined([cpus, memory]).map_or("none".into(), |limits| limits + " per container")
        });
        Self {
            fuzzer_version: version(
                versions.and_then(|it| it.fuzzer.as_ref()),
                builds.and_then(|it| it.fuzzer.as_ref()),
            ),
            target_version: version(
                info.and_then(|it| it.version.as_ref()),
                builds.and_then(|it| it.target.as_ref()),
            ),
            excluded: info.and_then(|it| it.excluded.clone()),
            seed: record.seed,
            limits,
            processor: hardware.and_then(|it| it.cpu.clone()),
            machine: hardware.and_then(|it| {
                let cores = it.cores.map(|cores| count(cores as usize, "core"));
                joined([cores, it.memory.map(gibibytes), it.architecture.clone()])
            }),
            kernel: hardware.and_then(|it| it.kernel.clone()),
            wafp: versions.and_then(|it| it.wafp.clone()),
            docker: versions.and_then(|it| it.docker.clone()),
        }
    }
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> Option<String> {
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// One item of the setup.
pub struct Setting {
    pub topic: &'static str,
    pub item: String,
    /// Each with the number of counted runs that had it.
    pub values: Vec<(String, usize)>,
    /// Whether runs that are compared did not share it.
    pub differs: bool,
}

type Fact = fn(&StudyRun) -> Option<String>;

/// Each has its topic, its name in the table, and how to read it.
const FACTS: [(&str, &str, Fact); 7] = [
    ("Runs", "Budget", budget),
    ("Runs", "Limits", |run| run.conditions.limits.clone()),
    ("Hardware", "Processor", |run| run.conditions.processor.clone()),
    ("Hardware", "Machine", |run| run.conditions.machine.clone()),
    ("Software", "Kernel", |run| run.conditions.kernel.clone()),
    ("Software", "Docker", |run| run.conditions.docker.clone()),
    ("Software", "wafp", |run| run.conditions.wafp.clone()),
];

/// In the order of the table. An item that no run records is left out.
pub fn settings(grid: &Grid, runs: &[StudyRun]) -> Vec<Setting> {
    let counted = |cells: &mut dyn Iterator<Item = &Runs>| -> Vec<&StudyRun> {
        cells.flat_map(|cell| &cell.counted).map(|run| &runs[*run]).collect()
    };
    let of_target = |target: usize| counted(&mut grid.cells[target].iter());
    let all = counted(&mut grid.cells.iter().flatten());

    let mut settings = Vec::new();
    for (fuzzer, title) in grid.fuzzer_titles.iter().enumerate() {
        let topic = if grid.is_rival(fuzzer) { "Fuzzers" } else { "Ablations" };
        let runs = counted(&mut grid.column(fuzzer));
        settings.push(setting(topic, title, &runs, |run| run.conditions.fuzzer_version.clone()));
    }
    for (target, title) in grid.target_titles.iter().enumerate() {
        let version: Fact = |run| run.conditions.target_version.clone();
        settings.push(setting("Targets", title, &of_target(target), version));
    }
    // Different editions have been kept apart, so a difference here means that one build has two
    // hashes.
    settings.iter_mut().for_each(|setting| setting.differs = false);
    for (target, title) in grid.target_titles.iter().enumerate() {
        settings.push(excluded(title, &of_target(target)));
    }
    settings.extend([repetitions(grid), seeds(grid, runs)]);
    settings.extend(FACTS.map(|(topic, item, fact)| setting(topic, item, &all, fact)));
    settings.retain(|setting| !setting.values.is_empty());
    settings
}

fn setting(topic: &'static str, item: &str, runs: &[&StudyRun], fact: Fact) -> Setting {
    let values = tally(runs.iter().filter_map(|run| fact(run)));
    Setting { topic, item: item.into(), differs: values.len() > 1, values }
}

fn tally(values: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().collect()
}

fn budget(run: &StudyRun) -> Option<String> {
    let seconds = run.budget.seconds.map(|seconds| format!("{seconds} s"));
    let requests = run.budget.requests.map(|requests| count(requests as usize, "request"));
    let limits: Vec<String> = [seconds, requests].into_iter().flatten().collect();
    let restarts = if run.budget.restart { ", with restarts" } else { "" };
    (!limits.is_empty()).then(|| limits.join(" or ") + restarts)
}

fn excluded(target: &str, runs: &[&StudyRun]) -> Setting {
    let lists = || runs.iter().filter_map(|run| run.conditions.excluded.as_ref());
    let distinct: BTreeSet<BTreeSet<&String>> = lists().map(BTreeSet::from_iter).collect();
    let values = tally(lists().flatten().cloned());
    Setting { topic: "Excluded", item: target.into(), values, differs: distinct.len() > 1 }
}

/// Of the runs that were made. `tables/counted_runs` tells how many of them count.
fn repetitions(grid: &Grid) -> Setting {
    let mut counted: BTreeMap<usize, usize> = BTreeMap::new();
    for cell in grid.cells.iter().flatten().filter(|cell| cell.all > 0) {
        *counted.entry(cell.all).or_default() += cell.counted.len();
    }
    let value =
        |(made, counted): (&usize, &usize)| (format!("{made} per fuzzer and target"), *counted);
    let values = counted.iter().map(value).collect();
    Setting { topic: "Runs", item: "Repetitions".into(), values, differs: counted.len() > 1 }
}

/// The seeds that each fuzzer was given on a target, whether or not the run counts.
fn seeds(grid: &Grid, runs: &[StudyRun]) -> Setting {
    let seeds = grid.matrix(&grid.runs, |cell| {
        let mut seeds: Vec<u64> = cell.rows().filter_map(|run| runs[run].conditions.seed).collect();
        seeds.sort_unstable();
        seeds
    });
    let mut counted: BTreeMap<&[u64], usize> = BTreeMap::new();
    for (seeds, cell) in seeds.iter().flatten().zip(grid.cells.iter().flatten()) {
        if !seeds.is_empty() {
            *counted.entry(seeds).or_default() += cell.counted.len();
        }
    }
    let values = match counted.len() {
        0..=4 => counted.iter().map(|(seeds, runs)| (stretches(seeds), *runs)).collect(),
        sets => vec![(format!("{sets} different sets"), counted.values().sum())],
    };
    Setting { topic: "Runs", item: "Seeds".into(), values, differs: counted.len() > 1 }
}

/// "1–5 and 9". A seed that was used twice is named twice.
fn stretches(seeds: &[u64]) -> String {
    let stretch = |seeds: &[u64]| match seeds {
        [first, .., last] => format!("{first}–{last}"),
        _ => seeds[0].to_string(),
    };
    first_of(&Vec::from_iter(seeds.chunk_by(|a, b| b - a == 1).map(stretch)), 4)
}
