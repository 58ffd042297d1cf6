//! A fuzzer that ends before its time is started again, in a new container and with a fresh seed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout;
use wafp_formats::{AtPath, Round, layout};
use wafp_relay::Relay;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fuzzer_stack::{FuzzerStack, OUTPUT};
use crate::docker::{Container, Printing};
use crate::{Budget, CancellationToken, Error, Seconds};

/// How long an interrupted fuzzer gets to write what it found.
const GRACE: Duration = Duration::from_secs(15);
/// A round that fails before it has made this many requests died at once.
const FEW_REQUESTS: u64 = 10;
/// After this many such rounds in a row, the fuzzer is given up.
pub const MAX_FALSE_STARTS: u32 = 3;

pub struct Rounds {
    /// When the fuzzer first started. Docker's delays come before this, so they use none of its
    /// budget.
    pub started_at: Timestamp,
    /// Of the latest round.
    pub container: Container,
    pub ended: Vec<Round>,
    pub false_starts: u32,
    /// The rounds' folders that are not whole, and why.
    pub unstored: BTreeMap<String, String>,
    printing: Printing,
    seed: u32,
}

impl Rounds {
    pub async fn start(
        fuzzer_stack: &FuzzerStack<'_>,
        container: Container,
        folder: &Path,
    ) -> Result<Self, Error> {
        let (container, printing) = launch(fuzzer_stack, &container, folder, 1).await?;
        Ok(Self {
            started_at: container.state.started_at,
            container,
            ended: Vec::new(),
            false_starts: 0,
            unstored: BTreeMap::new(),
            printing,
            seed: fuzzer_stack.run.seed,
        })
    }

    /// Runs rounds until no further one is due, or until `over` is cancelled, which interrupts the
    /// current one.
    pub async fn run_all(
        &mut self,
        fuzzer_stack: &FuzzerStack<'_>,
        relay: &Relay,
        folder: &Path,
        over: &CancellationToken,
    ) -> Result<(), Error> {
        let mut requests_before = 0;
        loop {
            self.finish_round(fuzzer_stack, folder, over).await?;
            let passed = relay.counts().passed;
            let code = self.container.state.exit_code;
            let has_failed =
                fuzzer_stack.run.fuzzer.ok_exit_codes().is_some_and(|ok| !ok.contains(&code));
            let requests = passed.saturating_sub(requests_before);
            let died_at_once = requests == 0 || has_failed && requests < FEW_REQUESTS;
            self.false_starts = if died_at_once { self.false_starts + 1 } else { 0 };
            requests_before = passed;
            if !fuzzer_stack.run.budget.restarts() || self.false_starts == MAX_FALSE_STARTS {
                return Ok(());
            }
            let Some(left) =
                self.budget_left(fuzzer_stack.run.budget, passed).filter(|_| relay.is_passing())
            else {
                over.cancelled().await;
                return Ok(());
            };
            let number = self.ended.len() + 1;
            // The seed is hashed, because the next number is already the seed of a suite's next
            // iteration.
            self.seed = (xxh3_64_with_seed(&fuzzer_stack.run.seed.to_le_bytes(), number as u64)
                >> 33) as u32;
            self.container.remove().await?;
            let container = fuzzer_stack.create(self.seed, left).await?;
            if !relay.is_passing() {
                return Ok(());
            }
            (self.container, self.printing) =
                launch(fuzzer_stack, &container, folder, number).await?;
        }
    }

    /// None once there is less than a second or no request left.
    fn budget_left(&self, whole: Budget, passed: u64) -> Option<Budget> {
        let spent = Timestamp::now().duration_since(self.started_at).as_secs_f64().ceil() as u32;
        let seconds = whole.seconds?.0.checked_sub(spent).filter(|seconds| *seconds > 0)?;
        let requests = match whole.requests {
            Some(requests) => Some(requests.get().saturating_sub(passed).try_into().ok()?),
            None => None,
        };
        Some(Budget { seconds: Some(Seconds(seconds)), requests, ..whole })
    }

    async fn finish_round(
        &mut self,
        fuzzer_stack: &FuzzerStack<'_>,
        folder: &Path,
        over: &CancellationToken,
    ) -> Result<(), Error> {
        let name = layout::round_dir(self.ended.len() + 1);
        let printed = match over.run_until_cancelled(&mut self.printing).await {
            Some(printed) => Some(printed),
            None => {
                self.container.signal("INT").await;
                timeout(GRACE, &mut self.printing).await.ok()
            }
        };
        self.container = self.container.ended().await?;
        let state = &self.container.state;
        self.ended.push(Round {
            seed: Some(self.seed.into()),
            start: seconds_between(self.started_at, state.started_at),
            duration: seconds_between(state.started_at, state.finished_at),
            exit_code: Some(state.exit_code),
            ..Round::default()
        });
        let copied = self.container.copy_out(OUTPUT, &folder.join(&name)).await;
        let told = fuzzer_stack.agent.as_ref().map_or(Ok(()), |agent| agent.check());
        if let Err(error) = copied.and(told.map_err(Error::from)) {
            self.unstored.insert(name.clone(), error.to_string());
        }
        // The fuzzer was stopped because its output could not be stored, so this ends the run.
        printed.map_or(Ok(()), |printed| printed.at(folder.join(name))?)
    }
}

/// Starts the fuzzer of round `number`, and returns its container as it is then.
async fn launch(
    fuzzer_stack: &FuzzerStack<'_>,
    container: &Container,
    folder: &Path,
    number: usize,
) -> Result<(Container, Printing), Error> {
    let output = folder.join(layout::round_dir(number));
    fs::create_dir_all(&output).at(&output)?;
    fuzzer_stack.agent.iter().for_each(|agent| agent.store_in(output.join(layout::RAFT_EVENTS)));
    let printing = container.start_into(&output.join(layout::STDOUT)).await?;
    Ok((container.refreshed().await?, printing))
}

/// To the millisecond, and never less than 0.
pub fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_millis().max(0) as f64 / 1000.0
}
