use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use wafp_runner::{CancellationToken, Progress, Runner, Settings};
use wafp_server::{Config, Event, Options, Server};

use crate::running::{CatalogArgs, announce, describe};
use crate::signal::stop_signal;
use crate::{Outcome, terminal};

/// Keeps fuzzing your own services, at the newest commit that GitHub's webhook announces
///
/// WAFP_WEBHOOK_SECRET must hold the webhook's secret. If WAFP_READ_TOKEN is set, reading needs
/// it; on any address but loopback it must be set.
#[derive(clap::Parser)]
pub struct Args {
    /// A YAML file of the repositories to fuzz
    #[arg(long, value_name = "FILE", default_value = "config.yml")]
    config: PathBuf,
    /// Where to answer
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// Where checkouts, runs and defects are kept [default: wafp-state, beside FILE]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// How many repositories to fuzz at a time
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    catalog: CatalogArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let config = Config::load(&args.config, &args.catalog.load()?)?;
    let options = Options {
        address: args.listen,
        state_dir: args.state_dir.unwrap_or_else(|| args.config.with_file_name("wafp-state")),
        jobs: args.jobs,
        webhook_secret: secret("WAFP_WEBHOOK_SECRET")
            .context("set WAFP_WEBHOOK_SECRET to the secret that the webhook has on GitHub")?,
        read_token: secret("WAFP_READ_TOKEN"),
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let (signal, stop) = (stop_signal()?, CancellationToken::new());
        let server = Server::bind(config, options, tell).await?;
        terminal::say(format_args!("Listening on http://{}/", server.address()));
        // Defects can be read without Docker, and it may be up by the first push.
        let check_docker = async {
            let on_progress = |progress: Progress| terminal::note(describe(progress));
            if let Err(error) = Runner::connect(Settings::default(), on_progress).await {
                terminal::note(format_args!("warning: {error}"));
            }
        };
        let wait_for_signal = async {
            signal.await;
            terminal::note("stopping and cleaning up");
            stop.cancel();
        };
        tokio::join!(wait_for_signal, server.run(&stop), stop.run_until_cancelled(check_docker));
        Ok(Outcome::Done)
    })
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    let mut all = std::net::ToSocketAddrs::to_socket_addrs(text)?;
    all.next().ok_or(std::io::ErrorKind::AddrNotAvailable.into())
}

/// A file of variables often leaves a line's end on a value.
fn secret(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok()?;
    Some(value.trim_end_matches(['\r', '\n']).to_owned()).filter(|it| !it.trim().is_empty())
}

fn tell(key: &str, event: Event) {
    match event {
        Event::Commit(commit) => terminal::say(format_args!("{key}: now at {commit}")),
        Event::Runner(Progress::Fuzzing { .. }) => {}
        Event::Runner(progress) => terminal::note(format_args!("{key}: {}", describe(progress))),
        Event::Stored { folder, metadata } => _ = announce(folder, metadata, None),
        Event::Found { id, title } => terminal::say(format_args!("{key}: found {id}, {title}")),
        Event::Fixed { id, title } => terminal::say(format_args!("{key}: fixed {id}, {title}")),
        Event::Failed { error, pause } => terminal::error(format_args!(
            "{key}: {error}\n{key}: the next attempt is in {} s, or at the next push",
            pause.as_secs()
        )),
    }
}
