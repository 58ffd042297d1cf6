//! Which rows of a table are one run. No run may be counted twice.

use std::collections::{BTreeMap, HashMap};

use wafp_formats::Name;

use super::Fields;
use crate::frames::Frame;

/// A time above this is a date, and not the seconds into a run.
const LONGEST_RUN: f64 = 1e9;

/// The rows of each run, with the runs in the order of the file.
pub struct RowsByRun {
    /// Each in order of time, and no two with the same time.
    pub rows: Vec<Vec<usize>>,
    /// By row, if the table has rows for several times of a run.
    pub times: Option<Vec<f64>>,
}

/// The parsed columns of a table, each by row.
pub struct Rows<'a> {
    pub fields: &'a Fields,
    pub targets: Vec<Name>,
    pub fuzzers: Vec<Name>,
    /// By metric.
    pub values: Vec<Vec<Option<f64>>>,
}

impl Rows<'_> {
    /// The parts of a row's run id, or none if they are all empty.
    pub fn id(&self, row: usize) -> Option<Vec<&str>> {
        let parts = self.fields.layout.run.iter().map(|column| self.fields.get(*column, row));
        parts.clone().any(|part| !part.is_empty()).then(|| parts.collect())
    }

    pub fn by_run(&self) -> Result<RowsByRun, String> {
        self.check_rows_without_id()?;
        let mut first_rows = HashMap::new();
        let first_row_of_run = |row: usize| match self.id(row) {
            Some(id) => {
                *first_rows.entry((&self.targets[row], &self.fuzzers[row], id)).or_insert(row)
            }
            None => row,
        };
        let runs: Vec<usize> = (0..self.targets.len()).map(first_row_of_run).collect();
        let groups = Frame::of(&runs).id("run", |run| *run).finish().group_by(["run"]);
        let mut rows: Vec<Vec<usize>> =
            groups.all().iter().map(|run| run.rows().collect()).collect();

        let Some(repeated) = rows.iter().find(|rows| rows.len() > 1) else {
            return Ok(RowsByRun { rows, times: None });
        };
        let Some(time) = self.fields.layout.time else {
            return Err(self.repeated(repeated[0], repeated[1], "and no column tells the time"));
        };
        let times = self.times(time)?;
        for rows in &mut rows {
            rows.sort_by(|a, b| times[*a].total_cmp(&times[*b]));
            // FuzzBench repeats a row for each crash that the trial had found by then.
            let differ = |a: usize, b: usize| self.values.iter().any(|it| it[a] != it[b]);
            let mut at_one_time = rows.windows(2).filter(|pair| times[pair[0]] == times[pair[1]]);
            if let Some(pair) = at_one_time.find(|pair| differ(pair[0], pair[1])) {
                return Err(self.repeated(
                    pair[0],
                    pair[1],
                    "with the same time but another value",
                ));
            }
            rows.dedup_by(|a, b| times[*a] == times[*b]);
        }
        let has_curves = rows.iter().any(|rows| rows.len() > 1);
        Ok(RowsByRun { rows, times: has_curves.then_some(times) })
    }

    fn times(&self, column: usize) -> Result<Vec<f64>, String> {
        let time = |(row, time): (usize, Option<f64>)| {
            time.filter(|time| (0.0..LONGEST_RUN).contains(time)).ok_or_else(|| {
                self.fields.bad_field(column, row, "is not a number of seconds into the run")
            })
        };
        self.fields.numbers(column)?.into_iter().enumerate().map(time).collect()
    }

    fn repeated(&self, first: usize, again: usize, how: &str) -> String {
        let Fields { layout, .. } = self.fields;
        let names: Vec<&str> = layout.run.iter().map(|column| &*layout.header[*column]).collect();
        let cause = format!(
            "{} {:?} of {} on {} is also on {}, {how}; name the columns with --run-column and \
             --time-column, or give --row-per-run if these are different runs",
            names.join(" and "),
            self.id(again).unwrap_or_default().join(" "),
            self.fuzzers[again],
            self.targets[again],
            self.fields.place(first),
        );
        self.fields.mistake(again, cause)
    }

    /// Rows with different times and no id could be the samples of one run.
    fn check_rows_without_id(&self) -> Result<(), String> {
        let Some(column) = self.fields.layout.time else { return Ok(()) };
        let mut first_times = BTreeMap::new();
        for row in (0..self.targets.len()).filter(|row| self.id(*row).is_none()) {
            let (cell, time) =
                ((&self.targets[row], &self.fuzzers[row]), self.fields.get(column, row));
            if *first_times.entry(cell).or_insert(time) != time {
                let cause = "differs from an earlier row's, and the row has no run id; name the \
                    column of ids with --run-column, or give --row-per-run if each row is a run";
                return Err(self.fields.bad_field(column, row, cause));
            }
        }
        Ok(())
    }
}
