use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use indicatif::ProgressBar;
use wafp_confirm::{Lab, confirm, prepare_steps};
use wafp_dedupe::{Collector, Rules};
use wafp_formats::{AtPath, FileError, Found, Name, RunFolder, layout};
use wafp_regress::{Case, Defect, Sighted, Suite, harvest};
use wafp_reports::{Reproduction, Reproductions};
use wafp_runner::{CancellationToken, Catalog, Runner, Seconds, Settings, Target};

use super::report::read_rules;
use crate::running::{CatalogArgs, with_runner};
use crate::selection::FilterArgs;
use crate::{Outcome, folders, terminal};

/// Finds a short reproduction of each defect, by replaying requests on fresh targets
#[derive(clap::Parser)]
pub struct Args {
    /// A folder with raw or processed runs. The results go into its folder `confirmed`
    artifacts: PathBuf,
    /// How long to work on each defect, such as 90 or 10m
    #[arg(long, value_name = "TIME", default_value = "4m")]
    budget: Seconds,
    /// Try again the defects that were not confirmed
    #[arg(long)]
    retry: bool,
    /// How many services to work on at a time [default: one per core, and at most 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// A defects.toml that merges, splits or ignores defects, as for the report
    #[arg(long, value_name = "FILE")]
    defects: Option<PathBuf>,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

/// The defects of one service that are still to be tried.
struct Service<'a> {
    folder: PathBuf,
    suite: Suite,
    collector: Collector,
    /// By the variant that is started for them.
    open: Vec<(&'a Target, Vec<Sighted>)>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { artifacts, budget, retry, jobs, defects, catalog, filters } = args;
    let rules = defects.as_deref().map(read_rules).transpose()?.unwrap_or_default();
    let catalog = catalog.load()?;
    ensure!(
        artifacts.is_dir(),
        "{}: give a folder, since the results go into it",
        artifacts.display()
    );
    let found = filters.find_runs(&artifacts)?;
    found.broken.iter().for_each(|(_, error)| terminal::error(error));
    let mut failures = found.broken.len();

    let mut by_service = BTreeMap::<String, Vec<RunFolder>>::new();
    for run in found.runs {
        by_service.entry(run.metadata.target.base().into()).or_default().push(run);
    }
    by_service.retain(|name, runs| is_in_catalog(name, runs, &catalog, &artifacts));
    ensure!(!by_service.is_empty(), "{}: none of its targets can be started", artifacts.display());
    let out = artifacts.join(layout::CONFIRMED);
    let _lock = folders::lock(&out)?;
    let mut services = Vec::new();
    for (name, runs) in &by_service {
        services.push(Service::read(
            &out.join(name),
            runs,
            &catalog,
            &rules,
            retry,
            &mut failures,
        )?);
    }

    let open = services.iter().flat_map(|service| &service.open).map(|(_, defects)| defects.len());
    let bar = terminal::progress_bar(open.sum(), "defects");
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let jobs = jobs.map_or(cores.min(4), NonZeroUsize::get);
    let start = Instant::now();
    let results = if bar.length() == Some(0) {
        Vec::new()
    } else {
        with_runner(Settings::default(), None, async |runner, cancel| {
            let work = services.iter().map(|it| it.confirm(runner, budget, cancel, &bar));
            Ok(futures_util::stream::iter(work).buffer_unordered(jobs).collect().await)
        })?
    };
    bar.finish_and_clear();
    let mut starts = 0;
    for result in results {
        match result {
            Ok(count) => starts += count,
            Err(error) => {
                terminal::error(format_args!("{error:#}"));
                failures += 1;
            }
        }
    }
    summarise(&services, starts, start)?;
    Ok(Outcome::with_failures(failures))
}

fn is_in_catalog(name: &str, runs: &[RunFolder], catalog: &Catalog, artifacts: &Path) -> bool {
    let is_known = runs.iter().any(|run| catalog.target(&run.metadata.target).is_ok());
    if !is_known {
        // A study's entries may be anybody's, so they are built only if the user asks for that.
        let entries = artifacts.join(layout::STUDY_CATALOG);
        let folder = if entries.is_dir() { entries.display().to_string() } else { "DIR".into() };
        terminal::note(format_args!(
            "warning: {name} is left out, since it is not in the catalog; add it with --catalog {folder}"
        ));
    }
    is_known
}

impl<'a> Service<'a> {
    fn read(
        folder: &Path,
        runs: &[RunFolder],
        catalog: &'a Catalog,
        rules: &Rules,
        retry: bool,
        failures: &mut usize,
    ) -> anyhow::Result<Self> {
        let in_catalog = |name: &Name| catalog.target(name).ok();
        let first = runs.iter().find_map(|run| in_catalog(&run.metadata.target));
        let first = first.context("its target has left the catalog")?;
        let suite = Suite::open_or_create(folder, first.name(), prepare_steps(first))?;
        let harvest = harvest(runs, &wafp_ingest::open_run, rules.clone());
        harvest.unreadable.iter().for_each(terminal::error);
        *failures += harvest.unreadable.len();

        let is_settled = |id: &str| {
            let mut known = suite.defects().filter(|known| known.id == id);
            known.any(|known| known.confirmed.is_some_and(|is_confirmed| is_confirmed || !retry))
        };
        let mut open = BTreeMap::new();
        for mut sighted in harvest.defects.into_iter().filter(|it| !is_settled(&it.defect.id)) {
            // A variant may have defects of its own, so the one of the best sighting is started.
            let target = sighted.sightings.iter().find_map(|it| in_catalog(&it.history.target));
            let target = target.unwrap_or(first);
            sighted.sightings.retain(|sighting| sighting.history.target == *target.name());
            sighted.defect.target = Some(target.name().clone()).filter(|it| *it != suite.target);
            open.entry(target.name()).or_insert((target, Vec::new())).1.push(sighted);
        }
        let open = open.into_values().collect();
        Ok(Self { folder: folder.into(), suite, collector: harvest.collector, open })
    }

    /// Returns how often a target was started.
    async fn confirm(
        &self,
        runner: &Runner,
        budget: Seconds,
        cancel: &CancellationToken,
        bar: &ProgressBar,
    ) -> anyhow::Result<usize> {
        let mut starts = 0;
        for (target, defects) in &self.open {
            let store = |defect: Defect| {
                bar.suspend(|| terminal::say(describe(target.name(), &defect)));
                bar.inc(1);
                self.suite.put(&defect)
            };
            let mut lab = Lab::new(runner, target, Default::default(), cancel);
            let result =
                confirm(&mut lab, defects, &self.collector, budget.duration(), store).await;
            lab.close().await.and(result).with_context(|| target.name().to_string())?;
            starts += lab.starts;
        }
        Ok(starts)
    }
}

/// What earlier calls have left beside these runs, as the report shows it.
pub(super) fn reproductions(Found { files, root, .. }: &Found) -> Result<Reproductions, FileError> {
    let (folder, mut all) = (root.join(layout::CONFIRMED), Reproductions::new());
    let services =
        if files.is_dir(&folder) { files.list(&folder).at(&folder)? } else { Vec::new() };
    let services = services.into_iter().map(|service| folder.join(service.name));
    for path in services.filter(|path| Suite::is_in(files, path)) {
        let suite = Suite::open_in(files, &path)?;
        for defect in suite.defects().filter(|defect| defect.confirmed.is_some()) {
            let outcome = defect.confirmation();
            let confirmed = |case: &Case| Reproduction {
                is_confirmed: true,
                outcome: outcome.clone(),
                requests: Some(case.steps().count()),
                comes_sometimes: case.sometimes.is_some(),
                script: case.script(&[]),
                whole_script: case.script(&suite.prepare),
                answer: case.seen_answer(),
            };
            let confirmed = defect.confirmed_case().map(confirmed);
            all.insert(
                defect.id.clone(),
                confirmed.unwrap_or(Reproduction { outcome, ..Default::default() }),
            );
        }
    }
    Ok(all)
}

fn describe(target: &Name, defect: &Defect) -> String {
    let title = defect.title.lines().next().unwrap_or_default();
    let title = &title[..title.floor_char_boundary(80)];
    format!("{target} {} {title}: {}", defect.id, defect.confirmation())
}

/// Tells of all defects in the suites, also those that an earlier call has settled.
fn summarise(services: &[Service], starts: usize, start: Instant) -> anyhow::Result<()> {
    let (mut lengths, mut total) = (Vec::new(), 0);
    for service in services {
        for defect in Suite::open(&service.folder)?.defects() {
            lengths.extend(defect.confirmed_case().map(|case| case.steps().count()));
            total += 1;
        }
    }
    lengths.sort_unstable();
    let median = lengths.get(lengths.len() / 2).map(|it| format!(", with a median length of {it}"));
    terminal::say(format_args!(
        "{} of {total} defects and bare answers are confirmed{}. This took {} s and {starts} starts.",
        lengths.len(),
        median.unwrap_or_default(),
        start.elapsed().as_secs()
    ));
    Ok(())
}
