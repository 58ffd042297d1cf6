//! What each operation of a target answered, over all counted runs.

use std::collections::BTreeMap;

use rayon::prelude::*;
use wafp_formats::{Answers, Text};

use super::StudyRun;
use crate::evaluation::{Grid, Runs};

/// The heading of each class of answer, in the order of [`by_class`].
pub const CLASSES: [&str; 6] = ["2xx", "3xx", "4xx", "5xx", "Other", "None"];

pub fn by_class(answers: &Answers) -> [u64; 6] {
    let Answers { accepted, redirected, rejected, server_errors, other, unanswered } = *answers;
    [accepted, redirected, rejected, server_errors, other, unanswered]
}

#[derive(Default)]
pub struct OperationTotal {
    pub method: Text,
    pub path: Text,
    /// By class.
    pub answers: [u64; 6],
    /// Whether any run got a 2xx from it.
    pub is_reached: bool,
}

/// By target, the operations in order of path. There are none without recorded traffic.
pub fn by_target(grid: &Grid, runs: &[StudyRun]) -> Vec<Vec<OperationTotal>> {
    let of_target = |cells: &Vec<Runs>| {
        let mut totals: BTreeMap<(&Text, &Text), OperationTotal> = BTreeMap::new();
        let counted = cells.iter().flat_map(|cell| &cell.counted);
        for operation in counted.flat_map(|run| &runs[*run].traffic).flat_map(|it| &it.operations) {
            let (method, path) = (&operation.method, &operation.path);
            let total = totals.entry((path, method)).or_insert_with(|| OperationTotal {
                method: method.clone(),
                path: path.clone(),
                ..OperationTotal::default()
            });
            total.is_reached |= operation.first_2xx.is_some();
            for (sum, count) in total.answers.iter_mut().zip(by_class(&operation.answers)) {
                *sum = sum.saturating_add(count);
            }
        }
        totals.into_values().collect()
    };
    grid.cells.par_iter().map(of_target).collect()
}
