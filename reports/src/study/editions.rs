//! Runs that share a name, but not a version or a build, are not one sample.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use wafp_formats::{Build, Metadata, Name};

use crate::words::list;

/// The names under which the runs are compared.
pub struct Editions {
    /// By run, as are the targets.
    pub fuzzers: Vec<Name>,
    pub targets: Vec<Name>,
    pub remarks: Vec<String>,
}

/// The name, version, build and label that a run recorded for its fuzzer or its target.
struct Identity<'a> {
    name: &'a Name,
    version: Option<&'a str>,
    build: Option<&'a Build>,
    label: Option<&'a str>,
}

/// One version and build of a fuzzer or a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Edition<'a> {
    version: Option<&'a str>,
    build: Option<BuildId<'a>>,
    /// Set only where nothing else tells two labels' runs apart.
    label: Option<&'a str>,
}

/// Stands for all builds that are no edit of one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct BuildId<'a> {
    /// The hash of the entry's files.
    hash: &'a str,
    /// From 1. Builds have the same hash if only files outside their images' entry were edited.
    number: usize,
}

impl fmt::Display for BuildId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            1 => write!(f, "{:.8}", self.hash),
            number => write!(f, "{:.8}.{number}", self.hash),
        }
    }
}

impl Editions {
    pub fn new(runs: &[&Metadata]) -> Self {
        let (mut of_fuzzers, mut of_targets) = (Vec::new(), Vec::new());
        for Metadata { fuzzer, target, record, .. } in runs {
            let (builds, label) = (record.builds.as_ref(), record.label.as_deref());
            let version = record.versions.as_ref().and_then(|all| all.fuzzer.as_deref());
            let build = builds.and_then(|builds| builds.fuzzer.as_ref());
            of_fuzzers.push(Identity { name: fuzzer, version, build, label });
            let build = builds.and_then(|builds| builds.target.as_ref());
            of_targets.push(Identity { name: target, version: None, build, label });
        }
        let (targets, split_targets) = keep_apart(&of_targets, None);
        let (fuzzers, split_fuzzers) = keep_apart(&of_fuzzers, Some(&targets));

        let mut remarks = Vec::new();
        if !split_fuzzers.is_empty() {
            remarks.push(format!(
                "Kept apart, as other versions, builds or labels of one fuzzer: {}.",
                list(&split_fuzzers)
            ));
        }
        if !split_targets.is_empty() {
            remarks.push(format!(
                "Kept apart, as other builds of one target: {}. They share their defects, but a \
                 fault whose line has moved is two defects in totals over both.",
                list(&split_targets)
            ));
        }
        Self { fuzzers, targets, remarks }
    }
}

/// Returns a name for each identity, and the names that had to be made up. Fuzzers come with the
/// names of their `targets`, because a label that no build of the target explains is taken to be
/// the fuzzer's.
fn keep_apart(identities: &[Identity], targets: Option<&[Name]>) -> (Vec<Name>, Vec<Name>) {
    let mut names: Vec<Name> = identities.iter().map(|identity| identity.name.clone()).collect();
    let mut made = BTreeSet::new();
    let mut by_name: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
    for (run, identity) in identities.iter().enumerate() {
        by_name.entry(identity.name).or_default().push(run);
    }
    for (name, runs) in by_name {
        let identities: Vec<&Identity> = runs.iter().map(|run| &identities[*run]).collect();
        let mut editions = editions(&identities);
        if let Some(targets) = targets {
            let mut labels = HashMap::new();
            let is_unexplained = (0..runs.len()).any(|place| {
                let (cell, label) =
                    ((editions[place], &targets[runs[place]]), identities[place].label);
                *labels.entry(cell).or_insert(label) != label
            });
            for (edition, identity) in
                editions.iter_mut().zip(&identities).filter(|_| is_unexplained)
            {
                edition.label = identity.label;
            }
        }
        let suffixes = suffixes(&editions, &identities);
        if suffixes.len() == 1 {
            continue;
        }
        for (run, edition) in runs.into_iter().zip(&editions) {
            if !suffixes[edition].is_empty() {
                names[run] = Name::from(format!("{name}@{}", suffixes[edition]).as_str());
            }
            made.insert(names[run].clone());
        }
    }
    (names, made.into_iter().collect())
}

/// The edition of each identity. One that lacks a version or a build joins an edition if exactly
/// one fits.
fn editions<'a>(identities: &[&Identity<'a>]) -> Vec<Edition<'a>> {
    let mut known: Vec<(&Build, BuildId)> = Vec::new();
    let mut id_of = |build: &'a Build| {
        if let Some((_, id)) = known.iter().find(|(known, _)| !build.is_edit_of(known)) {
            return *id;
        }
        let namesakes = known.iter().filter(|(_, id)| id.hash == build.names).count();
        let id = BuildId { hash: &build.names, number: namesakes + 1 };
        known.push((build, id));
        id
    };
    let stated = |identity: &&Identity<'a>| Edition {
        version: identity.version,
        build: identity.build.map(&mut id_of),
        label: None,
    };
    let stated: Vec<Edition> = identities.iter().map(stated).collect();

    let distinct: BTreeSet<Edition> = stated.iter().copied().collect();
    let says_more = |fuller: &Edition, than: &Edition| {
        fuller != than
            && (than.version.is_none() || than.version == fuller.version)
            && (than.build.is_none() || than.build == fuller.build)
    };
    let is_full = |edition: &&Edition| !distinct.iter().any(|other| says_more(other, edition));
    let full: Vec<&Edition> = distinct.iter().filter(is_full).collect();
    let completed = |edition: Edition<'a>| {
        let mut fitting = full.iter().filter(|fuller| says_more(fuller, &edition));
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => **only,
            _ => edition,
        }
    };
    stated.into_iter().map(completed).collect()
}

/// What follows the `@` for each edition: the first of its label, its version, and all that is
/// known of it, which no other edition has.
fn suffixes<'a>(
    editions: &[Edition<'a>],
    identities: &[&Identity<'a>],
) -> BTreeMap<Edition<'a>, String> {
    let mut labels: BTreeMap<Edition, Option<&str>> = BTreeMap::new();
    for (edition, identity) in editions.iter().zip(identities) {
        let shared = labels.entry(*edition).or_insert(identity.label);
        *shared = shared.filter(|_| *shared == identity.label);
    }
    let label = |edition: &Edition| labels[edition].map(String::from);
    let version = |edition: &Edition| edition.version.map(String::from);

    let mut suffixes: BTreeMap<Edition, String> = BTreeMap::new();
    for candidate in [&label as &dyn Fn(&Edition) -> Option<String>, &version] {
        let mut wanting: BTreeMap<String, Vec<Edition>> = BTreeMap::new();
        for edition in labels.keys().filter(|edition| !suffixes.contains_key(edition)) {
            if let Some(suffix) = candidate(edition) {
                wanting.entry(suffix).or_default().push(*edition);
            }
        }
        for (suffix, editions) in wanting {
            if editions.len() == 1 && !suffixes.values().any(|taken| *taken == suffix) {
                suffixes.insert(editions[0], suffix);
            }
        }
    }
    for edition in labels.keys() {
        let hash = edition.build.map(|build| build.to_string());
        let parts = [edition.label, edition.version, hash.as_deref()];
        let everything = parts.into_iter().flatten().collect::<Vec<_>>().join("+");
        suffixes.entry(*edition).or_insert(everything);
    }
    suffixes
}
