use super::ALPHA;
use super::distributions::{student_tail, upper_quantile};

/// The values of one metric in some runs: at least one, all finite, in rising order. The order
/// makes every result independent of the order of the runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn n(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.n() as f64
    }

    /// The sample deviation, which one value does not have.
    pub fn sd(&self) -> Option<f64> {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        (self.n() > 1).then(|| (squares / (self.n() - 1) as f64).sqrt())
    }

    /// `t.test(x)$conf.int`: the 95% interval of the mean.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let error = self.sd()? / (self.n() as f64).sqrt();
        let margin = error * upper_quantile(|t| student_tail(t, self.n() - 1), ALPHA / 2.0);
        Some((self.mean() - margin, self.mean() + margin))
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// `quantile(x, share)`, which interpolates between neighbours.
    pub fn quantile(&self, share: f64) -> f64 {
        let position = share * (self.n() - 1) as f64;
        let (below, above) = (self.0[position as usize], self.0[position.ceil() as usize]);
        below + (above - below) * position.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_sorted_and_never_empty() {
        assert_eq!(Sample::new([9.0, 1.0, 4.0]).unwrap().values(), [1.0, 4.0, 9.0]);
        assert_eq!(Sample::new([]), None);
    }
}
