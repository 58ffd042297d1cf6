//! The rows of a frame, gathered by their ids.

use polars_core::prelude::*;

use super::{Columns, Frame};

/// The groups that have any row, in the order of their ids.
pub struct Groups<const N: usize> {
    names: [&'static str; N],
    groups: Vec<Group<N>>,
}

pub struct Group<const N: usize> {
    /// The ids that its rows share.
    pub ids: [usize; N],
    /// In rising order.
    rows: Vec<IdxSize>,
}

impl<const N: usize> Groups<N> {
    pub(super) fn new(frame: &Frame, names: [&'static str; N]) -> Self {
        let columns = names.map(|name| frame.ids(name));
        // `DataFrame::group_by` runs in polars-core, which is not optimised (see Cargo.toml). The
        // grouping of a single typed column is generic, and so is compiled with this crate.
        let keys = UInt64Chunked::from_vec(PlSmallStr::EMPTY, one_key_per_row(&columns));
        let found = keys.group_tuples(false, false).expect("integers can be grouped");
        let group = |group: GroupsIndicator| {
            let rows = match group {
                GroupsIndicator::Idx((_, rows)) => rows.to_vec(),
                GroupsIndicator::Slice([first, length]) => (first..first + length).collect(),
            };
            Group { ids: columns.each_ref().map(|ids| ids[rows[0] as usize]), rows }
        };
        let mut groups: Vec<Group<N>> = found.iter().map(group).collect();
        groups.sort_unstable_by_key(|group| group.ids);
        Self { names, groups }
    }

    pub fn all(&self) -> &[Group<N>] {
        &self.groups
    }

    /// Starts a frame that has a row for each group, with the group's ids as its first columns.
    pub fn aggregate(&self) -> Columns<'_, Group<N>> {
        let mut columns = Frame::of(&self.groups);
        for (place, name) in self.names.iter().enumerate() {
            columns = columns.id(name, |group| group.ids[place]);
        }
        columns
    }
}

/// Reads a row's ids as the digits of one number.
fn one_key_per_row(columns: &[Vec<usize>]) -> Vec<u64> {
    let mut keys = vec![0; columns[0].len()];
    for ids in columns {
        let base = ids.iter().max().map_or(1, |highest| *highest as u64 + 1);
        for (key, id) in keys.iter_mut().zip(ids) {
            *key = *key * base + *id as u64;
        }
    }
    keys
}

/// The methods take a column of the frame that was grouped, and pass over its empty values.
impl<const N: usize> Group<N> {
    pub fn size(&self) -> usize {
        self.rows.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        self.rows.iter().map(|row| *row as usize)
    }

    pub fn values(&self, column: &[Option<f64>]) -> impl Iterator<Item = f64> {
        self.rows().filter_map(|row| column[row])
    }

    pub fn min(&self, column: &[Option<f64>]) -> Option<f64> {
        self.values(column).reduce(f64::min)
    }

    pub fn max(&self, column: &[Option<f64>]) -> Option<f64> {
        self.values(column).reduce(f64::max)
    }

    pub fn sum(&self, column: &[Option<f64>]) -> f64 {
        self.values(column).fold(0.0, |sum, value| sum + value)
    }

    /// In how many of its rows the flag is set.
    pub fn count(&self, flags: &[bool]) -> usize {
        self.rows().filter(|row| flags[*row]).count()
    }
}
