//! Finding the runs under a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::metadata::read_json;
use crate::{AtPath, FileError, Filter, Metadata, Unmatched, layout};

/// Any of these shows that a folder is a processed run.
const PROCESSED_FILES: [&str; 4] =
    [layout::CASES, layout::REPORTS, layout::EVENTS, layout::WAFP_LOG_FAILURES];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Raw,
    Processed,
}

/// A run's folder whose `metadata.json` could be read.
#[derive(Clone, Debug)]
pub struct RunFolder {
    pub path: PathBuf,
    /// The path below the folder that was searched, or that folder's name if it is itself the run.
    pub name: PathBuf,
    /// The number that ends the folder's name.
    pub iteration: Option<u64>,
    pub stage: Stage,
    pub metadata: Metadata,
}

#[derive(Debug, Default)]
pub struct Found {
    /// In order of name.
    pub runs: Vec<RunFolder>,
    /// Folders that may hold selected runs but could not be read, by [`RunFolder::name`].
    pub broken: Vec<(PathBuf, FileError)>,
}

/// The selected runs at any depth under `root`, or `root` itself if it is a run. Hidden folders
/// are passed over, and a run that links reach twice is found once.
///
/// A value of `filter` that matches none of the runs there is an error.
pub fn find_runs(root: &Path, filter: &Filter) -> Result<Found, FileError> {
    let real = root.canonicalize().at(root)?;
    let own_name = PathBuf::from(real.file_name().unwrap_or("run".as_ref()));
    let mut search = Search {
        filter,
        unmatched: Unmatched::new(filter),
        found: Found::default(),
        visited: HashSet::new(),
    };
    search.visited.insert(real.clone());
    match stage_of(root) {
        Some(stage) => search.add_run(root.to_owned(), own_name, stage),
        None => search.descend(root, &real, Path::new(""))?,
    }
    search.unmatched.check().at(root)?;
    Ok(search.found)
}

struct Search<'a> {
    filter: &'a Filter,
    unmatched: Unmatched,
    found: Found,
    visited: HashSet<PathBuf>,
}

impl Search<'_> {
    fn descend(&mut self, folder: &Path, real: &Path, name: &Path) -> Result<(), FileError> {
        let mut entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).at(folder)?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, file_name) = (entry.path(), entry.file_name());
            let kind = entry.file_type().at(&path)?;
            // Archives made on macOS mirror every folder under `__MACOSX`.
            let hidden = file_name.as_encoded_bytes().starts_with(b".") || file_name == "__MACOSX";
            if hidden || kind.is_file() {
                continue;
            }
            let real =
                if kind.is_symlink() { path.canonicalize() } else { Ok(real.join(&file_name)) };
            let name = name.join(&file_name);
            if let Err(error) = real.at(&path).and_then(|real| self.visit(path, real, &name)) {
                self.found.broken.push((name, error));
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: PathBuf, real: PathBuf, name: &Path) -> Result<(), FileError> {
        if !self.visited.insert(real.clone()) {
            return Ok(());
        }
        match stage_of(&path) {
            Some(stage) => self.add_run(path, name.to_owned(), stage),
            None if path.is_dir() => self.descend(&path, &real, name)?,
            None => {}
        }
        Ok(())
    }

    fn add_run(&mut self, path: PathBuf, name: PathBuf, stage: Stage) {
        let folder = name.file_name().unwrap_or_default().to_string_lossy();
        let iteration = folder.rsplit_once('-').and_then(|(_, number)| number.parse().ok());
        self.unmatched.see_iteration(iteration);
        let is_wanted = self.filter.selects_iteration(iteration);
        if !is_wanted && !self.unmatched.has_names() {
            return;
        }
        match read_json::<Metadata>(&path.join(layout::METADATA)) {
            Ok(metadata) => {
                self.unmatched.see_names(&metadata.fuzzer, &metadata.target);
                if is_wanted && self.filter.selects_names(&metadata.fuzzer, &metadata.target) {
                    self.found.runs.push(RunFolder { path, name, iteration, stage, metadata });
                }
            }
            Err(error) => {
                self.unmatched.see_folder(&folder);
                if is_wanted && self.filter.may_select_folder(&folder) {
                    self.found.broken.push((name, error));
                }
            }
        }
    }
}

pub(crate) fn stage_of(folder: &Path) -> Option<Stage> {
    let has = |name| folder.join(name).exists();
    if has(layout::FUZZER_DIR) || has(layout::EVENTS_DIR) {
        Some(Stage::Raw)
    } else if PROCESSED_FILES.into_iter().any(has) {
        Some(Stage::Processed)
    } else if has(layout::METADATA) {
        // A processed run that lost its files must not pass for a raw one that found nothing.
        let metadata = read_json::<Metadata>(&folder.join(layout::METADATA));
        let was_processed = metadata.is_ok_and(|metadata| metadata.has_processed_keys());
        Some(if was_processed && !has(layout::TARGET_DIR) { Stage::Processed } else { Stage::Raw })
    } else {
        None
    }
}
