//! The frame of occurrences, and each run's finds in it.

use rayon::prelude::*;
use wafp_dedupe::{Occurrence, Source};

use crate::frames::Frame;

/// The occurrences of so many runs become a frame at a time, so that few are in memory twice.
const RUNS_AT_ONCE: usize = 256;

/// A run's occurrences of one defect.
pub struct Find {
    pub defect: usize,
    pub is_bare: bool,
    pub occurrences: usize,
    pub first: Option<f64>,
}

/// The columns of `data/occurrences`, and the flag `is_bare`.
pub fn frame(by_run: Vec<Vec<Occurrence>>) -> Frame {
    struct Row<'a> {
        run: usize,
        seen: &'a Occurrence,
    }
    let of_runs = |runs: Vec<(usize, Vec<Occurrence>)>| {
        let rows =
            runs.iter().flat_map(|(run, all)| all.iter().map(|seen| Row { run: *run, seen }));
        Frame::of(&rows.collect::<Vec<_>>())
            .id("run", |row| row.run)
            .id("defect", |row| row.seen.defect)
            .text("source", |row| row.seen.source.as_str())
            .optional_text("event_id", |row| row.seen.event_id.as_deref())
            .optional_text("method", |row| row.seen.method.as_deref())
            .optional_text("path", |row| row.seen.path.as_deref())
            .number("time", |row| row.seen.time)
            .optional_text("operation", |row| row.seen.operation.as_deref())
            .optional_text("group_id", |row| row.seen.group_id.as_deref())
            .count("request", |row| row.seen.request)
            .flag("is_bare", |row| row.seen.source == Source::Response)
            .finish()
    };
    let parts: Vec<Frame> =
        by_run.into_par_iter().enumerate().chunks(RUNS_AT_ONCE).map(of_runs).collect();
    Frame::concat(std::iter::once(of_runs(Vec::new())).chain(parts))
}

/// A row for each run and defect in it: `run`, `defect`, `occurrences`, `first` and `is_bare`.
pub fn finds(occurrences: &Frame) -> Frame {
    let (times, is_bare) = (occurrences.numbers("time"), occurrences.flags("is_bare"));
    occurrences
        .group_by(["run", "defect"])
        .aggregate()
        .count("occurrences", |group| group.size() as u64)
        .number("first", |group| group.min(&times))
        .flag("is_bare", |group| group.count(&is_bare) == group.size())
        .finish()
}

/// The rows of [`finds`], each with its run.
pub fn rows(finds: &Frame) -> impl Iterator<Item = (usize, Find)> {
    let [runs, defects] = ["run", "defect"].map(|column| finds.ids(column));
    let [occurrences, firsts] = ["occurrences", "first"].map(|column| finds.numbers(column));
    let is_bare = finds.flags("is_bare");
    (0..finds.height()).map(move |row| {
        let find = Find {
            defect: defects[row],
            is_bare: is_bare[row],
            occurrences: occurrences[row].unwrap_or_default() as usize,
            first: firsts[row],
        };
        (runs[row], find)
    })
}
