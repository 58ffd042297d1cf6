//! One module per fuzzer. Each has a `read` that is given the run's `fuzzer/` folder.

mod api_fuzzer;
mod cats;
mod console;
mod fuzz_lightyear;
mod fuzzy_swagger;
mod got_swag;
mod http;
mod raft;
mod reading;
mod restler;
mod schemathesis;
mod swagger_conformance;
mod swagger_fuzzer;
mod tnt_fuzzer;
mod wfc;

use wafp_formats::{Metadata, Reader, Status};

use crate::input::{Problems, RunPath};
pub use reading::{List, Reading};

pub fn read(metadata: &Metadata, folder: &RunPath, problems: &mut Problems) -> Reading {
    let name = metadata.reader.as_deref().unwrap_or(metadata.fuzzer.base());
    let read = match Reader::named(name) {
        Some(Reader::ApiFuzzer) => api_fuzzer::read,
        Some(Reader::Cats) => cats::read,
        Some(Reader::FuzzLightyear) => fuzz_lightyear::read,
        Some(Reader::FuzzySwagger) => fuzzy_swagger::read,
        Some(Reader::GotSwag) => got_swag::read,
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
                Reading::new(Status::Complete, List::NoVerdicts)
            });
        }
    };
    read(folder, problems)
}
