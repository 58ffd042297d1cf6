//! Regression suites: a few requests for each defect, kept as files and replayed without a fuzzer.
//!
//! [`harvest`] turns runs into [`Defect`]s, a [`Suite`] keeps them, and a [`Replayer`] sends their
//! *cases*. A case is one request, after the *setup* that it needs, and the answer to expect.

mod access_log;
mod case;
mod harvest;
mod history;
mod identity;
mod ids;
mod index;
mod junit;
mod replay;
mod setup;
mod sighting;
mod suite;
mod verdict;
mod wire;

pub use case::{Case, Defect, Status, Step};
pub use harvest::{Harvest, harvest};
pub use identity::free_id;
pub use junit::junit;
pub use replay::{Replay, Replayer, Sent, Unreachable};
pub use suite::{Added, Suite};
pub use verdict::{Checked, Outcome, Verdict};
