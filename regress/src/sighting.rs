//! The requests of one run that showed a defect, from every record that has them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use wafp_dedupe::Occurrence;
use wafp_formats::{KeptRequest, ProcessedRun, Recorded, Report, Request, Verdict, path_of};

use crate::history::{History, Past};
use crate::{Status, Step};

/// Of a defect's requests in one record, this many of the first are taken, and of the smallest.
const FEW: usize = 3;
/// A history has this many failed writes of each operation.
const FAILED_WRITES: usize = 2;

/// The more exact records come first. An event has the request as the framework parsed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Traffic,
    Fuzzer,
    Event,
    Log,
}

/// A request that showed a defect.
#[derive(Clone)]
pub struct Sighting {
    pub history: Arc<History>,
    /// Its place in the history.
    pub at: usize,
    pub(crate) origin: Origin,
    /// Whether nothing of it is unknown or was cut.
    pub is_whole: bool,
    /// Unknown if nothing recorded its answer.
    pub(crate) status: Option<Status>,
    pub(crate) body: String,
    /// Its answer does not show that the service crashed.
    pub(crate) is_silent: bool,
}

impl Sighting {
    pub fn step(&self) -> &Step {
        self.history.step(self.at)
    }
}

/// A few sightings of each defect among `occurrences`, with that defect's index.
pub fn of_run(
    name: &str,
    run: &ProcessedRun,
    occurrences: &[Occurrence],
) -> Vec<(usize, Sighting)> {
    let source = Source { name, run, occurrences, places: Places::new(occurrences) };
    let recorded = run.traffic.as_ref().and_then(|traffic| traffic.recorded.as_ref());
    let mut sightings = recorded.map(|it| source.in_traffic(it)).unwrap_or_default();
    let recorded_defects = BTreeSet::from_iter(sightings.iter().map(|(defect, _)| *defect));
    let others = [source.in_reports(), source.in_events(), source.in_log()].concat();
    sightings.extend(others.into_iter().filter(|(defect, _)| !recorded_defects.contains(defect)));
    sightings
}

struct Source<'a> {
    name: &'a str,
    run: &'a ProcessedRun,
    occurrences: &'a [Occurrence],
    places: Places,
}

impl Source<'_> {
    fn in_traffic(&self, recorded: &Recorded) -> Vec<(usize, Sighting)> {
        let joined = self.occurrences.iter().filter_map(|it| Some((it.request?, it.defect)));
        let joined: HashMap<u64, usize> = joined.collect();
        let failed = recorded.failures.iter().filter_map(|kept| {
            let by_place = || self.places.exception(&kept.request, kept.status.into());
            Some((joined.get(&kept.number).copied().or_else(by_place)?, kept))
        });
        let silent = recorded.near_crashes.iter().filter_map(|kept| {
            let defect = joined.get(&kept.number).copied();
            Some((defect.or_else(|| self.crash_after(kept))?, kept))
        });
        let chosen = choose(failed.chain(silent), |kept| &kept.request);

        let mut counts = HashMap::<_, usize>::new();
        let failed_writes = recorded.failures.iter().filter(|kept| {
            let count = counts.entry((&kept.request.method, &kept.path)).or_default();
            *count += 1;
            *count <= FAILED_WRITES && !wafp_formats::is_safe_method(&kept.request.method)
        });
        let all = recorded.writes.iter().chain(&recorded.reads).chain(failed_writes);
        let all = all.chain(chosen.iter().map(|(_, kept)| *kept));
        let by_number = BTreeMap::from_iter(all.map(|kept| (kept.number, kept)));
        let past = by_number.values().map(|kept| Past {
            step: Step { head_base64: kept.head_base64.clone(), ..Step::new(&kept.request) },
            is_accepted: Status::from(kept.status).is_accepted(),
            answer: kept.response.as_ref(),
        });
        let history = self.history(past.collect());
        let sighting = |kept: &KeptRequest| Sighting {
            history: history.clone(),
            at: by_number.range(..kept.number).count(),
            origin: Origin::Traffic,
            is_whole: !kept.request.truncated,
            status: Some(kept.status.into()),
            body: kept.response.as_ref().map(|it| it.body.clone()).unwrap_or_default(),
            is_silent: !Status::from(kept.status).is_failure(),
        };
        chosen.into_iter().map(|(defect, kept)| (defect, sighting(kept))).collect()
    }

    /// The defect of a crash that was logged too late after the request to be joined to it.
    fn crash_after(&self, kept: &KeptRequest) -> Option<usize> {
        let soon_after = kept.time..=kept.time + kept.latency + Recorded::CRASH_DELAY;
        let mut unjoined = self.occurrences.iter().filter(|it| it.request.is_none());
        Some(unjoined.find(|it| it.time.is_some_and(|time| soon_after.contains(&time)))?.defect)
    }

    fn in_reports(&self) -> Vec<(usize, Sighting)> {
        let owned = self.run.reports.iter().filter_map(|report| {
            let (request, status) = (report.request.as_ref()?, failed_with(report)?);
            let defect = self.places.bare(report, status);
            Some((defect.or_else(|| self.places.exception(request, status))?, (report, request)))
        });
        let sighting = |(report, request): (&Report, &Request)| Sighting {
            status: failed_with(report),
            ..self.unrecorded(Origin::Fuzzer, &report.earlier, request)
        };
        choose(owned, |it| it.1).into_iter().map(|(defect, it)| (defect, sighting(it))).collect()
    }

    fn in_events(&self) -> Vec<(usize, Sighting)> {
        let owners =
            self.occurrences.iter().filter_map(|it| Some((it.event_id.as_ref()?, it.defect)));
        let owners: HashMap<_, _> = owners.collect();
        let events = self.run.events.iter().chain(&self.run.other_errors.events);
        let owned =
            events.filter_map(|it| Some((*owners.get(&it.event_id)?, it.request.as_ref()?)));
        let sighting = |(defect, request)| (defect, self.unrecorded(Origin::Event, &[], request));
        choose(owned, |request| request).into_iter().map(sighting).collect()
    }

    /// A log gives the method and the path, but no query and no body.
    fn in_log(&self) -> Vec<(usize, Sighting)> {
        let mut first = BTreeMap::new();
        for occurrence in self.occurrences.iter().filter(|it| it.bare_status.is_none()) {
            if let (Some(method), Some(path)) = (&occurrence.method, &occurrence.path) {
                first.entry(occurrence.defect).or_insert_with(|| {
                    let request = Request::new(method, path, None::<(&str, &str)>, b"");
                    self.unrecorded(Origin::Log, &[], &Request { truncated: true, ..request })
                });
            }
        }
        first.into_iter().collect()
    }

    /// `earlier` are the writes before the request in the fuzzer's own sequence.
    fn unrecorded(&self, origin: Origin, earlier: &[Request], request: &Request) -> Sighting {
        let past = |request| Past { step: Step::new(request), is_accepted: true, answer: None };
        Sighting {
            history: self.history(earlier.iter().chain([request]).map(past).collect()),
            at: earlier.len(),
            origin,
            is_whole: !request.truncated,
            status: None,
            body: String::new(),
            is_silent: false,
        }
    }

    fn history(&self, past: Vec<Past>) -> Arc<History> {
        let metadata = &self.run.metadata.raw;
        History::new(self.name, &metadata.target, &metadata.record.prepared, past).into()
    }
}

/// For each defect, its first requests, which need the least state, and its smallest ones.
fn choose<T>(
    owned: impl Iterator<Item = (usize, T)>,
    request_of: impl Fn(&T) -> &Request,
) -> Vec<(usize, T)> {
    let mut by_defect = BTreeMap::<usize, Vec<T>>::new();
    owned.for_each(|(defect, item)| by_defect.entry(defect).or_default().push(item));
    let cost = |item: &T| (request_of(item).truncated, Step::new(request_of(item)).size());
    let mut chosen = Vec::new();
    for (defect, mut items) in by_defect {
        let later = FEW.min(items.len())..;
        items[later].sort_by_cached_key(cost);
        chosen.extend(items.into_iter().take(2 * FEW).map(|item| (defect, item)));
    }
    chosen
}

/// Tells the defect of a request that no error was joined to.
#[derive(Default)]
struct Places {
    /// By method and path. `None` where several defects show.
    exceptions: HashMap<(String, String), Option<usize>>,
    /// By method, path and status.
    bare: HashMap<(String, String, Status), usize>,
}

impl Places {
    fn new(occurrences: &[Occurrence]) -> Self {
        let mut places = Self::default();
        for occurrence @ Occurrence { defect, .. } in occurrences {
            let (Some(method), Some(path)) = (&occurrence.method, &occurrence.path) else {
                continue;
            };
            if let Some(status) = occurrence.bare_status {
                places.bare.insert((method.to_string(), path.to_string(), Status(status)), *defect);
            } else if occurrence.request.is_none() {
                // Logs have the path decoded, and events have it encoded.
                for path in [decode(path), path.to_string()] {
                    let sole = places
                        .exceptions
                        .entry((method.to_string(), path))
                        .or_insert(Some(*defect));
                    *sole = sole.filter(|sole| sole == defect);
                }
            }
        }
        places
    }

    fn exception(&self, request: &Request, status: Status) -> Option<usize> {
        // A 502 or 503 beside an exception's 500 is not that exception's doing.
        let may_be_exception = matches!(status, Status(0 | 500));
        let place = (request.method.to_string(), decode(path_of(&request.target)));
        self.exceptions.get(&place)?.filter(|_| may_be_exception)
    }

    fn bare(&self, report: &Report, status: Status) -> Option<usize> {
        let (method, path) = (report.method.as_ref()?.to_uppercase(), report.path.as_ref()?);
        self.bare.get(&(method, path.to_string(), status)).copied()
    }
}

fn failed_with(report: &Report) -> Option<Status> {
    let in_verdict = match &report.result {
        Some(Verdict::Failure { kind }) => kind.status_code,
        _ => None,
    };
    report.status.or(in_verdict).map(Status).filter(|status| status.is_failure())
}

fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}
