//! Statistics, as short pure functions. Each gives what R 4.2 gives by default, and names the R
//! function to check it with.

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
pub use ranks::{enough_runs, holm, least_p, mann_whitney, mid_ranks};
pub use sample::Sample;
pub use survival::{Search, Survival, log_rank, survival};

/// The level at which a result is called significant.
pub const ALPHA: f64 = 0.05;

#[cfg(test)]
#[track_caller]
fn assert_close(got: f64, wanted: f64) {
    assert!((got - wanted).abs() <= 1e-6 * wanted.abs(), "{got} is not {wanted}");
}
