//! Tells the kinds of archive apart.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::tar::{Compression, Tar};
use super::zip::Zip;
use super::{Child, Contents, Kind};

/// The endings that make a file among runs an archive. The last ones cannot be read, but their
/// runs must not go missing without a word.
const ENDINGS: [&str; 12] = [
    ".zip",
    ".tar",
    ".tar.gz",
    ".tgz",
    ".tar.zst",
    ".tar.zstd",
    ".tzst",
    ".tar.xz",
    ".txz",
    ".tar.bz2",
    ".7z",
    ".rar",
];

/// A file's name without its ending, if that is an archive's.
pub fn archive_stem(name: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(stem)
    })
}

pub enum Archive {
    Zip(Zip),
    Tar(Tar),
}

impl Archive {
    /// The first bytes decide, since a download may have any name.
    pub fn open(path: &Path) -> io::Result<Self> {
        // It is read more than once, and opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("an archive must be a regular file"));
        }
        let mut start = Vec::new();
        File::open(path)?.take(512).read_to_end(&mut start)?;
        let compression = match start[..] {
            [b'P', b'K', ..] => return Zip::open(path).map(Self::Zip),
            [0x1f, 0x8b, ..] => Compression::Gzip,
            // The second is a frame to skip, which `pzstd` begins with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
            _ if start.get(257..262) == Some(b"ustar") => Compression::None,
            _ => {
                return Err(io::Error::other(
                    "it is not a folder, a zip, or a tar that is plain or compressed with gzip or \
                     zstd; unpack any other archive first",
                ));
            }
        };
        Tar::open(path, compression).map(Self::Tar)
    }

    pub fn kind(&self, path: &Path) -> io::Result<Kind> {
        match self {
            Self::Zip(zip) => zip.index.kind(path),
            Self::Tar(tar) => tar.index.kind(path),
        }
    }

    pub fn list(&self, folder: &Path) -> io::Result<Vec<Child>> {
        match self {
            Self::Zip(zip) => zip.index.list(folder),
            Self::Tar(tar) => tar.index.list(folder),
        }
    }

    pub fn open_file(&self, path: &Path) -> io::Result<(Contents<'_>, u64)> {
        match self {
            Self::Zip(zip) => zip.open_file(path),
            Self::Tar(tar) => tar.open_file(path),
        }
    }

    pub fn as_tar(&self) -> Option<&Tar> {
        match self {
            Self::Zip(_) => None,
            Self::Tar(tar) => Some(tar),
        }
    }
}
