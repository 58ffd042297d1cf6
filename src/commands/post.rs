use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::ensure;
use wafp_formats::{
    AtPath, FileError, Found, Kind, ProcessedRun, RunFolder, Stage, Status, atomic, layout,
    read_each,
};

use crate::folders::{ensure_outside, lock};
use crate::selection::{FilterArgs, ThreadArgs};
use crate::{Outcome, terminal};

/// Turns raw runs into processed runs, which have the same files for every fuzzer and target
#[derive(clap::Parser)]
#[command(version)]
pub struct Args {
    /// One raw run, or a folder or an archive that holds such runs at any depth
    artifacts: PathBuf,
    /// The folder for the processed runs
    out: PathBuf,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let start = Instant::now();
    args.threads.start_pool()?;
    let found = args.filters.find_runs(&args.artifacts)?;
    ensure_outside(&args.out, &args.artifacts)?;
    ensure!(
        found.runs.is_empty() || found.runs.iter().any(|run| run.stage == Stage::Raw),
        "{}: these runs are processed already; `wafp report` reads them as they are",
        args.artifacts.display()
    );
    let _lock = lock(&args.out)?;

    let bar = terminal::progress_bar(found.runs.len(), "runs");
    let process_one = |run: &RunFolder| {
        let result = process(run, &args.out.join(&run.name));
        bar.inc(1);
        result
    };
    let results = read_each(&found.runs, |run| run, process_one);
    bar.finish_and_clear();

    let mut summary = Summary::default();
    for (run, result) in found.runs.iter().zip(results) {
        match result {
            Ok((status, problems)) => summary.add(run, status, &problems),
            Err(error) => summary.fail(&error, &args.out.join(&run.name)),
        }
    }
    for (name, error) in &found.broken {
        summary.fail(error, &args.out.join(name));
    }
    let copies =
        [layout::STUDY, layout::CONFIRMED].map(|name| copy(&found, name.as_ref(), &args.out));
    let not_copied = copies.into_iter().filter_map(Result::err).map(terminal::error).count();
    summary.print(&args.out, start);
    let unreadable = summary.statuses.get(&Status::Unreadable).copied().unwrap_or(0);
    Ok(Outcome::with_failures(summary.not_written + unreadable + not_copied))
}

fn process(run: &RunFolder, destination: &Path) -> Result<(Status, Vec<String>), FileError> {
    if run.stage == Stage::Processed {
        return Err(FileError::new(&run.path, "this run is processed already"));
    }
    let processed = wafp_ingest::read_run(run);
    processed.write(destination)?;
    Ok((processed.metadata.status(), processed.metadata.problems))
}

/// Copies a file or folder that lies beside the runs, so that the report of the processed runs is
/// the same. A file that OUT already has is kept, since it may have been edited there.
fn copy(found: &Found, name: &Path, out: &Path) -> Result<(), FileError> {
    let (from, to) = (found.root.join(name), out.join(name));
    match found.files.kind(&from) {
        Ok(Kind::Folder) => {
            fs::create_dir_all(&to).at(&to)?;
            let mut children = found.files.list(&from).at(&from)?;
            children.retain(|child| !child.name.as_encoded_bytes().starts_with(b"."));
            children.iter().try_for_each(|child| copy(found, &name.join(&child.name), out))
        }
        Ok(Kind::File) => {
            let bytes = found.files.read(&from).at(&from)?;
            if !to.exists() {
                return atomic::write(&to, bytes);
            }
            if fs::read(&to).at(&to)? != bytes {
                let (from, to) = (from.display(), to.display());
                terminal::note(format_args!(
                    "warning: {to} is kept, though it differs from {from}"
                ));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

#[derive(Default)]
struct Summary {
    statuses: BTreeMap<Status, usize>,
    with_problems: usize,
    not_written: usize,
}

impl Summary {
    fn add(&mut self, run: &RunFolder, status: Status, problems: &[String]) {
        *self.statuses.entry(status).or_default() += 1;
        let Some((first, rest)) = problems.split_first() else { return };
        self.with_problems += 1;
        let level = if status == Status::Unreadable { "error" } else { "warning" };
        let more = if rest.is_empty() { "" } else { " (and more)" };
        terminal::note(format_args!("{level}: {}: {first}{more}", run.name.display()));
    }

    /// An earlier pass's result must not stand in for a run that now fails.
    fn fail(&mut self, error: &FileError, destination: &Path) {
        self.not_written += 1;
        terminal::error(error);
        if let Err(error) = ProcessedRun::remove(destination) {
            terminal::error(error);
        }
    }

    fn print(&self, out: &Path, start: Instant) {
        let (written, seconds) =
            (self.statuses.values().sum::<usize>(), start.elapsed().as_secs_f64());
        terminal::say(format_args!(
            "Runs written to {} in {seconds:.2} s: {written}",
            out.display()
        ));
        for (status, count) in &self.statuses {
            terminal::say(format_args!("{count:7} {status}"));
        }
        if self.with_problems > 0 {
            let (count, file) = (self.with_problems, layout::METADATA);
            terminal::say(format_args!("Runs with problems, listed in their {file}: {count}"));
        }
        if self.not_written > 0 {
            terminal::say(format_args!("Runs not written: {}", self.not_written));
        }
    }
}
