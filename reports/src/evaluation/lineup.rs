//! The order, printed names, groups and ablations that the study's file gives.

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{Name, StudyFile};

use crate::Error;

/// The heading for targets that belong to no group, in a study that has groups.
const NO_GROUP: &str = "Other";

/// The fuzzers in the order of the report: the rivals, and then the ablations.
pub fn fuzzers(names: &BTreeSet<&Name>, file: &StudyFile) -> (Vec<Name>, Vec<Option<usize>>) {
    let mut fuzzers: Vec<Name> = names.iter().copied().cloned().collect();
    fuzzers.sort_by_cached_key(|name| place_in(&file.fuzzers, name));
    let all = fuzzers.clone();
    fuzzers.sort_by_cached_key(|name| parent_of(name, &all, file).is_some());
    let parents = fuzzers.iter().map(|name| parent_of(name, &fuzzers, file)).collect();
    (fuzzers, parents)
}

/// The targets in the order of the report, and the group of each. A group stands where its first
/// target would, and the targets without one come last.
pub fn targets(names: &BTreeSet<&Name>, file: &StudyFile) -> (Vec<Name>, Vec<Option<String>>) {
    let group_of = |name: &Name| {
        let bare = name.without_edition();
        let exact = file.groups.iter().find(|(_, all)| all.contains(name) || all.contains(&bare));
        let by_service =
            || file.groups.iter().find(|(_, all)| all.iter().any(|it| it.selects(&bare)));
        exact.or_else(by_service).map(|(title, _)| title)
    };
    let mut targets: Vec<Name> = names.iter().copied().cloned().collect();
    targets.sort_by_cached_key(|name| place_in(&file.targets, name));
    let groups: Vec<&String> = targets.iter().filter_map(group_of).collect();
    targets.sort_by_cached_key(|name| {
        let own = group_of(name);
        groups.iter().position(|group| Some(*group) == own).unwrap_or(usize::MAX)
    });
    let title = |name| {
        (!groups.is_empty()).then(|| group_of(name).map_or(NO_GROUP, String::as_str).to_owned())
    };
    let titles = targets.iter().map(title).collect();
    (targets, titles)
}

/// How each name is printed. A variant or an edition without a name of its own takes its tool's.
pub fn titles(names: &[Name], file: &StudyFile) -> Result<Vec<String>, Error> {
    let title = |name: &Name| {
        let (whole, bare) = (name.to_string(), name.without_edition());
        let starts = [name.clone(), bare.clone(), bare.base().into()];
        let renamed = starts.iter().find_map(|start| {
            let rest = whole.strip_prefix(&start.to_string())?;
            Some(format!("{}{rest}", file.names.get(start)?))
        });
        renamed.unwrap_or(whole)
    };
    let titles: Vec<String> = names.iter().map(title).collect();
    let mut owners = BTreeMap::new();
    for (name, title) in names.iter().zip(&titles) {
        if let Some(other) = owners.insert(title, name) {
            return Err(Error::Study(format!(
                "{other} and {name} would both be printed as {title}"
            )));
        }
    }
    Ok(titles)
}

/// What the file does not list comes last.
fn place_in(listed: &[Name], name: &Name) -> usize {
    let bare = name.without_edition();
    let place = |name: &Name| listed.iter().position(|it| it == name);
    place(name).or_else(|| place(&bare)).unwrap_or(usize::MAX)
}

/// The place in `fuzzers` of the one that `name` is an ablation of, if that has runs. Of several
/// editions, it is the one that shares the ablation's label or version, or else the first.
fn parent_of(name: &Name, fuzzers: &[Name], file: &StudyFile) -> Option<usize> {
    let bare = name.without_edition();
    let (parent, _) =
        file.ablations.iter().find(|(_, all)| all.contains(name) || all.contains(&bare))?;
    let is_edition = |place: &usize| {
        let other = &fuzzers[*place];
        other != name && (other == parent || other.without_edition() == *parent)
    };
    (0..fuzzers.len()).filter(is_edition).min_by_key(|it| fuzzers[*it].edition() != name.edition())
}
