//! The time until a defect is found, where some runs never find it.

use super::distributions::chi_squared_tail;

/// The times at which some runs found one defect, or ended without it. All are in rising order.
pub struct FindTimes<'a> {
    /// Where each run's miss would be censored. They are the same for all defects, so a defect
    /// costs only as much as it has finds.
    ends: &'a [f64],
    finds: Vec<f64>,
    ends_of_finders: Vec<f64>,
}

impl<'a> FindTimes<'a> {
    /// From the ends of all runs, and the time of the find and the end of each that has one.
    pub fn new(ends: &'a [f64], finders: Vec<(f64, f64)>) -> Self {
        let (mut finds, mut ends_of_finders): (Vec<_>, Vec<_>) = finders.into_iter().unzip();
        finds.sort_by(f64::total_cmp);
        ends_of_finders.sort_by(f64::total_cmp);
        Self { ends, finds, ends_of_finders }
    }

    /// How many runs are still searching when `time` comes, and how many find the defect then.
    fn at(&self, time: f64) -> (f64, f64) {
        let from_then = |times: &[f64]| times.len() - times.partition_point(|other| *other < time);
        let misses = from_then(self.ends) - from_then(&self.ends_of_finders);
        let later = self.finds.len() - self.finds.partition_point(|other| *other <= time);
        let finds = from_then(&self.finds);
        ((finds + misses) as f64, (finds - later) as f64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survival {
    /// When half of the runs have found the defect, if they ever do.
    pub median: Option<f64>,
    /// The mean time without the defect, up to the horizon.
    pub restricted_mean: f64,
}

/// Kaplan and Meier's estimate: `print(survfit(Surv(time, found) ~ 1), rmean = horizon)`.
pub fn survival(search: &FindTimes, horizon: f64) -> Survival {
    const ROUNDING: f64 = 1e-9;
    let (mut unfound, mut last, mut area) = (1.0, 0.0, 0.0);
    let (mut at_half, mut below_half) = (None, None);
    for time in moments(search.finds.clone()) {
        let (searching, found) = search.at(time);
        area += unfound * (time - last);
        unfound *= 1.0 - found / searching;
        last = time;
        at_half = at_half.or((unfound < 0.5 + ROUNDING).then_some(time));
        below_half = below_half.or((unfound < 0.5 - ROUNDING).then_some(time));
    }
    Survival {
        median: at_half.map(|first| first.midpoint(below_half.unwrap_or(first))),
        restricted_mean: area + unfound * (horizon - last),
    }
}

/// The p of `survdiff`, or 1 where nothing tells the groups apart.
pub fn log_rank(a: &FindTimes, b: &FindTimes) -> f64 {
    let (mut surplus, mut variance) = (0.0, 0.0);
    for time in moments([&a.finds[..], &b.finds].concat()) {
        let ((searching, found), (others_searching, others_found)) = (a.at(time), b.at(time));
        let (n, finds) = (searching + others_searching, found + others_found);
        let share = searching / n;
        surplus += found - finds * share;
        variance += finds * share * (1.0 - share) * (n - finds) / (n - 1.0).max(1.0);
    }
    if variance > 0.0 { chi_squared_tail(surplus * surplus / variance, 1) } else { 1.0 }
}

/// The distinct times, in order.
fn moments(mut finds: Vec<f64>) -> Vec<f64> {
    finds.sort_by(f64::total_cmp);
    finds.dedup();
    finds
}

#[cfg(test)]
impl FindTimes<'static> {
    /// A negative time stands for a run that ended then without the defect.
    pub(super) fn of_times(times: &[f64]) -> Self {
        // When a run that found the defect ended must not matter.
        const END: f64 = 3.0;
        let mut ends =
            Vec::from_iter(times.iter().map(|&time| if time > 0.0 { END } else { -time }));
        ends.sort_by(f64::total_cmp);
        let finders = times.iter().filter(|time| **time > 0.0).map(|time| (*time, END));
        Self::new(ends.leak(), finders.collect())
    }
}
