//! A folder of this machine that a target's containers write into.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use wafp_formats::{AtPath, FileError};

use crate::docker::share;

const MAX_FILE_BYTES: u64 = 128 << 20;
/// A file that has not changed for this long is taken to have no writer left.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct SharedFolder(PathBuf);

impl SharedFolder {
    /// Any user of a container may write into it, and append to each of `files`.
    pub fn create(path: PathBuf, files: &[&str]) -> Result<Self, FileError> {
        fs::create_dir_all(&path).and_then(|()| share(&path, 0o777)).at(&path)?;
        for file in files.iter().map(|name| path.join(name)) {
            fs::write(&file, "").and_then(|()| share(&file, 0o666)).at(&file)?;
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Reads a plain file. A link that a container left would lead to this machine's files.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut options = File::options();
        #[cfg(unix)]
        {
            use rustix::fs::OFlags;
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
            std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags.bits() as i32);
        }
        let file = options.read(true).open(self.0.join(name))?;
        let about = file.metadata()?;
        if !about.is_file() || about.len() > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(io::Error::other(format!("it is not a plain file of up to {limit} MiB")));
        }
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn read_text(&self, name: &str) -> Result<String, String> {
        let bytes = self.read(name).map_err(|error| format!("{name}: {error}"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The visible files whose names have one of `endings`, and when each was last changed.
    pub fn list(&self, endings: &[&str]) -> Vec<(String, SystemTime)> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let files = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_wanted = !name.starts_with('.') && endings.iter().any(|it| name.ends_with(it));
            Some((name, entry.metadata().ok()?.modified().ok()?)).filter(|_| is_wanted)
        });
        files.collect()
    }

    /// Waits until each such file that is being rewritten regularly has been written once more.
    pub async fn wait_for_writers(&self, endings: &[&str]) {
        let asked = SystemTime::now();
        let is_due = |(_, changed): &(String, SystemTime)| {
            *changed < asked && changed.elapsed().is_ok_and(|age| age < SILENCE)
        };
        while self.list(endings).iter().any(is_due) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// Mounts a folder into a service of a Compose overlay. `mode` is `ro` or `rw`.
pub fn mount(service: &mut Value, folder: &Path, inside: &str, mode: &str) {
    let mut volumes = service["volumes"].as_array().cloned().unwrap_or_default();
    volumes.push(json!(format!("{}:{inside}:{mode},z", folder.display())));
    service["volumes"] = volumes.into();
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let folder = SharedFolder::create(root.path().join("shared"), &["plain"]).unwrap();
        std::os::unix::fs::symlink("plain", folder.path().join("link")).unwrap();
        assert_eq!(folder.read("plain").unwrap(), b"");
        assert!(folder.read("link").is_err());
    }
}
