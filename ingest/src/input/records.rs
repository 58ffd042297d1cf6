//! Reads a file of any size in bounded memory: its records are parsed on all threads, and the
//! results are handed over in the file's order.

use std::cell::Cell;
use std::io::{self, Read};

use memchr::memmem::{Finder, FinderRev};
use rayon::prelude::*;

use super::path::OpenFile;
use super::{MAX_RECORD_BYTES, Problems, RunPath, too_large};

/// One task's share: small enough to stay in a core's cache.
const BLOCK_BYTES: usize = 128 << 10;
/// How much is read at once.
const BATCH_BYTES: usize = 2 << 20;
/// The same for a parser on one thread, which finds them still in its cache.
const SERIAL_BATCH_BYTES: usize = 128 << 10;

thread_local! {
    /// Kept from file to file, since fresh memory costs more than the read that fills it.
    static BUFFERS: Cell<[Vec<u8>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
}

/// What lies between two separators.
#[derive(Clone, Copy)]
pub struct RawRecord<'a> {
    pub bytes: &'a [u8],
    /// False if the file ends without a separator after it.
    pub terminated: bool,
}

/// Like [`scan_records`], for lines. They come without their line end, and blank ones not at all.
pub fn scan_lines<T: Send>(
    file: &RunPath,
    problems: &mut Problems,
    parse: impl Fn(RawRecord) -> Result<Option<T>, String> + Sync,
    take: impl FnMut(T),
) -> bool {
    let parse_line = |line: RawRecord| match line.bytes.trim_ascii_end() {
        [] => Ok(None),
        bytes => parse(RawRecord { bytes, ..line }),
    };
    scan_records(file, b"\n", problems, parse_line, take)
}

/// Gives `take` what `parse` makes of each record. An error costs that record and is a problem.
/// Returns whether the file could be read: to its end, and not as one record past the limit.
pub fn scan_records<T: Send>(
    file: &RunPath,
    separator: &[u8],
    problems: &mut Problems,
    parse: impl Fn(RawRecord) -> Result<Option<T>, String> + Sync,
    mut take: impl FnMut(T),
) -> bool {
    let (mut line, mut has_records, mut has_oversized) = (1, false, false);
    let read = for_each_batch(file, separator, BATCH_BYTES, |batch| match batch {
        Batch::Records(bytes) => {
            has_records |= !bytes.is_empty();
            let blocks = split_blocks(bytes, separator).into_par_iter();
            let parsed: Vec<_> =
                blocks.map(|block| parse_block(block, separator, &parse)).collect();
            for block in parsed {
                for (offset, cause) in block.faults {
                    problems.add(format_args!("{file}, line {}", line + offset), cause);
                }
                line += block.lines;
                block.items.into_iter().for_each(&mut take);
            }
        }
        Batch::Oversized { bytes, first } => {
            if first {
                has_oversized = true;
                problems.add(format_args!("{file}, line {line}"), too_large());
            }
            line += count_lines(bytes);
        }
    });
    problems.check(file, read).is_some() && (has_records || !has_oversized)
}

struct ParsedBlock<T> {
    items: Vec<T>,
    /// Each damaged record's line within the block, and the cause.
    faults: Vec<(usize, String)>,
    lines: usize,
}

fn parse_block<T>(
    mut rest: &[u8],
    separator: &[u8],
    parse: impl Fn(RawRecord) -> Result<Option<T>, String>,
) -> ParsedBlock<T> {
    let finder = Finder::new(separator);
    let mut block = ParsedBlock { items: Vec::new(), faults: Vec::new(), lines: 0 };
    while !rest.is_empty() {
        let length = finder.find(rest);
        let bytes = &rest[..length.unwrap_or(rest.len())];
        match parse(RawRecord { bytes, terminated: length.is_some() }) {
            Ok(item) => block.items.extend(item),
            Err(cause) => block.faults.push((block.lines, cause)),
        }
        let (done, next) = rest.split_at(rest.len().min(bytes.len() + separator.len()));
        block.lines += if separator == b"\n" { 1 } else { count_lines(done) };
        rest = next;
    }
    block
}

/// Gives `take` many whole lines at a time, on one thread, for a parser that carries state.
pub fn scan_in_order(file: &RunPath, problems: &mut Problems, mut take: impl FnMut(&[u8])) {
    let read = for_each_batch(file, b"\n", SERIAL_BATCH_BYTES, |batch| match batch {
        Batch::Records(bytes) => take(bytes),
        Batch::Oversized { first: true, .. } => {
            problems.add(file, format_args!("a line is {}", too_large()));
            take(b"\n");
        }
        Batch::Oversized { .. } => {}
    });
    problems.check(file, read);
}

enum Batch<'a> {
    Records(&'a [u8]),
    /// A piece of a record that is past the limit.
    Oversized {
        bytes: &'a [u8],
        first: bool,
    },
}

/// The part of a file that is still to be read.
struct Remainder<'a> {
    file: OpenFile<'a>,
    left: u64,
    batch_bytes: usize,
}

impl Remainder<'_> {
    /// Reads a batch into `buffer` after its first `kept` bytes, and returns how much it holds.
    fn fill(&mut self, buffer: &mut Vec<u8>, kept: usize) -> io::Result<usize> {
        let fresh = self.left.min(self.batch_bytes as u64) as usize;
        buffer.resize(buffer.len().max(kept + fresh), 0);
        self.left -= fresh as u64;
        self.file.read_exact(&mut buffer[kept..kept + fresh]).map(|()| kept + fresh)
    }
}

/// While one batch is visited, another thread reads the next.
fn for_each_batch(
    path: &RunPath,
    separator: &[u8],
    batch_bytes: usize,
    mut visit: impl FnMut(Batch),
) -> io::Result<()> {
    let (file, size) = path.open()?;
    // A zip's file is unpacked faster if it is read whole.
    let batch_bytes = if size <= BATCH_BYTES as u64 { BATCH_BYTES } else { batch_bytes };
    let mut unread = Remainder { file, left: size, batch_bytes };
    let [mut buffer, mut next] = BUFFERS.take();
    let (mut kept, mut filled, mut skipping) = (0_usize, unread.fill(&mut buffer, 0)?, false);
    while filled > kept {
        // What was carried over holds no whole separator, so it is not searched again.
        let unsearched = kept.saturating_sub(separator.len() - 1);
        let (bytes, mut start) = (&buffer[..filled], 0);
        let end_of = |at: usize| unsearched + at + separator.len();
        let first_end = Finder::new(separator).find(&bytes[unsearched..]).map(end_of);
        if skipping || first_end.unwrap_or(filled) > MAX_RECORD_BYTES {
            start = first_end.unwrap_or(filled.saturating_sub(separator.len() - 1));
            visit(Batch::Oversized { bytes: &bytes[..start], first: !skipping });
            skipping = first_end.is_none();
        }
        if unread.left == 0 {
            visit(Batch::Records(if skipping { &[] } else { &bytes[start..] }));
            break;
        }
        let last_end = FinderRev::new(separator).rfind(&bytes[unsearched..]).map(end_of);
        let end = last_end.unwrap_or(start);
        kept = filled - end;
        if start == end {
            if end > 0 {
                buffer.copy_within(end..filled, 0);
            }
            filled = unread.fill(&mut buffer, kept)?;
            continue;
        }
        next.resize(next.len().max(kept), 0);
        next[..kept].copy_from_slice(&bytes[end..]);
        let mut read = Ok(0);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| read = unread.fill(&mut next, kept));
            visit(Batch::Records(&bytes[start..end]));
        });
        filled = read?;
        // A buffer that has grown for a long record is used again, so that only one ever does.
        if buffer.len() > 4 * BATCH_BYTES {
            buffer[..filled].copy_from_slice(&next[..filled]);
        } else {
            std::mem::swap(&mut buffer, &mut next);
        }
    }
    if buffer.len().max(next.len()) <= 4 * BATCH_BYTES {
        BUFFERS.set([buffer, next]);
    }
    Ok(())
}

fn split_blocks<'a>(mut bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let (finder, mut blocks) = (Finder::new(separator), Vec::new());
    while !bytes.is_empty() {
        let found = bytes.get(BLOCK_BYTES..).and_then(|rest| finder.find(rest));
        let end = found.map_or(bytes.len(), |at| BLOCK_BYTES + at + separator.len());
        blocks.push(&bytes[..end]);
        bytes = &bytes[end..];
    }
    blocks
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, SeekFrom, Write};

    use proptest::prelude::*;

    use super::*;

    fn lengths(folder: &tempfile::TempDir, separator: &[u8]) -> (Vec<usize>, Vec<String>) {
        let (mut problems, mut lengths) = (Problems::default(), Vec::new());
        let parse = |record: RawRecord| match record.bytes {
            b"bad" => Err("damaged".into()),
            bytes => Ok(Some(bytes.len())),
        };
        let files = wafp_formats::Files::DISK;
        let file = RunPath::new(&files, folder.path()).join("log");
        assert!(scan_records(&file, separator, &mut problems, parse, |n| lengths.push(n)));
        (lengths, problems.into_sentences())
    }

    proptest! {
        #![proptest_config(crate::seeded(3))]

        #[test]
        fn records_of_any_length_arrive_whole_and_in_order(
            mut wanted in prop::collection::vec(4..300_usize << 10, 60),
            longer_than_a_batch in BATCH_BYTES..5 * BATCH_BYTES,
        ) {
            wanted[30] = longer_than_a_batch;
            let folder = tempfile::tempdir().unwrap();
            let records: Vec<_> = wanted.iter().map(|length| "x".repeat(*length)).collect();
            for separator in ["\n", "\nnext: "] {
                let text = [records.join(separator), "bad".into()].join(separator);
                std::fs::write(folder.path().join("log"), text).unwrap();
                let problems = vec!["log, line 61: damaged".to_owned()];
                prop_assert_eq!(lengths(&folder, separator.as_bytes()), (wanted.clone(), problems));
            }
        }
    }

    #[test]
    fn a_record_past_the_limit_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = std::fs::File::create(folder.path().join("log")).unwrap();
        file.write_all(b"first\n").unwrap();
        file.seek(SeekFrom::Current((MAX_RECORD_BYTES + 2 * BATCH_BYTES) as i64)).unwrap();
        file.write_all(b"\nlast\nbad").unwrap();
        let problems = vec![format!("log, line 2: {}", too_large()), "log, line 4: damaged".into()];
        assert_eq!(lengths(&folder, b"\n"), (vec![5, 4], problems));
    }
}
