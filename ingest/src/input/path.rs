use std::borrow::Cow;
use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use wafp_formats::{Child, Contents, Files};

use super::{MAX_RECORD_BYTES, Problems, too_large};

/// A file or folder in a raw run. It displays relative to the run, so that a run's problems read
/// the same wherever the run lies.
#[derive(Clone, Debug)]
pub struct RunPath<'a> {
    files: &'a Files,
    run: &'a Path,
    full: PathBuf,
    /// See [`RunPath::refusal`]. Shared by all paths of the run.
    refusal: Arc<Mutex<Option<(String, String)>>>,
}

impl<'a> RunPath<'a> {
    pub fn new(files: &'a Files, run: &'a Path) -> Self {
        Self { files, run, full: run.to_owned(), refusal: Arc::default() }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self { full: self.full.join(name), refusal: self.refusal.clone(), ..*self }
    }

    /// Something in the run that is there but could not be read, as without permission, and
    /// the cause. Of several it is the first by name, whichever thread met it.
    pub fn refusal(&self) -> Option<(String, String)> {
        self.refusal.lock().expect("no holder panics").clone()
    }

    fn note_refusal(&self, error: &io::Error) {
        if !is_absence(error) {
            let mut first = self.refusal.lock().expect("no holder panics");
            let refusal = (self.to_string(), error.to_string());
            if first.as_ref().is_none_or(|first| refusal < *first) {
                *first = Some(refusal);
            }
        }
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.full.file_name().unwrap_or_default().to_string_lossy()
    }

    /// True also for a broken link and in a closed folder, so that opening it tells the cause.
    pub fn exists(&self) -> bool {
        !self.files.kind(&self.full).is_err_and(|error| is_absence(&error))
    }

    pub fn is_dir(&self) -> bool {
        self.files.is_dir(&self.full)
    }

    /// The visible entries whose names are `wanted`, in order of name. A folder that does not
    /// exist has none.
    pub fn list(&self, wanted: impl Fn(&str) -> bool, problems: &mut Problems) -> Vec<Self> {
        let children = match self.files.list(&self.full).inspect_err(|it| self.note_refusal(it)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            children => problems.check(self, children).unwrap_or_default(),
        };
        let is_listed = |child: &&Child| {
            let name = child.name.to_string_lossy();
            !name.starts_with('.') && wanted(&name)
        };
        children.iter().filter(is_listed).map(|child| self.join(&child.name)).collect()
    }

    /// The file and its size.
    pub fn open(&self) -> io::Result<(OpenFile<'_>, u64)> {
        let (contents, size) =
            self.files.open(&self.full).inspect_err(|it| self.note_refusal(it))?;
        Ok((OpenFile { contents, path: self }, size))
    }

    /// The whole file, as one record.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let (mut file, size) = self.open()?;
        if size > MAX_RECORD_BYTES as u64 {
            return Err(io::Error::other(too_large()));
        }
        let mut bytes = vec![0; size as usize];
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Notes the damage that an archive shows only while a file is read.
pub struct OpenFile<'a> {
    contents: Contents<'a>,
    path: &'a RunPath<'a>,
}

impl Read for OpenFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.contents.read(buffer).inspect_err(|error| {
            if error.kind() == ErrorKind::InvalidData {
                self.path.note_refusal(error);
            }
        })
    }
}

/// A damaged index may name a file that cannot exist: too long, or with a NUL in it.
fn is_absence(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput)
}

impl fmt::Display for RunPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.full.strip_prefix(self.run).unwrap_or(&self.full).display().fmt(f)
    }
}
