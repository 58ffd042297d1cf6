//! Brings up the two sides of a run, side by side, and sets the fuzzer going.

use std::path::Path;
use std::time::Duration;

use super::fuzzing::Fuzzed;
use super::site::{SCRIPT, Site};
use crate::docker::{Container, Stack};
use crate::schema::Schema;
use crate::target::Stage;
use crate::{Endpoint, Error, Kind, Progress, Run, Runner, Subject};

/// The fuzzer begins once both sides are up and its `turn` has come.
pub async fn fuzz(
    run: &Run,
    stack: &Stack<'_>,
    mut stage: Option<&mut Stage<'_>>,
    folder: &Path,
    turn: impl Future<Output = ()>,
) -> Result<Fuzzed, Error> {
    let runner = stack.runner;
    let (base_url, has_own_headers) = match &run.subject {
        Subject::Target(target, _) => {
            runner.prepare(&target.entry).await?;
            (target.base_url(1), !target.spec.headers.is_empty())
        }
        Subject::Service(_, endpoint) => (endpoint.base_url.clone(), true),
    };
    runner.prepare(&run.fuzzer.entry).await?;

    // Headers are part of the fuzzer's arguments. They come late, and never pass through a shell.
    let can_be_early = !has_own_headers && run.headers.is_empty() && !run.fuzzer.options.idle;
    let start_fuzzer = async {
        let site = Site::new(stack, run, base_url.path(), folder).await?;
        let early = async { if can_be_early { site.start_held().await } else { Ok(None) } };
        let ((), held) = tokio::try_join!(stack.probe_unless_recent(Kind::Fuzzer), early)?;
        Ok::<_, Error>((site, held))
    };
    // Neither is dropped halfway for the other's failure: Docker would go on making it.
    let (target, fuzzer) = tokio::join!(start_target(run, stage.as_deref_mut()), start_fuzzer);
    let ((site, held), (endpoint, schema)) = (fuzzer?, target?);
    let ready = match held {
        Some(held) => held,
        None => site.make(&endpoint.headers).await?,
    };

    let path = base_url.path().trim_end_matches('/');
    if let Some(stated) = schema.base_path().filter(|stated| !stated.is_empty() && stated != path) {
        runner.tell(Progress::OtherBasePath { schema: &stated, base_url: base_url.path() });
    }
    turn.await;
    let schema = schema.aimed_at(&site.base_url);
    let (relay_url, container) = (site.base_url.clone(), ready.container.clone());
    let announce = async {
        if run.fuzzer.options.idle {
            let target = stage.iter().flat_map(|stage| &stage.containers);
            let urls = [endpoint.base_url.as_str(), relay_url.as_str()];
            announce_idling(runner, &container, target, urls).await?;
        } else {
            let (fuzzer, target) = (run.fuzzer.name(), run.subject.name());
            runner.tell(Progress::Fuzzing { fuzzer, target });
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        failure = announce => failure,
        fuzzed = site.fuzz(ready, &endpoint, schema, stage.as_deref()) => fuzzed,
    }
}

async fn start_target(
    run: &Run,
    stage: Option<&mut Stage<'_>>,
) -> Result<(Endpoint, Schema), Error> {
    let (mut endpoint, exclude) = match &run.subject {
        Subject::Service(_, endpoint) => ((**endpoint).clone(), None),
        Subject::Target(target, _) => {
            let stage = stage.expect("a target has a stage");
            let endpoint = stage.start(run.limits, Some(run.fuzzer.name())).await?;
            (endpoint, target.spec.exclude.as_deref())
        }
    };
    endpoint.add_headers(&run.headers);
    let schema = Schema::load(&endpoint, exclude.unwrap_or_default()).await?;
    Ok((endpoint, schema))
}

/// Says how to enter the containers, once that is possible.
async fn announce_idling(
    runner: &Runner,
    fuzzer: &Container,
    target: impl Iterator<Item = &Container>,
    urls: [&str; 2],
) -> Result<(), Error> {
    let target: Vec<_> = target.map(|it| (it.service(), it.short_id())).collect();
    while !fuzzer.refreshed().await?.state.running {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let fuzzer = fuzzer.short_id();
    runner.tell(Progress::Idling { fuzzer, script: SCRIPT, target: &target, urls });
    Ok(())
}
