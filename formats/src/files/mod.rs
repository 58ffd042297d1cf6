//! Where a run's files lie: on disk, in an archive, or in memory.
//!
//! A file in an archive has the path that it would have if the archive were a folder, such as
//! `runs.zip/shop-1/metadata.json`. So callers join and print paths as usual, and only open them
//! through [`Files`].

mod archive;
mod index;
mod memory;
mod tar;
mod zip;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use archive::Archive;
pub(crate) use archive::archive_stem;
use memory::Memory;
pub use memory::MemoryFile;
use rayon::prelude::*;

use crate::{AtPath, FileError, RunFolder, without_bom};

/// The most that [`Files::read`] takes from an archive, where a small file can claim any size.
const MAX_WHOLE_BYTES: u64 = 1 << 30;

/// The files below some path. A clone is cheap.
#[derive(Clone, Default)]
pub struct Files(Source);

#[derive(Clone, Default)]
enum Source {
    #[default]
    Disk,
    Archive(Arc<Archive>),
    Memory(Arc<Memory>),
}

/// An entry of a folder.
pub struct Child {
    pub name: OsString,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    /// Only on disk does a link lead anywhere.
    Link,
}

/// An open file.
pub type Contents<'a> = Box<dyn Read + Send + 'a>;

impl Files {
    pub const DISK: Self = Self(Source::Disk);

    /// Lists the zip or tar at `path`. One that is cut or past a limit is an error.
    pub fn archive(path: &Path) -> Result<Self, FileError> {
        Ok(Self(Source::Archive(Arc::new(Archive::open(path).at(path)?))))
    }

    /// Files that seem to lie below `root`, by their paths from there.
    pub fn memory(root: &Path, files: Vec<(String, MemoryFile)>) -> Self {
        Self(Source::Memory(Arc::new(Memory::new(root, files))))
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(self.0, Source::Disk)
    }

    /// What is at `path`. A link is not followed.
    pub fn kind(&self, path: &Path) -> io::Result<Kind> {
        match &self.0 {
            Source::Disk => Ok(path.symlink_metadata()?.file_type().into()),
            Source::Archive(archive) => archive.kind(path),
            Source::Memory(memory) => memory.index.kind(path),
        }
    }

    pub fn exists(&self, path: &Path) -> bool {
        if self.is_on_disk() { path.exists() } else { self.kind(path).is_ok() }
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        if self.is_on_disk() { path.is_dir() } else { self.kind(path).ok() == Some(Kind::Folder) }
    }

    /// In order of name.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<Child>> {
        let child = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok(Child { name: entry.file_name(), kind: entry.file_type()?.into() })
        };
        let mut children = match &self.0 {
            Source::Disk => fs::read_dir(folder)?.map(child).collect::<io::Result<_>>()?,
            Source::Archive(archive) => archive.list(folder)?,
            Source::Memory(memory) => memory.index.list(folder)?,
        };
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(children)
    }

    /// The file and its size.
    pub fn open(&self, path: &Path) -> io::Result<(Contents<'_>, u64)> {
        match &self.0 {
            Source::Disk => {
                let file = File::open(path)?;
                let size = file.metadata()?.len();
                Ok((Box::new(file), size))
            }
            Source::Archive(archive) => archive.open_file(path),
            Source::Memory(memory) => memory.open(path),
        }
    }

    /// The whole file.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if self.is_on_disk() {
            return fs::read(path);
        }
        let (mut file, size) = self.open(path)?;
        if size > MAX_WHOLE_BYTES {
            return Err(past_limit("the file", MAX_WHOLE_BYTES));
        }
        let mut bytes = vec![0; size as usize];
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The whole file, without the byte order mark that an editor may have given it.
    pub fn read_text(&self, path: &Path) -> Result<String, FileError> {
        let mut text = String::from_utf8(self.read(path).at(path)?).at(path)?;
        let mark_bytes = text.len() - without_bom(&text).len();
        text.drain(..mark_bytes);
        Ok(text)
    }

    fn tar(&self) -> Option<&tar::Tar> {
        match &self.0 {
            Source::Archive(archive) => archive.as_tar(),
            _ => None,
        }
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.0 {
            Source::Disk => "on disk",
            Source::Archive(_) => "in an archive",
            Source::Memory(_) => "in memory",
        })
    }
}

impl From<fs::FileType> for Kind {
    fn from(kind: fs::FileType) -> Self {
        if kind.is_dir() {
            Self::Folder
        } else if kind.is_symlink() {
            Self::Link
        } else {
            Self::File
        }
    }
}

/// Calls `read` for each item on all threads, and returns the results in the items' order.
///
/// A tar can only be unpacked from its start. So its runs are taken in the order in which they lie
/// there, and each is held in memory while `read` has it. Reading such a run in any other way
/// gives the same result, but slowly.
pub fn read_each<'a, I: Sync, T: Send>(
    items: &'a [I],
    run_of: impl Fn(&'a I) -> &'a RunFolder,
    read: impl Fn(&'a I) -> T + Sync,
) -> Vec<T> {
    // Each task is one run, or all runs of one tar.
    let mut tasks: Vec<Vec<(usize, &RunFolder)>> = Vec::new();
    let mut task_of_tar = std::collections::HashMap::new();
    for (place, run) in items.iter().map(run_of).enumerate() {
        let task = match run.files.tar() {
            Some(tar) => *task_of_tar.entry(std::ptr::from_ref(tar)).or_insert(tasks.len()),
            None => tasks.len(),
        };
        tasks.resize_with(tasks.len().max(task + 1), Vec::new);
        tasks[task].push((place, run));
    }
    let read_task = |mut runs: Vec<(usize, &RunFolder)>| -> Vec<(usize, T)> {
        let (place, first) = runs[0];
        let Some(tar) = first.files.tar() else { return vec![(place, read(&items[place]))] };
        runs.sort_by_cached_key(|(_, run)| tar.start_of(&run.path));
        let held = runs.into_iter().map(|(place, run)| (place, tar.hold(&run.path)));
        let results = held.par_bridge().map(|(place, _held)| (place, read(&items[place])));
        let results = results.collect();
        tar.drop_cursors();
        results
    };
    // Runs differ greatly in size, so no two are bundled.
    let mut results: Vec<_> =
        tasks.into_par_iter().with_max_len(1).flat_map_iter(read_task).collect();
    results.sort_unstable_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

fn past_limit(what: &str, limit: u64) -> io::Error {
    let limit = if limit < 1 << 30 {
        format!("{} MiB", limit >> 20)
    } else {
        format!("{} GiB", limit >> 30)
    };
    io::Error::other(format!("{what} is larger than the limit of {limit} in an archive"))
}

/// Decoders use error kinds that readers would take for a missing file, so all get one kind.
fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the archive is cut or damaged: {cause}"))
}
