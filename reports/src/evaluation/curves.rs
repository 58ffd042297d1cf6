//! A metric over the time of each run.

use super::{Grid, Runs};
use crate::frames::Frame;
use crate::metric::{Better, Metric};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// Seconds into the run.
    pub time: f64,
    pub value: f64,
}

/// One metric's frame of `metric`, `run`, `time` and `value`, from the runs' ids and points.
pub fn samples(metric: usize, runs: impl Iterator<Item = (usize, Vec<Point>)>) -> Frame {
    struct Row {
        run: usize,
        point: Point,
    }
    let of_run = |(run, points): (usize, Vec<Point>)| {
        points.into_iter().map(move |point| Row { run, point })
    };
    let rows: Vec<Row> = runs.flat_map(of_run).collect();
    Frame::of(&rows)
        .id("metric", |_| metric)
        .id("run", |row| row.run)
        .number("time", |row| row.point.time)
        .number("value", |row| row.point.value)
        .finish()
}

/// A step function: each value holds until the next point, and the last for ever.
#[derive(Debug)]
pub struct Curve {
    /// In order of time. The first is at time 0.
    points: Vec<Point>,
}

impl Curve {
    fn new(mut points: Vec<Point>, better: Better) -> Self {
        points.sort_by(|a, b| a.time.total_cmp(&b.time));
        // Nothing was reached before the first sample. Where lower is better, 0 would reward a
        // late first sample.
        let value = if better == Better::Lower { points[0].value } else { 0.0 };
        if points[0].time > 0.0 {
            points.insert(0, Point { time: 0.0, value });
        }
        Self { points }
    }

    pub fn at(&self, time: f64) -> f64 {
        let reached = self.points.partition_point(|point| point.time <= time);
        self.points[reached.saturating_sub(1)].value
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The times at which its value changes.
    pub fn changes(&self) -> impl Iterator<Item = f64> {
        let steps = self.points.windows(2).filter(|pair| pair[0].value != pair[1].value);
        steps.map(|pair| pair[1].time)
    }

    /// The area under the curve up to `horizon`, over `horizon`: the mean value in that time.
    fn area(&self, horizon: f64) -> f64 {
        let (mut area, mut before) = (0.0, 0.0);
        for Point { time, value } in &self.points {
            let share_left = if horizon > 0.0 { 1.0 - time / horizon } else { 1.0 };
            area += (value - before) * share_left;
            before = *value;
        }
        area
    }
}

/// The curves of one metric.
#[derive(Debug)]
pub struct Curves {
    /// Only counted runs have one.
    by_run: Vec<Option<Curve>>,
    /// By target: the grid's horizon, or the time of the last sample if that is later.
    pub horizons: Vec<f64>,
}

impl Curves {
    /// From the metric's frame of [`samples`].
    pub fn new(grid: &Grid, metric: &Metric, samples: &Frame) -> Self {
        let mut by_run: Vec<Option<Curve>> = (0..grid.runs.height()).map(|_| None).collect();
        let mut horizons = grid.horizons.clone();
        let (targets, is_counted) = (grid.runs.ids("target"), grid.runs.flags("counted"));
        let [times, values] = ["time", "value"].map(|column| samples.numbers(column));
        for group in samples.group_by(["run"]).all() {
            let [run] = group.ids;
            if is_counted[run] {
                let points = group.values(&times).zip(group.values(&values));
                let points = points.map(|(time, value)| Point { time, value }).collect();
                by_run[run] = Some(Curve::new(points, metric.better));
                let horizon = &mut horizons[targets[run]];
                *horizon = group.values(&times).fold(*horizon, f64::max);
            }
        }
        if metric.needs_whole_cells {
            grid.keep_whole_cells(&mut by_run);
        }
        Self { by_run, horizons }
    }

    /// Those of a cell's counted runs.
    pub fn of(&self, runs: &Runs) -> Vec<&Curve> {
        runs.counted.iter().filter_map(|run| self.by_run[*run].as_ref()).collect()
    }

    /// By run.
    pub fn areas(&self, grid: &Grid) -> Vec<Option<f64>> {
        let runs = self.by_run.iter().zip(grid.runs.ids("target"));
        runs.map(|(curve, target)| Some(curve.as_ref()?.area(self.horizons[target]))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_keeps_each_value_until_the_next() {
        let points = [(8.0, 1.0), (2.0, 6.0)].map(|(time, value)| Point { time, value });
        let curve = Curve::new(points.into(), Better::Higher);
        assert_eq!([1.0, 2.0, 7.9, 99.0].map(|time| curve.at(time)), [0.0, 6.0, 6.0, 1.0]);
        assert_eq!(curve.area(16.0), (6.0 * 6.0 + 8.0) / 16.0);
        assert_eq!(Curve::new(points.into(), Better::Lower).area(16.0), (8.0 * 6.0 + 8.0) / 16.0);
    }
}
