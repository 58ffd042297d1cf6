//! A target's log, streamed to a file in the form of `compose logs --timestamps` and watched for
//! patterns.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use wafp_formats::{AtPath, FileError};

use super::Container;
use super::output::Output;
use crate::Error;
use crate::catalog::template::{Pattern, Variables};

/// A time stamp and the space after it.
const STAMP_BYTES: usize = 31;
/// The engine cuts a line into pieces of this size, and stamps each.
const PIECE_BYTES: usize = 16 << 10;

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
        let width = containers.iter().map(|container| container.short_name().len()).max();
        let mut tasks = JoinSet::new();
        for container in containers {
            let prefix = format!("{:1$}  | ", container.short_name(), width.unwrap_or(0));
            let cursor = Cursor { shared: shared.clone(), prefix, lines: 0, last: Vec::new() };
            tasks.spawn(follow(container.clone(), cursor));
        }
        Ok(Self { shared, tasks })
    }

    pub fn seen(&self) -> watch::Receiver<Seen> {
        self.shared.seen.subscribe()
    }

    /// Waits until every container has stopped and its last line is written.
    pub async fn finish(&mut self) -> Result<(), Error> {
        while let Some(ended) = self.tasks.join_next().await {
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
    while tail.read(&mut last).await? {}
    if last != cursor.last {
        cursor.copy(container.log("tail=all").await?).await?;
    }
    cursor.shared.seen.send_modify(|seen| seen.exits.push(container));
    Ok(())
}

/// How far one container's log has been copied.
struct Cursor {
    shared: Arc<Shared>,
    prefix: String,
    lines: u64,
    last: Vec<u8>,
}

impl Cursor {
    /// Copies those lines of `log`, which begins at the first, that are not copied yet.
    async fn copy(&mut self, mut log: Output) -> Result<(), Error> {
        let (mut number, mut unread, mut batch) = (0, Vec::new(), Vec::new());
        loop {
            let old = unread.len();
            let has_more = log.read(&mut unread).await?;
            let last_break = unread[old..].iter().rposition(|byte| *byte == b'\n');
            let whole = if has_more { last_break.map_or(0, |at| old + at + 1) } else { old };
            for line in unread[..whole].split_inclusive(|byte| *byte == b'\n') {
                number += 1;
                if number > self.lines {
                    self.lines = number;
                    self.take(line, &mut batch);
                }
            }
            let Shared { file, path, .. } = &*self.shared;
            file.lock().expect("no writer panics").write_all(&batch).at(path)?;
            batch.clear();
            unread.drain(..whole);
            if !has_more {
                return Ok(());
            }
        }
    }

    fn take(&mut self, line: &[u8], batch: &mut Vec<u8>) {
        line.clone_into(&mut self.last);
        batch.extend(self.prefix.bytes());
        let start = batch.len() + STAMP_BYTES;
        append_without_inner_stamps(line, batch);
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

fn append_without_inner_stamps(line: &[u8], out: &mut Vec<u8>) {
    let is_stamp = |bytes: &[u8]| {
        let text = bytes.get(..STAMP_BYTES).and_then(|stamp| str::from_utf8(stamp).ok());
        text.is_some_and(|text| text.trim_end().parse::<jiff::Timestamp>().is_ok())
    };
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let (first, mut rest) = line.split_at(line.len().min(STAMP_BYTES + PIECE_BYTES));
    out.extend(first);
    while !rest.is_empty() {
        // The engine replaces bytes that are not UTF-8, which can make a piece a little longer.
        let stamp = (0..rest.len().min(8)).find(|at| is_stamp(&rest[*at..]));
        let Some(at) = stamp else { break };
        let (piece, later) =
            rest[at + STAMP_BYTES..].split_at((rest.len() - at - STAMP_BYTES).min(PIECE_BYTES));
        out.extend(&rest[..at]);
        out.extend(piece);
        rest = later;
    }
    out.extend(rest);
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_only_its_first_stamp() {
        let (stamp, piece) = ("2026-05-04T08:39:44.954359984Z ", "x".repeat(PIECE_BYTES));
        let mut out = Vec::new();
        let line = format!("{stamp}{piece}{stamp}{piece}{stamp}end {stamp}");
        append_without_inner_stamps(line.as_bytes(), &mut out);
        assert!(out == format!("{stamp}{piece}{piece}end {stamp}\n").as_bytes());
    }
}
