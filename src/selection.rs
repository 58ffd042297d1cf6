//! The options that commands share for choosing runs and threads.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::ensure;
use wafp_formats::{Filter, Found, Name, find_runs_to_read};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (repeatable)")]
pub struct FilterArgs {
    /// Use only this fuzzer. A name without a variant selects all its variants
    #[arg(short, long = "fuzzer", value_name = "NAME")]
    fuzzers: Vec<Name>,
    /// Use only this target. A name without a variant selects all its variants
    #[arg(short, long = "target", value_name = "NAME")]
    targets: Vec<Name>,
    /// Use only this iteration, which is the number at the end of a run's name
    #[arg(short, long = "idx", value_name = "N")]
    iterations: Vec<u64>,
}

impl FilterArgs {
    pub fn filter(self) -> Filter {
        Filter { fuzzers: self.fuzzers, targets: self.targets, iterations: self.iterations }
    }

    /// The selected runs under `root`, a folder or an archive. Finding none is an error.
    pub fn find_runs(self, root: &Path) -> anyhow::Result<Found> {
        let found = find_runs_to_read(root, &self.filter())?;
        ensure!(
            !found.runs.is_empty() || !found.broken.is_empty(),
            "{}: no runs found (a run is a folder with a metadata.json; filters match whole names)",
            root.display()
        );
        Ok(found)
    }
}

#[derive(clap::Args)]
pub struct ThreadArgs {
    /// How many threads to use [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl ThreadArgs {
    pub fn start_pool(&self) -> anyhow::Result<()> {
        let threads = self.jobs.map_or(0, NonZeroUsize::get);
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?)
    }
}
