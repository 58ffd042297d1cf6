//! The failed requests of one run, from every record that has them, and whose defect each is.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use wafp_dedupe::{Defect, Occurrence, Source};
use wafp_formats::{ProcessedRun, Report, RunFolder, Text, Verdict, path_of};

use crate::history::{Failure, History, Write};
use crate::{Status, Step};

/// How long after its answer a service may still be logging a failure, in seconds.
const LOG_DELAY: f64 = 0.002;

/// The more exact records come first. An event has the request as the framework parsed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Traffic,
    Fuzzer,
    Event,
    AccessLog,
}

pub struct Sighting {
    pub origin: Origin,
    pub step: Step,
    pub whole: bool,
    /// Unknown for an event whose answer nothing recorded.
    pub status: Option<Status>,
    pub body: Option<String>,
    pub event_id: Option<Text>,
    pub span: Option<(f64, f64)>,
    /// As [`Failure::past`], if the run's history has it.
    pub past: Option<Range<usize>>,
    /// The writes before it in the fuzzer's own sequence.
    pub sequence: Vec<Write>,
}

pub struct Run {
    pub name: String,
    pub history: History,
    pub sightings: Vec<Sighting>,
}

impl Run {
    pub fn new(folder: &RunFolder, run: &ProcessedRun) -> Self {
        let history = match run.traffic.as_ref().and_then(|traffic| traffic.recorded.as_ref()) {
            Some(recorded) => History::from_traffic(recorded),
            None => History::from_access_log(&folder.files, &folder.path),
        };
        let mut first_failures = HashMap::new();
        for failure in &history.failures {
            first_failures
                .entry(place(&failure.step.method, &failure.step.target))
                .or_insert(failure);
        }
        let sighting = |origin, request: &wafp_formats::Request| {
            let failure = first_failures.get(&place(&request.method, &request.target));
            Sighting {
                origin,
                step: Step::new(request),
                whole: !request.truncated,
                status: failure.map(|failure| failure.status),
                body: None,
                event_id: None,
                span: None,
                past: failure.map(|failure| failure.past.clone()),
                sequence: Vec::new(),
            }
        };
        let reported = run.reports.iter().filter_map(|report| {
            Some(Sighting {
                status: Some(failed_with(report)?),
                sequence: report.earlier.iter().map(Write::new).collect(),
                ..sighting(Origin::Fuzzer, report.request.as_ref()?)
            })
        });
        let events = run.events.iter().filter_map(|event| {
            let event_id = Some(event.event_id.clone());
            Some(Sighting { event_id, ..sighting(Origin::Event, event.request.as_ref()?) })
        });
        let recorded = history.failures.iter().map(|failure: &Failure| Sighting {
            origin: if history.is_recorded { Origin::Traffic } else { Origin::AccessLog },
            step: failure.step.clone(),
            whole: failure.whole,
            status: Some(failure.status),
            body: failure.body.clone(),
            event_id: None,
            span: failure.span,
            past: Some(failure.past.clone()),
            sequence: Vec::new(),
        });
        let sightings = reported.chain(events).chain(recorded).collect();
        Self { name: folder.name.display().to_string(), history, sightings }
    }

    /// Each sighting that surely belongs to one defect, with that defect's index.
    pub fn attribute<'a>(
        &'a self,
        occurrences: &[Occurrence],
        defects: &'a [Defect],
    ) -> impl Iterator<Item = (usize, &'a Sighting)> {
        let mut by_event = HashMap::new();
        let mut by_place = HashMap::<_, Place>::new();
        let mut bare = HashMap::new();
        for occurrence in occurrences {
            by_event.extend(occurrence.event_id.clone().map(|id| (id, occurrence.defect)));
            if occurrence.source == Source::Response {
                for request in &defects[occurrence.defect].requests {
                    let input = (&*request.method, &*request.target, request.body.as_deref());
                    bare.entry(input).or_insert(occurrence.defect);
                }
            } else if let (Some(method), Some(path)) = (&occurrence.method, &occurrence.path) {
                // Logs have the path decoded, and events have it encoded.
                for path in BTreeSet::from([decode(path), Cow::from(path.as_str())]) {
                    let place =
                        by_place.entry((method.to_string(), path.into_owned())).or_default();
                    place.defects.insert(occurrence.defect);
                    place.times.extend(occurrence.time.map(|time| (time, occurrence.defect)));
                }
            }
        }
        by_place.values_mut().for_each(|place| place.times.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let owner = move |sighting: &'a Sighting| {
            if let Some(id) = &sighting.event_id {
                return by_event.get(id).copied();
            }
            let step = &sighting.step;
            let bare = bare.get(&(&*step.method, &*step.target, step.body.as_deref())).copied();
            // A 502 or 503 beside an exception's 500 is not that exception's doing.
            let may_be_exception = matches!(sighting.status, Some(Status(0 | 500)));
            bare.or_else(|| {
                let place = by_place.get(&place(&step.method, &step.target));
                place.filter(|_| may_be_exception)?.defect_during(sighting.span)
            })
        };
        self.sightings.iter().filter_map(move |sighting| Some((owner(sighting)?, sighting)))
    }
}

/// The occurrences at one method and path.
#[derive(Default)]
struct Place {
    defects: BTreeSet<usize>,
    times: Vec<(f64, usize)>,
}

impl Place {
    fn defect_during(&self, span: Option<(f64, f64)>) -> Option<usize> {
        if self.defects.len() == 1 {
            return self.defects.first().copied();
        }
        let (start, end) = span?;
        let later = &self.times[self.times.partition_point(|(time, _)| *time < start)..];
        let mut during = later.iter().take_while(|(time, _)| *time <= end + LOG_DELAY);
        let (_, defect) = during.next()?;
        during.all(|(_, other)| other == defect).then_some(*defect)
    }
}

fn failed_with(report: &Report) -> Option<Status> {
    let in_verdict = match &report.result {
        Some(Verdict::Failure { kind }) => kind.status_code,
        _ => None,
    };
    report.status.or(in_verdict).map(Status).filter(|status| status.is_failure())
}

fn place(method: &str, target: &str) -> (String, String) {
    (method.to_owned(), decode(path_of(target)).into_owned())
}

fn decode(path: &str) -> Cow<'_, str> {
    percent_decode_str(path).decode_utf8_lossy()
}
