//! A target's log, streamed to a file and watched for patterns. A line has the form that
//! `compose logs --timestamps` gives it, with `:stderr` after the container's name if it went there.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use wafp_formats::{AtPath, FileError};

use super::Container;
use super::cli::PATIENCE;
use super::output::{Output, Stream};
use crate::Error;
use crate::catalog::template::{Pattern, Variables};

/// A time stamp and the space after it.
const STAMP_BYTES: usize = 31;

/// What the log has shown so far.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// The first match of each pattern.
    pub values: Variables,
    /// The containers that have stopped for good.
    pub exits: Vec<Container>,
}

pub struct Follower {
    shared: Arc<Shared>,
    tasks: JoinSet<Result<(), Error>>,
}

struct Shared {
    path: PathBuf,
    file: Mutex<File>,
    patterns: Vec<(String, Pattern)>,
    seen: watch::Sender<Seen>,
}

impl Follower {
    pub fn start(
        containers: &[Container],
        path: &Path,
        patterns: Vec<(String, Pattern)>,
    ) -> Result<Self, FileError> {
        let file = Mutex::new(File::create(path).at(path)?);
        let shared =
            Arc::new(Shared { path: path.into(), file, patterns, seen: Default::default() });
        let mut tasks = JoinSet::new();
        for container in containers {
            let name = container.short_name();
            let cursor = Cursor { shared: shared.clone(), name, lines: 0, last: Vec::new() };
            tasks.spawn(follow(container.clone(), cursor));
        }
        Ok(Self { shared, tasks })
    }

    pub fn seen(&self) -> watch::Receiver<Seen> {
        self.shared.seen.subscribe()
    }

    /// Waits until every container has stopped and its last line is written.
    pub async fn finish(&mut self) -> Result<(), Error> {
        let late = |_| Error::Engine("the log of a stopped container did not end".into());
        while let Some(ended) = timeout(PATIENCE, self.tasks.join_next()).await.map_err(late)? {
            ended.at(&self.shared.path)??;
        }
        Ok(())
    }
}

async fn follow(mut container: Container, mut cursor: Cursor) -> Result<(), Error> {
    loop {
        cursor.copy(container.log("follow=1").await?).await?;
        container = container.refreshed().await?;
        if !container.state.running && !container.state.restarting {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    // A follower can be cut off before the lines that were written as the container stopped.
    let (mut tail, mut last) = (container.log("tail=1").await?, Vec::new());
    while let Some(pieces) = tail.read().await? {
        last.extend(pieces.into_iter().flat_map(|(_, bytes)| bytes));
    }
    if last != cursor.last {
        cursor.copy(container.log("tail=all").await?).await?;
    }
    cursor.shared.seen.send_modify(|seen| seen.exits.push(container));
    Ok(())
}

/// How far one container's log has been copied.
struct Cursor {
    shared: Arc<Shared>,
    name: String,
    lines: u64,
    last: Vec<u8>,
}

impl Cursor {
    /// Copies those lines of `log`, which begins at the first, that are not copied yet.
    async fn copy(&mut self, mut log: Output) -> Result<(), Error> {
        let (mut number, mut batch, mut has_more) = (0, Vec::new(), true);
        // The start of each stream's next line, which the other's lines must not break up.
        let mut unfinished = [Vec::new(), Vec::new()];
        while has_more {
            let pieces = log.read().await?;
            has_more = pieces.is_some();
            let ends = || [Stream::Stdout, Stream::Stderr].map(|it| (it, b"\n".to_vec())).into();
            for (stream, bytes) in pieces.unwrap_or_else(ends) {
                let line = &mut unfinished[stream as usize];
                for part in bytes.split_inclusive(|byte| *byte == b'\n') {
                    line.extend(part);
                    if line.ends_with(b"\n") {
                        number += u64::from(line.len() > 1);
                        if number > self.lines {
                            self.lines = number;
                            self.take(stream, line, &mut batch);
                        }
                        line.clear();
                    }
                }
            }
            let Shared { file, path, .. } = &*self.shared;
            file.lock().expect("no writer panics").write_all(&batch).at(path)?;
            batch.clear();
        }
        Ok(())
    }

    fn take(&mut self, stream: Stream, line: &[u8], batch: &mut Vec<u8>) {
        line.clone_into(&mut self.last);
        batch.extend(self.name.bytes());
        batch.extend(if stream == Stream::Stderr { ":stderr | " } else { " | " }.bytes());
        let start = batch.len() + STAMP_BYTES;
        // The engine cuts a long line into pieces, and puts the line's stamp before each.
        let (stamp, mut text) = line.split_at(line.len().min(STAMP_BYTES));
        batch.extend(stamp);
        while let Some(at) = memchr::memmem::find(text, stamp) {
            batch.extend(&text[..at]);
            text = &text[at + stamp.len()..];
        }
        batch.extend(text);
        self.shared.search(batch.get(start..).unwrap_or_default().trim_ascii_end());
    }
}

impl Shared {
    fn search(&self, text: &[u8]) {
        for (name, pattern) in &self.patterns {
            if !self.seen.borrow().values.contains_key(name)
                && let Some(value) = pattern.find(text)
            {
                self.seen.send_modify(|seen| drop(seen.values.insert(name.clone(), value)));
            }
        }
    }
}
