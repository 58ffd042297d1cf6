//! The numbers of a run and of a service.

use foldhash::HashSet;

use crate::{Counts, Occurrence, Source};

/// Leaves out the bare answers.
pub fn counts<'a>(all: impl Iterator<Item = &'a Occurrence>) -> Counts {
    let (mut parts, mut groups, mut operations) = <(HashSet<_>, HashSet<_>, HashSet<_>)>::default();
    for occurrence in all.filter(|occurrence| occurrence.source != Source::Response) {
        parts.insert((occurrence.merged_defect, occurrence.defect, occurrence.part));
        groups.insert(occurrence.group_id.as_deref());
        operations.extend(
            occurrence.operation.as_deref().map(|path| (occurrence.method.as_deref(), path)),
        );
    }
    Counts {
        defects: HashSet::from_iter(parts.iter().map(|(_, defect, _)| defect)).len(),
        merged: HashSet::from_iter(parts.iter().map(|(merged, ..)| merged)).len(),
        split: parts.len(),
        groups: (!groups.contains(&None)).then_some(groups.len()),
        operations: operations.len(),
    }
}
