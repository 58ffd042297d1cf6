use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wafp_dedupe::Rules;
use wafp_formats::{AtPath, Name, RunFolder};
use wafp_reports::{Average, Method, Options, Summary};

use crate::folders::{self, ensure_outside};
use crate::selection::{FilterArgs, ThreadArgs};
use crate::{Outcome, terminal};

/// Writes a paper's tables and figures, the data behind them, and a page to explore it all
#[derive(clap::Parser)]
pub struct Args {
    /// A folder or an archive with raw or processed runs at any depth, or one run
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the report. Only an earlier report's files are replaced
    out: PathBuf,
    #[command(flatten)]
    method: MethodArgs,
    /// Leave out crashed runs, even those that had tested something
    #[arg(long)]
    exclude_crashed: bool,
    /// A defects.toml that merges, splits, names or ignores defects
    #[arg(long, value_name = "FILE")]
    defects: Option<PathBuf>,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

/// The choices in the statistics, which `compare` has too.
#[derive(clap::Args)]
pub(super) struct MethodArgs {
    /// The fuzzer that the others are tested against [default: the best ranked]
    #[arg(long, value_name = "FUZZER")]
    baseline: Option<Name>,
    /// What stands for a fuzzer's runs on a target, in tables and for its rank
    #[arg(long, value_name = "AVERAGE", default_value = "mean")]
    rank_by: RankBy,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RankBy {
    Mean,
    Median,
}

impl MethodArgs {
    pub(super) fn method(self) -> Method {
        let rank_by = match self.rank_by {
            RankBy::Mean => Average::Mean,
            RankBy::Median => Average::Median,
        };
        Method { baseline: self.baseline, rank_by }
    }
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    args.threads.start_pool()?;
    let rules = args.defects.as_deref().map(read_rules).transpose()?.unwrap_or_default();
    let found = args.filters.find_runs(&args.input)?;
    ensure_outside(&args.out, &args.input)?;
    if found.runs.is_empty() {
        found.broken.iter().for_each(|(_, error)| terminal::error(error));
        bail!("{}: no run could be read", args.input.display());
    }

    let _lock = folders::lock(&args.out)?;
    let bar = terminal::progress_bar(found.runs.len(), "runs");
    let read = |run: &RunFolder| {
        bar.inc(1);
        wafp_ingest::open_run(run)
    };
    let options =
        Options { method: args.method.method(), exclude_crashed: args.exclude_crashed, rules };
    let report = wafp_reports::report(&found, &read, &options, &args.out);
    bar.finish_and_clear();
    let report = report?;
    report.unreadable.iter().for_each(terminal::error);
    print(&report.summary);
    Ok(Outcome::with_failures(report.unreadable.len()))
}

pub(super) fn read_rules(path: &Path) -> anyhow::Result<Rules> {
    Rules::parse(&fs::read_to_string(path).at(path)?).with_context(|| path.display().to_string())
}

pub(super) fn print(summary: &Summary) {
    for warning in &summary.warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    let width =
        console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    terminal::say(summary.main_table(width));
    summary.findings.iter().for_each(terminal::say);
    terminal::say(format_args!("The whole report: {}", summary.page.display()));
}
