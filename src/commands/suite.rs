use std::collections::HashSet;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use wafp_formats::{Metadata, Status};
use wafp_runner::{Error, Plan, PlannedRun, Shard, Suite};

use crate::running::{
    CatalogArgs, ConditionArgs, DockerArgs, Live, RunHealth, Screen, SentryArgs, announce,
    with_runner,
};
use crate::selection::FilterArgs;
use crate::{Outcome, terminal};

/// Runs every combination of fuzzers and targets many times, under equal conditions
///
/// Runs that are already in the output folder are not made again, so the same command resumes a
/// study that was stopped. Unless the file or an option says otherwise, each run gets 10 minutes,
/// and each container gets 1 core and 4 GiB of memory.
#[derive(clap::Parser)]
pub struct Args {
    /// A TOML file that lists the fuzzers, targets and conditions [default: the whole catalog,
    /// except the pairs that are known not to work]
    file: Option<PathBuf>,
    /// The folder for the runs. Each run gets a folder <fuzzer>-<target>-<iteration> in it
    #[arg(short, long, value_name = "DIR")]
    output_dir: PathBuf,
    /// How many times each combination is run [default: 30]
    #[arg(short = 'n', long = "iterations", value_name = "N")]
    repeats: Option<NonZeroU64>,
    /// The base of the seeds. Iteration I gets the seed N + I [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    #[command(flatten)]
    conditions: ConditionArgs,
    /// How many runs to make at a time
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Split the study into N parts and make only part I, counted from 1. The parts can share one
    /// output folder
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only list the runs that would be made, in order
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    docker: DockerArgs,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    sentry: SentryArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let catalog = args.catalog.load()?;
    let filter = args.filters.filter();
    filter.fuzzers.iter().try_for_each(|name| catalog.fuzzer(name).map(drop))?;
    filter.targets.iter().try_for_each(|name| catalog.target(name).map(drop))?;
    let mut suite = Suite::load(args.file.as_deref(), &catalog)?;
    suite.iterations = args.repeats.map_or(suite.iterations, u64::from);
    suite.seed = args.seed.unwrap_or(suite.seed);
    suite.budget = args.conditions.budget(suite.budget);
    suite.limits = args.conditions.limits(suite.limits);
    suite.label = args.conditions.label.clone();
    let plan = suite.plan(&args.output_dir, &filter, args.shard.unwrap_or_default())?;
    introduce(&plan, args.jobs);
    if args.dry_run {
        plan.to_do.iter().for_each(|planned| terminal::say(planned.folder.display()));
        return Ok(Outcome::Done);
    }

    let mut failures = 0;
    for run in &plan.finished {
        let Metadata { status, record, .. } = &run.metadata;
        let trouble = match record.unstored.keys().next() {
            Some(path) => format!("{path} is not stored whole"),
            None if *status == Some(Status::TargetFailed) => "target_failed".into(),
            None => continue,
        };
        terminal::error(format_args!("{}: {trouble}; delete it to try again", run.path.display()));
        failures += 1;
    }
    let live = Live::default();
    let bar = live.bars.add(terminal::progress_bar(plan.to_do.len(), "runs"));
    let screen = Screen { live: live.clone(), bar: Some(bar.clone()) };
    let mut begun_pairs = HashSet::new();
    // A finished folder needs the runner too, which finds out whether an entry has been edited.
    let ended = with_runner(args.docker.settings(), Some(&screen), async |runner, cancel| {
        let study = runner.run_suite(&plan, args.jobs, cancel, |planned, result| {
            let (folder, counts) = (planned.folder.display(), live.finish(&planned.folder));
            bar.inc(1);
            live.bars.suspend(|| {
                let health = match result {
                    Ok(metadata) => announce(&planned.folder, &metadata, counts),
                    Err(Error::Claimed(_)) => {
                        return terminal::note(format_args!(
                            "{folder}: skipped, because another process is making this run"
                        ));
                    }
                    Err(error) => {
                        terminal::error(format_args!("{folder}: {error}"));
                        RunHealth::Failed
                    }
                };
                failures += usize::from(health == RunHealth::Failed);
                let pair = (planned.fuzzer.name().clone(), planned.target.name().clone());
                if begun_pairs.insert(pair) && health != RunHealth::Good {
                    warn_of_the_rest(&plan, planned);
                }
            });
        });
        Ok(study.await)
    });
    plan.to_do.iter().for_each(|planned| drop(live.finish(&planned.folder)));
    bar.finish_and_clear();
    match ended? {
        Err(Error::Cancelled) => {
            terminal::error("interrupted; the same command makes the remaining runs");
            return Ok(Outcome::DoneInPart);
        }
        other => other?,
    }
    let folders = plan.to_do.iter().map(|planned| &planned.folder);
    failures += args.sentry.download(folders.chain(plan.finished.iter().map(|run| &run.path)));
    Ok(Outcome::with_failures(failures))
}

/// Warns after one bad run, so that the user does not wait hours for more runs like it.
fn warn_of_the_rest(plan: &Plan, first: &PlannedRun) {
    let (fuzzer, target) = (first.fuzzer.name(), first.target.name());
    let is_same = |run: &&PlannedRun| run.fuzzer.name() == fuzzer && run.target.name() == target;
    if let more @ 1.. = plan.to_do.iter().filter(is_same).count() - 1 {
        terminal::note(format_args!(
            "warning: the first run of {fuzzer} on {target} went badly, and the other {more} may \
             too; after Ctrl-C, the same command resumes the suite"
        ));
    }
}

fn introduce(plan: &Plan, jobs: NonZeroUsize) {
    let (budget, limits) = (plan.budget, plan.suite.limits);
    let turns = plan.to_do.len().div_ceil(jobs.get()) as u64;
    let minutes = (turns * budget.seconds.map_or(0, |seconds| u64::from(seconds.0))).div_ceil(60);
    terminal::note(format_args!(
        "{} runs to make, {} finished; budget {budget}, limits {limits}; up to {} h {} min of fuzzing",
        plan.to_do.len(),
        plan.finished.len(),
        minutes / 60,
        minutes % 60
    ));
    let wanted = limits.cpus.map_or(1.0, |cpus| cpus.0) * 2.0 * jobs.get() as f64;
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    if jobs.get() > 1 && wanted > cores as f64 {
        terminal::note(format_args!(
            "warning: {jobs} fuzzers and their targets may want {wanted} cores of {cores}, and then \
             runs slow each other down unequally"
        ));
    }
}
