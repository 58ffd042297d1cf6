//! Where an entry's files are, and how a mistake in one is reported.

use std::fs;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};
use serde::de::DeserializeOwned;
use wafp_formats::{AtPath, FileError};

use crate::Error;
use crate::docker::share;

/// A larger file is not hashed. Its size and its time of change show whether it was edited.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub enum Source {
    BuiltIn(&'static Dir<'static>),
    Folder(PathBuf),
}

impl Source {
    pub fn document(&self, file: &str) -> Result<Document, FileError> {
        match self {
            Self::Folder(folder) => Document::read(&folder.join(file)),
            Self::BuiltIn(dir) => {
                let path = dir.path().join(file);
                let text = dir.get_file(&path).and_then(|file| file.contents_utf8());
                Ok(Document { text: text.ok_or("no such file").at(&path)?.to_owned(), path })
            }
        }
    }

    pub fn copy_to(&self, destination: &Path) -> Result<(), FileError> {
        fs::create_dir_all(destination).at(destination)?;
        let to = |path: &Path| destination.join(path.file_name().unwrap_or_default());
        match self {
            Self::BuiltIn(dir) => dir.entries().iter().try_for_each(|entry| match entry {
                DirEntry::Dir(inner) => Self::BuiltIn(inner).copy_to(&to(inner.path())),
                DirEntry::File(file) => {
                    let path = to(file.path());
                    // Whatever the umask, an image's own user has to read what is copied into it.
                    fs::write(&path, file.contents()).and_then(|()| share(&path, 0o644)).at(&path)
                }
            }),
            Self::Folder(folder) => children(folder).at(folder)?.into_iter().try_for_each(|path| {
                if path.is_dir() {
                    Self::Folder(path.clone()).copy_to(&to(&path))
                } else {
                    fs::copy(&path, to(&path)).map(drop).at(&path)
                }
            }),
        }
    }
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Hashes everything under `folder` that a build could read. A file that we cannot read is skipped,
/// because Docker's client cannot read it either.
pub fn hash_folder(folder: &Path, ignored: &[&str], hasher: &mut impl Hasher) {
    let paths = children(folder).unwrap_or_default().into_iter();
    for path in paths.filter(|path| !ignored.iter().any(|name| path.ends_with(name))) {
        path.file_name().hash(hasher);
        match path.symlink_metadata() {
            Ok(about) if about.is_dir() => hash_folder(&path, ignored, hasher),
            Ok(about) if about.is_file() && about.len() <= MAX_HASHED_BYTES => {
                fs::read(&path).ok().hash(hasher);
            }
            Ok(about) => (about.len(), about.modified().ok()).hash(hasher),
            Err(_) => {}
        }
    }
}

/// A file that a person wrote.
pub struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let bytes = fs::read(path).at(path)?;
        let text = String::from_utf8(bytes).map_err(|_| "this is not UTF-8 text").at(path)?;
        Ok(Self { path: path.to_owned(), text: wafp_formats::without_bom(&text).to_owned() })
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text).map_err(|error| {
            self.mistake_at(error.span().map_or(0, |span| span.start), error.message())
        })
    }

    pub fn yaml<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_saphyr::from_str(&self.text).map_err(|error| Error::Mistake {
            path: self.path.clone(),
            line: error.location().map_or(1, |location| location.line() as usize),
            message: error.without_snippet().to_string(),
        })
    }

    pub fn json(&self) -> Result<serde_json::Value, Error> {
        serde_json::from_str(&self.text).map_err(|error| Error::Mistake {
            path: self.path.clone(),
            line: error.line(),
            message: error.to_string(),
        })
    }

    /// Makes an error that points at the first line that holds `culprit` outside a comment.
    pub fn mistake(&self, culprit: &str, message: impl Into<String>) -> Error {
        let holds = |line: &str| !line.trim_start().starts_with('#') && line.contains(culprit);
        let line = self.text.lines().position(holds).unwrap_or(0) + 1;
        Error::Mistake { path: self.path.clone(), line, message: message.into() }
    }

    fn mistake_at(&self, offset: usize, message: &str) -> Error {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::Mistake { path: self.path.clone(), line, message: message.into() }
    }

    /// Files may state the version of their format, so that a later one is never half understood.
    pub fn check_format(&self, format: Option<u32>) -> Result<(), Error> {
        match format {
            None | Some(1) => Ok(()),
            Some(_) => Err(self.mistake("format", "this release of wafp reads only format 1")),
        }
    }
}
