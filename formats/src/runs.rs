//! Finding the runs under a folder, or in an archive.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::files::{Child, Kind, archive_stem};
use crate::metadata::read_json;
use crate::{AtPath, FileError, Files, Filter, Metadata, Unmatched, layout, restgym};

/// Any of these shows that a folder is a processed run.
const PROCESSED_FILES: [&str; 4] =
    [layout::CASES, layout::REPORTS, layout::EVENTS, layout::WAFP_LOG_FAILURES];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Raw,
    Processed,
}

/// A run's folder whose metadata could be read.
#[derive(Clone, Debug)]
pub struct RunFolder {
    /// To be opened through `files`.
    pub path: PathBuf,
    pub files: Files,
    /// The path below the folder that was searched, or that folder's name if it is itself the run.
    pub name: PathBuf,
    /// The number that ends the folder's name.
    pub iteration: Option<u64>,
    pub stage: Stage,
    /// The folder is laid out as RESTgym leaves it, and has no `metadata.json`.
    pub is_restgym_result: bool,
    pub metadata: Metadata,
}

#[derive(Debug, Default)]
pub struct Found {
    /// In order of name.
    pub runs: Vec<RunFolder>,
    /// Folders and archives that may hold selected runs but could not be read, by
    /// [`RunFolder::name`].
    pub broken: Vec<(PathBuf, FileError)>,
    /// The folder that was searched, to be opened through `files`.
    pub root: PathBuf,
    pub files: Files,
}

impl Found {
    /// The path and the text of a file at the top of the searched folder, if it is there.
    pub fn read_beside(&self, name: &str) -> Option<Result<(PathBuf, String), FileError>> {
        let path = self.root.join(name);
        self.files.exists(&path).then(|| Ok((path.clone(), self.files.read_text(&path)?)))
    }
}

/// The selected runs at any depth under `root`, or `root` itself if it is a run. Hidden folders
/// are passed over, and a run that links reach twice is found once.
///
/// These are the runs that can be written to. See also [`find_runs_to_read`].
///
/// A value of `filter` that matches none of the runs there is an error.
pub fn find_runs(root: &Path, filter: &Filter) -> Result<Found, FileError> {
    if root.is_file() {
        let cause = "it is a file, but this command writes to a folder of runs";
        return Err(FileError::new(root, cause));
    }
    Search::new(filter, false).run(root)
}

/// Like [`find_runs`], but `root` may be an archive. It also finds the runs in archives below
/// `root`, and RESTgym's results.
pub fn find_runs_to_read(root: &Path, filter: &Filter) -> Result<Found, FileError> {
    Search::new(filter, true).run(root)
}

struct Search<'a> {
    filter: &'a Filter,
    is_for_reading: bool,
    unmatched: Unmatched,
    found: Found,
    /// On disk, with links resolved.
    visited: HashSet<PathBuf>,
}

/// A folder that the search has come to.
struct Place {
    files: Files,
    path: PathBuf,
    /// With links resolved.
    real: PathBuf,
    /// See [`RunFolder::name`].
    name: PathBuf,
}

impl<'a> Search<'a> {
    fn new(filter: &'a Filter, is_for_reading: bool) -> Self {
        let (found, visited) = Default::default();
        Self { filter, is_for_reading, unmatched: Unmatched::new(filter), found, visited }
    }

    fn run(mut self, root: &Path) -> Result<Found, FileError> {
        let real = root.canonicalize().at(root)?;
        self.visited.insert(real.clone());
        let mut top = Place { files: Files::DISK, path: root.into(), real, name: PathBuf::new() };
        if !root.is_dir() {
            top = open_archive(top)?;
        }
        (self.found.root, self.found.files) = (top.path.clone(), top.files.clone());
        self.search_top(top)?;
        self.unmatched.check().at(root)?;
        Ok(self.found)
    }

    /// Searches the folder that was given, or the top of an archive. It may itself be a run.
    fn search_top(&mut self, top: Place) -> Result<(), FileError> {
        let Some(kind) = self.kind_of(&top) else { return self.descend(&top) };
        let own_name = top.real.file_name().unwrap_or("run".as_ref());
        let name = top.name.join(own_name);
        self.add_run(Place { name, ..top }, kind);
        Ok(())
    }

    fn descend(&mut self, folder: &Place) -> Result<(), FileError> {
        let is_study = || folder.files.exists(&folder.path.join(layout::STUDY));
        for child in folder.files.list(&folder.path).at(&folder.path)? {
            let is_archive = archive_stem(&child.name.to_string_lossy()).is_some();
            let is_plain_file = child.kind == Kind::File && !(is_archive && self.is_for_reading);
            let holds_entries = child.name == layout::STUDY_CATALOG && is_study();
            if is_hidden(&child) || is_plain_file || holds_entries {
                continue;
            }
            if let Err(error) = self.visit(folder, &child, is_archive) {
                self.found.broken.push((folder.name.join(&child.name), error));
            }
        }
        Ok(())
    }

    fn visit(&mut self, folder: &Place, child: &Child, is_archive: bool) -> Result<(), FileError> {
        let (files, path) = (folder.files.clone(), folder.path.join(&child.name));
        let real = match child.kind {
            Kind::Link if files.is_on_disk() => path.canonicalize().at(&path)?,
            _ => folder.real.join(&child.name),
        };
        if files.is_on_disk() && !self.visited.insert(real.clone()) {
            return Ok(());
        }
        let place = Place { files, path, real, name: folder.name.join(&child.name) };
        match self.kind_of(&place) {
            Some(kind) => self.add_run(place, kind),
            None if place.files.is_dir(&place.path) => self.descend(&place)?,
            None if is_archive && self.is_for_reading => self.search_top(open_archive(place)?)?,
            None => {}
        }
        Ok(())
    }

    fn kind_of(&self, Place { files, path, .. }: &Place) -> Option<RunKind> {
        let is_restgym = || self.is_for_reading && restgym::is_result(files, path);
        let ours = stage_of(files, path).map(RunKind::Own);
        ours.or_else(|| is_restgym().then_some(RunKind::Restgym))
    }

    fn add_run(&mut self, Place { files, path, name, .. }: Place, kind: RunKind) {
        let folder = name.file_name().unwrap_or_default().to_string_lossy();
        let number = folder.rsplit_once('-').filter(|_| !restgym::is_run_name(&folder));
        let iteration = number.and_then(|(_, number)| number.parse().ok());
        self.unmatched.see_iteration(iteration);
        let is_wanted = self.filter.selects_iteration(iteration);
        if !is_wanted && !self.unmatched.has_names() {
            return;
        }
        let (stage, metadata) = match kind {
            RunKind::Own(stage) => (stage, read_json(&files, &path.join(layout::METADATA))),
            RunKind::Restgym => (Stage::Raw, restgym::metadata(&files, &path)),
        };
        let is_restgym_result = matches!(kind, RunKind::Restgym);
        match metadata {
            Ok(metadata) => {
                self.unmatched.see_names(&metadata.fuzzer, &metadata.target);
                if is_wanted && self.filter.selects_names(&metadata.fuzzer, &metadata.target) {
                    self.found.runs.push(RunFolder {
                        path,
                        files,
                        name,
                        iteration,
                        stage,
                        is_restgym_result,
                        metadata,
                    });
                }
            }
            Err(error) => {
                // RESTgym has the names in the folders above.
                let telling = if is_restgym_result { path.to_string_lossy() } else { folder };
                self.unmatched.see_folder(&telling);
                if is_wanted && self.filter.may_select_folder(&telling) {
                    self.found.broken.push((name, error));
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum RunKind {
    Own(Stage),
    Restgym,
}

/// Archives made on macOS mirror every folder under `__MACOSX`.
fn is_hidden(child: &Child) -> bool {
    child.name.as_encoded_bytes().starts_with(b".") || child.name == "__MACOSX"
}

/// The top of the archive at `file`. An archive of one folder stands for that folder, so that its
/// runs have the names that they had there.
fn open_archive(file: Place) -> Result<Place, FileError> {
    if !file.files.is_on_disk() {
        let cause = "an archive inside an archive is not read; unpack the outer one";
        return Err(FileError::new(file.path, cause));
    }
    let files = Files::archive(&file.path)?;
    let mut children = files.list(&file.path).at(&file.path)?;
    children.retain(|child| !is_hidden(child));
    if let [Child { name, kind: Kind::Folder }] = &children[..] {
        return Ok(Place { files, path: file.path.join(name), real: file.real.join(name), ..file });
    }
    let file_name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let stem = archive_stem(&file_name).filter(|stem| !stem.trim_matches('.').is_empty());
    Ok(Place { files, real: file.real.with_file_name(stem.unwrap_or("run")), ..file })
}

pub(crate) fn stage_of(files: &Files, folder: &Path) -> Option<Stage> {
    let has = |name| files.exists(&folder.join(name));
    if has(layout::FUZZER_DIR) || has(layout::EVENTS_DIR) {
        Some(Stage::Raw)
    } else if PROCESSED_FILES.into_iter().any(has) {
        Some(Stage::Processed)
    } else if has(layout::METADATA) {
        // A processed run that lost its files must not pass for a raw one that found nothing.
        let metadata = read_json::<Metadata>(files, &folder.join(layout::METADATA));
        let was_processed = metadata.is_ok_and(|metadata| metadata.has_processed_keys());
        Some(if was_processed && !has(layout::TARGET_DIR) { Stage::Processed } else { Stage::Raw })
    } else {
        None
    }
}
