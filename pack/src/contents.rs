//! Which files go into a pack, and under which names.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use wafp_formats::{AtPath, FileError, Files, Kind, RunFolder, layout};

/// A longer line is refused, since cutting it could hide a secret.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// What is compressed can be neither masked nor searched.
const COMPRESSED: [&str; 10] = ["7z", "bz2", "gz", "jar", "rar", "tgz", "whl", "xz", "zip", "zst"];

#[derive(Default)]
pub struct Contents {
    pub items: Vec<Item>,
    pub left_out: Vec<FileError>,
}

/// A file, or an empty folder.
pub struct Item {
    pub files: Files,
    pub path: PathBuf,
    /// In the pack.
    pub name: String,
    pub is_folder: bool,
    /// Whether it is part of a run, and not of the study's file or its entries.
    pub is_of_run: bool,
}

impl Contents {
    pub fn of_run(run: &RunFolder) -> Result<Self, FileError> {
        let run = wafp_ingest::in_own_layout(run);
        let name = Vec::from_iter(run.name.iter().map(|part| part.to_string_lossy())).join("/");
        let mut contents = Self::default();
        contents.add(&run.files, &run.path, name, Kind::Folder, true)?;
        Ok(contents)
    }

    pub fn add_if_present(
        &mut self,
        files: &Files,
        path: &Path,
        name: &str,
    ) -> Result<(), FileError> {
        if !files.exists(path) {
            return Ok(());
        }
        let kind = if files.is_dir(path) { Kind::Folder } else { Kind::File };
        self.add(files, path, name.into(), kind, false)
    }

    pub fn add_file(&mut self, path: &Path, name: &str) {
        let (files, path, name) = (Files::DISK, path.into(), name.into());
        self.items.push(Item { files, path, name, is_folder: false, is_of_run: false });
    }

    fn add(
        &mut self,
        files: &Files,
        path: &Path,
        name: String,
        kind: Kind,
        is_of_run: bool,
    ) -> Result<(), FileError> {
        let ending = path.extension().unwrap_or_default();
        let is_compressed = COMPRESSED.iter().any(|known| ending.eq_ignore_ascii_case(known));
        let reason = match kind {
            // A fuzzer can leave a link to any file of this machine.
            Kind::Link => Some("it is a link"),
            Kind::File if is_compressed => Some("it is compressed, so it cannot be masked"),
            Kind::File if files.is_on_disk() && !path.is_file() => Some("it is no regular file"),
            _ => None,
        };
        if let Some(reason) = reason {
            self.left_out.push(FileError::new(path, reason));
            return Ok(());
        }
        let is_folder = kind == Kind::Folder;
        let mut children = if is_folder { files.list(path).at(path)? } else { Vec::new() };
        // No reader looks at a run's hidden files, but an entry may need its own.
        children.retain(|child| match child.name.as_encoded_bytes() {
            [b'.', rest @ ..] => !is_of_run && rest != b"git",
            _ => true,
        });
        let before = self.items.len();
        for child in children {
            let name = format!("{name}/{}", child.name.display());
            self.add(files, &path.join(&child.name), name, child.kind, is_of_run)?;
        }
        if self.items.len() == before {
            self.items.push(Item {
                files: files.clone(),
                path: path.into(),
                name,
                is_folder,
                is_of_run,
            });
        }
        Ok(())
    }
}

impl Item {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Whether `wafp confirm` wrote it, and so has masked it already.
    pub fn is_of_suite(&self) -> bool {
        !self.is_of_run && self.name.split('/').next() == Some(layout::CONFIRMED)
    }

    pub fn ending(&self) -> &str {
        self.file_name().rsplit('.').next().unwrap_or_default()
    }

    /// Gives `take` each line with its end. Text in UTF-16 comes as UTF-8, or nothing in it would
    /// be found.
    pub fn for_each_line(
        &self,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), FileError> {
        let mut read = || {
            let mut file = BufReader::with_capacity(64 << 10, self.files.open(&self.path)?.0);
            if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = file.fill_buf()? {
                let bytes = self.files.read(&self.path)?;
                let text = encoding_rs::UTF_16LE.decode(&bytes).0;
                return text.split_inclusive('\n').try_for_each(|line| take(line.as_bytes()));
            }
            let mut line = Vec::new();
            while file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
                if line.len() as u64 == MAX_LINE_BYTES {
                    let limit = MAX_LINE_BYTES >> 20;
                    return Err(io::Error::other(format!("a line is longer than {limit} MiB")));
                }
                take(&line)?;
                line.clear();
            }
            Ok(())
        };
        if self.is_folder { Ok(()) } else { read().at(&self.path) }
    }
}
