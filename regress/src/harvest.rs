//! Chooses each defect's cases from the runs of one service.

use rayon::prelude::*;
use wafp_dedupe::{Collector, Occurrence, Rules};
use wafp_formats::{FileError, RunFolder, read_each};

use crate::index::Index;
use crate::setup::{Creators, Setup};
use crate::sighting::{Origin, Run, Sighting};
use crate::{Case, Defect, Status, Step};

const MAX_CASES: usize = 3;
/// Working out a setup reads a run's history, so of a defect's requests in one run only this many
/// of the smallest are looked at, and as many of the others.
const CANDIDATES_PER_RUN: usize = 24;
const AMPLE_BYTES: usize = 64;
const SEEN_BODY_BYTES: usize = 200;

#[derive(Debug, Default)]
pub struct Harvest {
    /// A defect has no cases if no request that caused it was recorded.
    pub defects: Vec<Defect>,
    /// Runs whose defects may be missing.
    pub unreadable: Vec<FileError>,
}

/// The defects of raw or processed runs. `on_run` is called, from any thread, as each is read.
pub fn harvest(folders: &[RunFolder], rules: Rules, on_run: impl Fn() + Sync) -> Harvest {
    let collector = Collector::new(rules);
    let read = |folder: &RunFolder| {
        on_run();
        let processed = wafp_ingest::open_run(folder)?;
        let metadata = &processed.metadata;
        let is_unreadable = metadata.status() == wafp_formats::Status::Unreadable;
        let cause = is_unreadable.then(|| metadata.problems.first().cloned().unwrap_or_default());
        let damage = cause.map(|cause| FileError::new(&folder.path, cause));
        let run = Run::new(folder, &processed);
        Ok((collector.add(&run.name, &processed), run, damage))
    };
    let results = read_each(folders, |folder| folder, read);
    let (mut evidence, mut runs, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok((found, run, damage)) => {
                unreadable.extend(damage);
                evidence.push(found);
                runs.push(run);
            }
            Err(error) => unreadable.push(error),
        }
    }
    let findings = collector.finish(evidence);

    let creators = Creators::new(&runs);
    let of_each_run: Vec<_> = (runs.par_iter().zip(&findings.runs))
        .map(|(run, found)| candidates(run, &found.occurrences, &findings.defects, &creators))
        .collect();
    let mut of_each_defect = vec![Vec::new(); findings.defects.len()];
    for (defect, origin, case) in of_each_run.into_iter().flatten() {
        of_each_defect[defect].push((origin, case));
    }
    let defects = findings.defects.into_iter().zip(of_each_defect).map(|(defect, candidates)| {
        let kept = Defect {
            id: String::new(),
            lasting_id: Some(defect.lasting_id.to_string()),
            title: defect.title,
            location: defect.location,
            cases: choose(candidates),
        };
        kept.with_id(&defect.id)
    });
    Harvest { defects: defects.collect(), unreadable }
}

/// The cases that one run offers, each with the index of its defect.
fn candidates(
    run: &Run,
    occurrences: &[Occurrence],
    defects: &[wafp_dedupe::Defect],
    creators: &Creators,
) -> Vec<(usize, Origin, Case)> {
    let mut owned: Vec<_> = run.attribute(occurrences, defects).collect();
    owned.sort_by_key(|(defect, it)| (*defect, !it.whole, it.origin, size(&it.step)));
    let looked_at = owned.chunk_by(|a, b| a.0 == b.0).flat_map(|of_defect| {
        let (first, rest) = of_defect.split_at(of_defect.len().min(CANDIDATES_PER_RUN));
        first.iter().chain(rest.iter().step_by(rest.len() / CANDIDATES_PER_RUN + 1))
    });
    let writes = Index::new(&run.history.writes);
    let case = |sighting| case(run, sighting, creators.setup(run, &writes, sighting));
    looked_at.map(|&(defect, sighting)| (defect, sighting.origin, case(sighting))).collect()
}

fn case(run: &Run, sighting: &Sighting, setup: Setup) -> Case {
    let doubt = if !sighting.whole {
        Some("its body is unknown or was cut")
    } else if setup.steps.iter().chain([&sighting.step]).any(Step::lacks_credential) {
        Some("a credential in a query or body is masked as [Filtered]")
    } else if sighting.status.is_none() {
        Some("nothing recorded its answer, so 500 is assumed")
    } else {
        None
    };
    let record = match sighting.origin {
        Origin::Traffic => "recorded traffic",
        Origin::Fuzzer => "the fuzzer's report",
        Origin::Event => "an event",
        Origin::AccessLog => "the access log",
    };
    let seen = Some(sighting.status.unwrap_or(Status(500)));
    let body = sighting.body.as_deref().filter(|body| !body.is_empty());
    Case {
        id: String::new(),
        from: Some(format!("{}, {record}", run.name)),
        doubt: setup.doubt.or(doubt).map(Into::into),
        skip: None,
        seen,
        seen_body: body.map(|body| body[..body.floor_char_boundary(SEEN_BODY_BYTES)].into()),
        expect: seen,
        setup_fails: false,
        setup: setup.steps,
        request: sighting.step.clone(),
    }
}

/// A few small cases, on different routes if there are several. A doubtful one is a last resort.
fn choose(mut candidates: Vec<(Origin, Case)>) -> Vec<Case> {
    if candidates.iter().any(|(_, case)| case.doubt.is_none()) {
        candidates.retain(|(_, case)| case.doubt.is_none());
    }
    let total = |case: &Case| case.steps().map(size).sum::<usize>();
    candidates.sort_by_cached_key(|(origin, case)| (*origin, total(case)));
    let smallest = candidates.iter().map(|(_, case)| total(case)).min().unwrap_or(0);
    let cases = candidates.iter().map(|(_, case)| case);
    // The smallest may lie on a threshold that another machine or build has elsewhere.
    let ample = (cases.clone().filter(|case| total(case) <= smallest + AMPLE_BYTES))
        .max_by_key(|case| size(&case.request));
    let mut chosen: Vec<Case> = Vec::new();
    let mut consider = |case: &Case, is_alike: fn(&Step, &Step) -> bool| {
        let is_new = || !chosen.iter().any(|other| is_alike(&other.request, &case.request));
        if chosen.len() < MAX_CASES && is_new() {
            chosen.push(case.clone());
        }
    };
    cases.clone().for_each(|case| consider(case, same_route));
    ample.into_iter().chain(cases).for_each(|case| consider(case, same_input));
    chosen
}

/// Without templates at hand: the same method, and paths that differ in one segment at most.
fn same_route(a: &Step, b: &Step) -> bool {
    let [a_path, b_path] = [a, b].map(|step| step.path().split('/').collect::<Vec<_>>());
    a.method == b.method
        && a_path.len() == b_path.len()
        && a_path.get(1) == b_path.get(1)
        && a_path.iter().zip(&b_path).filter(|(a, b)| a != b).count() <= 1
}

fn same_input(a: &Step, b: &Step) -> bool {
    (&a.method, &a.target, &a.body, &a.body_base64)
        == (&b.method, &b.target, &b.body, &b.body_base64)
}

fn size(step: &Step) -> usize {
    step.target.len() + step.body.iter().chain(&step.body_base64).map(String::len).sum::<usize>()
}
