//! A sample of each variant of a run's faults, and of each of its Sentry groups.

use foldhash::HashMap;
use wafp_formats::{Exception, Frame, Request, Stack, Text};

use super::incident::Incident;
use crate::Source;
use crate::fault::{Blames, Strength};
use crate::key::Key;
use crate::message;
use crate::sample::{Sample, Shown, Traits};

pub fn group_key(service: Key, group: &str) -> Key {
    service.with("group").with(group)
}

#[derive(Default)]
pub struct Samples<'a, 'b> {
    members: HashMap<Key, SampleParts<'a, 'b>>,
}

struct SampleParts<'a, 'b> {
    best: &'b Incident<'a>,
    group: Option<&'a Text>,
    requests: Vec<&'a Request>,
}

pub fn source(incident: &Incident) -> Source {
    if incident.event.is_some() { Source::Sentry } else { Source::Log }
}

fn rank(incident: &Incident) -> (Source, usize) {
    let title = incident.event.map(|it| &it.title).or(incident.logged.map(|it| &it.title));
    (source(incident), title.map_or(0, Text::len))
}

impl<'a, 'b> Samples<'a, 'b> {
    /// `key` is a variant, or else that of `group`.
    pub fn add(&mut self, key: Key, group: Option<&'a Text>, incident: &'b Incident<'a>) {
        let members = self.members.entry(key).or_insert(SampleParts {
            best: incident,
            group,
            requests: Vec::new(),
        });
        if rank(incident) < rank(members.best) {
            members.best = incident;
        }
    }

    pub fn add_request(&mut self, key: Key, request: Option<&'a Request>) {
        if let Some(members) = self.members.get_mut(&key) {
            members.requests.extend(request);
        }
    }

    /// `run` is the run's name, which decides between equally good samples of several runs.
    pub fn finish(self, run: &str, service: Key, blames: &mut Blames<'a>) -> HashMap<Key, Sample> {
        let samples =
            self.members.into_iter().map(|(key, SampleParts { best, group, requests })| {
                let (fault, (source, length)) = (&best.fault, rank(best));
                let mut shown = Shown {
                    rank: (source, length, run.into(), key),
                    title: fault.title(),
                    location: fault.location(),
                    why: fault.why().into(),
                    lasting: fault.lasting_key(service),
                    inexact: fault.is_inexact(),
                    stack: fault.chain.iter().map(|it| with_owners(it, blames)).collect(),
                };
                let mut traits = traits(best, blames);
                if let Some(group) = group {
                    (shown.why, shown.lasting) =
                        (format!("Sentry put them in its group {group}."), None);
                    traits =
                        Traits { key, kind: traits.kind, shape: traits.shape, ..Traits::default() };
                }
                let mut sample = Sample { shown, traits, requests: Vec::new() };
                sample.add_requests(requests);
                (key, sample)
            });
        samples.collect()
    }
}

fn traits<'a>(incident: &Incident<'a>, blames: &mut Blames<'a>) -> Traits {
    let fault = &incident.fault;
    let library_error = fault.chain.first().and_then(|cause| {
        let calls = blames.calls(cause);
        let call = calls.last().filter(|call| !call.is_own())?;
        let line = Key::default().with(&*call.file).with_number(call.frame.line_no);
        Some(line.with(crate::names::short_kind(cause)).with(message::shape(cause.message())))
    });
    Traits {
        key: incident.key,
        call: fault.call().cloned(),
        callers: fault.callers(),
        kind: fault.kind().into(),
        shape: fault.shape().into(),
        has_stack: fault.strength() == Strength::Stack,
        library_error,
    }
}

/// In a sample, `in_app` says whether a frame is the service's own.
fn with_owners<'a>(exception: &'a Exception, blames: &mut Blames<'a>) -> Exception {
    let calls = blames.calls(exception);
    let frames = calls.iter().map(|call| Frame {
        in_app: Some(call.is_own()),
        path: Some(call.shown_file().into()),
        source: call.frame.source.clone().filter(|_| call.is_own()),
        ..call.frame.clone()
    });
    let stack = Stack { frames: frames.collect(), ..Stack::default() };
    Exception {
        stacktrace: exception.stacktrace.as_ref().map(|_| stack.into()),
        ..exception.clone()
    }
}
