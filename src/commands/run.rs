use std::path::PathBuf;

use anyhow::{anyhow, bail};
use wafp_formats::Name;
use wafp_runner::{Budget, Catalog, Error, FuzzerOptions, Header, Limits, Run, Subject};

use super::target::TargetArgs;
use crate::Outcome;
use crate::running::{
    CatalogArgs, ConditionArgs, DockerArgs, RunHealth, Screen, SentryArgs, announce, with_runner,
};

/// Runs one fuzzer against one target; `wafp FUZZER TARGET` does the same
///
/// This starts the target, waits until it is ready, runs the fuzzer, stores the raw run and cleans
/// up. If the target sends Sentry events, they are stored too. You need no Sentry server for that.
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    fuzzer: FuzzerArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    sentry: SentryArgs,
}

/// What `wafp run` and `wafp fuzz` have in common.
#[derive(clap::Args)]
pub(super) struct FuzzerArgs {
    /// The fuzzer, as NAME or NAME:VARIANT. `wafp list` shows the names
    fuzzer: Name,
    /// The run's folder, which must be new or empty
    #[arg(short, long, value_name = "DIR", required_unless_present = "idle")]
    output_dir: Option<PathBuf>,
    /// For debugging: start the containers but not the fuzzer, print how to enter them, and wait
    /// for Ctrl-C
    #[arg(long, conflicts_with_all = ["output_dir", "budget", "max_requests"])]
    idle: bool,
    /// Let the fuzzer reach the internet. A tool needs this if it installs packages when it starts
    #[arg(long)]
    internet: bool,
    /// For a tool from Microsoft's RAFT: a JSON file with its toolConfiguration
    #[arg(long, value_name = "FILE")]
    tool_config: Option<PathBuf>,
    /// A header for the fuzzer to send. You can give several
    #[arg(short = 'H', long = "header", alias = "headers", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// The seed for a fuzzer that takes one. It is recorded with the run [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    #[command(flatten)]
    conditions: ConditionArgs,
    /// Accept any certificate from an HTTPS target
    #[arg(long)]
    pub fuzzer_skip_ssl_verify: bool,
    #[command(flatten)]
    pub catalog: CatalogArgs,
    #[command(flatten)]
    docker: DockerArgs,
}

impl FuzzerArgs {
    /// Makes the run, and returns whether some part of it failed.
    pub fn run(&self, catalog: &Catalog, subject: Subject) -> anyhow::Result<bool> {
        // Parsed here, since clap would print a value that it refuses.
        let headers = self.headers.iter().map(|header| header.parse::<Header>());
        let configuration = self.tool_config.as_deref().map(FuzzerOptions::read_configuration);
        let (internet, idle) = (self.internet, self.idle);
        let options = FuzzerOptions { internet, idle, configuration: configuration.transpose()? };
        let run = Run {
            fuzzer: catalog.fuzzer(&self.fuzzer)?.with(options)?,
            subject,
            headers: headers.collect::<Result<_, _>>().map_err(|cause| anyhow!("-H: {cause}"))?,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..1 << 31)),
            budget: self.conditions.budget(Budget::default()),
            limits: self.conditions.limits(Limits::default()),
            label: self.conditions.label.clone(),
        };
        let Some(folder) = &self.output_dir else { return self.idle(&run).map(|()| false) };
        let screen = Screen::default();
        let made = with_runner(self.docker.settings(), Some(&screen), async |runner, cancel| {
            Ok(runner.run(&run, folder, cancel).await?)
        });
        let counts = screen.live.finish(folder);
        Ok(announce(folder, &made?, counts) == RunHealth::Failed)
    }

    fn idle(&self, run: &Run) -> anyhow::Result<()> {
        let scratch = tempfile::tempdir()?;
        with_runner(self.docker.settings(), None, async |runner, cancel| {
            match runner.run(run, &scratch.path().join("run"), cancel).await {
                Err(Error::Cancelled) => Ok(()),
                Err(error) => Err(error.into()),
                Ok(metadata) => match metadata.record.reason {
                    Some(reason) => bail!("{reason}"),
                    None => {
                        bail!("the fuzzer's container ended; idling needs `sh` and `sleep` in it")
                    }
                },
            }
        })
    }
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let catalog = args.fuzzer.catalog.load()?;
    let (target, mut options) = args.target.resolve(&catalog)?;
    options.skip_ssl_verify = args.fuzzer.fuzzer_skip_ssl_verify;
    let failed = args.fuzzer.run(&catalog, Subject::Target(target.clone().into(), options))?;
    Ok(Outcome::with_failures(usize::from(failed) + args.sentry.download(args.fuzzer.output_dir)))
}

/// Whether `word` is the name of a built-in fuzzer, with any variant.
pub fn is_fuzzer(word: &str) -> bool {
    Catalog::load(&[]).is_ok_and(|catalog| catalog.fuzzer(&Name::from(word).base().into()).is_ok())
}
