//! Matches the relay's record to the run's schema, which measures any fuzzer in the same way.

mod operations;
mod outline;
mod record;
mod schema;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use wafp_formats::{Metadata, Traffic, layout, unix_seconds};
use xxhash_rust::xxh3::xxh3_128;

use crate::fuzzers::Reading;
use crate::input::{Problems, RunPath};
use operations::SchemaOperations;
use record::Relayed;

/// Returns nothing if the run has neither a schema nor a record.
///
/// The record outranks the tool's own count of requests, and the schema gives concrete paths their
/// templates. If nothing else tells when the run started, its first request does.
pub fn read(
    run: &RunPath,
    metadata: &mut Metadata,
    reading: &mut Reading,
    crash_times: &[f64],
    problems: &mut Problems,
) -> Option<Traffic> {
    let schema_file = layout::SCHEMAS.into_iter().map(|name| run.join(name)).find(RunPath::exists);
    let record_file = Some(run.join(layout::RECORDED_TRAFFIC)).filter(RunPath::exists);
    if schema_file.is_none() && record_file.is_none() {
        return None;
    }
    let operations =
        schema_file.and_then(|file| operations_in(&file, problems)).unwrap_or_default();
    reading.name_operations(|id| operations.of_id(id));
    let cases = reading.cases.iter_mut().map(|case| (&case.method, &mut case.path));
    let reports = reading.reports.iter_mut().map(|report| (&report.method, &mut report.path));
    for (method, path) in cases.chain(reports) {
        if let Some(path) = path {
            operations.make_template(method.as_deref().unwrap_or_default(), path);
        }
    }

    let read_record = |file| Relayed::read(&file, &operations, crash_times, problems);
    let Some(record) = record_file.and_then(read_record) else {
        return Some(Traffic { operations: operations.list(), recorded: None });
    };
    if reading.started.is_none() {
        metadata.started_at = metadata.started_at.or(record.first_time());
    }
    let start = metadata.started_at.map(unix_seconds).or(reading.started).unwrap_or_default();
    let mut operations = operations.list();
    let recorded = record.tally(start, &mut operations);
    reading.requests = Some(recorded.requests());
    Some(Traffic { operations, recorded: Some(recorded) })
}

/// All runs of a target have the same schema, so a flawless one is parsed only once.
fn operations_in(file: &RunPath, problems: &mut Problems) -> Option<Arc<SchemaOperations>> {
    const MAX_REMEMBERED: usize = 64;
    static BY_HASH: Mutex<BTreeMap<u128, Arc<SchemaOperations>>> = Mutex::new(BTreeMap::new());
    let remembered = || BY_HASH.lock().expect("no holder panics");

    let bytes = problems.check(file, file.read())?;
    let hash = xxh3_128(&bytes);
    if let Some(operations) = remembered().get(&hash) {
        return Some(operations.clone());
    }
    let earlier_problems = problems.count();
    let operations = Arc::new(SchemaOperations::new(schema::parse(file, &bytes, problems)?));
    if problems.count() == earlier_problems {
        let mut remembered = remembered();
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(hash, operations.clone());
    }
    Some(operations)
}
