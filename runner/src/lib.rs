//! Runs fuzzers against targets with Docker Compose.
//!
//! A [`Catalog`] gives [`Target`]s and [`Fuzzer`]s. A [`Runner`] holds a target up
//! ([`Runner::start_target`]), makes one run ([`Runner::run`]) or makes all those of a [`Suite`].
//!
//! ```text
//! fuzzer --(internal network)--> relay --(loopback)--> target --(its own network)--> sink
//! ```
//!
//! The relay and the sink are part of this process, and listen on their network's gateway.

mod catalog;
mod conditions;
mod docker;
mod error;
mod http;
mod meter;
mod packaged;
mod raft;
mod restgym;
mod run;
mod runner;
mod schema;
mod sink;
mod suite;
mod target;

pub use catalog::{Catalog, Fuzzer, FuzzerOptions, Kind, Target};
pub use conditions::{Budget, Cpus, Label, Limits, Memory, Seconds};
pub use error::Error;
pub use run::{Run, Subject};
pub use runner::{Progress, Runner, Settings};
pub use suite::{Plan, PlannedRun, Shard, Suite, folder_name};
pub use target::{Endpoint, Header, LiveTarget, TargetOptions};
pub use tokio_util::sync::CancellationToken;

/// Random hexadecimal digits, for names that must not collide and keys that must not be guessed.
fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has random numbers");
    hex::encode(random)
}
