//! What the commands that start containers share: options, the runtime, and Ctrl-C.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::ProgressBar;
use wafp_formats::{Filter, Metadata, Status, find_runs};
use wafp_runner::{
    Budget, CancellationToken, Catalog, Cpus, Limits, Memory, Progress, Runner, Seconds, Settings,
};

use crate::signal::stop_signal;
use crate::terminal;

#[derive(clap::Args)]
pub struct CatalogArgs {
    /// Adds the entries of a folder with targets/, fuzzers/ or tools/ to the built-in ones; repeatable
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
}

impl DockerArgs {
    pub fn settings(&self) -> Settings {
        Settings { build: self.build, keep: self.no_cleanup }
    }
}

#[derive(clap::Args)]
pub struct ConditionArgs {
    /// Stop the fuzzer after this long, such as 90, 10m or 1h
    #[arg(long, value_name = "TIME")]
    budget: Option<Seconds>,
    /// Stop the fuzzer after this many requests
    #[arg(long, value_name = "N")]
    max_requests: Option<NonZeroU64>,
    /// How many cores each container may use, such as 1 or 0.5
    #[arg(long, value_name = "N")]
    cpus: Option<Cpus>,
    /// How much memory each container may use, such as 512m or 2g
    #[arg(long, value_name = "SIZE")]
    memory: Option<Memory>,
}

impl ConditionArgs {
    pub fn budget(&self, otherwise: Budget) -> Budget {
        Budget {
            seconds: self.budget.or(otherwise.seconds),
            requests: self.max_requests.or(otherwise.requests),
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
    /// A personal token with the scope project:read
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
    /// things went wrong. The runs are stored by now, so nothing here can make the command fail whole.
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

/// Does `work` with a runner and a token that Ctrl-C or SIGTERM cancels. With a `bar`, messages
/// keep clear of it, and single runs are not announced.
pub fn with_runner<T>(
    settings: Settings,
    bar: Option<ProgressBar>,
    work: impl AsyncFnOnce(&Runner, &CancellationToken) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let cancel = CancellationToken::new();
        let (signal, on_signal) = (stop_signal()?, cancel.clone());
        tokio::spawn(async move {
            signal.await;
            terminal::note("stopping and cleaning up");
            on_signal.cancel();
        });
        let told = Mutex::new(BTreeSet::new());
        let on_progress = move |progress: Progress| {
            let line = describe(progress);
            match &bar {
                None => terminal::note(line),
                Some(_) if matches!(progress, Progress::Fuzzing { .. }) => {}
                Some(bar) if matches!(progress, Progress::ToolStatus { .. }) => {
                    bar.set_message(line.replace(char::is_control, " "));
                }
                Some(bar) => {
                    if told.lock().is_ok_and(|mut told| told.insert(line.clone())) {
                        bar.suspend(|| terminal::note(line));
                    }
                }
            }
        };
        work(&Runner::connect(settings, on_progress).await?, &cancel).await
    })
}

pub fn describe(progress: Progress) -> String {
    match progress {
        Progress::Swept { count } => {
            format!("removed {count} containers, networks and volumes that a killed wafp had left")
        }
        Progress::Preparing { name } => format!("preparing the images of {name}"),
        Progress::Fuzzing { fuzzer, target } => format!("{target} is ready; {fuzzer} starts"),
        Progress::ToolStatus { fuzzer, status } => format!("{fuzzer}: {status}"),
        Progress::Idling { fuzzer, script, target, urls: [url, relay_url] } => {
            let enter = |(name, id)| format!("enter the {name}: docker exec -it {id} sh\n");
            let services = target.iter().map(|(name, id)| (format!("service {name}"), *id));
            let containers = services.chain([("fuzzer".into(), fuzzer)]).map(enter);
            format!(
                "the target is at {url}, and for the fuzzer at {relay_url}\n{}\
                 start the fuzzer there: sh {script}\nidling until Ctrl-C; nothing is stored",
                containers.collect::<String>()
            )
        }
        Progress::OtherBasePath { schema, base_url } => format!(
            "warning: the schema puts its operations under {schema}, but the fuzzer is sent to the \
             base URL's path, {base_url}"
        ),
        Progress::NotRemoved { error } => format!("warning: left until the next start: {error}"),
        Progress::Kept { label } => format!("kept what has the Docker label {label}"),
    }
}

/// Prints a line about a stored run, and returns whether it counts as a failure of ours.
pub fn announce(folder: &Path, metadata: &Metadata) -> bool {
    let (folder, status) = (folder.display(), metadata.status.unwrap_or(Status::Unknown));
    let field = |key| metadata.other.get(key).filter(|value| !value.is_null());
    let reason = field("reason").and_then(|reason| reason.as_str());
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let Some(duration) = metadata.duration else {
        terminal::error(format_args!("{folder}: {status}{reason}; see target/stdout.txt there"));
        return true;
    };
    let mut line = format!("{folder}: {status}{reason} after {duration:.1} s");
    line.extend(field("relayed_requests").map(|count| format!(", {count} requests")));
    line.extend(field("events").map(|events| format!(", {} events", events["stored"])));
    line.extend(field("exit_code").map(|code| format!(", exit code {code}")));
    terminal::say(line);
    if field("relayed_requests").is_some_and(|count| count == 0) {
        terminal::note(format_args!(
            "warning: {folder}: no request was made; see fuzzer/stdout.txt"
        ));
    }
    let lost = field("events").and_then(|events| events["lost"].as_u64()).unwrap_or(0);
    if lost > 0 {
        terminal::error(format_args!(
            "{folder}: {lost} events were dropped by the SDK, or unreadable"
        ));
    }
    lost > 0
}
