//! Keeps two processes from writing one thing at the same time.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::{AtPath, FileError};

const FOLDER_LOCK: &str = ".wafp-lock";

/// The system releases a lock however its process ends, also on a shared file system. Its file is
/// removed when it is dropped.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    /// The sole right to write into `folder`, which is made if it is not there. If another process
    /// has that right, this calls `on_wait` and waits for it.
    pub fn folder(folder: &Path, on_wait: impl FnOnce()) -> Result<Self, FileError> {
        fs::create_dir_all(folder).at(folder)?;
        let path = folder.join(FOLDER_LOCK);
        if let Some(lock) = Self::try_file(&path).map_err(|error| error.cause).at(folder)? {
            return Ok(lock);
        }
        on_wait();
        let wait = |file: &File| file.lock().map_err(TryLockError::Error);
        Self::take(&path, wait).at(folder)
    }

    /// Locks the file `path`, whose folder must exist. None if another process has it.
    pub fn try_file(path: &Path) -> Result<Option<Self>, FileError> {
        match Self::take(path, File::try_lock) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            taken => taken.map(Some).at(path),
        }
    }

    fn take(path: &Path, lock: impl Fn(&File) -> Result<(), TryLockError>) -> io::Result<Self> {
        loop {
            let file = File::options().append(true).create(true).open(path)?;
            lock(&file)?;
            // The last holder may have removed the file since we opened it, and a lock on a
            // removed file keeps nobody out.
            let file = Handle::from_file(file)?;
            match Handle::from_path(path) {
                Ok(there) if there == file => {
                    return Ok(Self { path: path.to_owned(), _file: file });
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays behind does no harm: the next holder takes it over.
        drop(fs::remove_file(&self.path));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn a_folder_has_one_holder_at_a_time_and_keeps_no_trace() {
        let root = tempfile::tempdir().unwrap();
        let (folder, is_held) = (root.path().join("out"), AtomicBool::new(false));
        let take_turns = || {
            for _ in 0..50 {
                let _lock = Lock::folder(&folder, || {}).unwrap();
                assert!(!is_held.swap(true, Ordering::SeqCst));
                assert!(Lock::try_file(&folder.join(FOLDER_LOCK)).unwrap().is_none());
                is_held.store(false, Ordering::SeqCst);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(take_turns))));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
