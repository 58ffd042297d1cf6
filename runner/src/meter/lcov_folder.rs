//! The lcov files that a service writes by itself. It may replace them, so they are read as they
//! change.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;
use wafp_formats::lcov::{self, FirstHits};

use super::shared::SharedFolder;

const ENDINGS: [&str; 2] = [".lcov", ".info"];
const INTERVAL: Duration = Duration::from_millis(500);
/// Two changes of a file within this time may get the same date.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct LcovFolder {
    folder: SharedFolder,
    seen: Arc<Mutex<ReadSoFar>>,
    _reading: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct ReadSoFar {
    hits: FirstHits<Timestamp>,
    /// When each file that was read whole had been changed.
    versions: BTreeMap<String, SystemTime>,
    /// Why a file could not be read at the last try. It may have been half written.
    faults: BTreeMap<String, String>,
    first_written: Option<Timestamp>,
}

impl LcovFolder {
    pub fn watch(folder: SharedFolder) -> Self {
        let seen = Arc::<Mutex<ReadSoFar>>::default();
        let (its_folder, its_seen) = (folder.clone(), seen.clone());
        let reading = tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                read_changes(&its_folder, &its_seen).await;
            }
        });
        Self { folder, seen, _reading: AbortOnDropHandle::new(reading) }
    }

    /// Waits for the service's next files, if it writes them every few seconds, and reads them.
    pub async fn settle(&self) {
        self.folder.wait_for_writers(&ENDINGS).await;
        read_changes(&self.folder, &self.seen).await;
        if !self.seen.lock().expect("no holder panics").faults.is_empty() {
            tokio::time::sleep(INTERVAL).await;
            read_changes(&self.folder, &self.seen).await;
        }
    }

    /// All that was written, once the service has stopped.
    pub async fn hits(&self, started_at: Timestamp) -> Result<FirstHits<Timestamp>, String> {
        read_changes(&self.folder, &self.seen).await;
        let seen = std::mem::take(&mut *self.seen.lock().expect("no holder panics"));
        // If a kill cut short a file that was read whole before, only its last seconds are lost.
        let never_read = seen.faults.iter().find(|(name, _)| !seen.versions.contains_key(*name));
        if let Some((_, fault)) = never_read {
            return Err(fault.clone());
        }
        if seen.first_written.is_none_or(|first| first > started_at) {
            return Err("the service wrote no .lcov or .info file into $WAFP_COVERAGE_DIR before \
                        the fuzzer started, so its start-up cannot be told from the rest"
                .into());
        }
        let started_at = SystemTime::UNIX_EPOCH + started_at.as_duration().unsigned_abs();
        if seen.versions.values().all(|changed| *changed <= started_at) {
            return Err("the service wrote no lcov file after the fuzzer started".into());
        }
        Ok(seen.hits)
    }
}

async fn read_changes(folder: &SharedFolder, seen: &Arc<Mutex<ReadSoFar>>) {
    let (folder, seen) = (folder.clone(), seen.clone());
    let read = move || {
        let mut seen = seen.lock().expect("no holder panics");
        for (name, changed) in folder.list(&ENDINGS) {
            if seen.versions.get(&name) == Some(&changed) {
                continue;
            }
            if changed.elapsed().is_ok_and(|age| age < CLOCK_TICK) {
                std::thread::sleep(CLOCK_TICK);
            }
            match seen.add_file(&folder, &name) {
                Ok(()) => {
                    seen.faults.remove(&name);
                    seen.versions.insert(name, changed);
                }
                Err(fault) => drop(seen.faults.insert(name, fault)),
            }
        }
    };
    tokio::task::spawn_blocking(read).await.expect("reading does not panic");
}

impl ReadSoFar {
    fn add_file(&mut self, folder: &SharedFolder, name: &str) -> Result<(), String> {
        let text = folder.read_text(name)?;
        let now = Timestamp::now();
        let sections = lcov::parse(&text).map_err(|cause| format!("{name}: {cause}"))?;
        if sections.is_empty() {
            return Err(format!("{name}: it has no records"));
        }
        sections.iter().for_each(|section| self.hits.add(section, Some(now)));
        self.first_written.get_or_insert(now);
        Ok(())
    }
}
