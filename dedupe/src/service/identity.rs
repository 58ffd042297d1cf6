//! The id of each variant of a fault, once all runs and the rules' splits have had their say.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::fault::line_key;
use crate::key::Key;
use crate::rules::Split;
use crate::run::ServiceEvidence;
use crate::sample::Traits;
use crate::{Rules, Source};

pub struct Identity {
    pub id: Key,
    /// The variant whose sample stands for it. That is another if this one is the less exact.
    pub sample: Key,
    /// What sets it apart from the rest of a fault that the rules split.
    pub part: Option<String>,
}

/// By variant. Adds the ids of the faults that are split to `known`.
pub fn identities(
    shared: &ServiceEvidence,
    rules: &Rules,
    known: &mut BTreeSet<Key>,
) -> HashMap<Key, Identity> {
    let (aliases, files) = (aliases(shared), files_by_key(shared));
    let identities = shared.samples.iter().map(|(variant, own)| {
        let sample = aliases.get(&own.traits.key).copied().unwrap_or(*variant);
        let traits = &shared.samples[&sample].traits;
        let (mut id, mut part) = (apart_by_file(traits, &files), None);
        // A part may be split again in another way.
        while let Some((split, depth)) = rules.split(id) {
            known.insert(id);
            let Some((key, name)) = part_of(id, traits, split, depth) else { break };
            (id, part) = (key, Some(name));
        }
        (*variant, Identity { id, sample, part })
    });
    identities.collect()
}

/// The id and the name of the part of `whole` that has `traits`. An operation is no trait.
pub fn part_of(whole: Key, traits: &Traits, split: Split, depth: usize) -> Option<(Key, String)> {
    Some(match split {
        Split::Operation => return None,
        Split::Type => (whole.with(&*traits.kind), format!("type {}", traits.kind)),
        Split::Message => (whole.with(&traits.shape), format!("message \"{}\"", traits.shape)),
        Split::Caller => match traits.callers.get(depth - 1) {
            Some(caller) => (line_key(whole, caller), format!("caller {}", caller.location())),
            None => (whole.with("no caller"), "lack of a caller".into()),
        },
    })
}

/// The keys that were only ever seen as the less exact half of one other fault's errors, each with
/// a variant of that fault.
fn aliases(shared: &ServiceEvidence) -> HashMap<Key, Key> {
    let key_of = |variant: &Key| shared.samples[variant].traits.key;
    let mut sole: HashMap<Key, Option<Key>> = HashMap::default();
    for (from, to) in &shared.aliases {
        let known = sole.entry(*from).or_insert(Some(*to));
        *known = known.filter(|known| key_of(known) == key_of(to));
    }
    for sample in shared.samples.values() {
        if sample.shown.rank.0 == Source::Sentry && !sample.shown.inexact {
            sole.remove(&sample.traits.key);
        }
    }
    sole.into_iter().filter_map(|(from, to)| Some((from, to?))).collect()
}

fn whole_file(traits: &Traits) -> Option<&str> {
    traits.call.as_ref().map(|call| &*call.whole_file).filter(|file| !file.is_empty())
}

fn files_by_key(shared: &ServiceEvidence) -> BTreeMap<Key, BTreeSet<&str>> {
    let mut files: BTreeMap<Key, BTreeSet<&str>> = BTreeMap::new();
    for traits in shared.samples.values().map(|sample| &sample.traits) {
        files.entry(traits.key).or_default().extend(whole_file(traits));
    }
    files
}

/// A key has the short name of a file. Where two files share that, their whole names part them.
fn apart_by_file(traits: &Traits, files: &BTreeMap<Key, BTreeSet<&str>>) -> Key {
    let all = &files[&traits.key];
    // An event has the full path of a file that a log names from the project's root.
    let as_logged = |file: &str| {
        let is_its_end = |it: &&&str| {
            file.starts_with('/') && file.strip_suffix(**it).is_some_and(|it| it.ends_with('/'))
        };
        all.iter().filter(is_its_end).max_by_key(|it| it.len()).map_or(file, |it| it).to_owned()
    };
    match whole_file(traits).map(as_logged) {
        Some(own) if all.iter().any(|other| as_logged(other) != own) => traits.key.with(own),
        _ => traits.key,
    }
}
