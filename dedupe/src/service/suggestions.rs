//! What stacks cannot settle: places that may be one fault, and a place that may hide several.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Joiner;
use super::defects::Members;
use super::identity::part_of;
use crate::fault::CALLERS;
use crate::key::Key;
use crate::names::function;
use crate::rules::Split;
use crate::sample::Traits;
use crate::{Change, Suggestion};

/// What the occurrences would be if every suggestion were accepted.
#[derive(Default)]
pub struct Accepted {
    /// From a defect to an earlier one that takes it in.
    merged: BTreeMap<usize, usize>,
    /// By sample.
    pub parts: HashMap<Key, usize>,
}

impl Accepted {
    pub fn merged_defect(&self, mut defect: usize) -> usize {
        while let Some(into) = self.merged.get(&defect) {
            defect = *into;
        }
        defect
    }

    fn merge(&mut self, defects: &BTreeSet<usize>) {
        let roots = BTreeSet::from_iter(defects.iter().map(|it| self.merged_defect(*it)));
        let mut roots = roots.into_iter();
        if let Some(first) = roots.next() {
            self.merged.extend(roots.map(|root| (root, first)));
        }
    }
}

type Samples<'a> = Vec<(Key, &'a Traits)>;

impl Joiner<'_> {
    /// `places` has the defect of each id.
    pub(super) fn suggest(
        &self,
        members: &Members,
        places: &HashMap<Key, usize>,
    ) -> (Vec<Suggestion>, Accepted) {
        let mut by_defect: BTreeMap<usize, Samples> = BTreeMap::new();
        // The user has already decided on these.
        let mut ruled = BTreeSet::new();
        for (id, samples) in members {
            let Some(defect) = places.get(id) else { continue };
            let traits = samples.iter().map(|key| (*key, &self.shared.samples[key].traits));
            by_defect.entry(*defect).or_default().extend(traits);
            if self.parts.contains_key(id)
                || self.rules.merged_into(*id) != *id
                || self.rules.counts(*id)
            {
                ruled.insert(*defect);
            }
        }
        by_defect.retain(|defect, _| !ruled.contains(defect));
        let mut accepted = Accepted::default();
        let mut suggestions = merges(&by_defect, &mut accepted);
        for (defect, samples) in &by_defect {
            suggestions.extend(split(*defect, samples, &mut accepted));
        }
        suggestions.sort_by_key(|suggestion| suggestion.defects[0]);
        (suggestions, accepted)
    }
}

fn merges(by_defect: &BTreeMap<usize, Samples>, accepted: &mut Accepted) -> Vec<Suggestion> {
    let mut alike: BTreeMap<Key, (String, BTreeSet<usize>)> = BTreeMap::new();
    for (defect, samples) in by_defect {
        for (_, traits) in samples {
            for (likeness, why) in
                [same_function(traits), same_library_error(traits)].into_iter().flatten()
            {
                alike.entry(likeness).or_insert((why, BTreeSet::new())).1.insert(*defect);
            }
        }
    }
    let mut seen = BTreeSet::new();
    let groups = alike
        .into_values()
        .filter(|(_, defects)| defects.len() > 1 && seen.insert(defects.clone()));
    let suggestions = groups.map(|(why, defects)| {
        accepted.merge(&defects);
        Suggestion { defects: defects.into_iter().collect(), change: Change::Merge, why }
    });
    suggestions.collect()
}

fn same_function(traits: &Traits) -> Option<(Key, String)> {
    let call = traits.call.as_ref().filter(|_| traits.has_stack && !traits.kind.is_empty())?;
    let name =
        Some(function(&call.frame)).filter(|name| !name.is_empty() && !name.starts_with('<'))?;
    let likeness =
        Key::default().with(&*call.whole_file).with(&*call.file).with(name).with(&*traits.kind);
    Some((likeness, format!("They raise {} in one function, {name}.", traits.kind)))
}

fn same_library_error(traits: &Traits) -> Option<(Key, String)> {
    let why = "A library, such as a database's driver, raises the same error at the same line for all of them.";
    Some((traits.library_error?, why.into()))
}

/// By the nearest callers that differ. A line that only logs has none, and goes by its messages.
fn split(defect: usize, samples: &Samples, accepted: &mut Accepted) -> Option<Suggestion> {
    let has_stack = samples.iter().any(|(_, traits)| traits.has_stack);
    let (split, depths) = if has_stack { (Split::Caller, CALLERS) } else { (Split::Message, 1) };
    (1..=depths).find_map(|depth| {
        let mut parts: BTreeMap<Key, (String, Vec<Key>)> = BTreeMap::new();
        for (sample, traits) in samples {
            // An event and a log may cut a stack at different depths.
            if has_stack && traits.callers.len() < depth {
                return None;
            }
            let (key, name) = part_of(Key::default(), traits, split, depth)?;
            parts.entry(key).or_insert((name, Vec::new())).1.push(*sample);
        }
        if parts.len() < 2 {
            return None;
        }
        for (number, (_, samples)) in parts.values().enumerate() {
            accepted.parts.extend(samples.iter().map(|sample| (*sample, number)));
        }
        let (rule, why) = match (split, depth) {
            (Split::Caller, 1) => ("split = \"caller\"".into(), "Several lines call it."),
            (Split::Caller, _) => {
                (format!("split = \"caller\"\ndepth = {depth}"), "Several lines lead to it.")
            }
            _ => ("split = \"message\"".into(), "One line logs several messages."),
        };
        let mut parts = Vec::from_iter(parts.into_values().map(|(name, _)| name));
        parts.sort();
        Some(Suggestion {
            defects: vec![defect],
            change: Change::Split { rule, parts },
            why: why.into(),
        })
    })
}
