//! Which errors the fuzzer caused, which of them are the same defect, and which operation a path
//! belongs to. No I/O, and no parsing of logs.
//!
//! A [`Collector`] reduces each run to its [`Evidence`], in any order and on any thread, and then
//! joins all evidence into [`Findings`]. A *fault* is what one error says of its place; a *defect*
//! is one or more faults that failed a request, once every run and the user's [`Rules`] have had
//! their say.

mod call;
mod collector;
mod fault;
mod findings;
mod key;
mod languages;
mod message;
mod names;
mod operations;
mod rules;
mod run;
mod sample;
mod service;
mod templates;

pub use collector::Collector;
pub use findings::{
    Change, Counts, Defect, Findings, Occurrence, OtherError, Reason, Refusal, RunFindings,
    Service, Source, Suggestion,
};
pub use rules::{Rules, RulesError, UpstreamState};
pub use run::Evidence;
pub use run::log_shows_failure;
pub use service::counts;
pub use templates::Templates;
