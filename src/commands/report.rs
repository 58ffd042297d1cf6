use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wafp_dedupe::Rules;
use wafp_formats::{AtPath, Name, RunFolder, StudyFile, layout};
use wafp_reports::{Average, Method, Options, Spread, Summary};

use crate::folders::{self, ensure_outside};
use crate::selection::{FilterArgs, ThreadArgs};
use crate::{Outcome, terminal};

/// Writes a paper's tables and figures, the data behind them, and a page to explore it all
#[derive(clap::Parser)]
pub struct Args {
    /// One raw or processed run, or a folder or an archive that holds such runs at any depth
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The folder for the report. An earlier report in it is replaced, and other files are kept
    out: PathBuf,
    /// A suite's TOML file, from which to take the order and printed names of the fuzzers and
    /// targets, and any groups and ablations [default: the study.toml in IN]
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
    #[command(flatten)]
    method: MethodArgs,
    /// Leave out crashed runs, even those that had tested something
    #[arg(long)]
    exclude_crashed: bool,
    /// A defects.toml that merges, splits, names or ignores defects
    #[arg(long, value_name = "FILE")]
    defects: Option<PathBuf>,
    /// Write a bug report in Markdown for every defect, not only for those that `wafp confirm` has tried
    #[arg(long)]
    bug_reports: bool,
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
    /// How to average a fuzzer's runs on a target, both in the tables and for its rank
    #[arg(long, value_name = "AVERAGE", default_value = "mean")]
    rank_by: RankBy,
    /// Show this measure of spread beside each average, in place of the rank
    #[arg(long, value_name = "KIND")]
    spread: Option<SpreadKind>,
    /// For CI: print a verdict in Markdown, and exit with 1 if another fuzzer is significantly
    /// worse than the baseline by this metric on some target, or if there are too few runs to tell.
    /// You can give several metrics
    #[arg(long, value_name = "METRIC", requires = "baseline")]
    fail_if_worse: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SpreadKind {
    /// The standard deviation
    Sd,
    /// The 95% confidence interval of the mean
    Interval,
    /// The first and third quartile
    Quartiles,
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
        let spread = self.spread.map(|kind| match kind {
            SpreadKind::Sd => Spread::Deviation,
            SpreadKind::Interval => Spread::Interval,
            SpreadKind::Quartiles => Spread::Quartiles,
        });
        Method { baseline: self.baseline, rank_by, spread, fail_if_worse: self.fail_if_worse }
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

    let study = match found.read_beside(layout::STUDY).filter(|_| args.study.is_none()) {
        Some(left_by_suite) => {
            let (path, text) = left_by_suite?;
            parse_study(&text).with_context(|| path.display().to_string())?
        }
        None => read_study(args.study.as_deref())?,
    };

    let _lock = folders::lock(&args.out)?;
    let bar = terminal::progress_bar(found.runs.len(), "runs");
    let read = |run: &RunFolder| {
        bar.inc(1);
        wafp_ingest::open_run(run)
    };
    let options = Options {
        method: args.method.method(),
        exclude_crashed: args.exclude_crashed,
        rules,
        study,
        all_bug_reports: args.bug_reports,
        reproductions: super::confirm::reproductions(&found)?,
    };
    let report = wafp_reports::report(&found, &read, &options, &args.out);
    bar.finish_and_clear();
    let report = report?;
    report.unreadable.iter().for_each(terminal::error);
    let outcome = print(&report.summary);
    Ok(if report.unreadable.is_empty() { outcome } else { Outcome::DoneInPart })
}

pub(super) fn read_rules(path: &Path) -> anyhow::Result<Rules> {
    Rules::parse(&fs::read_to_string(path).at(path)?).with_context(|| path.display().to_string())
}

pub(super) fn read_study(path: Option<&Path>) -> anyhow::Result<StudyFile> {
    let Some(path) = path else { return Ok(StudyFile::default()) };
    parse_study(&fs::read_to_string(path).at(path)?).with_context(|| path.display().to_string())
}

fn parse_study(text: &str) -> anyhow::Result<StudyFile> {
    let file: StudyFile = toml::from_str(wafp_formats::without_bom(text))?;
    file.check()?;
    Ok(file)
}

/// A verdict is all that goes to stdout if there is one, so that it can be sent on as it is.
pub(super) fn print(summary: &Summary) -> Outcome {
    for warning in &summary.warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    if let Some(verdict) = &summary.verdict {
        terminal::say(verdict.markdown.trim_end());
        terminal::note(format_args!("The whole report: {}", summary.page.display()));
        return Outcome::with_failures(usize::from(!verdict.has_passed));
    }
    let width =
        console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    terminal::say(summary.main_table(width));
    summary.findings.iter().for_each(terminal::say);
    terminal::say(format_args!("The whole report: {}", summary.page.display()));
    Outcome::Done
}
