//! What the commands that start containers share.

mod messages;
mod options;

use std::collections::BTreeSet;
use std::sync::Mutex;

use indicatif::ProgressBar;
use wafp_runner::{CancellationToken, Progress, Runner, Settings};

pub use messages::{announce, describe};
pub use options::{CatalogArgs, ConditionArgs, DockerArgs, SentryArgs};

use crate::signal::stop_signal;
use crate::terminal;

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
