//! `data/`: every number, unrounded, in tidy tables.

mod statistics;
mod study;

use rayon::prelude::*;
use wafp_dedupe::Rules;
use wafp_formats::FileError;

use crate::evaluation::Evaluation;
use crate::frames::{self, Frame, Names};
use crate::output::Output;
use crate::study::Study;

/// Frames with the stems of their files, and the names for their ids.
pub struct Data {
    frames: Vec<(&'static str, Frame)>,
    names: Names,
}

impl Data {
    /// The tables that a report and a comparison have in common.
    pub fn new(evaluation: &Evaluation) -> Self {
        let metrics = evaluation.measurements.metrics.iter().map(|metric| &metric.column);
        let names = evaluation.names().with(&["metric"], metrics);
        Self { frames: statistics::frames(evaluation), names }
    }

    /// Adds the tables that need folders of runs, and that a table of runs cannot give.
    pub fn of_study(study: &Study, rules: &Rules) -> Self {
        let Self { frames, names } = Self::new(&study.evaluation);
        let names = names.with(&["defect"], study.defects.iter().map(|defect| &defect.id));
        let names = names.with(&["kind"], &study.kinds.names);
        Self { frames: [study::frames(study, rules), frames].concat(), names }
    }

    pub fn write(&self, output: &Output) -> Result<(), FileError> {
        let frames = self.frames.par_iter().with_max_len(1);
        frames.try_for_each(|(name, frame)| frames::write(output, name, frame, &self.names))
    }
}
