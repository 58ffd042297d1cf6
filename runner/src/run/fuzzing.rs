//! From the start of the target to the end of the fuzzer, with the relay between the two.

use std::collections::BTreeMap;
use std::future::pending;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use jiff::Timestamp;
use tokio::net::TcpListener;
use wafp_formats::{Usages, atomic, layout};
use wafp_relay::{Counts, Credentials, Options, Relay, Upstream};

use super::folder::FolderClaim;
use super::fuzzer_stack::{FuzzerStack, SCHEMA, SCRIPT};
use super::rounds::Rounds;
use crate::docker::{Stack, UsageSampler};
use crate::schema::Schema;
use crate::target::{Access, Deployment};
use crate::{CancellationToken, Endpoint, Error, Progress, Run, Subject};

/// The results of a run, once its fuzzer has ended.
pub struct FuzzingResult {
    pub rounds: Rounds,
    pub counts: Counts,
    /// When and why the fuzzer was cut off, if it did not end by itself.
    pub cut: Option<(Timestamp, Cut)>,
    pub usage: Usages,
    /// When wafp logged in again, and why that failed if it did.
    pub logins: Vec<(Timestamp, Option<String>)>,
    /// The values that the run's credentials have had.
    pub secrets: Vec<String>,
    /// The parts of the run's folder that are not whole, and why.
    pub unstored: BTreeMap<String, String>,
}

pub enum Cut {
    Budget,
    TargetDied(String),
    /// Docker or the disk failed.
    Failure(String),
}

/// Runs the fuzzer until it ends, its budget does, or the target does. It fails only before the
/// fuzzer has started.
pub async fn fuzz(
    run: &Run,
    stack: &Stack<'_>,
    mut deployment: Option<&mut Deployment<'_>>,
    claim: &FolderClaim,
) -> Result<FuzzingResult, Error> {
    let (runner, folder) = (stack.runner, claim.path());
    let (endpoint, schema) = start_target(run, deployment.as_deref_mut()).await?;
    let deployment = deployment.as_deref();
    let path = endpoint.base_url.path();
    let is_other = |stated: &String| !stated.is_empty() && stated != path.trim_end_matches('/');
    if let Some(stated) = schema.base_path().filter(is_other) {
        runner.tell(Progress::OtherBasePath { schema: &stated, base_url: path });
    }
    let (fuzzer_stack, listener) = FuzzerStack::open(stack, run, &endpoint, schema).await?;
    atomic::write(&folder.join(SCHEMA), &fuzzer_stack.schema)?;
    let login = deployment.and_then(|deployment| deployment.login.clone());
    let mut access =
        Access::check(endpoint, &fuzzer_stack.schema, &fuzzer_stack.base_url, login).await?;
    let relay = start_relay(listener, run, &access.endpoint, access.renewable(), folder);
    let relay = relay.map_err(Error::Relay)?;
    let container = fuzzer_stack.create(run.seed, run.budget).await?;
    if let Some(meter) = deployment.and_then(|deployment| deployment.meter.as_ref()) {
        meter.settle().await;
    }
    let mut fuzzer_usage = UsageSampler::start(stack).await;
    let mut target_usage =
        OptionFuture::from(deployment.map(|it| UsageSampler::start(&it.stack))).await;

    let mut rounds = Rounds::start(&fuzzer_stack, container, folder).await?;
    if run.fuzzer.options.idle {
        let services = deployment.iter().flat_map(|deployment| &deployment.containers);
        let target: Vec<_> = services.map(|it| (it.service(), it.short_id())).collect();
        let urls = [access.endpoint.base_url.as_str(), fuzzer_stack.base_url.as_str()];
        let fuzzer = rounds.container.short_id();
        runner.tell(Progress::Idling { fuzzer, script: SCRIPT, target: &target, urls });
    } else {
        let (destination, started_at) = (claim.named(), rounds.started_at);
        runner.tell(Progress::Fuzzing { run, destination, staging: folder, started_at });
    }
    let started_at = rounds.started_at;
    let over = CancellationToken::new();
    let mut cut = None;
    let watch_for_the_end = async {
        let cause = tokio::select! {
            Some(how) = OptionFuture::from(deployment.map(Deployment::died)) => Cut::TargetDied(how),
            () = relay.finished() => Cut::Budget,
            () = time_is_spent(started_at, run) => Cut::Budget,
        };
        cut = Some((Timestamp::now(), cause));
        // An interrupt would break off the requests under way, and a target may fail on that.
        if relay.is_passing() {
            relay.stop_passing();
            relay.finished().await;
        }
        over.cancel();
    };
    let meanwhile = async {
        let of_target = OptionFuture::from(target_usage.as_mut().map(UsageSampler::keep_sampling));
        let renewing = access.keep_alive(&run.headers);
        tokio::join!(watch_for_the_end, fuzzer_usage.keep_sampling(), of_target, renewing);
        pending().await
    };
    let ran = tokio::select! {
        ran = rounds.run_all(&fuzzer_stack, &relay, folder, &over) => ran,
        never = meanwhile => never,
    };
    if let Err(error) = ran {
        let at = cut.map_or_else(Timestamp::now, |(at, _)| at);
        cut = Some((at, Cut::Failure(error.to_string())));
    }

    let (mut unstored, so_far) = (std::mem::take(&mut rounds.unstored), relay.counts());
    let counts = relay.shutdown().await.unwrap_or_else(|error| {
        unstored.insert(layout::RECORDED_TRAFFIC.into(), error.cause.to_string());
        let failure = Cut::Failure("its traffic could not be recorded".into());
        cut = Some((cut.as_ref().map_or_else(Timestamp::now, |(at, _)| *at), failure));
        so_far
    });
    OptionFuture::from(target_usage.as_mut().map(UsageSampler::sample)).await;
    let usage = Usages { fuzzer: fuzzer_usage.usage, target: target_usage.map(|it| it.usage) };
    let Access { logins, secrets, .. } = access;
    Ok(FuzzingResult { rounds, counts, cut, usage, logins, secrets, unstored })
}

async fn start_target(
    run: &Run,
    deployment: Option<&mut Deployment<'_>>,
) -> Result<(Endpoint, Schema), Error> {
    let (mut endpoint, exclude, examples) = match &run.subject {
        Subject::Service(_, endpoint) => ((**endpoint).clone(), None, Vec::new()),
        Subject::Target(target, _) => {
            let deployment = deployment.expect("a target has a deployment");
            let endpoint = deployment.start(run.limits, Some(run.fuzzer.name())).await?;
            (endpoint, target.spec.exclude.as_deref(), deployment.examples.clone())
        }
    };
    endpoint.add_headers(&run.headers);
    let mut schema = Schema::load(&endpoint, exclude.unwrap_or_default(), &examples).await?;
    if let Subject::Target(target, _) = &run.subject
        && let Some(names) = &target.spec.security
    {
        schema.keep_security(names, &endpoint)?;
    }
    Ok((endpoint, schema))
}

fn start_relay(
    listener: TcpListener,
    run: &Run,
    endpoint: &Endpoint,
    credentials: Option<Arc<Credentials>>,
    folder: &Path,
) -> Result<Relay, String> {
    let upstream = Upstream::new(endpoint.base_url.as_str(), !endpoint.skip_ssl_verify);
    let added = endpoint.headers.iter().filter(|_| run.fuzzer.is_restgym_tool());
    let options = Options {
        headers: added.map(|header| (header.name().into(), header.value().into())).collect(),
        record: Some(folder.join(layout::RECORDED_TRAFFIC)),
        budget: run.budget.requests.map(u64::from),
        host: endpoint.host.clone(),
        mutator: run.fuzzer.mutator(run.seed).map_err(|error| error.to_string())?,
        credentials,
        ..Options::new(upstream.map_err(|error| error.to_string())?)
    };
    Relay::start(listener, options).map_err(|error| error.to_string())
}

async fn time_is_spent(started_at: Timestamp, run: &Run) {
    let Some(budget) = run.budget.seconds else { return pending().await };
    let spent = Duration::try_from(Timestamp::now().duration_since(started_at));
    tokio::time::sleep(budget.duration().saturating_sub(spent.unwrap_or_default())).await;
}
