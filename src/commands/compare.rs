use std::path::PathBuf;

use wafp_reports::{ColumnNames, CompareOptions};

use super::report::{MethodArgs, print, read_study};
use crate::{Outcome, folders};

/// Computes the report's statistics from any table of runs, such as FuzzBench's or RESTgym's
#[derive(clap::Parser)]
pub struct Args {
    /// A CSV, gzipped CSV or Parquet file. It has one row for each run, or one for each run and
    /// point in time
    table: PathBuf,
    /// The folder for the result. An earlier comparison in it is replaced, and other files are kept
    out: PathBuf,
    /// A column to compare. You can give several, and the best fuzzer by the first is the baseline
    #[arg(long = "metric", value_name = "COLUMN", required = true)]
    metrics: Vec<String>,
    /// Treat lower values as better. This applies to every metric, unless you name one or more
    #[arg(long, value_name = "COLUMN", num_args = 0..=1, require_equals = true)]
    lower_is_better: Option<Vec<String>>,
    /// A suite's TOML file, from which to take the order and printed names of the fuzzers and
    /// targets, and any groups and ablations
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
    /// The column with the target's name [default: target, benchmark, sut or api]
    #[arg(long, value_name = "COLUMN")]
    target_column: Option<String>,
    /// The column with the fuzzer's name [default: fuzzer or tool]
    #[arg(long, value_name = "COLUMN")]
    fuzzer_column: Option<String>,
    /// The column with the run's id. Repeat the option if the id has several columns [default: run,
    /// run_id, trial_id, trial, iteration or repetition]
    #[arg(long, value_name = "COLUMN")]
    run_column: Vec<String>,
    /// The column with the seconds since the run began [default: time]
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
