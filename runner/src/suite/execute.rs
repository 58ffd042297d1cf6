use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;

use futures_util::{StreamExt, stream};
use tokio::sync::Mutex;
use wafp_formats::{Filter, Metadata, find_runs};

use crate::runner::unless_cancelled;
use crate::{CancellationToken, Error, Plan, PlannedRun, Runner};

impl Runner {
    /// Builds all images, and then makes the runs, `jobs` at a time. A run that fails goes to
    /// `on_result` like any other and the suite goes on, unless all would fail alike.
    pub async fn run_suite(
        &self,
        plan: &Plan<'_>,
        jobs: NonZeroUsize,
        cancel: &CancellationToken,
        mut on_result: impl FnMut(&PlannedRun, Result<Metadata, Error>),
    ) -> Result<(), Error> {
        for entry in &plan.entries {
            plan.check_build(&*unless_cancelled(cancel, self.prepare(entry)).await?)?;
        }
        plan.leave_file_and_entries()?;
        let mut turns = HashMap::new();
        for planned in &plan.to_do {
            if planned.target.entry.compose.is_exclusive() {
                turns.insert(planned.target.name().base(), Mutex::new(()));
            }
        }
        let (stop, turns) = (&cancel.child_token(), &turns);
        let make = |index: usize| async move {
            let planned = &plan.to_do[index];
            let _turn = match turns.get(planned.target.name().base()) {
                Some(turn) => Some(turn.lock().await),
                None => None,
            };
            (planned, self.run(&plan.run_of(planned), &planned.folder, stop).await)
        };
        let mut results = stream::iter(0..plan.to_do.len()).map(make).buffer_unordered(jobs.get());
        let mut ending = Ok(());
        while let Some((planned, result)) = results.next().await {
            match result {
                Err(error) if error.is_fatal() || matches!(error, Error::Cancelled) => {
                    stop.cancel();
                    ending = ending.and(Err(error));
                }
                // It was finished since the plan was made.
                Err(Error::Occupied(folder)) if is_readable_run(&folder) => {
                    on_result(planned, Err(Error::Claimed(folder)));
                }
                result => on_result(planned, result),
            }
        }
        ending
    }
}

fn is_readable_run(folder: &Path) -> bool {
    find_runs(folder, &Filter::default()).is_ok_and(|found| !found.runs.is_empty())
}
