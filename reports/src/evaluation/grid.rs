//! The frame of runs, and its grouping by target and fuzzer.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use wafp_formats::{Name, StudyFile};

use super::lineup;
use crate::frames::{Frame, Group};
use crate::{Error, words};

/// What must be known of a run, whether it comes from a folder or from a row of a table.
#[derive(Clone, Debug)]
pub struct RunInfo {
    pub name: String,
    pub target: Name,
    pub fuzzer: Name,
    pub left_out: Option<LeftOut>,
    /// How long it had to find things.
    pub seconds: Option<f64>,
}

/// Why a run is left out of the statistics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeftOut {
    Crashed,
    TargetFailed,
    Other(String),
}

impl LeftOut {
    pub fn reason(&self) -> &str {
        match self {
            Self::Crashed => "the fuzzer crashed",
            Self::TargetFailed => "the target never became ready",
            Self::Other(reason) => reason,
        }
    }
}

#[derive(Debug)]
pub struct Grid {
    /// In the order of the study's file, or else of name. The index is the id.
    pub targets: Vec<Name>,
    /// The same, but the ablations come after all rivals.
    pub fuzzers: Vec<Name>,
    /// How they are printed. Only `data/` has the names themselves.
    pub target_titles: Vec<String>,
    pub fuzzer_titles: Vec<String>,
    /// By target: the title of its group. Either all have one or none has.
    pub groups: Vec<Option<String>>,
    /// By fuzzer: the one of which it is an ablation.
    pub parents: Vec<Option<usize>>,
    /// A row for each run: `run`, `target`, `fuzzer`, `name`, `counted`, `not_counted_because`,
    /// `crashed`, `target_failed` and `seconds`.
    pub runs: Frame,
    /// `run`, `target` and `fuzzer` of the counted runs. Joining it drops the rows of other runs.
    pub counted: Frame,
    /// By target, then fuzzer.
    pub cells: Vec<Vec<Runs>>,
    /// By target: the time over which its runs are compared.
    pub horizons: Vec<f64>,
}

/// The runs of one fuzzer on one target.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    pub all: usize,
    /// Their ids.
    pub counted: Vec<usize>,
    crashed: usize,
    /// How many runs ended before the fuzzer could start.
    target_failed: usize,
}

/// Why a cell has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The fuzzer crashed in every run, and none counts.
    Crashed,
    NoneCounted,
    /// No counted run has the metric.
    Unknown,
    NotRun,
}

impl Runs {
    /// Why the cell has no value. Call this only for a cell that has none.
    pub fn gap(&self) -> Gap {
        if self.all == 0 {
            Gap::NotRun
        } else if !self.counted.is_empty() {
            Gap::Unknown
        } else if self.crashed > 0 && self.crashed + self.target_failed == self.all {
            Gap::Crashed
        } else {
            Gap::NoneCounted
        }
    }
}

impl Grid {
    /// Every pair of fuzzers is tested on every target, so without a limit
    /// a column of run ids taken for the fuzzers would never finish.
    const MAX_PAIRS: usize = 2_000_000;

    pub fn new(runs: &[RunInfo], file: &StudyFile) -> Result<Self, Error> {
        let targets: BTreeSet<&Name> = runs.iter().map(|run| &run.target).collect();
        let fuzzers: BTreeSet<&Name> = runs.iter().map(|run| &run.fuzzer).collect();
        if fuzzers.len().saturating_pow(2).saturating_mul(targets.len()) / 2 > Self::MAX_PAIRS {
            let (fuzzers, targets) = (fuzzers.len(), targets.len());
            return Err(Error::TooManyPairs { fuzzers, targets, limit: Self::MAX_PAIRS });
        }
        let (targets, groups) = lineup::targets(&targets, file);
        let (fuzzers, parents) = lineup::fuzzers(&fuzzers, file);
        file.check_names(fuzzers.iter(), targets.iter()).map_err(|it| Error::Study(it.message))?;
        let [target_ids, fuzzer_ids]: [HashMap<&Name, usize>; 2] =
            [&targets, &fuzzers].map(|names| names.iter().zip(0..).collect());
        let runs = Frame::of(runs)
            .place("run")
            .id("target", |run| target_ids[&run.target])
            .id("fuzzer", |run| fuzzer_ids[&run.fuzzer])
            .text("name", |run| &run.name)
            .flag("counted", |run| run.left_out.is_none())
            .optional_text("not_counted_because", |run| run.left_out.as_ref().map(LeftOut::reason))
            .flag("crashed", |run| run.left_out == Some(LeftOut::Crashed))
            .flag("target_failed", |run| run.left_out == Some(LeftOut::TargetFailed))
            .number("seconds", |run| run.seconds)
            .finish();
        let counted =
            runs.select(["run", "target", "fuzzer", "seconds", "counted"]).filter("counted");
        let mut grid = Self {
            counted: counted.select(["run", "target", "fuzzer"]),
            cells: Vec::new(),
            horizons: Vec::new(),
            target_titles: lineup::titles(&targets, file)?,
            fuzzer_titles: lineup::titles(&fuzzers, file)?,
            groups,
            parents,
            targets,
            fuzzers,
            runs,
        };

        let [is_counted, crashed, target_failed] =
            ["counted", "crashed", "target_failed"].map(|flag| grid.runs.flags(flag));
        grid.cells = grid.matrix(&grid.runs, |cell| Runs {
            all: cell.size(),
            counted: cell.rows().filter(|run| is_counted[*run]).collect(),
            crashed: cell.count(&crashed),
            target_failed: cell.count(&target_failed),
        });
        let seconds = counted.numbers("seconds");
        grid.horizons = grid.per_target(&counted, |runs| runs.max(&seconds).unwrap_or(0.0));
        Ok(grid)
    }

    /// Reduces a frame's rows to a value for each target and fuzzer, or the default without rows.
    pub fn matrix<T: Default>(
        &self,
        frame: &Frame,
        reduce: impl Fn(&Group<2>) -> T,
    ) -> Vec<Vec<T>> {
        let empty_row = |_| self.fuzzers.iter().map(|_| T::default()).collect();
        let mut matrix: Vec<Vec<T>> = self.targets.iter().map(empty_row).collect();
        for group in frame.group_by(["target", "fuzzer"]).all() {
            let [target, fuzzer] = group.ids;
            matrix[target][fuzzer] = reduce(group);
        }
        matrix
    }

    /// Reduces a frame's rows to a value for each target, or the default without rows.
    pub fn per_target<T: Default>(&self, frame: &Frame, reduce: impl Fn(&Group<1>) -> T) -> Vec<T> {
        let mut values: Vec<T> = self.targets.iter().map(|_| T::default()).collect();
        for group in frame.group_by(["target"]).all() {
            values[group.ids[0]] = reduce(group);
        }
        values
    }

    /// The fuzzers that are ranked and tested against each other: all but the ablations.
    pub fn rivals(&self) -> Range<usize> {
        0..self.parents.partition_point(Option::is_none)
    }

    pub fn is_rival(&self, fuzzer: usize) -> bool {
        self.parents[fuzzer].is_none()
    }

    pub fn ablations_of(&self, parent: usize) -> impl Iterator<Item = usize> {
        (self.rivals().end..self.fuzzers.len()).filter(move |it| self.parents[*it] == Some(parent))
    }

    /// A sentence to append to a note on totals over runs, or nothing if all rivals had as many.
    pub fn unequal_chances(&self) -> String {
        let is_unequal = |target: &usize| {
            let cells = &self.cells[*target][self.rivals()];
            cells.iter().any(|cell| cell.counted.len() != cells[0].counted.len())
        };
        let targets = (0..self.targets.len()).filter(is_unequal).map(|it| &self.target_titles[it]);
        match words::first_of(&Vec::from_iter(targets), 5) {
            names if names.is_empty() => names,
            names => format!(" More runs find more, and their numbers differ on {names}."),
        }
    }

    /// One fuzzer's cells, by target.
    pub fn column(&self, fuzzer: usize) -> impl Iterator<Item = &Runs> {
        self.cells.iter().map(move |row| &row[fuzzer])
    }

    /// Forgets the values of each cell in which a counted run lacks one. They are by run.
    pub fn keep_whole_cells<T>(&self, values: &mut [Option<T>]) {
        for cell in self.cells.iter().flatten() {
            if cell.counted.iter().any(|run| values[*run].is_none()) {
                cell.counted.iter().for_each(|run| values[*run] = None);
            }
        }
    }

    /// The service behind a target: its name without the variant and the build.
    pub fn service(&self, target: usize) -> &str {
        let base = self.targets[target].base();
        base.split_once('@').map(|parts| parts.0).filter(|name| !name.is_empty()).unwrap_or(base)
    }
}
