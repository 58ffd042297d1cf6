//! Tells which defects one request has shown, from what the running target logs and sends.
//!
//! The request and the new lines and events become a run in memory, which is then read and judged
//! like any other. So a replay's defect is the same as a study's by the very same rules.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use wafp_dedupe::{Collector, Defect, Source};
use wafp_formats::{
    AtPath, Exchange, FileError, Files, MemoryFile, Metadata, Reader, RunFolder, RunRecord, Stage,
    layout,
};
use wafp_regress::Sent;
use wafp_runner::Target;

const POLL: Duration = Duration::from_millis(20);
/// Once another defect has shown, the wanted one is waited for no longer than this.
pub const SHORT_PATIENCE: Duration = Duration::from_millis(200);
/// A service that never stops logging is listened to for this long.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Watch<'a> {
    target: &'a Target,
    /// Where the target's log and events grow.
    folder: PathBuf,
    log: File,
    known_events: HashSet<String>,
}

/// What the target has said since the last request that was judged.
#[derive(Default)]
struct Said {
    log: Vec<u8>,
    /// Each with its path in a run.
    events: Vec<(String, Vec<u8>)>,
}

impl<'a> Watch<'a> {
    pub fn new(target: &'a Target, folder: &Path) -> Result<Self, FileError> {
        let path = folder.join(log_path());
        let log = File::open(&path).at(&path)?;
        Ok(Self { target, folder: folder.into(), log, known_events: HashSet::new() })
    }

    /// The defects that `sent` has shown, without bare answers. It waits until one of them
    /// `is_wanted`, or until the target has said nothing for as long as `patience`.
    pub async fn defects_of(
        &mut self,
        sent: &Sent,
        study: &Collector,
        is_wanted: impl Fn(&Defect) -> bool,
        patience: Duration,
    ) -> Result<Vec<Defect>, FileError> {
        let (start, mut said) = (Instant::now(), Said::default());
        let (mut last_word, mut judged) = (start, None);
        loop {
            tokio::time::sleep(POLL).await;
            let is_late = start.elapsed() > LONGEST_WAIT;
            if self.listen(&mut said).at(&self.folder)? && !is_late {
                // A trace may still be growing.
                (last_word, judged) = (Instant::now(), None);
                continue;
            }
            let defects = match judged {
                Some(defects) => defects,
                None => self.judge(sent, &said, study).at(&self.folder)?,
            };
            let patience = if defects.is_empty() { patience } else { SHORT_PATIENCE };
            if is_late || last_word.elapsed() > patience || defects.iter().any(&is_wanted) {
                return Ok(defects);
            }
            judged = Some(defects);
        }
    }

    /// Adds what is new to `said`, and returns whether there was any.
    fn listen(&mut self, said: &mut Said) -> io::Result<bool> {
        let events_before = said.events.len();
        // Events that go to a Sentry server have no folder.
        for file in fs::read_dir(self.folder.join(layout::EVENTS_DIR)).into_iter().flatten() {
            let file = file?;
            let name = file.file_name().display().to_string();
            let is_whole = !name.starts_with('.');
            if is_whole && self.known_events.insert(name.clone()) {
                said.events
                    .push((format!("{}/{name}", layout::EVENTS_DIR), fs::read(file.path())?));
            }
        }
        Ok(self.log.read_to_end(&mut said.log)? > 0 || said.events.len() > events_before)
    }

    fn judge(&self, sent: &Sent, said: &Said, study: &Collector) -> io::Result<Vec<Defect>> {
        let began = Timestamp::try_from(sent.began).map_err(io::Error::other)?;
        let traffic = serde_json::to_vec(&exchange(sent, began))?;
        let mut files = Vec::new();
        let own = [(log_path(), &said.log), (layout::RECORDED_TRAFFIC.into(), &traffic)];
        for (name, bytes) in said.events.iter().map(|(name, it)| (name.clone(), it)).chain(own) {
            files.push((name, MemoryFile::new(|file| file.write_all(bytes))?));
        }
        let path = PathBuf::from("replay");
        let run = wafp_ingest::read_run(&RunFolder {
            files: Files::memory(&path, files),
            name: path.clone(),
            path,
            iteration: None,
            stage: Stage::Raw,
            is_restgym_result: false,
            metadata: self.metadata(began),
        });
        let collector = study.copy_for(self.target.name().base());
        let evidence = collector.add("replay", &run);
        let mut defects = collector.finish(vec![evidence]).defects;
        defects.retain(|defect| defect.source != Source::Response);
        Ok(defects)
    }

    /// The run begins with the request, so the errors of earlier requests lie outside it.
    fn metadata(&self, began: Timestamp) -> Metadata {
        Metadata {
            fuzzer: "replay".into(),
            target: self.target.name().clone(),
            run_id: Default::default(),
            duration: Some(Timestamp::now().duration_since(began).as_secs_f64()),
            started_at: Some(began),
            status: None,
            reader: Some(Reader::None.to_string()),
            record: RunRecord {
                own: self.target.own().into(),
                log_pattern: self.target.log_pattern().map(Into::into),
                ..RunRecord::default()
            },
            other: Default::default(),
        }
    }
}

fn log_path() -> String {
    format!("{}/{}", layout::TARGET_DIR, layout::STDOUT)
}

/// As the relay would have recorded it.
fn exchange(Sent { step, answer, latency, .. }: &Sent, began: Timestamp) -> Exchange {
    Exchange {
        format: Exchange::FORMAT,
        time: began,
        method: Some(step.method.as_str().into()),
        target: Some(step.target.clone()),
        status: answer.status,
        latency: latency.as_secs_f64(),
        error: answer.error,
        request: Some(step.to_request()),
        response: Some(answer.response.clone()),
        ..Exchange::default()
    }
}
