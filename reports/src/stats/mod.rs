//! Statistics, as short pure functions. Each names the R function that gives the same result, and
//! the tests in `against_r` compare the two.

#[cfg(test)]
mod against_r;
mod distributions;
mod friedman;
mod power;
mod proportions;
mod ranks;
mod sample;
mod survival;

pub use friedman::{Friedman, critical_difference, friedman, nemenyi};
pub use power::Planner;
pub use proportions::{Proportion, fisher};
pub use ranks::{MannWhitney, enough_runs, holm, least_p, mann_whitney, mid_ranks};
pub use sample::Sample;
pub use survival::{FindTimes, Survival, log_rank, survival};

/// The level at which a result is called significant.
pub const ALPHA: f64 = 0.05;

#[cfg(test)]
#[track_caller]
fn assert_close(got: f64, wanted: f64) {
    assert!((got - wanted).abs() <= 1e-6 * wanted.abs(), "{got} is not {wanted}");
}
