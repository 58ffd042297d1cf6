//! Runs whose failed requests lack evidence that they should have, so that their count may be too low.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use wafp_formats::Text;

use super::Joiner;
use super::resolve::{EXCEPTION_STATUS, Failing, Resolved};
use crate::key::Key;
use crate::run::AnswerKind;
use crate::{Refusal, Source};

/// An operation and a status.
type Place = (Option<Text>, Text, u16);

fn place(kind: &AnswerKind) -> Place {
    (kind.method.clone(), kind.path.clone(), kind.status)
}

/// A run that shows no error at all, where other runs show exceptions for the same answers.
pub fn refuse_those_without_evidence(runs: &mut [Resolved]) {
    let occurrences = runs.iter().flat_map(|run| &run.occurrences).map(|it| &it.occurrence);
    let is_suspect = |run: &Resolved| !run.was_collected && run.bare.len() == run.occurrences.len();
    if !runs.iter().any(is_suspect) {
        return;
    }
    let failing = Failing::of(occurrences.filter(|it| it.source != Source::Response));
    let lacks_evidence = |run: &Resolved| {
        is_suspect(run) && run.unexplained.iter().any(|(kind, _)| failing.may_explain(kind))
    };
    let refused = Vec::from_iter(runs.iter().map(lacks_evidence));
    for (run, _) in runs.iter_mut().zip(refused).filter(|(_, is_refused)| *is_refused) {
        // Its answers are not bare, so they must not be listed as if they were.
        *run = Resolved {
            refusal: run.refusal.or(Some(Refusal::EvidenceMissing)),
            ..Resolved::default()
        };
    }
}

impl Joiner<'_> {
    /// An SDK drops events when its queue is full, and may not say so. That shows where a run has
    /// events for only some of the same answers.
    pub(super) fn refuse_those_that_lost_events(&self, runs: &mut [Resolved]) {
        let mut defects_at: HashMap<Place, BTreeSet<Key>> = HashMap::default();
        for explained in runs.iter().flat_map(|run| &run.explained) {
            let id = self.identities[&explained.variant].id;
            defects_at.entry(place(&explained.kind)).or_default().insert(id);
        }
        let statuses = HashSet::from_iter(
            defects_at.keys().map(|(_, _, status)| *status).chain([EXCEPTION_STATUS]),
        );
        for run in runs.iter_mut().filter(|run| run.has_lost_events || shows_loss(run)) {
            let found = HashSet::from_iter(run.occurrences.iter().map(|it| it.id));
            let may_hide_defect = |kind: &AnswerKind| {
                let known = defects_at.get(&place(kind));
                known.is_none_or(|known| known.iter().any(|id| !found.contains(id)))
            };
            let lacking =
                run.unexplained.iter().filter(|(kind, _)| statuses.contains(&kind.status));
            run.lacking_evidence = lacking.clone().map(|(_, count)| count).sum();
            if lacking.clone().any(|(kind, _)| may_hide_defect(kind)) {
                run.refusal = run.refusal.or(Some(Refusal::EventsLost));
            }
        }
    }
}

fn shows_loss(run: &Resolved) -> bool {
    let only_sent =
        HashSet::from_iter(run.explained.iter().filter(|it| it.is_only_sent).map(|it| &it.kind));
    // Only the first answers of an operation keep their bodies.
    let has_other_body = |kind: &AnswerKind| {
        let mut others = run.unexplained.iter().map(|(other, _)| other);
        others.any(|other| {
            place(other) == place(kind) && other.body.is_some() && !only_sent.contains(other)
        })
    };
    let places = HashSet::from_iter(only_sent.iter().map(|kind| place(kind)));
    run.unexplained.iter().any(|(kind, _)| match kind.body {
        Some(_) => only_sent.contains(kind),
        None => places.contains(&place(kind)) && !has_other_body(kind),
    })
}
