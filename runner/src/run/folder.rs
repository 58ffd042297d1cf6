//! A run's folder, which appears whole or not at all and never replaces anything.

use std::fs;
use std::path::{Path, PathBuf};

use wafp_formats::atomic::remove_dir_if_present;
use wafp_formats::{AtPath, FileError, Lock, atomic, layout};

use crate::Error;

/// Takes up room for the run's metadata, so that a run that fills the disk can still be stored.
const RESERVE: &str = ".reserve";
const RESERVE_BYTES: usize = 512 << 10;

/// The exclusive right to create a run's folder, and the hidden folder in which the run is written
/// until then. If it is dropped without [`FolderClaim::commit`], it leaves nothing behind.
pub struct FolderClaim {
    /// As the caller spelled it.
    named: PathBuf,
    destination: PathBuf,
    staging: PathBuf,
    _lock: Lock,
    is_finished: bool,
}

impl FolderClaim {
    pub fn take(folder: &Path) -> Result<Self, Error> {
        let destination =
            folder.canonicalize().or_else(|_| std::path::absolute(folder)).at(folder)?;
        let occupied = || Error::Occupied(folder.into());
        let (parent, name) =
            destination.parent().zip(destination.file_name()).ok_or_else(occupied)?;
        let hidden = |suffix| parent.join(format!(".{}.{suffix}", name.display()));
        let is_occupied = || match fs::read_dir(&destination) {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => destination.symlink_metadata().is_ok(),
        };
        if is_occupied() {
            return Err(occupied());
        }
        if std::env::current_dir().is_ok_and(|current| current == destination) {
            return Err(FileError::new(folder, "name a new folder, not the current one").into());
        }
        fs::create_dir_all(parent).at(parent)?;
        let _lock =
            Lock::try_file(&hidden("lock"))?.ok_or_else(|| Error::Claimed(folder.into()))?;
        let staging = hidden("partial");
        let claim = Self {
            named: folder.into(),
            destination: destination.clone(),
            staging,
            _lock,
            is_finished: false,
        };
        // The process that held the lock before us may have finished this run.
        if is_occupied() {
            return Err(occupied());
        }
        remove_dir_if_present(&claim.staging)
            .and_then(|()| fs::create_dir(&claim.staging))
            .and_then(|()| fs::write(claim.staging.join(RESERVE), vec![0; RESERVE_BYTES]))
            .at(folder)?;
        // An empty folder that cannot be replaced, such as a mount point, should fail now.
        if let Ok(empty) = fs::metadata(&destination) {
            fs::set_permissions(&claim.staging, empty.permissions()).at(folder)?;
            let hint = |error| format!("{error}; name a new folder inside it");
            fs::remove_dir(&destination).map_err(hint).at(folder)?;
        }
        Ok(claim)
    }

    /// Where to write.
    pub fn path(&self) -> &Path {
        &self.staging
    }

    pub fn named(&self) -> &Path {
        &self.named
    }

    /// The folder is kept even if this fails.
    pub fn commit(mut self, metadata: &[u8]) -> Result<(), FileError> {
        self.is_finished = true;
        fs::remove_file(self.staging.join(RESERVE)).ok();
        let written = atomic::write(&self.staging.join(layout::METADATA), metadata);
        // A rename fails rather than replace a folder that holds something.
        fs::rename(&self.staging, &self.destination)
            .map_err(|error| format!("{error}; the run is kept in {}", self.staging.display()))
            .at(&self.destination)?;
        written
    }
}

impl Drop for FolderClaim {
    fn drop(&mut self) {
        if !self.is_finished {
            fs::remove_dir_all(&self.staging).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_made_by_one_holder_and_never_replaced() {
        let root = tempfile::tempdir().unwrap();
        let run = root.path().join("run");
        fs::create_dir_all(root.path().join(".run.partial/left by a kill")).unwrap();
        fs::create_dir(&run).unwrap();
        let claim = FolderClaim::take(&run).unwrap();
        assert!(matches!(FolderClaim::take(&run), Err(Error::Claimed(_))));
        claim.commit(b"{}").unwrap();
        assert!(matches!(FolderClaim::take(&run), Err(Error::Occupied(_))));
        assert!(matches!(FolderClaim::take(&run.join(layout::METADATA)), Err(Error::Occupied(_))));
        drop(FolderClaim::take(&root.path().join("abandoned")).unwrap());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
        assert_eq!(fs::read_dir(&run).unwrap().count(), 1);
    }

    #[test]
    fn a_finished_run_is_kept_if_its_place_was_taken() {
        let root = tempfile::tempdir().unwrap();
        let claim = FolderClaim::take(&root.path().join("run")).unwrap();
        fs::create_dir_all(root.path().join("run/theirs")).unwrap();
        assert!(claim.commit(b"{}").unwrap_err().to_string().contains("is kept in"));
        assert!(
            root.path().join("run/theirs").exists() && root.path().join(".run.partial").exists()
        );
    }
}
