use std::path::PathBuf;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use url::Url;
use wafp_relay::{Mutator, Notice, Options, Relay, Upstream};

use crate::signal::stop_signal;
use crate::{Outcome, terminal};

/// Passes a client's traffic to a service unchanged, and records it
///
/// If FUZZER_ENABLED=1 is set in the environment, it also mutates the requests. See docs/relay.md.
#[derive(clap::Parser)]
pub struct Args {
    /// The address to which the client connects, such as 127.0.0.1:8080. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS")]
    listen: String,
    /// The service, as http://HOST:PORT or https://HOST:PORT
    #[arg(long, value_name = "URL")]
    to: String,
    /// Append one line of JSON to this file for each request and its answer
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Pass this many requests, then exit
    #[arg(long, value_name = "N")]
    max_requests: Option<u64>,
    /// Replace each request's Host header with NAME, or with the host of --to
    #[arg(long, value_name = "NAME")]
    host: Option<Option<String>>,
    /// Accept any certificate from an https service
    #[arg(long)]
    insecure: bool,
    /// The prefix of the environment variables that control mutation
    #[arg(long, value_name = "PREFIX", default_value = Mutator::DEFAULT_PREFIX)]
    env_prefix: String,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    // One thread passes far more than a service answers, and leaves the other cores to it.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(relay(args))
}

async fn relay(args: Args) -> anyhow::Result<Outcome> {
    let upstream = Upstream::new(&args.to, !args.insecure).context("--to")?;
    let url = Url::parse(&args.to)?;
    ensure!(
        url.path() == "/" && url.query().is_none() && !url.authority().contains('@'),
        "--to takes no path or login, since requests pass unchanged: give those to the client"
    );
    let variables = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    });
    let mutator = Mutator::from_variables(&args.env_prefix, variables)?;
    let seed = mutator.as_ref().map(Mutator::seed);
    let shows_on_stderr = mutator.as_ref().is_some_and(Mutator::shows_on_stderr);

    let stop_signal = stop_signal()?;
    let listener = TcpListener::bind(&args.listen).await.with_context(|| {
        format!("cannot listen on {} (an address looks like 127.0.0.1:8080)", args.listen)
    })?;
    let address = listener.local_addr()?;
    let is_own = |other: &std::net::SocketAddr| {
        *other == address
            || address.ip().is_unspecified()
                && other.ip().is_loopback()
                && other.port() == address.port()
    };
    let leads_back = url.socket_addrs(|| None).is_ok_and(|found| found.iter().any(is_own));
    ensure!(!leads_back, "--to names the relay itself");

    let service = args.to.clone();
    let options = Options {
        record: args.record,
        budget: args.max_requests,
        host: args.host.map(|name| name.unwrap_or_else(|| upstream.authority().to_owned())),
        headers: Vec::new(),
        mutator,
        credentials: None,
        on_notice: Box::new(move |notice| match notice {
            Notice::Unreachable(error) => {
                terminal::error(format_args!("cannot reach {service}: {error}"))
            }
            Notice::Mutated(change) if shows_on_stderr => terminal::note(change),
            Notice::Mutated(change) => terminal::say(change),
        }),
        upstream,
    };
    let relay = Relay::start(listener, options)?;
    terminal::note(format_args!("relaying http://{address} to {}", args.to));
    if let Some(seed) = seed {
        terminal::note(format_args!("mutating with {}SEED={seed}", args.env_prefix));
    }
    tokio::select! {
        () = relay.finished() => {}
        () = stop_signal => {}
    }
    match relay.shutdown().await {
        Ok(counts) => {
            terminal::note(format_args!("requests passed: {}", counts.passed));
            if counts.refused > 0 {
                terminal::note(format_args!("connections that failed: {}", counts.refused));
            }
            Ok(Outcome::Done)
        }
        Err(error) => {
            terminal::error(format_args!("the record is incomplete: {error}"));
            Ok(Outcome::DoneInPart)
        }
    }
}
