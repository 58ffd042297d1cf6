//! One module per fuzzer. Each has a `read` that is given the folder of one round's output.

mod api_fuzzer;
mod cats;
mod console;
mod fuzz_lightyear;
mod fuzzy_swagger;
mod got_swag;
mod http;
mod offat;
mod openapi_fuzzer;
mod raft;
mod reading;
mod restler;
mod rounds;
mod schemathesis;
mod swagger_conformance;
mod swagger_fuzzer;
pub mod times;
mod tnt_fuzzer;
mod wfc;

use wafp_formats::{Metadata, Reader, Status, layout};

use crate::input::{Problems, RunPath};
pub use reading::{Reading, ReportSource};
pub use rounds::is_last_round_cut;

/// Reads every round of the fuzzer. The status of the result is the run's.
pub fn read(metadata: &Metadata, run: &RunPath, problems: &mut Problems) -> Reading {
    let was_restarted = metadata.record.rounds.len() > 1;
    let reading = if was_restarted {
        rounds::read(metadata, run, problems)
    } else {
        read_round(metadata, &run.join(layout::FUZZER_DIR), metadata.record.exit_code, problems)
    };
    // What the runner recorded outranks what a reader infers. But of a fuzzer that exited, the
    // runner knows only that; its output tells whether it crashed.
    let status = match metadata.status {
        // Nothing killed it, so it broke off by itself.
        Some(Status::Complete) if reading.status == Status::Truncated => Status::Crashed,
        None | Some(Status::Complete | Status::Unknown) => reading.status,
        // Restarts spend the budget even of a fuzzer that crashes every time.
        Some(Status::Budget) if was_restarted && reading.status == Status::Crashed => {
            Status::Crashed
        }
        Some(recorded) => recorded,
    };
    reading.ending(status)
}

fn read_round(
    metadata: &Metadata,
    folder: &RunPath,
    exit_code: Option<i32>,
    problems: &mut Problems,
) -> Reading {
    let name = metadata.reader.as_deref().unwrap_or(metadata.fuzzer.base());
    let read = match Reader::named(name) {
        Some(Reader::ApiFuzzer) => api_fuzzer::read,
        Some(Reader::Cats) => cats::read,
        Some(Reader::FuzzLightyear) => fuzz_lightyear::read,
        Some(Reader::FuzzySwagger) => fuzzy_swagger::read,
        Some(Reader::GotSwag) => got_swag::read,
        Some(Reader::Offat) => offat::read,
        Some(Reader::OpenapiFuzzer) => openapi_fuzzer::read,
        Some(Reader::Raft) => raft::read,
        Some(Reader::Restler) => restler::read,
        Some(Reader::Schemathesis | Reader::Schemathesis4) => schemathesis::read,
        Some(Reader::SwaggerConformance) => swagger_conformance::read,
        Some(Reader::SwaggerFuzzer) => swagger_fuzzer::read,
        Some(Reader::TntFuzzer) => tnt_fuzzer::read,
        Some(Reader::Wfc) => wfc::read,
        // Any fuzzer may write the Web Fuzzing Commons report.
        known @ (Some(Reader::None) | None) => {
            return wfc::read_if_present(folder, problems).unwrap_or_else(|| {
                if known.is_none() {
                    let cause = format_args!("there is no reader for the fuzzer `{name}`");
                    problems.add(folder, cause);
                }
                let is_ok = exit_code.is_none_or(|code| metadata.record.is_ok_exit(code));
                let status = if is_ok { Status::Complete } else { Status::Crashed };
                Reading::new(status, ReportSource::NoVerdicts)
            });
        }
    };
    read(folder, problems)
}
