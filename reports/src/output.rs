//! The report's folder. It may hold the user's own files too, so a list records which are ours:
//! only those are ever replaced or removed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use wafp_formats::atomic::{self, StagedDir};
use wafp_formats::{AtPath, FileError};

use crate::{Error, numbers, verdict};

pub const PAGE: &str = "index.html";
const FOLDERS: [&str; 5] = ["coverage", "data", "defects", "figures", "tables"];
const LIST: &str = ".wafp-report";
const LIST_HEADER: &str =
    "# Format 1. The files that wafp wrote here, and that its next report replaces.";

/// Files gather in a hidden folder, so an error leaves the earlier report as it was.
pub struct Output {
    root: PathBuf,
    staged: StagedDir,
    names: Mutex<BTreeSet<String>>,
}

impl Output {
    pub fn new(root: &Path) -> Result<Self, FileError> {
        fs::create_dir_all(root).at(root)?;
        let staged = StagedDir::new(&root.join("wafp-report"))?;
        for folder in FOLDERS {
            fs::create_dir(staged.path().join(folder)).at(root)?;
        }
        Ok(Self { root: root.to_owned(), staged, names: Mutex::default() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether an earlier `wafp report` wrote here. A comparison has no table of defects.
    pub fn holds_report(&self) -> Result<bool, FileError> {
        Ok(self.listed()?.contains("data/defects.csv"))
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<(), FileError> {
        let mut output = self.create(name)?;
        output.file.write_all(bytes.as_ref()).at(&output.shown)?;
        output.close()
    }

    pub fn create(&self, name: &str) -> Result<OutputFile, FileError> {
        self.names.lock().expect("no panic while it is held").insert(name.to_owned());
        let shown = self.root.join(name);
        let file = BufWriter::new(File::create(self.staged.path().join(name)).at(&shown)?);
        Ok(OutputFile { file, shown, failure: None })
    }

    /// Whether an earlier report wrote this file, so that a commit would replace or remove it.
    pub fn owns(&self, file: &Path) -> Result<bool, FileError> {
        let file = file.canonicalize().at(file)?;
        let is_it =
            |name: &String| self.root.join(name).canonicalize().is_ok_and(|path| path == file);
        Ok(self.listed()?.iter().any(is_it))
    }

    pub fn commit(self) -> Result<(), Error> {
        let new = self.names.lock().expect("no panic while it is held").clone();
        let old = self.listed()?;
        let mut added = new.difference(&old).map(|name| self.root.join(name));
        if let Some(path) = added.find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::ForeignFile(path));
        }
        let is_needed = |folder: &&str| new.iter().any(|name| name.starts_with(folder));
        for folder in FOLDERS.into_iter().filter(is_needed).map(|folder| self.root.join(folder)) {
            fs::create_dir_all(&folder).at(&folder)?;
        }
        // If we are killed halfway, the next report must know both the old and the new files as its
        // own.
        self.list(old.union(&new))?;
        // The old files are removed first. A user notices a missing table, but not a stale one.
        for path in old.iter().map(|name| self.root.join(name)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.at(&path)?,
            }
        }
        for name in &new {
            let path = self.root.join(name);
            fs::rename(self.staged.path().join(name), &path).at(&path)?;
        }
        Ok(self.list(new.iter())?)
    }

    fn listed(&self) -> Result<BTreeSet<String>, FileError> {
        let path = self.root.join(LIST);
        let text = if path.exists() { fs::read_to_string(&path).at(&path)? } else { String::new() };
        // The folder may come from someone else, so the list cannot point out of it.
        let is_ours = |name: &&str| match name.split_once('/') {
            Some((folder, file)) => FOLDERS.contains(&folder) && !file.contains(['/', '\\']),
            None => [PAGE, numbers::FILE, verdict::FILE].contains(name),
        };
        Ok(text.lines().filter(is_ours).map(String::from).collect())
    }

    fn list<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<(), FileError> {
        let lines = names.fold(format!("{LIST_HEADER}\n"), |text, name| text + name + "\n");
        atomic::write(&self.root.join(LIST), lines)
    }
}

/// A file that remembers why it could not be written. polars would tell a full disk as a breach
/// of the Parquet format.
pub struct OutputFile {
    file: BufWriter<File>,
    /// Where it will be after the commit.
    shown: PathBuf,
    failure: Option<io::Error>,
}

impl OutputFile {
    /// Fails if any write did.
    pub fn close(mut self) -> Result<(), FileError> {
        self.failure.map_or_else(|| self.file.flush(), Err).at(&self.shown)
    }

    fn remember(&mut self, error: io::Error) -> io::Error {
        self.failure.insert(error).kind().into()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).map(|()| bytes.len()).map_err(|error| self.remember(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| self.remember(error))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_told_plainly_with_the_file_that_met_it() {
        for name in ["data/rows.csv", "data/rows.parquet"] {
            for rows in [1, 5000] {
                let root = tempfile::tempdir().unwrap();
                let output = Output::new(root.path()).unwrap();
                std::os::unix::fs::symlink("/dev/full", output.staged.path().join(name)).unwrap();
                let rows = Vec::from_iter(0_u64..rows);
                let frame = crate::frames::Frame::of(&rows).count("n", |n| *n).finish();
                let written = crate::frames::write(&output, "rows", &frame, &Default::default());
                let path = root.path().join(name);
                let wanted = format!("{}: No space left on device (os error 28)", path.display());
                assert_eq!(written.unwrap_err().to_string(), wanted);
            }
        }
    }
}
