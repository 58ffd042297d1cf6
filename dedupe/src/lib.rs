//! Which events, log failures and answers are the same defect, and which operation a path belongs
//! to. No I/O.
//!
//! A [`Collector`] reduces each run to its [`Evidence`], in any order and on any thread, and then
//! joins all evidence into [`Findings`]. A *fault* is what one stack says on its own; a *defect*
//! is one or more faults, once every run and the user's [`Rules`] have had their say.

mod answers;
mod collector;
mod fault;
mod findings;
pub mod frames;
mod key;
mod message;
mod operations;
mod pairing;
mod rules;
mod run;
mod sample;
mod service;
mod templates;

pub use collector::{Collector, Evidence};
pub use findings::{Defect, Findings, Occurrence, Refusal, RunFindings, Service, Source};
pub use rules::{Rules, RulesError};
pub use service::distinct;
pub use templates::Templates;
