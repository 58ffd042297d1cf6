//! Which of a run's events and logged errors are the same incident.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;

use foldhash::HashMap;
use wafp_formats::Level;

use super::incident::Incident;
use crate::key::Key;

/// Sentry's API gives times in whole seconds, and a log line is stamped a little late.
const SECONDS_APART: f64 = 2.0;
/// How much of two messages is compared, since either may be cut.
const SAME_BYTES: usize = 80;

/// Marks each error that only repeats one which another logger has just reported, as a server does
/// after a framework.
pub fn mark_echoes(incidents: &mut [Incident]) {
    let mut waiting: HashMap<(Key, &str), VecDeque<usize>> = HashMap::default();
    for at in 0..incidents.len() {
        let incident = &incidents[at];
        if incident.fault.chain.is_empty() || incident.level() < Level::Error {
            continue;
        }
        let earlier = waiting.entry((incident.key, incident.fault.message())).or_default();
        let is_stale = |first: &mut usize| {
            incidents[*first]
                .time()
                .zip(incident.time())
                .is_some_and(|(a, b)| b - a > SECONDS_APART)
        };
        while earlier.pop_front_if(is_stale).is_some() {}
        let is_echoed = |first: &mut usize| {
            let first = &incidents[*first];
            let paths = first.named_path().zip(incident.named_path());
            first.speaker() != incident.speaker() && paths.is_none_or(|(a, b)| a == b)
        };
        if earlier.pop_back_if(is_echoed).is_some() {
            incidents[at].is_echo = true;
        } else {
            earlier.push_back(at);
        }
    }
}

/// For each logged error, the index of its event. With `trusts_clocks`, two that are far apart in
/// time are never the same.
pub fn pair(events: &[Incident], logged: &[Incident], trusts_clocks: bool) -> Vec<Option<usize>> {
    let mut pairs = Pairs {
        events,
        logged,
        partners: vec![None; logged.len()],
        is_taken: vec![false; events.len()],
    };
    if events.is_empty() || logged.is_empty() {
        return pairs.partners;
    }
    let path = |it: &Incident| it.endpoint().1.cloned();
    pairs.nearest(|it| Some((it.key, path(it)?, it.is_echo)));
    pairs.nearest(|it| Some((it.key, it.is_echo)));
    pairs.nearest(|it| Some(it.key));
    if !trusts_clocks {
        pairs.in_order(|it| Some((it.key, path(it))));
        pairs.in_order(|it| Some(it.key));
    }
    // The stacks can differ: an SDK cuts a long one, and Rails logs no causes. A Go log names no type.
    let kind = |it: &Incident| Some(it.last_kind().to_owned()).filter(|kind| !kind.is_empty());
    pairs.nearest(|it| Some((kind(it)?, path(it)?)));
    pairs.nearest(|it| Some(start_of(it.last_message())).filter(|start| !start.is_empty()));
    pairs.nearest(|it| path(it).filter(|_| it.escape().is_some()));
    pairs.nearest_if(kind, |event, logged| path(event).zip(path(logged)).is_none());
    pairs.partners
}

fn start_of(message: &str) -> Vec<u8> {
    message.bytes().take_while(|byte| *byte != b'\n').take(SAME_BYTES).collect()
}

struct Pairs<'a, 'b> {
    events: &'b [Incident<'a>],
    logged: &'b [Incident<'a>],
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Pairs<'_, '_> {
    fn free_logged(&self) -> impl Iterator<Item = (usize, &Incident<'_>)> {
        self.logged.iter().enumerate().filter(|(at, _)| self.partners[*at].is_none())
    }

    fn nearest<K: Hash + Eq>(&mut self, likeness: impl Fn(&Incident) -> Option<K>) {
        self.nearest_if(likeness, |_, _| true);
    }

    /// Gives each free event the free logged error of the same likeness that is nearest in time.
    fn nearest_if<K: Hash + Eq>(
        &mut self,
        likeness: impl Fn(&Incident) -> Option<K>,
        fits: impl Fn(&Incident, &Incident) -> bool,
    ) {
        if !self.is_taken.contains(&false) {
            return;
        }
        let micros = |seconds: f64| (seconds * 1e6) as i64;
        let mut free: HashMap<K, BTreeSet<(i64, usize)>> = HashMap::default();
        for (at, logged) in self.free_logged() {
            if let Some((time, likeness)) = logged.time().zip(likeness(logged)) {
                free.entry(likeness).or_default().insert((micros(time), at));
            }
        }
        for (at, event) in self.events.iter().enumerate() {
            let Some(time) = event.time().filter(|_| !self.is_taken[at]).map(micros) else {
                continue;
            };
            let Some(alike) = likeness(event).and_then(|it| free.get_mut(&it)) else { continue };
            let sides = [alike.range(..(time, 0)).next_back(), alike.range((time, 0)..).next()];
            let near = sides.into_iter().flatten().filter(|(other, logged)| {
                other.abs_diff(time) as f64 <= SECONDS_APART * 1e6
                    && fits(event, &self.logged[*logged])
            });
            if let Some(found) = near.min_by_key(|(other, _)| other.abs_diff(time)).copied() {
                alike.remove(&found);
                (self.partners[found.1], self.is_taken[at]) = (Some(at), true);
            }
        }
    }

    /// Pairs the free ones of the same likeness in their order.
    fn in_order<K: Hash + Eq>(&mut self, likeness: impl Fn(&Incident) -> Option<K>) {
        if !self.is_taken.contains(&false) {
            return;
        }
        let mut free: HashMap<Option<K>, VecDeque<usize>> = HashMap::default();
        for (at, logged) in self.free_logged() {
            free.entry(likeness(logged)).or_default().push_back(at);
        }
        for (at, event) in self.events.iter().enumerate() {
            let alike = free.get_mut(&likeness(event)).filter(|_| !self.is_taken[at]);
            if let Some(logged) = alike.and_then(VecDeque::pop_front) {
                (self.partners[logged], self.is_taken[at]) = (Some(at), true);
            }
        }
    }
}
