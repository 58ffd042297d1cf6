//! Which events of one project are wanted, and which of them are on disk.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use wafp_formats::{AtPath, RunFolder, atomic, layout};

use crate::page::Row;
use crate::{Download, Failure, Problem, RunEvents, TotalProgress};

pub struct Ledger<'a> {
    pub project: String,
    pub problems: Vec<Problem>,
    /// Whether a listing has reached the project's end.
    pub listed: bool,
    pub total: &'a TotalProgress<'a>,
    runs: Vec<RunEntry>,
    run_by_tag: HashMap<String, usize>,
    events: HashMap<String, WantedEvent>,
    /// How many wanted events were not on disk when they were first seen.
    discoveries: usize,
}

struct RunEntry {
    folder: PathBuf,
    counts: RunEvents,
    writable: bool,
}

#[derive(Clone, Copy)]
struct WantedEvent {
    run: usize,
    /// The event is not stored yet, and we have not given up on it.
    pending: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(
        project: String,
        runs: Vec<(String, &RunFolder)>,
        total: &'a TotalProgress<'a>,
    ) -> Self {
        let run = |(_, run): &(_, &RunFolder)| RunEntry {
            folder: run.path.join(layout::EVENTS_DIR),
            counts: RunEvents {
                run: run.name.clone(),
                wanted: 0,
                stored: 0,
                new: 0,
                listed: false,
            },
            writable: true,
        };
        Self {
            project,
            problems: Vec::new(),
            listed: false,
            total,
            runs: runs.iter().map(run).collect(),
            run_by_tag: runs.into_iter().map(|(run_id, _)| run_id).zip(0..).collect(),
            events: HashMap::new(),
            discoveries: 0,
        }
    }

    pub fn discoveries(&self) -> usize {
        self.discoveries
    }

    pub fn is_pending(&self, id: &str) -> bool {
        self.events.get(id).is_some_and(|event| event.pending && self.runs[event.run].writable)
    }

    pub fn pending(&self) -> impl Iterator<Item = &String> {
        self.events.keys().filter(|id| self.is_pending(id))
    }

    /// Takes note of an event, and stores it if it is whole and wanted.
    pub fn see(&mut self, row: &Row) {
        let Some(&run) = row.run_id.as_ref().and_then(|tag| self.run_by_tag.get(tag)) else {
            return;
        };
        if !self.events.contains_key(&row.id) {
            let pending = self.must_fetch(run, &row.id);
            self.events.insert(row.id.clone(), WantedEvent { run, pending });
        }
        if let Some(json) = &row.whole {
            self.store(&row.id, json.get());
        }
    }

    pub fn store(&mut self, id: &str, json: &str) {
        let Some(run) = self.settle(id) else { return };
        let made = if run.counts.new == 0 { fs::create_dir_all(&run.folder) } else { Ok(()) };
        match made.at(&run.folder).and_then(|()| atomic::write(&run.file(id), json)) {
            Ok(()) => {
                run.counts.stored += 1;
                run.counts.new += 1;
                self.total.advance(|progress| progress.fetched += 1);
            }
            Err(error) => {
                run.writable = false;
                self.problems.push(Problem::Write(error));
            }
        }
    }

    pub fn give_up(&mut self, id: &str, cause: Failure) {
        if let Some(run) = self.settle(id) {
            let run = run.counts.run.clone();
            self.problems.push(Problem::Event { run, id: id.into(), cause });
        }
    }

    pub fn close(self, download: &mut Download) {
        let counts = |run: RunEntry| RunEvents { listed: self.listed, ..run.counts };
        download.runs.extend(self.runs.into_iter().map(counts));
        download.problems.extend(self.problems);
    }

    /// Counts an event that is seen for the first time.
    fn must_fetch(&mut self, run: usize, id: &str) -> bool {
        let run = &mut self.runs[run];
        run.counts.wanted += 1;
        if !is_file_name(id) {
            let id = id.chars().take(80).collect();
            self.problems.push(Problem::UnusableId { run: run.counts.run.clone(), id });
            return false;
        }
        // Another tool, or a power cut, may have left half a file.
        let is_json = |bytes: Vec<u8>| serde_json::from_slice::<IgnoredAny>(&bytes).is_ok();
        if fs::read(run.file(id)).is_ok_and(is_json) {
            run.counts.stored += 1;
            return false;
        }
        self.discoveries += 1;
        self.total.advance(|progress| progress.missing += 1);
        true
    }

    /// Ends the wait for a pending event, and gives its run.
    fn settle(&mut self, id: &str) -> Option<&mut RunEntry> {
        let event = self.events.get_mut(id)?;
        let run = &mut self.runs[event.run];
        (std::mem::take(&mut event.pending) && run.writable).then_some(run)
    }
}

impl RunEntry {
    fn file(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}

/// Real ids are UUIDs, with or without dashes.
fn is_file_name(id: &str) -> bool {
    (1..=64).contains(&id.len()) && id.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
}
