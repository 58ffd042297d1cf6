//! Measured every metric off the runs, into frames.

use rayon::prelude::*;

use super::StudyRun;
use crate::evaluation::{self, Measurements, Point};
use crate::frames::Frame;
use crate::metric::Metric;

type MeasureFn = dyn Fn(&StudyRun) -> Option<Measured> + Sync;

/// A metric, and how to read it off a run.
pub struct Definition {
    pub metric: Metric,
    read: Box<MeasureFn>,
}

impl Metric {
    /// `read` gives nothing where the run does not tell. Unknown is never 0.
    pub fn read_by<T: Into<Measured>>(
        self,
        read: impl Fn(&StudyRun) -> Option<T> + Sync + 'static,
    ) -> Definition {
        Definition { metric: self, read: Box::new(move |run| read(run).map(Into::into)) }
    }
}

/// One metric in one run.
pub struct Measured {
    value: f64,
    /// Empty if it is not known over time.
    curve: Vec<Point>,
}

impl Measured {
    /// The number of some finds, with a curve if each has a time.
    pub fn tally(times: impl Iterator<Item = Option<f64>>) -> Self {
        let times: Vec<Option<f64>> = times.collect();
        let value = times.len() as f64;
        let Some(mut times) = times.into_iter().collect::<Option<Vec<f64>>>() else {
            return value.into();
        };
        times.sort_by(f64::total_cmp);
        let steps = std::iter::once(0.0).chain(times).zip(0..);
        let point = |(time, found): (f64, u32)| Point { time: time.max(0.0), value: found.into() };
        Self { value, curve: steps.map(point).collect() }
    }

    /// A value, and the pairs of seconds and value that led to it.
    pub fn with_curve(value: f64, curve: &[(f64, f64)]) -> Self {
        let points = curve.iter().map(|&(time, value)| Point { time: time.max(0.0), value });
        Self { value, curve: points.collect() }
    }
}

impl From<f64> for Measured {
    fn from(value: f64) -> Self {
        Self { value, curve: Vec::new() }
    }
}

impl From<u64> for Measured {
    fn from(count: u64) -> Self {
        Self::from(count as f64)
    }
}

impl From<usize> for Measured {
    fn from(count: usize) -> Self {
        Self::from(count as f64)
    }
}

pub fn measure(runs: &[StudyRun], definitions: Vec<Definition>) -> Measurements {
    let frames = |(id, Definition { metric, read }): (usize, &Definition)| {
        let readings: Vec<Option<Measured>> = runs.iter().map(read).collect();
        let values = Frame::of(&readings).number(&metric.column, |it| Some(it.as_ref()?.value));
        let values = values.finish();
        let curves =
            readings.into_iter().enumerate().filter_map(|(run, it)| Some((run, it?.curve)));
        (values, evaluation::samples(id, curves))
    };
    let (values, samples): (Vec<Frame>, Vec<Frame>) =
        definitions.par_iter().enumerate().map(frames).unzip();
    Measurements {
        metrics: definitions.into_iter().map(|definition| definition.metric).collect(),
        values: values.iter().fold(Frame::of(runs).finish(), |all, column| all.beside(column)),
        samples,
    }
}
