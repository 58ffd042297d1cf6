//! What a suite leaves beside its runs: its file, and the entries that it used.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use wafp_formats::atomic::{self, StagedDir};
use wafp_formats::{AtPath, FileError, Lock, layout};

use crate::Plan;
use crate::catalog::entry::Entry;
use crate::catalog::source::Source;

const NO_FILE: &str =
    "# The suite had no file. Add the order, names, groups and ablations of its report here.\n";

impl Plan<'_> {
    pub(super) fn leave_file_and_entries(&self) -> Result<(), FileError> {
        let entries = self.output.join(layout::STUDY_CATALOG);
        // The shards of a suite start at the same time.
        let _lock = Lock::folder(&entries, || ())?;
        match &self.suite.text {
            Some(text) => leave_file(text, &self.output)?,
            None if self.output.join(layout::STUDY).exists() => {}
            // The study's file must be there, because it keeps the copied entries from being
            // searched for runs.
            None => leave_file(NO_FILE, &self.output)?,
        }
        let catalog = match &self.suite.label {
            Some(label) => entries.join(format!("@{}", label.0)),
            None => entries.clone(),
        };
        let output = self.output.canonicalize().at(&self.output)?;
        let mut entries = self.entries.clone();
        // The variants of an entry share its folder.
        entries.sort_by_key(|entry| place_of(entry));
        entries.dedup_by_key(|entry| place_of(entry));
        entries.iter().try_for_each(|entry| leave_entry(entry, &catalog, &output))
    }
}

/// A different file that is there already may have been edited by hand, so it is kept.
fn leave_file(text: &str, output: &Path) -> Result<(), FileError> {
    let path = output.join(layout::STUDY);
    match fs::read(&path) {
        Ok(there) if wafp_formats::bytes_without_bom(&there) == text.as_bytes() => {
            return Ok(());
        }
        Ok(_) => {
            let mut names = (1..).map(|number| output.join(format!("study.earlier-{number}.toml")));
            let free = names.find(|name| !name.exists()).expect("there is no last number");
            fs::copy(&path, &free).at(&free)?;
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error).at(&path),
    }
    atomic::write(&path, text)
}

/// Where a catalog has this entry.
fn place_of(entry: &Entry) -> PathBuf {
    let folder = if entry.tool_folder.is_some() { "tools".into() } else { entry.kind.folder() };
    Path::new(&folder).join(entry.name.base())
}

fn leave_entry(entry: &Entry, catalog: &Path, output: &Path) -> Result<(), FileError> {
    let destination = catalog.join(place_of(entry));
    let folder = match (&entry.tool_folder, &entry.source) {
        (Some(folder), _) | (None, Source::Folder(folder)) => {
            Some(folder.canonicalize().at(folder)?)
        }
        (None, Source::BuiltIn(_)) => None,
    };
    // The suite is being run from this very copy, so there is nothing to copy.
    if folder.is_some() && folder == destination.canonicalize().ok() {
        return Ok(());
    }
    let staged = StagedDir::new(&destination)?;
    match folder {
        Some(folder) => copy_folder(&folder, staged.path(), output).at(&folder)?,
        None => entry.source.copy_to(staged.path())?,
    }
    staged.commit()
}

/// Copies the files that can be read, without a repository's history and without `output`. A link
/// to a folder is not followed, since it could lead in a circle.
fn copy_folder(from: &Path, to: &Path, output: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for child in fs::read_dir(from)? {
        let child = child?;
        let (path, copy) = (child.path(), to.join(child.file_name()));
        let copied = if child.file_name() == ".git" || path.starts_with(output) {
            Ok(())
        } else if child.file_type()?.is_dir() {
            copy_folder(&path, &copy, output)
        } else if path.is_file() {
            fs::copy(&path, &copy).map(drop)
        } else {
            Ok(())
        };
        match copied {
            // Such as a database that a container wrote. No build can have read it either.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            copied => copied?,
        }
    }
    Ok(())
}
