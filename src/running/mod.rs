//! What the commands that start containers share.

mod live;
mod messages;
mod options;

use std::collections::BTreeSet;
use std::sync::Mutex;

use indicatif::ProgressBar;
use wafp_runner::{CancellationToken, Progress, Runner, Settings};

pub use live::Live;
pub use messages::{RunHealth, announce, describe};
pub use options::{CatalogArgs, ConditionArgs, DockerArgs, SentryArgs};

use crate::signal::stop_signal;
use crate::terminal;

/// What is drawn on a terminal while runs are made.
#[derive(Clone, Default)]
pub struct Screen {
    pub live: Live,
    /// The progress bar of a suite. If there is one, the start of each run is not announced.
    pub bar: Option<ProgressBar>,
}

/// Does `work` with a runner and a token that Ctrl-C or SIGTERM cancels.
pub fn with_runner<T>(
    settings: Settings,
    screen: Option<&Screen>,
    work: impl AsyncFnOnce(&Runner, &CancellationToken) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let screen = screen.cloned();
    tokio::runtime::Runtime::new()?.block_on(async {
        let cancel = CancellationToken::new();
        let (signal, on_signal) = (stop_signal()?, cancel.clone());
        tokio::spawn(async move {
            signal.await;
            terminal::note(
                "stopping and cleaning up; press Ctrl-C again to quit at once, and wafp will clean up when it next starts",
            );
            on_signal.cancel();
        });
        let told = Mutex::new(BTreeSet::new());
        let on_progress = move |progress: Progress| {
            let line = describe(progress);
            let Some(Screen { live, bar }) = &screen else { return terminal::note(line) };
            if let Progress::Fuzzing { destination, staging, started_at, .. } = progress {
                live.follow(destination, staging, started_at);
            }
            let is_new = || told.lock().is_ok_and(|mut told| told.insert(line.clone()));
            match (bar, progress) {
                (Some(_), Progress::Fuzzing { .. }) => {}
                (Some(bar), Progress::ToolStatus { .. }) => {
                    bar.set_message(line.replace(char::is_control, " "));
                }
                (Some(_), _) if !is_new() => {}
                _ => live.bars.suspend(|| terminal::note(&line)),
            }
        };
        work(&Runner::connect(settings, on_progress).await?, &cancel).await
    })
}
