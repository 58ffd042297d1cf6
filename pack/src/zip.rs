//! The zip, while it is written under a hidden name.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use flate2::write::DeflateEncoder;
use flate2::{Compression, CrcWriter};
use rawzip::path::EntryPath;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};
use tempfile::NamedTempFile;
use wafp_formats::{AtPath, FileError};

use crate::contents::Item;

/// The date of every entry, 1 January 2000, since the runs state their own times.
const DATE: i64 = 946_684_800;

type Writer = ZipArchiveWriter<BufWriter<NamedTempFile>>;

/// The temporary file, which is deleted if this is dropped.
pub struct Zip {
    writer: Mutex<Writer>,
    destination: PathBuf,
}

impl Zip {
    pub fn beside(destination: &Path) -> Result<Self, FileError> {
        let folder = destination.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder).at(folder)?;
        let mut file = tempfile::Builder::new();
        file.prefix(".wafp-pack-").suffix(".partial").permissions(Permissions::from_mode(0o666));
        let file = BufWriter::with_capacity(256 << 10, file.tempfile_in(folder).at(destination)?);
        Ok(Self { writer: ZipArchiveWriter::new(file).into(), destination: destination.into() })
    }

    pub fn add_text(&self, name: &str, text: &str) -> Result<(), FileError> {
        self.add_file(name, 0o644, |out| out.write_all(text.as_bytes()).at(name))
    }

    /// `fill` writes the item's contents.
    pub fn add(
        &self,
        item: &Item,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        if item.is_folder {
            let (name, mut writer) = (format!("{}/", item.name), self.writer());
            let folder = writer.new_dir(entry_path(&name)).unix_permissions(0o40755);
            let folder = folder.last_modified(UtcDateTime::from_unix(DATE));
            return folder.create().map(drop).at(&self.destination);
        }
        // An entry's scripts must stay executable.
        let is_executable = item.files.is_on_disk()
            && item.path.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
        self.add_file(&item.name, if is_executable { 0o755 } else { 0o644 }, fill)
    }

    /// The file is compressed in memory first, so that threads wait for each other only to copy.
    fn add_file(
        &self,
        name: &str,
        permissions: u32,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let encoder = CrcWriter::new(DeflateEncoder::new(Vec::new(), Compression::default()));
        let mut out = BufWriter::with_capacity(64 << 10, encoder);
        fill(&mut out)?;
        let write = || -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
            let encoder = out.into_inner().map_err(io::IntoInnerError::into_error)?;
            let (crc, mut encoder) = (encoder.crc().sum(), encoder.into_inner());
            encoder.try_finish()?;
            let mut writer = self.writer();
            let entry = writer
                .new_file(entry_path(name))
                .compression_method(CompressionMethod::DEFLATE)
                .last_modified(UtcDateTime::from_unix(DATE))
                .unix_permissions(0o100_000 | permissions);
            let (mut entry, _) = entry.start()?;
            entry.write_all(encoder.get_ref())?;
            entry.finish(DataDescriptorOutput::new(crc, encoder.total_in()))?;
            Ok(())
        };
        write().at(&self.destination)
    }

    pub fn finish(self) -> Result<NamedTempFile, FileError> {
        let writer = self.writer.into_inner().expect("no holder panics");
        let file = writer.finish().at(&self.destination)?.into_inner();
        let file = file.map_err(io::IntoInnerError::into_error).at(&self.destination)?;
        file.as_file().sync_all().at(&self.destination)?;
        Ok(file)
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().expect("no holder panics")
    }
}

/// Older runs have a colon in their names, which rawzip would take for a drive's.
fn entry_path(name: &str) -> EntryPath<'_> {
    if name.contains(':') { EntryPath::verbatim(name.as_bytes()) } else { name.into() }
}
