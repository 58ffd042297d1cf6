use std::path::PathBuf;

use anyhow::ensure;
use wafp_formats::{Filter, Name, RunFolder, find_runs_to_read};
use wafp_regress::{Added, Sighted, Suite, harvest};

use super::{name, title};
use crate::commands::report::read_rules;
use crate::folders::ensure_outside;
use crate::{Outcome, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder, which is made if need be
    suite: PathBuf,
    /// A folder or an archive of raw or processed runs, or one run
    #[arg(long, value_name = "ARTIFACTS")]
    from: PathBuf,
    /// Whose defects to keep. A name without a variant selects all its variants
    #[arg(short, long, value_name = "NAME")]
    target: Name,
    /// Only from this fuzzer; repeatable
    #[arg(short, long = "fuzzer", value_name = "NAME")]
    fuzzers: Vec<Name>,
    /// Only from this iteration; repeatable
    #[arg(short, long = "idx", value_name = "N")]
    iterations: Vec<u64>,
    /// Rules that merge, split, name or ignore defects, as for the report
    #[arg(long = "defects", value_name = "FILE")]
    rules: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { suite, from, target, fuzzers, iterations, rules } = args;
    let found =
        find_runs_to_read(&from, &Filter { fuzzers, targets: vec![target.clone()], iterations })?;
    found.broken.iter().for_each(|(_, error)| terminal::error(error));
    ensure!(!found.runs.is_empty(), "{}: no runs of {target} found", from.display());
    ensure_outside(&suite, &from)?;
    let rules = rules.as_deref().map(read_rules).transpose()?.unwrap_or_default();
    let suite = Suite::open_or_create(&suite, &target, Vec::new())?;

    let bar = terminal::progress_bar(found.runs.len(), "runs");
    let read = |run: &RunFolder| {
        bar.inc(1);
        wafp_ingest::open_run(run)
    };
    let harvest = harvest(&found.runs, &read, rules);
    let defects = Vec::from_iter(harvest.defects.iter().map(Sighted::guess));
    bar.finish_and_clear();
    let (mut new, mut known, mut failures) = (0, 0, harvest.unreadable);
    for (defect, added) in defects.iter().zip(suite.add_new(&defects)?) {
        match added {
            Ok(Added::New(path)) => {
                new += 1;
                terminal::say(format_args!("{}: {}", path.display(), title(defect)));
                if let Some(doubt) = &defect.cases[0].doubt {
                    terminal::say(format_args!("  may not reproduce: {doubt}"));
                }
            }
            Ok(Added::Known) => known += 1,
            Ok(Added::Empty) => terminal::note(format_args!(
                "warning: {} is left out, since no request that caused it was recorded",
                name(defect)
            )),
            Err(error) => failures.push(error),
        }
    }
    terminal::say(format_args!("{new} defects added, {known} were there already"));
    failures.iter().for_each(terminal::error);
    Ok(Outcome::with_failures(found.broken.len() + failures.len()))
}
