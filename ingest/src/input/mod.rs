//! What all readers share: a run's files, their records, and a list of what was wrong with them.

pub mod json;
mod path;
mod problems;
mod records;

pub use path::RunPath;
pub use problems::Problems;
pub use records::{RawRecord, scan_in_order, scan_lines, scan_records};

/// The largest record: a line of a log, or a file that is read whole.
const MAX_RECORD_BYTES: usize = 128 << 20;

fn too_large() -> String {
    format!("larger than the limit of {} MiB for one record", MAX_RECORD_BYTES >> 20)
}
