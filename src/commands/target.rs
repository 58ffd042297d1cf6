use std::path::PathBuf;

use anyhow::ensure;
use wafp_formats::Name;
use wafp_runner::{Catalog, Limits, LiveTarget, Target, TargetOptions};

use crate::running::{CatalogArgs, DockerArgs, with_runner};
use crate::{Outcome, terminal};

/// Starts a target, prints its URL and headers, and keeps it running until Ctrl-C
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Keep the target's log and events in this folder, which must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    catalog: CatalogArgs,
    #[command(flatten)]
    docker: DockerArgs,
}

/// What `wafp run` and `wafp target` have in common.
#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// The target, as NAME or NAME:VARIANT. `wafp list` shows the names
    target: Name,
    /// The target's port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// The id with which the target tags its Sentry events, as wafp.run-id [default: a new one]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// Send the target's events to this Sentry project, not to wafp [env: <TARGET>_SENTRY_DSN]
    #[arg(long, value_name = "DSN")]
    sentry_dsn: Option<String>,
}

impl TargetArgs {
    pub fn resolve(self, catalog: &Catalog) -> anyhow::Result<(&Target, TargetOptions)> {
        let target = catalog.target(&self.target)?;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let options = TargetOptions {
            port: self.port,
            run_id: given(self.run_id),
            sentry_dsn: given(self.sentry_dsn).or_else(|| target.sentry_dsn_from_environment()),
            skip_ssl_verify: false,
        };
        Ok((target, options))
    }
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let catalog = args.catalog.load()?;
    let (target, options) = args.target.resolve(&catalog)?;
    let folder = args.output_dir.as_deref();
    if let Some(folder) = folder {
        let is_empty = folder.read_dir().map_or(true, |mut entries| entries.next().is_none());
        ensure!(is_empty, "{} is not empty; name a new folder", folder.display());
    }
    with_runner(args.docker.settings(), None, async |runner, cancel| {
        let live = runner.start_target(target, &options, Limits::default(), folder, cancel).await?;
        print(&live);
        terminal::note(format_args!("{} is ready; Ctrl-C stops it", target.name()));
        let death = cancel.run_until_cancelled(live.died()).await;
        live.stop().await?;
        death.iter().for_each(|how| terminal::error(format_args!("the target went down: {how}")));
        Ok(Outcome::with_failures(death.iter().len()))
    })
}

/// The one place where header values are shown, since they are what the user asked for.
fn print(live: &LiveTarget) {
    let (endpoint, run_id) = (&live.endpoint, live.run_id());
    let mut lines = vec![
        format!("url: {}", endpoint.base_url),
        format!("schema: {}", endpoint.schema),
        format!("run-id: {run_id}"),
    ];
    lines.extend(endpoint.host.iter().map(|host| format!("header: Host: {host}")));
    lines
        .extend(endpoint.headers.iter().map(|it| format!("header: {}: {}", it.name(), it.value())));
    let prepared = live.prepared_values().iter();
    lines.extend(prepared.map(|(name, value)| format!("prepared: {name}={value}")));
    terminal::say(lines.join("\n"));
}
