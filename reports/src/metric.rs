//! What is measured of a run.

use crate::words;

#[derive(Clone, Debug)]
pub struct Metric {
    /// Its column in `data/runs`.
    pub column: String,
    pub title: String,
    /// A sentence that defines it, or nothing.
    pub definition: &'static str,
    pub better: Better,
    pub unit: Unit,
    /// Whether it is also known over the time of a run.
    pub has_curve: bool,
    /// Whether a fuzzer has no value on a target as soon as one of its counted runs lacks one. This
    /// is for metrics that only runs with finds can lack, where the remaining runs would give too
    /// low a value.
    pub needs_whole_cells: bool,
    pub topic: Topic,
    pub shown: Shown,
}

/// The section of the report that has a metric's tables and figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Defects,
    EachDefect,
    Coverage,
    /// What the user measured.
    Own,
    Traffic,
    Reports,
    Runs,
}

/// How much of a metric is shown. Each has a table, its tests against the baseline, a figure if it
/// has curves, and all its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// A main metric, which also has figures of its spread and its ranks.
    Foremost,
    /// The same, but the page keeps those two folded.
    InFull,
    Open,
    Folded,
}

/// Which end of a metric gets rank 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Seconds,
    /// From 0 to 1, shown as a percentage.
    Share,
    /// Of any size.
    Other,
}

impl Metric {
    /// The defaults for a metric's definition.
    pub const USUAL: Self = Self {
        column: String::new(),
        title: String::new(),
        definition: "",
        better: Better::Higher,
        unit: Unit::Count,
        has_curve: false,
        needs_whole_cells: false,
        topic: Topic::Own,
        shown: Shown::Folded,
    };

    /// A metric of which only the name is known.
    pub fn named(column: &str) -> Self {
        Self {
            column: column.into(),
            title: words::capitalise(&column.replace('_', " ")),
            unit: Unit::Other,
            shown: Shown::InFull,
            ..Self::USUAL
        }
    }

    /// The metric of the area under this one's curve.
    pub fn area(&self) -> Self {
        Self {
            column: format!("{}_auc", self.column),
            title: format!("{}, area under the curve", self.title),
            definition: "The area is divided by the target's time (its budget, or else its \
                longest run), which gives the mean value over that time.",
            better: self.better,
            unit: Unit::Other,
            topic: self.topic,
            ..Self::USUAL
        }
    }

    /// Whether the findings and the top of the page cover it.
    pub fn is_main(&self) -> bool {
        matches!(self.shown, Shown::Foremost | Shown::InFull)
    }

    /// Its column, and that of its area if it has one.
    pub fn columns(&self) -> impl Iterator<Item = String> + use<> {
        std::iter::once(self.column.clone()).chain(self.has_curve.then(|| self.area().column))
    }

    /// How the names of its files start.
    pub fn file_stem(&self) -> String {
        words::file_stem(&self.column)
    }
}

impl Better {
    pub fn end(self) -> &'static str {
        match self {
            Self::Higher => "highest",
            Self::Lower => "lowest",
        }
    }
}

impl Unit {
    /// `value` as it is printed beside others that reach up to `largest`.
    pub fn show(self, value: f64, largest: f64) -> String {
        match self {
            Self::Count | Self::Seconds => words::fixed(value, usize::from(largest < 1000.0)),
            Self::Share => words::fixed(100.0 * value, 1),
            Self::Other => words::fixed(value, words::decimals_for(largest)),
        }
    }
}
