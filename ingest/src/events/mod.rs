//! A run's Sentry events, of any platform, as the API gives them or as an SDK sends them.

mod event;
mod raw;
mod request;
mod stacks;

use foldhash::HashMap;
use rayon::prelude::*;
use wafp_formats::{Event, Text, layout};

pub use event::is_left_out_by_wafp;

use crate::input::{Problems, RunPath};
use stacks::EventStacks;

const PREFIX: &str = "sentry_event_";
/// Fewer files do not repay handing them to another thread.
const FILES_PER_TASK: usize = 64;

#[derive(PartialEq, Eq, Hash)]
enum EventId {
    Hexadecimal(u128),
    Other(Text),
}

/// In order of time, which is in Unix seconds.
pub fn read(run: &RunPath, problems: &mut Problems) -> Vec<Event> {
    let is_json = |name: &str| name.ends_with(".json");
    let mut files = run.join(layout::EVENTS_DIR).list(is_json, problems);
    let beside_log = |name: &str| name.starts_with(PREFIX) && is_json(name);
    files.extend(run.join(layout::TARGET_DIR).list(beside_log, problems));

    let stacks = EventStacks::default();
    let parse = |file: &RunPath| {
        let bytes = file.read().map_err(|error| error.to_string())?;
        let name = file.name();
        event::parse(&bytes, name.trim_start_matches(PREFIX).trim_end_matches(".json"), &stacks)
    };
    let parsed: Vec<_> = files.par_iter().with_min_len(FILES_PER_TASK).map(parse).collect();

    let mut events: Vec<Event> = Vec::with_capacity(files.len());
    let mut places = HashMap::default();
    for (file, event) in files.iter().zip(parsed) {
        let Some(event) = problems.check(file, event).flatten() else { continue };
        // Some SDKs write an id with dashes, which the server drops.
        let id = match u128::from_str_radix(&event.event_id.replace('-', ""), 16) {
            Ok(number) => EventId::Hexadecimal(number),
            Err(_) => EventId::Other(event.event_id.clone()),
        };
        let at = *places.entry(id).or_insert(events.len());
        match events.get_mut(at) {
            None => events.push(event),
            // Of two copies, the server's has the group.
            Some(known) if known.group_id.is_none() && event.group_id.is_some() => *known = event,
            Some(_) => {}
        }
    }
    events.sort_by_cached_key(|event| {
        (event.time.map(|time| (time * 1e6) as i64), event.event_id.clone())
    });
    events
}
