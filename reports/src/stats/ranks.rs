//! Ranks, and the comparison of two samples by them.

use super::distributions::{ln_choose, normal_tail};
use super::{ALPHA, Sample};

/// From this many values in either sample on, R no longer computes the exact test.
const EXACT_BELOW: usize = 50;

/// `rank(x)`: 1 for the smallest, and the mean of their places for equal values.
pub fn mid_ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut placed = 0;
    for equal in order.chunk_by(|&a, &b| values[a] == values[b]) {
        for &index in equal {
            ranks[index] = placed as f64 + (equal.len() + 1) as f64 / 2.0;
        }
        placed += equal.len();
    }
    ranks
}

/// The sum of t³ - t over the groups of t equal values, by which ties shrink a variance.
pub(super) fn tie_term(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.chunk_by(|a, b| a == b).map(|equal| equal.len() as f64).map(|t| t.powi(3) - t).sum()
}

#[derive(Clone, Copy, Debug)]
pub struct MannWhitney {
    /// Vargha and Delaney's effect size: the chance that a value of the first sample is higher
    /// than one of the second, ties counting half.
    pub a12: f64,
    pub p: f64,
    /// The share of the variance of the ranks that ties leave.
    pub untied: f64,
}

/// `wilcox.test(a, b)`, except that p is 1 where all values are equal.
pub fn mann_whitney(a: &Sample, b: &Sample) -> MannWhitney {
    let (n, m) = (a.n() as f64, b.n() as f64);
    let pooled = [a.values(), b.values()].concat();
    let u = mid_ranks(&pooled)[..a.n()].iter().sum::<f64>() - n * (n + 1.0) / 2.0;
    let ties = tie_term(&pooled);
    let untied = 1.0 - ties / ((n + m).powi(3) - (n + m));
    let distance = (u - n * m / 2.0).abs();
    let tail = if distance == 0.0 {
        0.5
    } else if ties == 0.0 && a.n().max(b.n()) < EXACT_BELOW {
        exact_tail(u.min(n * m - u) as usize, a.n(), b.n())
    } else {
        let variance = n * m / 12.0 * (n + m + 1.0 - ties / ((n + m) * (n + m - 1.0)));
        normal_tail((distance - 0.5) / variance.sqrt())
    };
    MannWhitney { a12: u / (n * m), p: (2.0 * tail).min(1.0), untied }
}

/// The chance that U is at most `u`. The orderings with each U are the coefficients of the
/// Gaussian binomial, the product of (1 - q^(m+i)) / (1 - q^i); 128 bits hold them exactly.
fn exact_tail(u: usize, n: usize, m: usize) -> f64 {
    let mut orderings = vec![0_i128; u + 1];
    orderings[0] = 1;
    let mut all = 1_i128;
    for i in 1..=n {
        for k in (m + i..=u).rev() {
            orderings[k] -= orderings[k - m - i];
        }
        for k in i..=u {
            orderings[k] += orderings[k - i];
        }
        all = all * (m + i) as i128 / i as i128;
    }
    orderings.iter().sum::<i128>() as f64 / all as f64
}

/// Whether samples of these sizes could differ significantly at all. Three against three cannot,
/// although the normal approximation gives tied ones a p of 0.047.
pub fn enough_runs(n: usize, m: usize) -> bool {
    least_p(n, m) <= ALPHA
}

/// The exact p of two samples of these sizes that do not overlap.
pub fn least_p(n: usize, m: usize) -> f64 {
    2.0 / ln_choose(n + m, n).exp()
}

/// `p.adjust(p, "holm")`.
pub fn holm(p: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).collect();
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let mut adjusted = vec![0.0; p.len()];
    let mut highest = 0.0_f64;
    for (place, index) in order.into_iter().enumerate() {
        highest = highest.max((p.len() - place) as f64 * p[index]).min(1.0);
        adjusted[index] = highest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::assert_close;

    fn test(a: impl IntoIterator<Item = u32>, b: impl IntoIterator<Item = u32>) -> MannWhitney {
        let a = Sample::new(a.into_iter().map(f64::from)).unwrap();
        mann_whitney(&a, &Sample::new(b.into_iter().map(f64::from)).unwrap())
    }

    #[test]
    fn the_exact_test_equals_counting_every_ordering() {
        let orderings = || (0_u32..1 << 11).filter(|set| set.count_ones() == 4);
        let of = |set: u32| {
            let members = |inside| (0..11).filter(move |bit| (set >> bit & 1 == 1) == inside);
            test(members(true), members(false))
        };
        let effects: Vec<f64> = orderings().map(|set| (of(set).a12 - 0.5).abs()).collect();
        for (set, effect) in orderings().zip(&effects) {
            let as_extreme = effects.iter().filter(|other| **other >= effect - 1e-9).count();
            assert_close(of(set).p, as_extreme as f64 / effects.len() as f64);
        }
    }

    #[test]
    fn equal_values_give_no_effect_and_a_p_of_one() {
        let equal = test([2, 2], [2, 2, 2]);
        assert_eq!((equal.a12, equal.p), (0.5, 1.0));
    }

    #[test]
    fn four_runs_each_are_the_fewest_to_test() {
        assert!(enough_runs(4, 4) && enough_runs(3, 5));
        assert!(!enough_runs(3, 4) && !enough_runs(1, 30));
    }

    #[test]
    fn holm_keeps_the_order_and_stays_below_one() {
        assert_eq!(holm(&[0.25, 0.0625, 0.75, 0.078125]), [0.5, 0.25, 0.75, 0.25]);
        assert_eq!(holm(&[0.75, 0.875]), [1.0, 1.0]);
    }
}
