//! Finds the defects in the runs of one service, and the requests that showed each.

use std::collections::{BTreeMap, BTreeSet};

use wafp_dedupe::{Collector, Findings, Occurrence, Rules, Source};
use wafp_formats::{FileError, ProcessedRun, RunFolder, read_each};

use crate::{Defect, Sighting, sighting};

/// A history can be large, so each defect's requests are taken from only this many runs.
const RUNS_PER_DEFECT: usize = 8;

pub struct Harvest {
    pub defects: Vec<Sighted>,
    /// Runs whose defects may be missing.
    pub unreadable: Vec<FileError>,
    /// Knows all that the runs show, so it gives the same ids to the defects of a replay.
    pub collector: Collector,
}

pub struct Sighted {
    /// It has no cases yet.
    pub defect: Defect,
    /// It is a 5xx that no error accounts for.
    pub is_bare: bool,
    /// The most exact first, and then the earliest. Empty if no request that caused it was recorded.
    pub sightings: Vec<Sighting>,
}

type Read<'a> = &'a (dyn Fn(&RunFolder) -> Result<ProcessedRun, FileError> + Sync);

/// `read` is called from any thread: once for each run, and again for those that give sightings.
pub fn harvest(folders: &[RunFolder], read: Read, rules: Rules) -> Harvest {
    let collector = Collector::new(rules);
    let collect = |folder| {
        let run = read(folder)?;
        let is_unreadable = run.metadata.status() == wafp_formats::Status::Unreadable;
        let cause =
            is_unreadable.then(|| run.metadata.problems.first().cloned().unwrap_or_default());
        let damage = cause.map(|cause| FileError::new(&folder.path, cause));
        Ok((folder, collector.add(&name(folder), &run), damage))
    };
    let (mut runs, mut evidence, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    for result in read_each(folders, |folder| folder, collect) {
        match result {
            Ok((folder, found, damage)) => {
                runs.push(folder);
                evidence.push(found);
                unreadable.extend(damage);
            }
            Err(error) => unreadable.push(error),
        }
    }
    let service = folders.first().map_or("", |folder| folder.metadata.target.base());
    let knowing = collector.copy_for(service);
    let findings = collector.finish(evidence);

    let mut sightings = vec![Vec::new(); findings.defects.len()];
    let chosen = Vec::from_iter(choose_runs(&findings));
    let sight = |(run, defects): &(usize, BTreeSet<usize>)| {
        let (folder, occurrences) = (runs[*run], &findings.runs[*run].occurrences);
        let mut found = sighting::of_run(&name(folder), &read(folder)?, occurrences);
        found.retain(|(defect, _)| defects.contains(defect));
        Ok(found)
    };
    for result in read_each(&chosen, |(run, _)| runs[*run], sight) {
        match result {
            Ok(found) => found.into_iter().for_each(|(defect, it)| sightings[defect].push(it)),
            Err(error) => unreadable.push(error),
        }
    }
    let sighted = |(found, mut sightings): (wafp_dedupe::Defect, Vec<Sighting>)| {
        sightings.sort_by_key(|it| (!it.is_whole, it.origin, it.at));
        let defect = Defect {
            id: found.id.to_string(),
            lasting_id: Some(found.lasting_id.to_string()),
            title: found.title,
            location: found.location,
            ..Defect::default()
        };
        Sighted { defect, is_bare: found.source == Source::Response, sightings }
    };
    let defects = findings.defects.into_iter().zip(sightings).map(sighted).collect();
    Harvest { defects, unreadable, collector: knowing }
}

fn name(folder: &RunFolder) -> String {
    folder.name.display().to_string()
}

/// For each run that is worth a second reading, the defects to look for in it.
fn choose_runs(findings: &Findings) -> BTreeMap<usize, BTreeSet<usize>> {
    // The earlier a run shows a defect, the fewer requests can be its setup.
    let lateness = |occurrence: &Occurrence| occurrence.request.unwrap_or(u64::MAX);
    let mut firsts = vec![BTreeMap::<usize, u64>::new(); findings.defects.len()];
    for (run, found) in findings.runs.iter().enumerate() {
        for occurrence in &found.occurrences {
            let first = firsts[occurrence.defect].entry(run).or_insert(u64::MAX);
            *first = lateness(occurrence).min(*first);
        }
    }
    let mut chosen = BTreeMap::<usize, BTreeSet<usize>>::new();
    for (defect, firsts) in firsts.into_iter().enumerate() {
        let earliest = BTreeSet::from_iter(firsts.into_iter().map(|(run, first)| (first, run)));
        for (_, run) in earliest.into_iter().take(RUNS_PER_DEFECT) {
            chosen.entry(run).or_default().insert(defect);
        }
    }
    chosen
}
