//! Regression suites: a few requests for each defect, kept as files and replayed without a fuzzer.
//!
//! [`harvest`] finds the *sightings* of each defect in runs: the requests that showed it, each with
//! the [`History`] of its run. A *case* is one request, after the *setup* that it needs, and the
//! answer to expect. A [`Suite`] keeps cases, and a [`Replayer`] sends them.

mod case;
mod fields;
mod guess;
mod harvest;
mod history;
mod identity;
mod junit;
mod links;
mod replay;
mod script;
mod sighting;
mod step;
mod suite;
mod values;
mod verdict;
mod wire;
mod words;

pub use case::{Case, Defect, Status};
pub use harvest::{Harvest, Sighted, harvest};
pub use history::History;
pub use identity::free_id;
pub use junit::junit;
pub use replay::{Evidence, Headers, Replay, Replayer, Sent, Unreachable};
pub use sighting::Sighting;
pub use step::Step;
pub use suite::{Added, Suite};
pub use values::{Values, placeholder};
pub use verdict::{Checked, Outcome, Verdict};
