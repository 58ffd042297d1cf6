//! `coverage.json`: which of the service's own code a run reached.

use serde::{Deserialize, Serialize};

use crate::Curve;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// In order of path.
    pub files: Vec<FileCoverage>,
    /// How many lines had been gained by each moment. It begins at `(0, 0)`.
    pub lines_over_time: Curve,
    /// The same for branches, if the runtime tells of them.
    pub branches_over_time: Option<Curve>,
    /// Takes the place of `files` where it is known how much ran, but not what.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<CoverageCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoverageCounts {
    pub lines: Tally,
    pub branches: Tally,
}

impl Coverage {
    pub fn lines(&self) -> Tally {
        let lines = self.files.iter().flat_map(|file| &file.lines);
        self.counts.map_or_else(|| Tally::of(lines), |counts| counts.lines)
    }

    /// None if the runtime does not tell of branches.
    pub fn branches(&self) -> Option<Tally> {
        let branches = self.files.iter().flat_map(|file| &file.branches);
        self.branches_over_time.as_ref()?;
        Some(self.counts.map_or_else(|| Tally::of(branches), |counts| counts.branches))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    /// In order of line.
    #[serde(with = "packed")]
    pub lines: Vec<Point>,
    /// In order of line and index.
    #[serde(with = "packed")]
    pub branches: Vec<Point>,
}

/// A line or a branch. Its file, line and index name it in every run of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub line: u32,
    /// Which of its line's branches it is, from 0. For a line it is 0.
    pub index: u32,
    pub reach: Reach,
}

/// When a line or a branch first ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// Before the fuzzer started.
    StartUp,
    /// After the fuzzer started.
    Gained,
    /// Never.
    Missed,
}

/// Counts of lines, or of branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub start_up: u64,
    pub gained: u64,
    pub total: u64,
}

impl Tally {
    pub fn of<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        let mut tally = Self::default();
        for point in points {
            tally.start_up += u64::from(point.reach == Reach::StartUp);
            tally.gained += u64::from(point.reach == Reach::Gained);
            tally.total += 1;
        }
        tally
    }
}

/// Points in about five bytes each: their lines, and a letter for each one's reach.
mod packed {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Point, Reach};

    #[derive(Serialize, Deserialize)]
    struct Packed {
        at: Vec<u32>,
        reach: String,
    }

    pub fn serialize<S: Serializer>(points: &[Point], serializer: S) -> Result<S::Ok, S::Error> {
        let letter = |point: &Point| match point.reach {
            Reach::StartUp => 's',
            Reach::Gained => 'g',
            Reach::Missed => '-',
        };
        let at = points.iter().map(|point| point.line).collect();
        Packed { at, reach: points.iter().map(letter).collect() }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Point>, D::Error> {
        let packed = Packed::deserialize(deserializer)?;
        if packed.at.len() != packed.reach.len() || !packed.at.is_sorted() {
            return Err(D::Error::custom("`at` must be in order, and as long as `reach`"));
        }
        let mut points: Vec<Point> = Vec::with_capacity(packed.at.len());
        for (line, letter) in packed.at.into_iter().zip(packed.reach.chars()) {
            let reach = match letter {
                's' => Reach::StartUp,
                'g' => Reach::Gained,
                '-' => Reach::Missed,
                _ => return Err(D::Error::custom("`reach` is made of `s`, `g` and `-`")),
            };
            let sibling = points.last().filter(|last| last.line == line);
            let index = sibling.map_or(0, |sibling| sibling.index + 1);
            points.push(Point { line, index, reach });
        }
        Ok(points)
    }
}
