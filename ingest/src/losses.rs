//! Holds what is on disk against what a run's metadata says was stored. A run that has lost
//! evidence would count as one that found less.

use wafp_formats::{Metadata, Status, layout};

use crate::fuzzers::is_last_round_cut;
use crate::input::{Problems, RunPath};

/// Whether evidence is lost. Each loss is put first among the problems. `requests` is how many
/// the relay's record holds.
pub fn check(
    metadata: &Metadata,
    run: &RunPath,
    requests: Option<u64>,
    problems: &mut Problems,
) -> bool {
    // Such a run has no evidence to lose, and its status says more.
    if metadata.status == Some(Status::TargetFailed) {
        return false;
    }
    let record = &metadata.record;
    let mut losses = Vec::new();

    for (place, cause) in &record.unstored {
        let cause = format!("it could not be stored whole: {cause}");
        // Defects are counted without the fuzzer's own output, and without coverage.
        let needless = [layout::FUZZER_DIR, layout::ROUNDS_DIR, layout::RAW_COVERAGE];
        if needless.iter().any(|part| place.starts_with(part)) {
            problems.add(place, cause);
        } else {
            losses.push((place.clone(), cause));
        }
    }

    if let Some(stored @ 1..) = record.events.as_ref().and_then(|events| events.stored) {
        let found = count_events(run);
        if found < stored {
            let cause = format!("{stored} events were stored, but {found} are there");
            losses.push((layout::EVENTS_DIR.into(), cause));
        }
    }

    let (relayed, found) = (record.relayed_requests.unwrap_or(0), requests.unwrap_or(0));
    if found < relayed {
        let cause = format!("{relayed} requests were recorded, but {found} are there");
        losses.push((layout::RECORDED_TRAFFIC.into(), cause));
    }

    // The runner stores the log of every target whose containers it ran.
    let had_containers = record.images.as_ref().is_some_and(|images| !images.target.is_empty());
    let log = run.join(layout::TARGET_DIR).join(layout::STDOUT);
    if had_containers && !log.exists() {
        losses.push((log.to_string(), "the target's log was stored, but is gone".into()));
    }

    // A round that was cut short may have had no time to print anything.
    let ended_rounds = record.rounds.len().saturating_sub(is_last_round_cut(metadata).into());
    for folder in (1..=ended_rounds).map(layout::round_dir) {
        if !run.join(&folder).exists() && !record.unstored.contains_key(&folder) {
            losses.push((folder, "this round's output was stored, but is gone".into()));
        }
    }

    for (place, cause) in losses.iter().rev() {
        problems.add_first(place, cause);
    }
    !losses.is_empty()
}

/// The files are counted, since some of what an SDK sends is no error and is left out when read.
fn count_events(run: &RunPath) -> u64 {
    let is_event = |name: &str| name.ends_with(".json");
    run.join(layout::EVENTS_DIR).list(is_event, &mut Problems::default()).len() as u64
}
