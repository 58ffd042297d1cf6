//! How many runs a test needs.

use super::ALPHA;
use super::distributions::{normal_tail, upper_quantile};
use super::ranks::{MannWhitney, least_p};

/// The chance with which a planned study shows an effect that is there.
const POWER: f64 = 0.8;

/// Plans the tests of one of Holm's families. Each must pass at the strictest of its levels.
pub struct Planner {
    /// The square of the sum of the normal quantiles for the level and the power.
    strictness: f64,
    /// With fewer runs per fuzzer, not even samples that do not overlap would be significant.
    fewest: usize,
}

impl Planner {
    pub fn new(tests: usize) -> Self {
        let level = ALPHA / tests.max(1) as f64;
        let quantiles = [level / 2.0, 1.0 - POWER].map(|tail| upper_quantile(normal_tail, tail));
        let fewest = (1..).find(|runs| least_p(*runs, *runs) <= level).unwrap_or_default();
        Self { strictness: quantiles.iter().sum::<f64>().powi(2), fewest }
    }

    /// The runs per fuzzer for an effect of the size that `test` saw: Noether's formula, with the
    /// variance reduced for ties as in the test itself. None if it saw no effect.
    pub fn runs_needed(&self, test: &MannWhitney) -> Option<u64> {
        let effect = (test.a12 - 0.5).abs();
        let runs = self.strictness * test.untied / (6.0 * effect * effect);
        (effect > 0.0).then(|| (runs.ceil() as u64).max(self.fewest as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Sample, mann_whitney};

    #[test]
    fn more_tests_and_smaller_effects_need_more_runs() {
        let needed =
            |tests, a12| Planner::new(tests).runs_needed(&MannWhitney { a12, p: 1.0, untied: 1.0 });
        // (1.960 + 0.842)² / (6 × 0.2²) is 32.7.
        assert_eq!([needed(1, 0.7), needed(1, 0.3), needed(3, 0.7)], [33, 33, 44].map(Some));
        assert_eq!([needed(1, 1.0), needed(1, 0.5)], [Some(6), None]);
    }

    #[test]
    fn so_many_runs_show_the_effect_about_four_times_in_five() {
        let mut random = fastrand::Rng::with_seed(1);
        // With few distinct values, as counts of defects have, and with many.
        for (values, shift) in [(4, 1), (1000, 200)] {
            let mut test = |runs: u64| {
                let mut sample = |shift: u32| {
                    Sample::new((0..runs).map(|_| f64::from(random.u32(..values) + shift))).unwrap()
                };
                mann_whitney(&sample(shift), &sample(0))
            };
            let runs = Planner::new(1).runs_needed(&test(5000)).unwrap();
            let shown = (0..500).filter(|_| test(runs).p <= ALPHA).count();
            assert!((370..450).contains(&shown), "{shown} of 500 with {runs} runs");
        }
    }
}
