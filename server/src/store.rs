//! What is kept on disk for one repository.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wafp_formats::atomic::{StagedDir, remove_dir_if_present};
use wafp_formats::{AtPath, FileError, Filter, Found, Name, find_runs};

use crate::Error;
use crate::git::Commit;
use crate::history::History;

const FORMAT: u32 = 2;

/// `state.json`: all that must outlast the run folders.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// The newest commit.
    pub commit: Option<Commit>,
    /// How many runs were begun, at any commit.
    pub iterations: u64,
    /// The commit of a run whose defects may not be in `history` yet.
    pub unread: Option<Commit>,
    /// The commit whose runs the report shows.
    pub report: Option<Commit>,
    /// The target's images that were built last.
    pub images: Vec<String>,
    pub history: History,
    /// When this process read or last changed it.
    #[serde(skip, default = "Timestamp::now")]
    pub changed: Timestamp,
}

/// Keeps a second server out of `state_dir` for as long as the file is open.
pub fn lock(state_dir: &Path) -> Result<File, Error> {
    fs::create_dir_all(state_dir).at(state_dir)?;
    let path = state_dir.join(".lock");
    let file = File::create(&path).at(&path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::StateInUse(state_dir.into())),
        other => Ok(other.map(|()| file).at(&path)?),
    }
}

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn open(folder: &Path) -> Result<(Self, State), FileError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let store = Self { folder: std::path::absolute(folder).at(folder)? };
        let path = store.state_file();
        let state = match fs::read(&path) {
            Ok(bytes) => match serde_json::from_slice::<Version>(&bytes).at(&path)?.format {
                FORMAT => serde_json::from_slice(&bytes).at(&path)?,
                1 => {
                    let mut state: State = serde_json::from_slice(&bytes).at(&path)?;
                    state.history.upgrade();
                    State { format: FORMAT, ..state }
                }
                other => return Err(format!("format {other} needs a newer wafp")).at(&path),
            },
            Err(error) if error.kind() == ErrorKind::NotFound => store.create()?,
            Err(error) => return Err(error).at(&path),
        };
        fs::create_dir_all(store.runs()).at(store.runs())?;
        Ok((store, state))
    }

    fn create(&self) -> Result<State, FileError> {
        // We delete runs and files here, so the folder must be ours from the start.
        if fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err("this folder is not empty, and has no state.json").at(&self.folder);
        }
        let (staged, state) =
            (StagedDir::new(&self.folder)?, State { format: FORMAT, ..State::default() });
        Self { folder: staged.path().into() }.save(&state)?;
        staged.commit().map(|()| state)
    }

    /// Waits for the disk, since the runs behind `state` may be deleted next.
    pub fn save(&self, state: &State) -> Result<(), FileError> {
        let (path, partial) = (self.state_file(), self.folder.join(".state.json.partial"));
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(&serde_json::to_vec_pretty(state)?)?;
            file.sync_all()?;
            fs::rename(&partial, &path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&partial))).at(&path)
    }

    fn state_file(&self) -> PathBuf {
        self.folder.join("state.json")
    }

    fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }

    pub fn report(&self) -> PathBuf {
        self.folder.join("report")
    }

    pub fn suite(&self) -> PathBuf {
        self.folder.join("suite")
    }

    /// Runs of different commits lie apart, since a defect's id holds for one build only.
    pub fn run(&self, commit: &Commit, fuzzer: &Name, target: &str, iteration: u64) -> PathBuf {
        let name = wafp_runner::folder_name(fuzzer, None, &target.into(), iteration);
        self.runs().join(commit.short()).join(name)
    }

    pub fn runs_of(&self, commit: &Commit) -> Result<Found, FileError> {
        let folder = self.runs().join(commit.short());
        if folder.exists() { find_runs(&folder, &Filter::default()) } else { Ok(Found::default()) }
    }

    /// Deletes all but the newest `keep` runs, and what a kill left. No run may be in the making.
    pub fn prune(&self, keep: usize) -> Result<(), FileError> {
        let commits = children(&self.runs())?;
        let mut runs = Vec::new();
        for commit in commits.iter().filter(|path| path.is_dir()) {
            for path in children(commit)? {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let iteration = name.rsplit_once('-').and_then(|(_, it)| it.parse::<u64>().ok());
                match iteration {
                    Some(iteration) => runs.push((iteration, path)),
                    None if !name.starts_with('.') => {}
                    None if path.is_dir() => remove_dir_if_present(&path).at(&path)?,
                    None => fs::remove_file(&path).at(&path)?,
                }
            }
        }
        runs.sort();
        for (_, run) in runs.iter().rev().skip(keep) {
            // Hidden first, so that a kill cannot leave half a run.
            let doomed = StagedDir::new(run)?;
            fs::rename(run, doomed.path().join("run")).at(run)?;
        }
        for commit in commits {
            // Only an empty one goes.
            fs::remove_dir(commit).ok();
        }
        Ok(())
    }
}

fn children(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = fs::read_dir(folder).at(folder)?;
    entries.map(|entry| entry.map(|entry| entry.path()).at(folder)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_keeps_the_newest_runs_of_any_commit() {
        let root = tempfile::tempdir().unwrap();
        let (store, _) = Store::open(&root.path().join("shop")).unwrap();
        for run in
            ["b/x-shop-8", "a/x-shop-9", "a/x-shop-10", "c/y-shop-11", "c/.y-shop-12.partial"]
        {
            fs::create_dir_all(store.runs().join(run).join("fuzzer")).unwrap();
        }
        store.prune(2).unwrap();
        let commits = children(&store.runs()).unwrap();
        let mut left: Vec<_> =
            commits.iter().flat_map(|commit| children(commit).unwrap()).collect();
        left.sort();
        assert_eq!(left, ["a/x-shop-10", "c/y-shop-11"].map(|run| store.runs().join(run)));
        assert_eq!(commits.len(), 2);
    }

    #[test]
    fn state_that_is_not_understood_is_refused_and_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let refusal = || Store::open(root.path()).err().unwrap().to_string();
        fs::write(root.path().join("notes.txt"), "").unwrap();
        assert!(refusal().contains("has no state.json"));
        for (text, cause) in [(r#"{"format": 3}"#, "needs a newer wafp"), (r#"{"form"#, "EOF")] {
            fs::write(root.path().join("state.json"), text).unwrap();
            assert!(refusal().contains(cause));
            assert_eq!(fs::read_to_string(root.path().join("state.json")).unwrap(), text);
        }
    }
}
