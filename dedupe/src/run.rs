//! One run, reduced to what joining it with the others needs.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use wafp_formats::{Event, Exception, Frame, LogFailure, ProcessedRun, Stacktrace, Text};

use crate::answers::{answers, failed_requests};
use crate::collector::Shared;
use crate::fault::{Blames, Fault, line_key, location, short_kind};
use crate::frames::{node_frame, ruby_frame};
use crate::key::Key;
use crate::operations::{Listing, has_parameter, templates_among};
use crate::pairing::{Sighting, pair};
use crate::rules::Split;
use crate::sample::{Sample, Shown};
use crate::{Evidence, Occurrence, Rules, Source, message};

/// Bare answers join a run's occurrences later. Without room, the first would double the list.
const USUAL_BARE_ANSWERS: usize = 4;

/// What belongs to the run, and what it adds to the knowledge of its service.
pub fn read(name: &str, run: &ProcessedRun, rules: &Rules) -> (Evidence, Shared) {
    let service = run.metadata.raw.target.base();
    let log_chains: Vec<_> = run.log_failures.iter().map(log_chain).collect();
    let mut reader = Reader {
        rules,
        blames: Blames::new(rules.ownership(service)),
        service: Key::of(service),
        name: name.into(),
        found: Shared::default(),
    };
    (reader.read(run, &log_chains), reader.found)
}

/// An event or a traceback, with its fault.
struct Seen<'a> {
    fault: Fault<'a>,
    key: Key,
    /// What sets it apart from the rest of a fault that the rules split.
    part: Option<String>,
    chain: &'a [Exception],
    title: &'a str,
}

struct Reader<'a> {
    rules: &'a Rules,
    blames: Blames<'a>,
    service: Key,
    name: Text,
    found: Shared,
}

impl<'a> Reader<'a> {
    fn read(&mut self, run: &'a ProcessedRun, log_chains: &'a [Cow<[Exception]>]) -> Evidence {
        let mut events: Vec<_> =
            run.events.iter().map(|e| self.see(event_chain(e), text(e), &e.title)).collect();
        let logs = run.log_failures.iter().zip(log_chains);
        let logs: Vec<_> =
            logs.map(|(log, chain)| self.see(chain, &log.title, &log.title)).collect();
        let partners = pair(
            &Vec::from_iter(events.iter().zip(&run.events).map(|(s, e)| s.at(&e.path, e.time))),
            &Vec::from_iter(logs.iter().zip(&run.log_failures).map(|(s, l)| s.at(&l.path, l.time))),
        );

        let alone = partners.iter().filter(|partner| partner.is_none()).count();
        let mut occurrences = Vec::with_capacity(events.len() + alone + USUAL_BARE_ANSWERS);
        occurrences.extend(run.events.iter().map(|event| Occurrence {
            event_id: Some(event.event_id.clone()),
            group_id: event.group_id.clone(),
            // Sentry rewrites odd paths, such as one with a backslash, so the route is surer.
            operation: route(event).filter(|(_, it)| has_parameter(it)).map(|(_, it)| it.into()),
            ..occurrence(Source::Sentry, &event.method, &event.path, event.time)
        }));
        let mut lone = Vec::new();
        for ((seen, log), partner) in logs.into_iter().zip(&run.log_failures).zip(partners) {
            let Some(at) = partner else {
                occurrences.push(occurrence(Source::Log, &log.method, &log.path, log.time));
                lone.push(seen);
                continue;
            };
            if occurrences[at].path.is_none() {
                (occurrences[at].method, occurrences[at].path) =
                    (log.method.clone(), log.path.clone());
            }
            if !events[at].is_fault() {
                // What the SDK took for a chosen answer has escaped the framework.
                events[at] = seen;
            } else if seen.key != events[at].key && events[at].fault.is_inexact() {
                self.found.aliases.insert((events[at].key, seen.key));
                events[at] = seen;
            } else if seen.key != events[at].key {
                self.found.aliases.insert((seen.key, events[at].key));
            }
        }
        events.append(&mut lone);
        let faults = self.keep_samples(run, &events, &occurrences);
        self.keep_templates(run);
        self.found.by_group = run.metadata.is_from_wafp() && !run.events.is_empty();
        let service = self.blames.ownership.service.into();
        let recorded = run.traffic.as_ref().and_then(|traffic| traffic.recorded.as_ref());
        let no_traffic = recorded.is_some_and(|recorded| recorded.requests() == 0);
        let has_all_events = run.metadata.raw.lost_events() == Some(0);
        Evidence { service, occurrences, faults, answers: answers(run), no_traffic, has_all_events }
    }

    fn see(&mut self, chain: &'a [Exception], text: &'a str, title: &'a str) -> Seen<'a> {
        let fault = Fault::of(chain, text, &mut self.blames);
        let mut seen = Seen { key: fault.key(self.service), fault, part: None, chain, title };
        // A part may be split again in another way.
        while let Some(split) = self.rules.split(seen.key) {
            let (key, part) = match split {
                Split::Operation => break,
                Split::Type => {
                    (seen.key.with(seen.fault.kind()), format!("type {}", seen.fault.kind()))
                }
                Split::Message => {
                    let shape = message::shape(seen.fault.message());
                    (seen.key.with(&shape), format!("message \"{shape}\""))
                }
                Split::Caller => match seen.fault.caller(&self.blames.ownership) {
                    Some(caller) => {
                        (line_key(seen.key, caller), format!("caller {}", location(caller)))
                    }
                    None => (seen.key.with("no caller"), "lack of a caller".into()),
                },
            };
            self.found.split.insert(seen.key);
            (seen.key, seen.part) = (key, Some(part));
        }
        seen
    }

    /// Keeps a sample of each fault and of each Sentry group, and returns the faults' keys.
    fn keep_samples(
        &mut self,
        run: &ProcessedRun,
        all: &[Seen],
        occurrences: &[Occurrence],
    ) -> Vec<Option<Key>> {
        let faults: Vec<_> = all.iter().map(|seen| seen.is_fault().then_some(seen.key)).collect();
        let mut members: HashMap<(Key, bool), Vec<usize>> = HashMap::default();
        // A traceback has no request, but one that got a 500 fits if its path shows no other fault.
        let mut fault_at = HashMap::default();
        for (at, (occurrence, fault)) in occurrences.iter().zip(&faults).enumerate() {
            if let Some(group) = &occurrence.group_id {
                members.entry((group_key(self.service, group), true)).or_default().push(at);
            }
            let Some(key) = *fault else { continue };
            members.entry((key, false)).or_default().push(at);
            if run.events.is_empty() {
                let sole = fault_at.entry(occurrence.path.as_deref()).or_insert(Some(key));
                *sole = sole.filter(|known| *known == key);
            }
        }
        for ((key, is_group), members) in members {
            let rank = |at: usize| (occurrences[at].source, all[at].title.len());
            let best = members.iter().copied().min_by_key(|at| rank(*at)).unwrap_or_default();
            let ((source, length), seen) = (rank(best), &all[best]);
            let mut shown = Shown {
                rank: (source, length, self.name.clone()),
                title: seen.fault.title(),
                location: seen.fault.location(),
                why: seen.fault.why().into(),
                lasting: seen.fault.lasting_key(self.service),
                inexact: seen.fault.is_inexact(),
                stack: seen.chain.to_vec(),
            };
            if let Some(group) = occurrences[best].group_id.as_ref().filter(|_| is_group) {
                (shown.why, shown.lasting) =
                    (format!("Sentry put them in its group {group}."), None);
            } else if let Some(part) = &seen.part {
                shown.why += &format!(" The rules set them apart by their {part}.");
                shown.lasting = None;
            }
            let mut sample = Sample { shown, requests: Vec::new() };
            sample.add_requests(
                members.iter().filter_map(|at| run.events.get(*at)?.request.as_ref()),
            );
            self.found.samples.insert(key, sample);
        }
        for request in failed_requests(run).filter(|_| !fault_at.is_empty()) {
            let key = fault_at.get(&request.target.split('?').next()).copied().flatten();
            if let Some(sample) = key.and_then(|key| self.found.samples.get_mut(&key)) {
                sample.add_requests([request]);
            }
        }
        faults
    }

    fn keep_templates(&mut self, run: &ProcessedRun) {
        let schema = run.traffic.iter().flat_map(|traffic| &traffic.operations);
        let schema: Listing = schema.map(|it| (it.method.clone(), it.path.clone())).collect();
        if !schema.is_empty() {
            self.found.schemas.insert(schema);
            return;
        }
        let cases = run.cases.iter().map(|case| (&case.method, &case.path));
        let paths = cases.chain(run.reports.iter().map(|report| (&report.method, &report.path)));
        let paths = paths.filter_map(|(m, p)| Some((m.as_deref()?, p.as_deref()?)));
        self.found.fuzzers.insert(templates_among(distinct(paths)));
        self.found.routes = templates_among(distinct(run.events.iter().filter_map(route)));
    }
}

impl<'a> Seen<'a> {
    /// Some events only restate an answer. Sentry's SDK also sends one whenever a FastAPI handler
    /// chooses a 5xx by raising, which leaves no traceback, and in Flask no event either.
    fn is_fault(&self) -> bool {
        match self.chain {
            [] => !message::is_access_line(self.title),
            [sole] => !chooses_answer(sole),
            _ => true,
        }
    }

    fn at(&self, path: &'a Option<Text>, time: Option<f64>) -> Sighting<'a> {
        let kind = self.chain.last().map_or("", short_kind);
        let message = self.chain.last().and_then(|last| last.value.as_deref());
        Sighting {
            key: self.key,
            kind,
            message: message.unwrap_or(self.title),
            path: path.as_deref(),
            time,
        }
    }
}

/// Most paths repeat the one before, and comparing is cheaper than hashing.
fn distinct<'a>(paths: impl Iterator<Item = (&'a str, &'a str)>) -> HashSet<(&'a str, &'a str)> {
    let (mut found, mut last) = (HashSet::default(), None);
    for path in paths {
        if last.replace(path) != Some(path) {
            found.insert(path);
        }
    }
    found
}

pub fn group_key(service: Key, group: &str) -> Key {
    service.with("group").with(group)
}

pub fn occurrence(
    source: Source,
    method: &Option<Text>,
    path: &Option<Text>,
    time: Option<f64>,
) -> Occurrence {
    let (method, path) = (method.clone(), path.clone());
    Occurrence {
        defect: 0,
        source,
        event_id: None,
        group_id: None,
        method,
        path,
        operation: None,
        time,
    }
}

/// The method and the route. Most SDKs name a transaction after it, some with the method in front.
fn route(event: &Event) -> Option<(&str, &str)> {
    let (method, name) = (event.method.as_deref()?, event.transaction.as_deref()?);
    Some((method, name.strip_prefix(method).unwrap_or(name).trim_start()))
}

/// A log qualifies the type with its module, so one that escaped the framework is no match.
fn chooses_answer(exception: &Exception) -> bool {
    let in_starlette = |frame: &Frame| frame.file().starts_with("starlette/");
    exception.kind.as_deref() == Some("HTTPException")
        && exception.frames().iter().any(in_starlette)
}

fn event_chain(event: &Event) -> &[Exception] {
    event.exceptions.first().map_or(&[], Vec::as_slice)
}

fn text(event: &Event) -> &str {
    if event.message.is_empty() { &event.title } else { &event.message }
}

/// WAFP keeps only the text of a traceback, and reads only Node's and Ruby's.
fn log_chain(log: &LogFailure) -> Cow<'_, [Exception]> {
    if !log.exceptions.is_empty() {
        return Cow::Borrowed(&log.exceptions);
    }
    let lines = log.traceback.lines().rev();
    let frames = lines.filter_map(|line| node_frame(line).or_else(|| ruby_frame(line))).collect();
    let (kind, value) = log.title.split_once(": ").unwrap_or((&log.title, ""));
    let stacktrace = Some(Stacktrace { frames });
    vec![Exception { kind: Some(kind.into()), value: Some(value.into()), stacktrace }].into()
}
