use std::path::PathBuf;

use wafp_reports::{ColumnNames, CompareOptions};

use super::report::{MethodArgs, print, read_study};
use crate::{Outcome, folders};

/// Gives the report's statistics for any table of runs, such as FuzzBench's or RESTgym's
#[derive(clap::Parser)]
pub struct Args {
    /// CSV, gzipped CSV or Parquet, with a row for each run or for each run and time
    table: PathBuf,
    /// Where to write the result. Only an earlier comparison's files are replaced
    out: PathBuf,
    /// A column to compare. Repeatable; the first chooses the baseline
    #[arg(long = "metric", value_name = "COLUMN", required = true)]
    metrics: Vec<String>,
    /// Rank the lowest first: in every metric, or only in the one named. Repeatable
    #[arg(long, value_name = "COLUMN", num_args = 0..=1, require_equals = true)]
    lower_is_better: Option<Vec<String>>,
    /// A suite's file, which gives the order, printed names, groups and ablations
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
    #[command(flatten)]
    method: MethodArgs,
    #[command(flatten)]
    columns: ColumnArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns")]
struct ColumnArgs {
    /// The target's name [default: target, benchmark, sut or api]
    #[arg(long, value_name = "COLUMN")]
    target_column: Option<String>,
    /// The fuzzer's name [default: fuzzer or tool]
    #[arg(long, value_name = "COLUMN")]
    fuzzer_column: Option<String>,
    /// The run's id. Repeat it for an id of several parts [default: run, run_id, trial_id, trial,
    /// iteration or repetition]
    #[arg(long, value_name = "COLUMN")]
    run_column: Vec<String>,
    /// The seconds into the run [default: time]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// Take each row as a run of its own, whatever its id and time
    #[arg(long, conflicts_with_all = ["run_column", "time_column"])]
    row_per_run: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let lower_is_better = match args.lower_is_better {
        Some(named) if named.is_empty() => args.metrics.clone(),
        named => named.unwrap_or_default(),
    };
    let columns = ColumnNames {
        target: args.columns.target_column,
        fuzzer: args.columns.fuzzer_column,
        run: args.columns.run_column,
        time: args.columns.time_column,
        row_per_run: args.columns.row_per_run,
    };
    let method = args.method.method();
    let study = read_study(args.study.as_deref())?;
    let options = CompareOptions { metrics: args.metrics, lower_is_better, columns, method, study };
    let compared = wafp_reports::compare(&args.table, &options)?;
    let _lock = folders::lock(&args.out)?;
    Ok(print(&compared.write(&args.out)?))
}
