//! Which of a run's tracebacks belong to its events.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::key::Key;

/// Sentry's API gives times in whole seconds, and a log line is stamped a little late.
const SECONDS_APART: f64 = 2.0;
/// How many events are tried for a traceback whose stack matches none.
const MAX_TRIED: usize = 64;
/// How much of two messages is compared, since either may be cut.
const SAME_BYTES: usize = 80;

/// An event or a traceback.
pub struct Sighting<'a> {
    pub key: Key,
    /// The type that was raised last, and its message.
    pub kind: &'a str,
    pub message: &'a str,
    pub path: Option<&'a str>,
    pub time: Option<f64>,
}

/// For each traceback, the index of its event. `events` are in order of time.
pub fn pair(events: &[Sighting], logs: &[Sighting]) -> Vec<Option<usize>> {
    let mut partners = vec![None; logs.len()];
    if logs.is_empty() || events.is_empty() {
        return partners;
    }
    let mut free = vec![true; events.len()];
    for by_path in [true, false] {
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::default();
        for (at, event) in events.iter().enumerate().filter(|(at, _)| free[*at]) {
            waiting.entry((event.key, event.path.filter(|_| by_path))).or_default().push_back(at);
        }
        for (log, partner) in logs.iter().zip(&mut partners).filter(|(_, p)| p.is_none()) {
            let queue = waiting.get_mut(&(log.key, log.path.filter(|_| by_path)));
            *partner = queue.and_then(VecDeque::pop_front).inspect(|at| free[*at] = false);
        }
    }
    // The stacks can differ: an SDK cuts a long one, and Rails logs no causes.
    for agree in [same_request, same_message] {
        let left: Vec<usize> = (0..events.len()).filter(|at| free[*at]).collect();
        for (log, partner) in logs.iter().zip(&mut partners).filter(|(_, p)| p.is_none()) {
            let Some(time) = log.time else { continue };
            let start = left.partition_point(|at| events[*at].time < Some(time - SECONDS_APART));
            let near = left[start..].iter().copied();
            let near = near.take_while(|at| events[*at].time <= Some(time + SECONDS_APART));
            let untaken = near.take(MAX_TRIED * MAX_TRIED).filter(|at| free[*at]).take(MAX_TRIED);
            // A Go log names no type.
            let mut alike =
                untaken.filter(|at| events[*at].kind == log.kind || log.kind.is_empty());
            *partner = alike.find(|at| agree(&events[*at], log)).inspect(|at| free[*at] = false);
        }
    }
    partners
}

/// Where a path is not known, the type has to do.
fn same_request(event: &Sighting, log: &Sighting) -> bool {
    event.path.zip(log.path).map_or(!log.kind.is_empty(), |(a, b)| a == b)
}

/// A log's path may be that of another request at the same time.
fn same_message(event: &Sighting, log: &Sighting) -> bool {
    fn start(message: &str) -> impl Iterator<Item = u8> {
        message.bytes().take_while(|byte| *byte != b'\n').take(SAME_BYTES)
    }
    start(event.message).eq(start(log.message))
}
