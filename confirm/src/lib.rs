//! Replays requests on targets of the catalog, and judges them by the targets' logs and events.
//!
//! A [`Lab`] starts a target, and starts it anew when a replay needs a fresh one. With it,
//! [`confirm`] finds a short case for each defect, and [`Lab::check`] replays the cases of a suite.

mod check;
mod confirm;
mod cuts;
mod lab;
mod search;
mod trial;
mod watch;

pub use confirm::{confirm, prepare_steps};
pub use lab::{Lab, Settings};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runner(#[from] wafp_runner::Error),
    #[error(transparent)]
    File(#[from] wafp_formats::FileError),
    #[error(transparent)]
    Upstream(#[from] wafp_relay::UpstreamError),
}
