//! serde_json beside simd-json, on each kind of document that is parsed whole.
//!
//!     cargo bench -p wafp-ingest --bench json -- ARTIFACTS
//!
//! The documents come from ARTIFACTS, a folder of raw runs that are not in archives. Both parsers
//! run on one core, and build the values that wafp uses. It is not among the other benchmarks,
//! because their package is barely optimised, and generic parsers would be too.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use wafp_formats::{Case, Coverage, Filter, LoggedError, RunFolder, Traffic, find_runs, layout};

// That of the commands, since a parser's speed depends on it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 15;
const EVENTS_ON_A_PAGE: usize = 100;

fn main() -> Result<()> {
    let given = env::args().skip(1).find(|argument| argument != "--bench");
    let artifacts = given.ok_or_else(|| std::io::Error::other("name a folder of raw runs"))?;
    let folders = find_runs(Path::new(&artifacts), &Filter::default())?.runs;
    let runs = Vec::from_iter(folders.iter().map(wafp_ingest::read_run));

    println!("{:40} {:>10} {:>10}", "MB a second", "serde_json", "simd-json");
    compare::<Vec<Case>>("fuzzer.json", written(runs.iter().map(|run| &run.cases))?);
    let logged = written(runs.iter().map(|run| &run.log_failures))?;
    compare::<Vec<LoggedError>>("target.json", logged);
    // An `Event` leaves its frames as text, which simd-json cannot do.
    compare::<Value>("sentry.json, as a tree", written(runs.iter().map(|run| &run.events))?);
    compare::<Traffic>("traffic.json", written(runs.iter().flat_map(|run| &run.traffic))?);
    compare::<Coverage>("coverage.json", written([generated_coverage()?].iter())?);
    let schemas = folders.iter().flat_map(|run| fs::read(run.path.join(layout::SCHEMAS[0])));
    compare::<Value>("Schemas, as a tree", schemas.collect());
    // The downloader only finds where each event ends, and stores its bytes.
    compare::<Vec<IgnoredAny>>("Sentry's pages, split into events", pages(&folders)?);
    Ok(())
}

fn written<T: Serialize>(values: impl Iterator<Item = T>) -> Result<Vec<Vec<u8>>> {
    values.map(|value| Ok(serde_json::to_vec(&value)?)).collect()
}

fn pages(runs: &[RunFolder]) -> Result<Vec<Vec<u8>>> {
    let folders = runs.iter().flat_map(|run| fs::read_dir(run.path.join(layout::EVENTS_DIR)));
    let mut events = Vec::new();
    for file in folders.flatten() {
        events.extend(serde_json::from_slice::<Value>(&fs::read(file?.path())?).ok());
    }
    written(events.chunks(EVENTS_ON_A_PAGE))
}

/// A service of 500 files with 200 lines each, of which two in three ran.
fn generated_coverage() -> Result<Option<Coverage>> {
    let mut lcov = String::from("TN:startup\n");
    for file in 0..500 {
        lcov += &format!("SF:shop/module_{file}.py\n");
        lcov.extend((1..=200).map(|line| format!("DA:{line},{}\n", line % 3)));
        lcov += "end_of_record\n";
    }
    let run = tempfile::tempdir()?;
    let metadata = json!({"fuzzer": "any", "target": "shop", "run_id": "1", "duration": 60});
    fs::write(run.path().join(layout::METADATA), metadata.to_string())?;
    fs::write(run.path().join(layout::RAW_COVERAGE), lcov)?;
    Ok(wafp_ingest::read_run(&find_runs(run.path(), &Filter::default())?.runs[0]).coverage)
}

fn compare<T: DeserializeOwned>(name: &str, documents: Vec<Vec<u8>>) {
    let (mut of_serde, mut of_simd) = (Duration::ZERO, Duration::ZERO);
    for document in &documents {
        of_serde += fastest(document, |bytes| {
            let text = str::from_utf8(bytes).expect("UTF-8");
            serde_json::from_str::<T>(text).expect("a valid document")
        });
        of_simd += fastest(document, |bytes| {
            simd_json::serde::from_slice::<T>(bytes).expect("a valid document")
        });
    }
    let megabytes = documents.iter().map(Vec::len).sum::<usize>() as f64 / 1e6;
    let [serde, simd] = [of_serde, of_simd].map(|time| megabytes / time.as_secs_f64());
    println!("{name:40} {serde:10.0} {simd:10.0}");
}

/// simd-json overwrites its input, so each round gets a copy. Making it is not timed.
fn fastest<T>(document: &[u8], mut parse: impl FnMut(&mut [u8]) -> T) -> Duration {
    let round = |_| {
        let mut copy = document.to_vec();
        let start = Instant::now();
        black_box(parse(&mut copy));
        start.elapsed()
    };
    (0..ROUNDS).map(round).min().unwrap_or_default()
}
