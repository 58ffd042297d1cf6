//! Upper tails of the distributions that the tests need.

use std::f64::consts::{PI, SQRT_2};

use libm::{erfc, lgamma};

pub fn normal_tail(z: f64) -> f64 {
    erfc(z / SQRT_2) / 2.0
}

/// The finite series for whole degrees of freedom: Abramowitz and Stegun, 26.4.4 and 26.4.5.
pub fn chi_squared_tail(x: f64, degrees: usize) -> f64 {
    if x <= 0.0 {
        return 1.0;
    }
    let half = x / 2.0;
    let (start, first_power) = if degrees % 2 == 1 { (erfc(half.sqrt()), 0.5) } else { (0.0, 0.0) };
    let term = |power: f64| (power * half.ln() - half - lgamma(power + 1.0)).exp();
    (start + (0..degrees / 2).map(|i| term(first_power + i as f64)).sum::<f64>()).min(1.0)
}

/// The chance that the range of `groups` standard normal values exceeds `q`:
/// `ptukey(q, groups, Inf, lower.tail = FALSE)`.
pub fn range_tail(q: f64, groups: usize) -> f64 {
    // The integrand is smooth and vanishes at both ends, so a plain sum converges very fast.
    const STEP: f64 = 0.125;
    let others = groups as f64 - 1.0;
    let given_smallest = |z: f64| {
        let (above, beyond) = (normal_tail(z), normal_tail(z + q));
        let any_beyond = -(others * (-beyond / above).ln_1p()).exp_m1();
        (-z * z / 2.0).exp() / (2.0 * PI).sqrt() * above.powf(others) * any_beyond
    };
    let area: f64 = (-160..=80).map(|i| given_smallest(f64::from(i) * STEP) * STEP).sum();
    (groups as f64 * area).min(1.0)
}

/// `pt(t, degrees, lower.tail = FALSE)` for t from 0 on, by the finite series for whole degrees.
pub fn student_tail(t: f64, degrees: usize) -> f64 {
    let angle = (t / (degrees as f64).sqrt()).atan();
    let (sine, cosine) = angle.sin_cos();
    let is_odd = degrees % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cosine } else { 1.0 }, 0.0);
    for power in (degrees % 2..degrees - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    let within = if is_odd { (angle + sine * sum) * 2.0 / PI } else { sine * sum };
    (1.0 - within) / 2.0
}

/// The value from 0 to 64 above which `tail` leaves this `chance`.
pub fn upper_quantile(tail: impl Fn(f64) -> f64, chance: f64) -> f64 {
    let (mut low, mut high) = (0.0_f64, 64.0);
    for _ in 0..40 {
        let middle = low.midpoint(high);
        if tail(middle) > chance {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

pub fn ln_choose(n: usize, k: usize) -> f64 {
    let ln_factorial = |n: usize| lgamma(n as f64 + 1.0);
    ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k)
}
