//! From ids to defects, as the rules merge, name and ignore them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::resolve::Identified;
use super::{Joiner, operation_key, operation_name};
use crate::key::Key;
use crate::sample::{Sample, Shown};
use crate::{Defect, Findings, Source};

/// For each id, the keys of the samples that show it.
pub type Members = BTreeMap<Key, BTreeSet<Key>>;

impl Joiner<'_> {
    pub(super) fn part_by_operation(
        &mut self,
        Identified { id, sample, occurrence }: &mut Identified,
    ) {
        let operation = occurrence.operation.clone().unwrap_or_default();
        let whole = *sample;
        *id = operation_key(*id, &occurrence.method, &operation);
        *sample = whole.with_key(*id);
        if !self.shared.samples.contains_key(sample) {
            let mut part = self.shared.samples[&whole].clone();
            part.requests.retain(|request| {
                self.operations.of(Some(&request.method), &request.target) == operation
            });
            self.shared.samples.insert(*sample, part);
            self.parts.insert(
                *id,
                format!("operation {}", operation_name(&occurrence.method, &operation)),
            );
        }
    }

    /// Appends the service's defects, and returns where each id went, unless it is ignored.
    pub(super) fn list_defects(
        &self,
        members: &Members,
        findings: &mut Findings,
    ) -> HashMap<Key, usize> {
        let mut merged: BTreeMap<Key, Members> = BTreeMap::new();
        for (id, samples) in members {
            merged.entry(self.rules.merged_into(*id)).or_default().insert(*id, samples.clone());
        }
        let mut defects = Vec::from_iter(
            merged
                .iter()
                .filter_map(|(id, members)| Some((self.defect(*id, members)?, id, members))),
        );
        defects.sort_by_cached_key(|(defect, ..)| {
            (defect.source == Source::Response, defect.location.clone())
        });
        let mut places = HashMap::default();
        for (defect, id, members) in defects {
            if self.rules.defects.get(id).is_some_and(|rule| rule.ignore) {
                findings.ignored.push(defect);
            } else {
                places.extend(members.keys().map(|member| (*member, findings.defects.len())));
                findings.defects.push(defect);
            }
        }
        places
    }

    /// Appends the faults that do not count, and returns where each id went.
    pub(super) fn list_other_faults(
        &self,
        members: Members,
        findings: &mut Findings,
    ) -> HashMap<Key, usize> {
        let fault = |(id, samples)| Some((self.defect(id, &Members::from([(id, samples)]))?, id));
        let mut faults = Vec::from_iter(members.into_iter().filter_map(fault));
        faults.sort_by(|(a, _), (b, _)| (&a.location, &a.title).cmp(&(&b.location, &b.title)));
        let places = faults.iter().map(|(_, id)| *id).zip(findings.other_faults.len()..).collect();
        findings.other_faults.extend(faults.into_iter().map(|(fault, _)| fault));
        places
    }

    fn defect(&self, id: Key, members: &Members) -> Option<Defect> {
        let samples = || {
            members.iter().flat_map(|(member, keys)| {
                keys.iter().map(move |key| (member, &self.shared.samples[key]))
            })
        };
        let (member, first) = samples().min_by_key(|(member, sample)| {
            (sample.shown.rank.0 == Source::Response, **member != id, &sample.shown.rank)
        })?;
        let mut sample = first.clone();
        sample.add_requests(samples().flat_map(|(_, sample)| &sample.requests));
        let Sample {
            shown: Shown { title, location, mut why, mut lasting, stack, .. },
            requests,
            traits,
        } = sample;
        if let Some(part) = self.parts.get(member) {
            why += &format!(" The rules set them apart by their {part}.");
        }
        // Parts of one line, and lines of two files of one name, would share a lasting id.
        lasting = lasting.filter(|_| *member == traits.key);
        let merged = Vec::from_iter(members.keys().filter(|key| **key != id).map(Key::to_string));
        if !merged.is_empty() {
            why = format!("The rules merge {} into it.", merged.join(", "));
        }
        Some(Defect {
            id: id.to_string().into(),
            lasting_id: lasting.unwrap_or(id).to_string().into(),
            service: self.name.clone(),
            source: samples().map(|(_, sample)| sample.shown.rank.0).min()?,
            title: self.rules.defects.get(&id).and_then(|rule| rule.name.clone()).unwrap_or(title),
            location,
            why,
            stack,
            requests,
        })
    }
}
