//! Files that were made from others, and are never written to disk.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::Contents;
use super::index::{Entry, Index};

/// It is kept compressed, since an hour's log can have gigabytes.
pub struct MemoryFile {
    compressed: Vec<u8>,
    size: u64,
}

impl MemoryFile {
    pub fn new(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        let counter = Counter { encoder: zstd::Encoder::new(Vec::new(), 1)?, size: 0 };
        let mut writer = BufWriter::with_capacity(64 << 10, counter);
        fill(&mut writer)?;
        let Counter { encoder, size } = writer.into_inner().map_err(|it| it.into_error())?;
        Ok(Self { compressed: encoder.finish()?, size })
    }
}

struct Counter {
    encoder: zstd::Encoder<'static, Vec<u8>>,
    size: u64,
}

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.encoder.write(bytes).inspect(|length| self.size += *length as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Memory {
    pub index: Index<MemoryFile>,
}

impl Memory {
    pub fn new(root: &Path, files: Vec<(String, MemoryFile)>) -> Self {
        let mut index = Index::new(root);
        for (name, file) in files {
            index.insert(&name, Entry::File(file));
        }
        Self { index }
    }

    pub fn open(&self, path: &Path) -> io::Result<(Contents<'_>, u64)> {
        let file = self.index.file(path)?;
        Ok((Box::new(zstd::Decoder::with_buffer(&file.compressed[..])?), file.size))
    }
}
