//! The options that the commands that start containers share.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use wafp_formats::{Filter, find_runs};
use wafp_runner::{Budget, Catalog, Cpus, Label, Limits, Memory, Seconds, Settings};

use crate::terminal;

#[derive(clap::Args)]
pub struct CatalogArgs {
    /// Add your own fuzzers and targets from this folder, which holds fuzzers/, targets/ or tools/.
    /// You can give several
    #[arg(long = "catalog", value_name = "DIR", env = "WAFP_CATALOG")]
    pub folders: Vec<PathBuf>,
}

impl CatalogArgs {
    pub fn load(&self) -> anyhow::Result<Catalog> {
        Ok(Catalog::load(&self.folders)?)
    }
}

#[derive(clap::Args)]
pub struct DockerArgs {
    /// Build images even if their files have not changed
    #[arg(long)]
    build: bool,
    /// Stop the containers at the end, but do not remove them
    #[arg(long)]
    no_cleanup: bool,
    /// Do not measure code coverage
    #[arg(long)]
    no_coverage: bool,
}

impl DockerArgs {
    pub fn settings(&self) -> Settings {
        Settings { build: self.build, keep: self.no_cleanup, no_coverage: self.no_coverage }
    }
}

#[derive(clap::Args)]
pub struct ConditionArgs {
    /// Fuzz for this long, such as 90 (seconds), 10m or 1h30m
    #[arg(long, value_name = "TIME")]
    budget: Option<Seconds>,
    /// Do not start the fuzzer again if it ends before its time is up
    #[arg(long)]
    no_restart: bool,
    /// Stop the fuzzer after this many requests
    #[arg(long, value_name = "N")]
    max_requests: Option<NonZeroU64>,
    /// How many cores each container may use, such as 1 or 0.5
    #[arg(long, value_name = "N")]
    cpus: Option<Cpus>,
    /// How much memory each container may use, such as 512m or 2g
    #[arg(long, value_name = "SIZE")]
    memory: Option<Memory>,
    /// Mark these runs as one version of the fuzzer or target. Reports show them as NAME@LABEL,
    /// apart from other versions
    #[arg(long)]
    pub label: Option<Label>,
}

impl ConditionArgs {
    pub fn budget(&self, otherwise: Budget) -> Budget {
        Budget {
            seconds: self.budget.or(otherwise.seconds),
            requests: self.max_requests.or(otherwise.requests),
            restart: if self.no_restart { Some(false) } else { otherwise.restart },
        }
    }

    pub fn limits(&self, otherwise: Limits) -> Limits {
        Limits { cpus: self.cpus.or(otherwise.cpus), memory: self.memory.or(otherwise.memory) }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Downloading the events that went to a Sentry server")]
pub struct SentryArgs {
    /// The server, such as https://sentry.io/
    #[arg(long, value_name = "URL", requires = "sentry_token")]
    sentry_url: Option<String>,
    /// A personal token with the scope project:read (event:read for GlitchTip)
    #[arg(long, value_name = "TOKEN", env = "SENTRY_AUTH_TOKEN", hide_env_values = true)]
    sentry_token: Option<String>,
    /// The organisation's slug [default: sentry]
    #[arg(long, value_name = "SLUG", requires = "sentry_url")]
    sentry_organization: Option<String>,
    /// The project's slug [default: the target's name without its variant]
    #[arg(long, value_name = "SLUG", requires = "sentry_url")]
    sentry_project: Option<String>,
}

impl SentryArgs {
    /// Adds their events to the runs in `folders` if a server was named, and returns how many
    /// things went wrong. The runs are stored by now, so a failure here is only a partial one.
    pub fn download(self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> usize {
        let Some((url, token)) = self.sentry_url.zip(self.sentry_token) else { return 0 };
        let mut settings = wafp_sentry_fetch::Settings::new(&url, &token);
        settings.organization = self.sentry_organization.unwrap_or(settings.organization);
        settings.projects.otherwise = self.sentry_project;
        let found = folders.into_iter().flat_map(|it| find_runs(it.as_ref(), &Filter::default()));
        let runs: Vec<_> = found.flat_map(|found| found.runs).collect();
        let problems = match wafp_sentry_fetch::download(&settings, &runs, |_| {}) {
            Ok(download) => {
                let stored: usize = download.runs.iter().map(|run| run.stored).sum();
                terminal::say(format_args!("{stored} events from Sentry are stored"));
                download.problems.iter().map(ToString::to_string).collect()
            }
            Err(error) => vec![error.to_string()],
        };
        problems.iter().for_each(terminal::error);
        terminal::note("`wafp sentry` on the same folder adds what is missing or arrives later");
        problems.len()
    }
}
