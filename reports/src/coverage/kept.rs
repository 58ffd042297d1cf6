//! What the report keeps of one run's coverage.
//!
//! The runs of one build list the same lines and branches. That list is kept once, and each run
//! adds only what it reached.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use wafp_formats::{Coverage, Curve, Point, Reach, Tally};

/// A line, or with an index one of its branches.
pub type Place = (u32, u32);

/// The lines and branches of a service's files.
pub type Source = Vec<SourceFile>;

#[derive(PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: String,
    pub lines: Vec<Place>,
    pub branches: Vec<Place>,
}

/// Each distinct source of the runs that were read so far.
#[derive(Default)]
pub struct Sources(Mutex<HashSet<Arc<Source>>>);

pub struct RunCoverage {
    pub lines: Tally,
    pub branches: Option<Tally>,
    pub lines_over_time: Curve,
    pub branches_over_time: Option<Curve>,
    pub source: Arc<Source>,
    /// For each file of the source in turn: for its lines, and then for its branches.
    pub reach: Vec<Reach>,
}

impl RunCoverage {
    /// False if it is known only how much ran, and not what.
    pub fn has_files(&self) -> bool {
        !self.source.is_empty()
    }
}

impl Sources {
    pub fn keep(&self, coverage: Coverage) -> RunCoverage {
        let (lines, branches) = (coverage.lines(), coverage.branches());
        let Coverage { files, lines_over_time, branches_over_time, .. } = coverage;
        let points = files.iter().flat_map(|file| file.lines.iter().chain(&file.branches));
        let reach = points.map(|point| point.reach).collect();
        let places = |points: &[Point]| points.iter().map(|it| (it.line, it.index)).collect();
        let source = files.into_iter().map(|file| SourceFile {
            lines: places(&file.lines),
            branches: places(&file.branches),
            path: file.path,
        });
        let source = Arc::new(source.collect::<Source>());

        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let source = known.get(&source).cloned().unwrap_or_else(|| {
            known.insert(source.clone());
            source
        });
        RunCoverage { lines, branches, lines_over_time, branches_over_time, source, reach }
    }
}
