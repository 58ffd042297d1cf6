//! Code coverage across runs: what each fuzzer's runs reach together, and what it alone reaches.

mod kept;
mod lcov;
mod union;

pub use kept::{RunCoverage, Sources};
pub use lcov::write_lcov;
use rayon::prelude::*;
pub use union::{FileUnion, TargetUnion};

use crate::evaluation::{Grid, Runs};
use crate::frames::Frame;

pub struct Unions {
    /// By target.
    pub targets: Vec<TargetUnion>,
}

/// One file, as one fuzzer's counted runs on one target reach it.
struct FileRow<'a> {
    target: usize,
    fuzzer: usize,
    union: &'a TargetUnion,
    file: &'a FileUnion,
}

impl Unions {
    /// `runs` has each run's coverage, where that is known.
    pub fn new(grid: &Grid, runs: &[Option<&RunCoverage>]) -> Self {
        let of_target = |cells: &Vec<Runs>| {
            let measured = cells.iter().map(|cell| {
                cell.counted.iter().filter_map(|run| runs[*run]).collect::<Vec<&RunCoverage>>()
            });
            TargetUnion::new(&measured.collect::<Vec<_>>(), grid.rivals().len())
        };
        Self { targets: grid.cells.par_iter().map(of_target).collect() }
    }

    /// The frame `data/coverage_files`.
    pub fn files(&self) -> Frame {
        let lines = |row: &FileRow| row.file.lines.tally(row.fuzzer);
        let branches =
            |row: &FileRow| row.union.has_branches.then(|| row.file.branches.tally(row.fuzzer));
        Frame::of(&self.rows())
            .id("target", |row| row.target)
            .id("fuzzer", |row| row.fuzzer)
            .text("file", |row| &row.file.path)
            .count("lines", |row| lines(row).gained)
            .count("lines_alone", |row| {
                let lines = row.union.lines_alone(row.file, row.fuzzer);
                row.union.has_rivals(row.fuzzer).then(|| lines.count() as u64)
            })
            .count("lines_startup", |row| lines(row).start_up)
            .count("lines_total", |row| lines(row).total)
            .count("branches", |row| Some(branches(row)?.gained))
            .count("branches_startup", |row| Some(branches(row)?.start_up))
            .count("branches_total", |row| Some(branches(row)?.total))
            .finish()
    }

    /// The frame `data/lines_alone`.
    pub fn lines_alone(&self) -> Frame {
        struct LineRow<'a> {
            of: &'a FileRow<'a>,
            line: u32,
        }
        let files = self.rows();
        let mut rows = Vec::new();
        for of in files.iter().filter(|row| row.union.has_rivals(row.fuzzer)) {
            rows.extend(of.union.lines_alone(of.file, of.fuzzer).map(|line| LineRow { of, line }));
        }
        Frame::of(&rows)
            .id("target", |row| row.of.target)
            .id("fuzzer", |row| row.of.fuzzer)
            .text("file", |row| &row.of.file.path)
            .count("line", |row| u64::from(row.line))
            .finish()
    }

    fn rows(&self) -> Vec<FileRow<'_>> {
        let mut rows = Vec::new();
        for (target, union) in self.targets.iter().enumerate() {
            for &fuzzer in &union.fuzzers {
                rows.extend(union.files.iter().map(|file| FileRow { target, fuzzer, union, file }));
            }
        }
        rows
    }
}
