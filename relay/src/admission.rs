//! Decides which requests pass, and counts them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Requests that were passed to the target.
    pub passed: u64,
    /// Connections to the target that could not be made.
    pub refused: u64,
    /// The latest attempt to connect failed.
    pub target_down: bool,
}

#[derive(Debug, Default)]
pub struct Admission {
    limit: AtomicU64,
    passed: AtomicU64,
    settled: AtomicU64,
    refused: AtomicU64,
    target_down: AtomicBool,
    closed: watch::Sender<bool>,
}

impl Admission {
    pub fn new(budget: Option<u64>) -> Self {
        Self {
            limit: budget.unwrap_or(u64::MAX).into(),
            closed: watch::Sender::new(budget == Some(0)),
            ..Self::default()
        }
    }

    /// Counts one more request, if it may pass. Every request that passes must later be settled or
    /// taken back.
    pub fn admit(&self) -> bool {
        let limit = self.limit.load(SeqCst);
        let before = self.passed.fetch_update(SeqCst, SeqCst, |n| (n < limit).then_some(n + 1));
        if before.is_ok_and(|before| before + 1 == limit) {
            self.close();
        }
        before.is_ok()
    }

    /// A request has its answer, or will get none.
    pub fn settle(&self) {
        self.settled.fetch_add(1, SeqCst);
    }

    /// A request turned out not to reach the target, so another may pass in its place.
    pub fn take_back(&self) {
        self.passed.fetch_sub(1, SeqCst);
    }

    pub fn close(&self) {
        self.limit.store(0, SeqCst);
        self.closed.send_replace(true);
    }

    pub fn is_closed(&self) -> bool {
        self.limit.load(SeqCst) == 0
    }

    pub async fn closed(&self) {
        drop(self.closed.subscribe().wait_for(|closed| *closed).await);
    }

    /// Waits until every request that passed is settled, or `patience` is over.
    pub async fn settled(&self, patience: Duration) {
        let settled = async {
            while self.settled.load(SeqCst) < self.passed.load(SeqCst) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        timeout(patience, settled).await.ok();
    }

    /// Notes an attempt to connect, and returns whether the one before it had failed.
    pub fn note_connection(&self, failed: bool) -> bool {
        self.refused.fetch_add(failed.into(), SeqCst);
        self.target_down.swap(failed, SeqCst)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            passed: self.passed.load(SeqCst),
            refused: self.refused.load(SeqCst),
            target_down: self.target_down.load(SeqCst),
        }
    }
}
