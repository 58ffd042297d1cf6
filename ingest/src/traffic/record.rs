//! From the lines of `traffic.jsonl` to the counts and kept requests of `traffic.json`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use wafp_formats::{
    Answers, Exchange, ExchangeError, KeptRequest, Moment, Operation, Recorded, Request, Text,
    has_failed, is_safe_method, path_of, unix_seconds,
};

use super::operations::{Match, SchemaOperations};
use crate::input::json;
use crate::input::{self, Problems, RunPath, scan_lines};

/// So many failures of one operation and status are kept in full, and later ones without their
/// response.
const FULL_FAILURES: usize = 50;

/// The requests that reached the target, in the order of the file.
#[derive(Default)]
pub struct Relayed {
    lines: Vec<RelayedRequest>,
    writes: usize,
    /// The places of the latest writes, which are dropped unless a failure follows soon.
    latest_writes: VecDeque<usize>,
    /// By operation and status: how many requests failed or were near a crash.
    failures: HashMap<(Option<usize>, Option<u16>), usize>,
}

struct RelayedRequest {
    time: Timestamp,
    latency: f64,
    /// As in [`Recorded::request_lines`].
    request_line: Text,
    status: Option<u16>,
    has_failed: bool,
    is_near_crash: bool,
    operation: Option<Match>,
    kept: Option<Box<KeptRequest>>,
}

impl Relayed {
    /// Returns nothing if the file cannot tell how many requests there were.
    pub fn read(
        file: &RunPath,
        operations: &SchemaOperations,
        crash_times: &[f64],
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut record = Self::default();
        let is_damaged = AtomicBool::new(false);
        let parse = |line: input::RawRecord| {
            RelayedRequest::parse(line.bytes, operations, crash_times)
                .inspect_err(|_| is_damaged.store(true, Ordering::Relaxed))
        };
        let is_read = scan_lines(file, problems, parse, |line| record.add(line));
        let is_noise = record.lines.is_empty() && is_damaged.into_inner();
        (is_read && !is_noise).then_some(record)
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.lines.iter().map(|line| line.time).min()
    }

    fn add(&mut self, mut line: RelayedRequest) {
        if line.has_failed || line.is_near_crash {
            let operation = line.operation.as_ref().map(|found| found.index);
            let count = self.failures.entry((operation, line.status)).or_default();
            *count += 1;
            if *count <= FULL_FAILURES {
                self.latest_writes.clear();
            } else if let Some(kept) = line.kept.as_mut().filter(|_| line.has_failed) {
                kept.response = None;
            } else {
                line.is_near_crash = false;
            }
        }
        match &line.kept {
            _ if line.has_failed || line.is_near_crash => {}
            Some(_) if line.status >= Some(400) => line.kept = None,
            Some(kept) if is_safe_method(&kept.request.method) => {}
            Some(_) if self.writes < Recorded::FIRST_WRITES => self.writes += 1,
            Some(_) => {
                if self.latest_writes.len() == Recorded::WRITES_BEFORE_FAILURE
                    && let Some(oldest) = self.latest_writes.pop_front()
                {
                    self.lines[oldest].kept = None;
                }
                self.latest_writes.push_back(self.lines.len());
            }
            None => {}
        }
        self.lines.push(line);
    }

    /// Also counts each request towards its operation. `start` is in Unix seconds.
    pub fn tally(mut self, start: f64, operations: &mut [Operation]) -> Recorded {
        // Lines are written as their answers end.
        self.lines.sort_by_key(|line| line.time);
        let usual_base = self.usual_base();
        let mut recorded = Recorded::default();
        let mut previous_ms = 0;
        for (line, number) in self.lines.into_iter().zip(1..) {
            let seconds = unix_seconds(line.time) - start;
            let ms = (seconds * 1e3).round() as u64;
            let moment = Moment { number, time: ms as f64 / 1e3 };
            let class = Answers::class(line.status);
            recorded.classes.push(class.into());
            recorded.gaps_ms.push((ms - previous_ms).try_into().unwrap_or(u32::MAX));
            previous_ms = ms;
            recorded.statuses.push(line.status.unwrap_or(0));
            recorded.starts_us.push((seconds * 1e6).round() as i64);
            recorded.latencies_us.push((line.latency * 1e6).round() as u64);
            recorded.request_lines.push(line.request_line);

            let found =
                line.operation.filter(|m| m.other_base.is_none() || m.other_base == usual_base);
            let mut operation = found.map(|found| &mut operations[found.index]);
            if let Some(operation) = &mut operation {
                operation.answers.add(class);
                match class {
                    b'2' => operation.first_2xx = operation.first_2xx.or(Some(moment)),
                    b'5' => operation.first_5xx = operation.first_5xx.or(Some(moment)),
                    _ => {}
                }
            }
            if let Some(kept) = line.kept {
                let path = operation.map(|operation| operation.path.clone());
                let kept = KeptRequest { number, time: moment.time, path, ..*kept };
                if line.is_near_crash {
                    recorded.near_crashes.push(kept.clone());
                }
                match kept.status {
                    _ if line.has_failed => recorded.failures.push(kept),
                    Some(400..) => {}
                    _ if !is_safe_method(&kept.request.method) => recorded.writes.push(kept),
                    _ if kept.response.is_some() => recorded.reads.push(kept),
                    _ => {}
                }
            }
        }
        let lasts = [recorded.failures.last(), recorded.near_crashes.last()];
        let last = lasts.into_iter().flatten().map(|kept| kept.number).max().unwrap_or(0);
        recorded.writes.retain(|write| write.number < last);
        recorded.reads.retain(|read| read.number < last);
        recorded
    }

    /// The base path of most requests, if the schema does not state it: the fuzzer was given
    /// another base URL. Behind any further base, a path that looks like an operation is not one.
    fn usual_base(&self) -> Option<Text> {
        let mut votes = BTreeMap::<_, u64>::new();
        for found in self.lines.iter().filter_map(|line| line.operation.as_ref()) {
            *votes.entry(&found.other_base).or_default() += 1;
        }
        votes.into_iter().min_by_key(|(_, count)| Reverse(*count))?.0.clone()
    }
}

impl RelayedRequest {
    fn parse(
        bytes: &[u8],
        operations: &SchemaOperations,
        crash_times: &[f64],
    ) -> Result<Option<Self>, String> {
        let exchange: Exchange = json::parse(bytes)?;
        let Exchange { format, time, status, latency, error, head_base64, response, .. } = exchange;
        if format > Exchange::FORMAT {
            return Err(format!("format {format} needs a newer wafp"));
        }
        if !error.is_none_or(ExchangeError::reached_target) {
            return Ok(None);
        }
        let (method, target) =
            (exchange.method.unwrap_or_default(), exchange.target.unwrap_or_default());
        let operation = operations.find(&method, &target);
        let path = path_of(&target);
        let path = &path[..path.floor_char_boundary(Recorded::PATH_BYTES)];
        let request_line = [&method, " ", path].concat().into();
        let has_failed = has_failed(status, error);
        let start = unix_seconds(time);
        let next_crash = crash_times.get(crash_times.partition_point(|crash| *crash < start));
        let is_near_crash = !has_failed
            && next_crash.is_some_and(|crash| *crash <= start + latency + Recorded::CRASH_DELAY);
        let bare = || {
            // A read has no body that could be missing.
            let truncated = has_failed || !is_safe_method(&method);
            let request = Request { method, target, truncated, ..Request::default() };
            (has_failed || is_near_crash).then_some(request)
        };
        let kept = exchange.request.or_else(bare).map(|request| {
            Box::new(KeptRequest {
                latency,
                status,
                error,
                request,
                head_base64,
                response,
                ..KeptRequest::default()
            })
        });
        Ok(Some(Self {
            time,
            latency,
            request_line,
            status,
            has_failed,
            is_near_crash,
            operation,
            kept,
        }))
    }
}
