//! A zip: its directory lists the files, and any thread can inflate any of them.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use flate2::bufread::DeflateDecoder;
use libdeflater::{Crc, Decompressor};
use rawzip::{
    CompressionMethod, FileReader, RangeReader, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder,
};

use super::index::{Entry, Index};
use super::{Contents, damaged};

/// A file's compressed bytes are read this many at a time.
const BUFFER_BYTES: usize = 64 << 10;

type Handle = ZipArchive<FileReader>;

thread_local! {
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
    /// Keeps the zip that this thread read last open. No other stays open, because a study may
    /// have more zips than a process may have open files.
    static LATEST: RefCell<Option<Arc<Handle>>> = const { RefCell::new(None) };
}

pub struct Zip {
    pub index: Index<Stored>,
    path: PathBuf,
    handle: Mutex<Weak<Handle>>,
}

pub struct Stored {
    /// Also has its sizes.
    place: ZipArchiveEntryWayfinder,
    crc: u32,
    method: Method,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Store,
    Deflate,
    Zstd,
}

impl Zip {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut zip = Self { index: Index::new(path), path: path.into(), handle: Mutex::default() };
        let handle = zip.handle()?;
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let mut records = handle.entries(&mut buffer);
        let (mut count, mut stored_bytes) = (0_u64, 0_u64);
        while let Some(record) = records.next_entry().map_err(damaged)? {
            let file = |method| {
                Entry::File(Stored { place: record.wayfinder(), crc: record.crc32(), method })
            };
            let name = record.file_path();
            let name: &[u8] = name.as_ref();
            let entry = match record.compression_method() {
                _ if matches!(name.last(), Some(b'/' | b'\\')) => Entry::Folder,
                _ if record.mode().is_symlink() => Entry::Link,
                _ if record.flags().is_encrypted() => Entry::Closed("it is encrypted"),
                CompressionMethod::STORE => file(Method::Store),
                CompressionMethod::DEFLATE => file(Method::Deflate),
                CompressionMethod::ZSTD => file(Method::Zstd),
                _ => Entry::Closed("it is compressed with neither deflate nor zstd"),
            };
            zip.index.add(name, record.uncompressed_size_hint(), entry)?;
            count += 1;
            stored_bytes = stored_bytes.saturating_add(record.compressed_size_hint());
        }
        // Some programs let the count wrap around, so only too few entries are a fault.
        if count < handle.entries_hint() {
            return Err(damaged("its directory breaks off"));
        }
        // Entries that share their bytes are how a small zip unpacks to petabytes.
        if stored_bytes > handle.directory_offset() {
            return Err(damaged("its entries claim more bytes than it has"));
        }
        Ok(zip)
    }

    fn handle(&self) -> io::Result<Arc<Handle>> {
        let mut known = self.handle.lock().expect("no holder panics");
        let handle = match known.upgrade() {
            Some(handle) => handle,
            None => {
                let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
                let handle = ZipArchive::from_file(File::open(&self.path)?, &mut buffer);
                Arc::new(handle.map_err(damaged)?)
            }
        };
        *known = Arc::downgrade(&handle);
        LATEST.set(Some(handle.clone()));
        Ok(handle)
    }

    pub fn open_file(&self, path: &Path) -> io::Result<(Contents<'_>, u64)> {
        let stored = self.index.file(path)?;
        let handle = self.handle()?;
        let (start, end) = handle.get_entry(stored.place).map_err(damaged)?.compressed_data_range();
        let size = stored.place.uncompressed_size_hint();
        let compressed = Some(RangeReader::new(Shared(handle), start..end));
        let file = OpenFile { stored, compressed, stream: None, left: size, crc: Crc::new() };
        Ok((Box::new(file), size))
    }
}

struct Shared(Arc<Handle>);

impl ReaderAt for Shared {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.get_ref().read_at(buffer, offset)
    }
}

/// Gives no more than the stated size, and checks the CRC with the last byte.
struct OpenFile<'a> {
    stored: &'a Stored,
    /// The first read takes this.
    compressed: Option<RangeReader<Shared>>,
    stream: Option<Contents<'static>>,
    left: u64,
    crc: Crc,
}

impl Read for OpenFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let length = self.inflate(&mut buffer[..wanted]).map_err(damaged)?;
        self.crc.update(&buffer[..length]);
        self.left -= length as u64;
        match (length, self.left) {
            (0, _) => Err(damaged("the file is shorter than it states")),
            (_, 0) if self.crc.sum() != self.stored.crc => Err(damaged("the checksum is wrong")),
            _ => Ok(length),
        }
    }
}

impl OpenFile<'_> {
    fn inflate(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(mut compressed) = self.compressed.take() {
            // libdeflate is the faster, most of all on small files, but it cannot stream.
            let is_whole = buffer.len() as u64 == self.left;
            let is_small = compressed.remaining() <= self.left + BUFFER_BYTES as u64;
            if self.stored.method == Method::Deflate && is_whole && is_small {
                let mut bytes = vec![0; compressed.remaining() as usize];
                compressed.read_exact(&mut bytes)?;
                let inflated = INFLATER.with_borrow_mut(|it| it.deflate_decompress(&bytes, buffer));
                return inflated.map_err(io::Error::other);
            }
            let compressed = BufReader::with_capacity(BUFFER_BYTES, compressed);
            self.stream = Some(match self.stored.method {
                Method::Store => Box::new(compressed),
                Method::Deflate => Box::new(DeflateDecoder::new(compressed)),
                Method::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
            });
        }
        self.stream.as_mut().map_or(Ok(0), |stream| stream.read(buffer))
    }
}
