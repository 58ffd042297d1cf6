//! In how many runs something happened.

use super::distributions::ln_choose;

/// A number of `hits` among some runs. There is at least one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proportion {
    pub hits: usize,
    pub runs: usize,
}

impl Proportion {
    pub fn rate(self) -> f64 {
        self.hits as f64 / self.runs as f64
    }

    /// The rate as a whole percentage, which is 0 only for never and 100 only for always.
    pub fn percent(self) -> String {
        let (least, most) = (self.hits.min(1), 100 - (self.runs - self.hits).min(1));
        ((100.0 * self.rate()).round() as usize).clamp(least, most).to_string()
    }

    /// Wilson's 95% interval: `prop.test(hits, runs, correct = FALSE)`.
    pub fn interval(self) -> (f64, f64) {
        const Z: f64 = 1.959963984540054;
        let lower = |hits: usize| {
            let (k, n) = (hits as f64, self.runs as f64);
            let radius = Z * (k * (n - k) / n + Z * Z / 4.0).sqrt();
            if hits == 0 { 0.0 } else { (k + Z * Z / 2.0 - radius) / (n + Z * Z) }
        };
        (lower(self.hits), 1.0 - lower(self.runs - self.hits))
    }
}

/// The two-sided p of `fisher.test`: the chance of a table no likelier than this one.
pub fn fisher(a: Proportion, b: Proportion) -> f64 {
    let hits = a.hits + b.hits;
    let ln_tables = ln_choose(a.runs + b.runs, hits);
    let chance = |k: usize| (ln_choose(a.runs, k) + ln_choose(b.runs, hits - k) - ln_tables).exp();
    // The margin keeps rounding from leaving out a table that is exactly as likely.
    let limit = chance(a.hits) * (1.0 + 1e-7);
    let possible = hits.saturating_sub(b.runs)..=hits.min(a.runs);
    possible.map(chance).filter(|chance| *chance <= limit).sum::<f64>().min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_stays_within_zero_and_one() {
        assert_eq!(Proportion { hits: 0, runs: 30 }.interval().0, 0.0);
        assert_eq!(Proportion { hits: 30, runs: 30 }.interval().1, 1.0);
    }
}
