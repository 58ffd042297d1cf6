use std::path::PathBuf;

use wafp_formats::{FileError, Name};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the baseline {name} is none of the fuzzers, which are {known}")]
    NoSuchBaseline { name: Name, known: String },
    #[error("the baseline {0} is an ablation, which is tested only against its parent")]
    BaselineIsAblation(Name),
    #[error("no verdict can be given on {name:?}, since the metrics are {known}")]
    NoMetricToJudge { name: String, known: String },
    #[error("in the study's file, {0}")]
    Study(String),
    #[error("lower is to be better for {0:?}, but that is none of the metrics")]
    NoSuchMetric(String),
    #[error("{fuzzers} fuzzers on {targets} targets make more than {limit} pairs to test")]
    TooManyPairs { fuzzers: usize, targets: usize, limit: usize },
    #[error("{}: no report wrote this file; move it, or choose another folder", .0.display())]
    ForeignFile(PathBuf),
    #[error("{}: holds a report, which a comparison would replace; choose another folder", .0.display())]
    HoldsReport(PathBuf),
}
