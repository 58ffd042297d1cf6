//! Many fuzzers on many targets, after Demšar, "Statistical Comparisons of Classifiers over
//! Multiple Data Sets" (2006).

use std::f64::consts::SQRT_2;

use super::ALPHA;
use super::distributions::{chi_squared_tail, range_tail, upper_quantile};
use super::ranks::tie_term;

#[derive(Clone, Copy, Debug)]
pub struct Friedman {
    pub statistic: f64,
    pub p: f64,
}

/// `friedman.test` on the ranks within each block. There is no result with one block, one
/// treatment, or nothing but ties.
pub fn friedman(blocks: &[Vec<f64>]) -> Option<Friedman> {
    let treatments = blocks.first()?.len();
    let (n, k) = (blocks.len() as f64, treatments as f64);
    let rank_sum = |treatment: usize| blocks.iter().map(|ranks| ranks[treatment]).sum::<f64>();
    let spread: f64 = (0..treatments).map(|t| (rank_sum(t) - n * (k + 1.0) / 2.0).powi(2)).sum();
    let ties: f64 = blocks.iter().map(|ranks| tie_term(ranks)).sum();
    let scale = n * k * (k + 1.0) - ties / (k - 1.0);
    (blocks.len() > 1 && treatments > 1 && scale > 0.0).then(|| {
        let statistic = 12.0 * spread / scale;
        Friedman { statistic, p: chi_squared_tail(statistic, treatments - 1) }
    })
}

/// The p of Nemenyi's test for two mean ranks that are `distance` apart.
pub fn nemenyi(distance: f64, treatments: usize, blocks: usize) -> f64 {
    range_tail(distance.abs() / standard_error(treatments, blocks) * SQRT_2, treatments)
}

/// The distance of mean ranks from which Nemenyi's test is significant.
pub fn critical_difference(treatments: usize, blocks: usize) -> f64 {
    upper_quantile(|q| range_tail(q, treatments), ALPHA) / SQRT_2
        * standard_error(treatments, blocks)
}

/// The standard error of the difference between two mean ranks.
fn standard_error(treatments: usize, blocks: usize) -> f64 {
    let k = treatments as f64;
    (k * (k + 1.0) / (6.0 * blocks as f64)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_no_test_without_blocks_treatments_or_differences() {
        assert!(friedman(&[vec![1.0, 2.0]]).is_none());
        assert!(friedman(&[vec![1.0], vec![1.0]]).is_none());
        assert!(friedman(&[vec![1.5, 1.5], vec![1.5, 1.5]]).is_none());
    }
}
