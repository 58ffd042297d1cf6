//! The data behind the page's view of a target's files.

use serde::Serialize;

use crate::coverage::{FileUnion, TargetUnion};

#[derive(Serialize)]
pub struct TargetFiles<'a> {
    /// Those whose coverage is known.
    fuzzers: &'a [usize],
    /// Only those in which any fuzzer gained something.
    files: Vec<FileDetails<'a>>,
    /// How many other files there are.
    untouched: usize,
}

#[derive(Serialize)]
struct FileDetails<'a> {
    path: &'a str,
    lines: usize,
    branches: Option<usize>,
    /// In the order of the target's `fuzzers`.
    reach: Vec<FileReach>,
}

#[derive(Serialize)]
struct FileReach {
    startup: u64,
    lines: u64,
    branches: u64,
    alone: Vec<u32>,
}

impl<'a> TargetFiles<'a> {
    pub fn new(union: &'a TargetUnion) -> Self {
        let mut files: Vec<_> = union.files.iter().map(|it| FileDetails::new(it, union)).collect();
        files.retain(|file| file.reach.iter().any(|reach| reach.lines + reach.branches > 0));
        Self { fuzzers: &union.fuzzers, untouched: union.files.len() - files.len(), files }
    }
}

impl<'a> FileDetails<'a> {
    fn new(file: &'a FileUnion, union: &TargetUnion) -> Self {
        let reach = |&fuzzer: &usize| {
            let lines = file.lines.tally(fuzzer);
            FileReach {
                startup: lines.start_up,
                lines: lines.gained,
                branches: file.branches.tally(fuzzer).gained,
                alone: union
                    .lines_alone(file, fuzzer)
                    .filter(|_| union.has_rivals(fuzzer))
                    .collect(),
            }
        };
        Self {
            path: &file.path,
            lines: file.lines.places.len(),
            branches: union.has_branches.then_some(file.branches.places.len()),
            reach: union.fuzzers.iter().map(reach).collect(),
        }
    }
}
