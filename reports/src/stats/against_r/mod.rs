//! Compares every statistic with what R gives. `expected.R` writes `expected.json`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::*;

/// The cases of one section of `expected.json`.
fn cases<T: DeserializeOwned>(section: &str) -> Vec<T> {
    let all: serde_json::Value = serde_json::from_str(include_str!("expected.json")).unwrap();
    let cases = Vec::deserialize(&all[section]).unwrap();
    assert!(!cases.is_empty());
    cases
}

fn sample(values: &[f64]) -> Sample {
    Sample::new(values.iter().copied()).unwrap()
}

#[track_caller]
fn assert_all_close(got: impl IntoIterator<Item = f64>, wanted: impl IntoIterator<Item = f64>) {
    let (got, wanted) = (Vec::from_iter(got), Vec::from_iter(wanted));
    assert_eq!(got.len(), wanted.len(), "{got:?} is not {wanted:?}");
    for (got, wanted) in got.into_iter().zip(wanted) {
        assert_close(got, wanted);
    }
}

#[test]
fn descriptions_of_one_sample() {
    #[derive(Deserialize)]
    struct Case {
        x: Vec<f64>,
        mean: f64,
        sd: Option<f64>,
        quartiles: [f64; 3],
        ranks: Vec<f64>,
        interval: Option<[f64; 2]>,
    }
    for case in cases::<Case>("descriptions") {
        let x = sample(&case.x);
        assert_close(x.mean(), case.mean);
        assert_all_close(x.sd(), case.sd);
        assert_all_close([x.quantile(0.25), x.median(), x.quantile(0.75)], case.quartiles);
        assert_eq!(mid_ranks(&case.x), case.ranks);
        // R refuses a sample whose values are all equal. Here its interval is that value.
        let wanted = case.interval.or(case.sd.map(|_| [case.mean; 2]));
        let got = x.interval().map(<[f64; 2]>::from);
        assert_all_close(got.into_iter().flatten(), wanted.into_iter().flatten());
    }
}

#[test]
fn the_mann_whitney_test() {
    #[derive(Deserialize)]
    struct Case {
        a: Vec<f64>,
        b: Vec<f64>,
        a12: f64,
        p: Option<f64>,
    }
    for case in cases::<Case>("mann_whitney") {
        let test = mann_whitney(&sample(&case.a), &sample(&case.b));
        assert_close(test.a12, case.a12);
        // R has no p where all values are equal.
        assert_close(test.p, case.p.unwrap_or(1.0));
    }
}

#[test]
fn holms_adjustment_differs_only_where_r_has_a_pair_without_p() {
    #[derive(Deserialize)]
    struct Case {
        samples: Vec<Vec<f64>>,
        adjusted: Vec<Option<f64>>,
        adjusted_with_ones: Vec<f64>,
    }
    for case in cases::<Case>("holm") {
        let mut p = Vec::new();
        for (index, a) in case.samples.iter().enumerate() {
            for b in &case.samples[index + 1..] {
                p.push(mann_whitney(&sample(a), &sample(b)).p);
            }
        }
        let adjusted = holm(&p);
        assert_all_close(adjusted.clone(), case.adjusted_with_ones);
        if case.adjusted.contains(&None) {
            // R leaves such a pair out of the family, so it adjusts the others less.
            let mut pairs = adjusted.iter().zip(&case.adjusted);
            assert!(pairs.all(|(ours, of_r)| of_r.is_none_or(|of_r| *ours > of_r)));
        } else {
            assert_all_close(adjusted, case.adjusted.into_iter().flatten());
        }
    }
}

#[test]
fn the_number_of_runs_needed() {
    #[derive(Deserialize)]
    struct Case {
        a: Vec<f64>,
        b: Vec<f64>,
        tests: usize,
        runs: u64,
    }
    for case in cases::<Case>("runs_needed") {
        let test = mann_whitney(&sample(&case.a), &sample(&case.b));
        assert_eq!(Planner::new(case.tests).runs_needed(&test), Some(case.runs));
    }
}

#[test]
fn friedmans_test() {
    #[derive(Deserialize)]
    struct Case {
        means: Vec<Vec<f64>>,
        statistic: Option<f64>,
        p: Option<f64>,
    }
    for case in cases::<Case>("friedman") {
        let test = friedman(&Vec::from_iter(case.means.iter().map(|means| mid_ranks(means))));
        assert_all_close(test.map(|test| test.statistic), case.statistic);
        assert_all_close(test.map(|test| test.p), case.p);
    }
}

#[test]
fn nemenyis_test() {
    #[derive(Deserialize)]
    struct Case {
        distance: f64,
        fuzzers: usize,
        targets: usize,
        p: f64,
        critical_difference: f64,
    }
    for case in cases::<Case>("nemenyi") {
        assert_close(nemenyi(case.distance, case.fuzzers, case.targets), case.p);
        assert_close(critical_difference(case.fuzzers, case.targets), case.critical_difference);
    }
}

#[test]
fn wilsons_interval_and_fishers_test() {
    #[derive(Deserialize)]
    struct Case {
        a: [usize; 2],
        b: [usize; 2],
        interval_of_a: [f64; 2],
        fisher_p: f64,
    }
    for case in cases::<Case>("proportions") {
        let [a, b] = [case.a, case.b].map(|[hits, runs]| Proportion { hits, runs });
        assert_all_close(<[f64; 2]>::from(a.interval()), case.interval_of_a);
        assert_close(fisher(a, b), case.fisher_p);
    }
}

#[test]
fn kaplan_meier_and_the_log_rank_test() {
    #[derive(Deserialize)]
    struct Case {
        a: Vec<f64>,
        b: Vec<f64>,
        horizon: f64,
        median_of_a: Option<f64>,
        restricted_mean_of_a: f64,
        log_rank_p: Option<f64>,
    }
    for case in cases::<Case>("searches") {
        let (a, b) = (FindTimes::of_times(&case.a), FindTimes::of_times(&case.b));
        let estimate = survival(&a, case.horizon);
        assert_all_close(estimate.median, case.median_of_a);
        assert_close(estimate.restricted_mean, case.restricted_mean_of_a);
        // There is nothing to test where no run found the defect.
        assert_close(log_rank(&a, &b), case.log_rank_p.unwrap_or(1.0));
    }
}
