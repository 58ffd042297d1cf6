use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::ensure;
use wafp_formats::{AtPath, FileError, Lock};

use crate::terminal;

/// Inputs are never changed, so a command may not write into the folder that it reads.
pub fn ensure_outside(out: &Path, input: &Path) -> anyhow::Result<()> {
    ensure!(
        !resolve(out).at(out)?.starts_with(resolve(input).at(input)?),
        "{} is, or lies inside, the input {}; choose another folder",
        out.display(),
        input.display()
    );
    Ok(())
}

/// Makes the output folder, and keeps other commands out of it for as long as the lock lives.
pub fn lock(out: &Path) -> Result<Lock, FileError> {
    Lock::folder(out, || {
        terminal::note(format_args!(
            "waiting for another wafp that is writing to {}",
            out.display()
        ));
    })
}

/// Where a path leads, links followed, even if it does not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
