use std::path::PathBuf;

use anyhow::{bail, ensure};
use wafp_formats::{Filter, Name, Stage, find_runs};
use wafp_sentry_fetch::{Download, Projects, Settings, download};

use crate::{Outcome, terminal};

/// Downloads the runs' events from Sentry
///
/// Each event that is tagged with a run's id is stored in that run's sentry_events folder. Events
/// that are there already are not fetched again, so an interrupted download can simply be repeated.
#[derive(clap::Parser)]
pub struct Args {
    /// One raw run, or a folder that holds raw runs at any depth
    artifacts: PathBuf,
    /// The Sentry or GlitchTip server, such as https://sentry.io/
    #[arg(short, long, env = "SENTRY_URL")]
    url: String,
    /// A personal token with the scope project:read, or event:read for GlitchTip
    #[arg(short, long, env = "SENTRY_AUTH_TOKEN", hide_env_values = true)]
    token: String,
    /// The organisation's slug
    #[arg(long, env = "SENTRY_ORG", default_value = Settings::DEFAULT_ORGANIZATION)]
    org: String,
    /// The Sentry project of all targets, or with TARGET= that of one target. You can give several
    /// [default: each target's name without its variant]
    #[arg(long, env = "SENTRY_PROJECT", value_name = "[TARGET=]SLUG", value_delimiter = ',')]
    project: Vec<String>,
    /// Make at most this many requests a second to each endpoint, or fewer if the server asks
    #[arg(long, value_name = "N", default_value_t = Settings::DEFAULT_RATE)]
    rate: f64,
    // The usual filters, but `-t` is the token, as it is in WAFP.
    /// Use only this fuzzer. A name without a variant selects all its variants
    #[arg(short, long = "fuzzer", value_name = "NAME", help_heading = FILTERS)]
    fuzzers: Vec<Name>,
    /// Use only this target. A name without a variant selects all its variants
    #[arg(long = "target", value_name = "NAME", help_heading = FILTERS)]
    targets: Vec<Name>,
    /// Use only this iteration, which is the number at the end of a run's name
    #[arg(short, long = "idx", value_name = "N", help_heading = FILTERS)]
    iterations: Vec<u64>,
}

const FILTERS: &str = "Filters (repeatable)";

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut settings = Settings::new(&args.url, &args.token);
    if !args.org.trim().is_empty() {
        settings.organization = args.org.trim().into();
    }
    settings.projects = projects(&args.project)?;
    settings.rate = args.rate;
    settings.filter =
        Filter { fuzzers: args.fuzzers, targets: args.targets, iterations: args.iterations };

    let selected = find_runs(&args.artifacts, &settings.filter)?;
    ensure!(
        selected.runs.iter().any(|run| run.stage == Stage::Raw) || !selected.broken.is_empty(),
        "{}: no raw runs found (a run is a folder with a metadata.json; filters match whole names)",
        args.artifacts.display()
    );
    // A run that is not selected may still share its id with one that is.
    let all = find_runs(&args.artifacts, &Filter::default())?.runs;
    for (target, _) in &settings.projects.by_target {
        let is_known = all.iter().any(|run| target.selects(&run.metadata.target));
        ensure!(is_known, "--project names the target {target}, which no run has");
    }

    let bar = terminal::progress_bar(0, "events");
    let result = download(&settings, &all, |progress| {
        bar.set_length(progress.missing);
        bar.set_position(progress.fetched);
        bar.set_message(format!("({} rows listed)", progress.listed));
    });
    bar.finish_and_clear();
    let download = result?;

    print_counts(&download);
    selected.broken.iter().for_each(|(_, error)| terminal::error(error));
    download.problems.iter().for_each(terminal::error);
    Ok(Outcome::with_failures(selected.broken.len() + download.problems.len()))
}

fn projects(entries: &[String]) -> anyhow::Result<Projects> {
    let mut projects = Projects::default();
    for entry in entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()) {
        match entry.split_once('=').map(|(target, slug)| (target.trim(), slug.trim())) {
            Some(("", _) | (_, "")) => bail!("--project {entry}: expected SLUG or TARGET=SLUG"),
            Some((target, slug)) => {
                let is_new = projects.by_target.iter().all(|(name, _)| name.as_spelled() != target);
                ensure!(is_new, "--project gives the target {target} two projects");
                projects.by_target.push((target.into(), slug.into()));
            }
            None => ensure!(
                projects.otherwise.replace(entry.into()).is_none(),
                "--project is given twice for all targets; write TARGET=SLUG for each"
            ),
        }
    }
    Ok(projects)
}

fn print_counts(download: &Download) {
    terminal::say(format_args!("{:>7} {:>7} {:>7}  run", "wanted", "stored", "new"));
    let (mut wanted, mut stored, mut new) = (0, 0, 0);
    for run in &download.runs {
        let listed = if run.listed { run.wanted.to_string() } else { "?".into() };
        let name = run.run.display();
        terminal::say(format_args!("{listed:>7} {:>7} {:>7}  {name}", run.stored, run.new));
        (wanted, stored, new) = (wanted + run.wanted, stored + run.stored, new + run.new);
    }
    let at_least = if download.runs.iter().all(|run| run.listed) { "" } else { "at least " };
    terminal::say(format_args!(
        "{stored} of {at_least}{wanted} events are stored, {new} of them new, after {} requests",
        download.requests
    ));
    if wanted == 0 && download.problems.is_empty() {
        terminal::note(
            "note: no event has the id of any of these runs as its tag wafp.run-id; check \
             --project, and how long the server keeps events",
        );
    }
}
