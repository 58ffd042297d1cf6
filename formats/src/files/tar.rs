//! A tar, which can only be unpacked from its start.
//!
//! A first pass lists the files, proves the archive whole, and keeps the few small files that tell
//! what the runs are. After that, files are reached by cursors: decoders that only move forwards.
//! [`Tar::hold`] takes a run's files from a cursor in one sweep, so that readers can open them in
//! any order and on any thread.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::index::{Entry, Index};
use super::{Contents, damaged, past_limit};
use crate::layout;

const BUFFER_BYTES: usize = 256 << 10;
const BLOCK_BYTES: u64 = 512;
/// The headers of one entry, with its long name and its attributes.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// A larger file is not held, but streamed from a cursor of its own.
const MAX_HELD_FILE_BYTES: u64 = 64 << 20;
/// The most that is held of one run.
const MAX_HELD_BYTES: u64 = 2 << 30;
/// The most that the first pass keeps: of one file, and of all.
const MAX_KEPT_FILE_BYTES: u64 = 4 << 20;
const MAX_KEPT_BYTES: u64 = 256 << 20;
const MAX_IDLE_CURSORS: usize = 32;

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

pub struct Tar {
    pub index: Index<Span>,
    path: PathBuf,
    compression: Compression,
    /// The files that the first pass kept, by their start.
    kept: HashMap<u64, Arc<[u8]>>,
    /// The files of the runs that are being read, by their start. Hard links give two runs one
    /// file, so each counts its holders.
    held: Mutex<HashMap<u64, (usize, Bytes)>>,
    idle_cursors: Mutex<Vec<Cursor>>,
}

/// A file's contents, or why it could not be held.
type Bytes = Result<Arc<[u8]>, String>;

/// Where a file lies in the unpacked stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    start: u64,
    size: u64,
}

impl Tar {
    pub fn open(path: &Path, compression: Compression) -> io::Result<Self> {
        let mut tar = Self {
            index: Index::new(path),
            path: path.into(),
            compression,
            kept: HashMap::new(),
            held: Mutex::default(),
            idle_cursors: Mutex::default(),
        };
        let allowance = Cell::new(MAX_HEADER_BYTES);
        let mut cursor = Cursor::new(path, compression)?;
        let mut archive = tar::Archive::new(Allowed { cursor: &mut cursor, allowance: &allowance });
        let mut kept_bytes = 0;
        for entry in archive.entries_with_seek()? {
            let mut entry = entry.map_err(damaged)?;
            let span = Span { start: entry.raw_file_position(), size: entry.size() };
            let name = entry.path_bytes().into_owned();
            let listed = match entry.header().entry_type() {
                EntryType::Directory => Entry::Folder,
                EntryType::Regular if name.ends_with(b"/") => Entry::Folder,
                EntryType::Regular | EntryType::Continuous => Entry::File(span),
                EntryType::Symlink => Entry::Link,
                EntryType::Link => {
                    let original = entry.link_name_bytes().and_then(|it| tar.index.named(&it));
                    original.cloned().unwrap_or(Entry::Link)
                }
                EntryType::XGlobalHeader => continue,
                _ => Entry::Closed("it is a sparse or special file"),
            };
            let is_kept = matches!(listed, Entry::File(file) if file == span)
                && span.size <= MAX_KEPT_FILE_BYTES.min(MAX_KEPT_BYTES - kept_bytes)
                && layout::describes_runs(&name);
            tar.index.add(&name, span.size, listed)?;
            if is_kept {
                allowance.set(span.size);
                tar.kept.insert(span.start, read_whole(&mut entry, span.size).map_err(damaged)?);
                kept_bytes += span.size;
            }
            allowance.set(MAX_HEADER_BYTES);
        }
        // A tar ends in two empty blocks, of which the loop has read the first. The checksum of
        // the compression comes after them and their padding.
        let rest = io::copy(&mut cursor.take(MAX_HELD_FILE_BYTES), &mut io::sink());
        if rest.map_err(damaged)? < BLOCK_BYTES {
            return Err(damaged("it lacks its end"));
        }
        Ok(tar)
    }

    pub fn open_file(&self, path: &Path) -> io::Result<(Contents<'_>, u64)> {
        let span = *self.index.file(path)?;
        let held = || Some(self.held().get(&span.start)?.1.clone());
        let contents: Contents = match self.kept.get(&span.start).cloned().map(Ok).or_else(held) {
            Some(bytes) => Box::new(io::Cursor::new(bytes.map_err(io::Error::other)?)),
            None => Box::new(Streamed { tar: self, span, cursor: None }),
        };
        Ok((contents, span.size))
    }

    /// Where the files below `folder` begin.
    pub fn start_of(&self, folder: &Path) -> Option<u64> {
        self.index.files_below(folder).into_iter().map(|span| span.start).min()
    }

    /// Keeps the files below `folder` in memory while the result lives. An error is told to
    /// whoever opens the file.
    pub fn hold(&self, folder: &Path) -> Held<'_> {
        let mut spans: Vec<Span> = self.index.files_below(folder).into_iter().copied().collect();
        spans.retain(|it| it.size <= MAX_HELD_FILE_BYTES && !self.kept.contains_key(&it.start));
        spans.sort_unstable();
        spans.dedup();
        let is_too_large = spans.iter().map(|span| span.size).sum::<u64>() > MAX_HELD_BYTES;
        let mut failure = is_too_large.then(|| past_limit("the run", MAX_HELD_BYTES).to_string());
        let mut files = Vec::with_capacity(spans.len());
        for &span in &spans {
            let read = || read_whole(Streamed { tar: self, span, cursor: None }, span.size);
            let bytes = failure.clone().map_or_else(|| read().map_err(|it| it.to_string()), Err);
            failure = bytes.as_ref().err().cloned();
            files.push((span.start, bytes));
        }
        let mut held = self.held();
        for (start, bytes) in files {
            held.entry(start).or_insert((0, bytes)).0 += 1;
        }
        Held { tar: self, spans }
    }

    /// Closes the file, and frees the decoders' memory.
    pub fn drop_cursors(&self) {
        self.idle_cursors().clear();
    }

    /// The idle cursor that has the shortest way to `start`, or else a new one, moved there.
    fn cursor_at(&self, start: u64) -> io::Result<Cursor> {
        let nearest = {
            let mut idle = self.idle_cursors();
            let behind = (0..idle.len()).filter(|place| idle[*place].position <= start);
            let nearest = behind.max_by_key(|place| idle[*place].position);
            nearest.map(|place| idle.remove(place))
        };
        let mut cursor = nearest.map_or_else(|| Cursor::new(&self.path, self.compression), Ok)?;
        cursor.skip(start - cursor.position).map_err(damaged)?;
        Ok(cursor)
    }

    fn held(&self) -> MutexGuard<'_, HashMap<u64, (usize, Bytes)>> {
        self.held.lock().expect("no holder panics")
    }

    fn idle_cursors(&self) -> MutexGuard<'_, Vec<Cursor>> {
        self.idle_cursors.lock().expect("no holder panics")
    }
}

pub struct Held<'a> {
    tar: &'a Tar,
    spans: Vec<Span>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let mut held = self.tar.held();
        for span in &self.spans {
            let holders = &mut held.get_mut(&span.start).expect("held since `hold`").0;
            *holders -= 1;
            if *holders == 0 {
                held.remove(&span.start);
            }
        }
    }
}

fn read_whole(mut file: impl Read, size: u64) -> io::Result<Arc<[u8]>> {
    let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, size as usize).collect();
    file.read_exact(Arc::get_mut(&mut bytes).expect("not yet shared"))?;
    Ok(bytes)
}

/// A place in the unpacked stream.
struct Cursor {
    stream: BufReader<Contents<'static>>,
    position: u64,
}

impl Cursor {
    fn new(path: &Path, compression: Compression) -> io::Result<Self> {
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        let stream: Contents = match compression {
            Compression::None => Box::new(file),
            Compression::Gzip => Box::new(MultiGzDecoder::new(file)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
        };
        Ok(Self { stream: BufReader::with_capacity(BUFFER_BYTES, stream), position: 0 })
    }

    fn skip(&mut self, mut bytes: u64) -> io::Result<()> {
        while bytes > 0 {
            let step = bytes.min(self.stream.fill_buf()?.len() as u64);
            if step == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.stream.consume(step as usize);
            self.position += step;
            bytes -= step;
        }
        Ok(())
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

/// The first pass's cursor. The `tar` crate reads a long name whole, whatever size it claims, so
/// it may read only so much. It seeks over the files that it is not asked for.
struct Allowed<'a> {
    cursor: &'a mut Cursor,
    allowance: &'a Cell<u64>,
}

impl Read for Allowed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.cursor.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| past_limit("a header", MAX_HEADER_BYTES))?);
        Ok(length)
    }
}

impl io::Seek for Allowed<'_> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let io::SeekFrom::Current(step @ 0..) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.cursor.skip(step as u64)?;
        Ok(self.cursor.position)
    }
}

/// A file that is read from a cursor, which it borrows at its first read.
struct Streamed<'a> {
    tar: &'a Tar,
    /// What is left of it.
    span: Span,
    cursor: Option<Cursor>,
}

impl Read for Streamed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.span.size.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let start = self.span.start;
        let mut cursor = self.cursor.take().map_or_else(|| self.tar.cursor_at(start), Ok)?;
        cursor.read_exact(&mut buffer[..wanted]).map_err(damaged)?;
        self.span = Span { start: cursor.position, size: self.span.size - wanted as u64 };
        self.cursor = Some(cursor);
        Ok(wanted)
    }
}

impl Drop for Streamed<'_> {
    fn drop(&mut self) {
        let mut idle = self.tar.idle_cursors();
        idle.extend(self.cursor.take());
        if idle.len() > MAX_IDLE_CURSORS {
            idle.remove(0);
        }
    }
}
