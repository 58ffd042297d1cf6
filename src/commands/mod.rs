//! One module per command, each with its `Args` and a `run`.

pub mod compare;
pub mod completions;
pub mod confirm;
pub mod fuzz;
pub mod list;
pub mod new;
pub mod pack;
pub mod post;
pub mod regress;
pub mod relay;
pub mod report;
pub mod run;
pub mod sentry;
pub mod serve;
pub mod suite;
pub mod target;

use crate::Outcome;

/// Evaluates Web API fuzzers: runs them, counts the defects that they find, and writes the
/// tables and figures for a paper
#[derive(clap::Parser)]
#[command(name = "wafp", version)]
pub enum Command {
    Report(report::Args),
    Compare(compare::Args),
    Post(post::Args),
    Confirm(confirm::Args),
    Pack(pack::Args),
    Run(run::Args),
    Suite(suite::Args),
    Target(target::Args),
    Fuzz(fuzz::Args),
    List(list::Args),
    New(new::Args),
    Sentry(sentry::Args),
    Relay(relay::Args),
    Regress(regress::Args),
    Serve(serve::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Report(args) => report::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Post(args) => post::run(args),
            Self::Confirm(args) => confirm::run(args),
            Self::Pack(args) => pack::run(args),
            Self::Run(args) => run::run(args),
            Self::Suite(args) => suite::run(args),
            Self::Target(args) => target::run(args),
            Self::Fuzz(args) => fuzz::run(args),
            Self::List(args) => list::run(args),
            Self::New(args) => new::run(args),
            Self::Sentry(args) => sentry::run(args),
            Self::Relay(args) => relay::run(args),
            Self::Regress(args) => regress::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
