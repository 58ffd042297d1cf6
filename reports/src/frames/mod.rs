//! Tidy tables, held, grouped and joined by polars.
//!
//! A frame has five kinds of column: ids, counts, numbers, flags and texts. An *id* is the index
//! of a run, target, fuzzer, defect or metric in its list. Frames are grouped and joined by ids,
//! and the names take their place when a frame is written.
//!
//! The names and kinds of columns are fixed by this crate, never by its input. So asking for a
//! wrong one is a bug, and panics.

mod columns;
mod groups;
mod write;

pub use columns::Columns;
pub use groups::Group;
use groups::Groups;
use polars_core::prelude::*;
use polars_ops::prelude::private_left_join_multiple_keys;
pub use write::{Names, write};

#[derive(Clone, Debug)]
pub struct Frame(DataFrame);

impl Frame {
    /// Starts a frame that has a row for each of `rows`.
    pub fn of<R>(rows: &[R]) -> Columns<'_, R> {
        Columns::new(rows)
    }

    /// The rows of all the frames, which must be at least one and have the same columns.
    pub fn concat(frames: impl IntoIterator<Item = Self>) -> Self {
        let mut frames = frames.into_iter();
        let mut all = frames.next().expect("a first frame");
        for frame in frames {
            all.0.vstack_mut_owned(frame.0).expect("frames with the same columns");
        }
        all
    }

    /// Adds the columns of a frame that has the same rows.
    pub fn beside(&self, other: &Self) -> Self {
        Self(self.0.hstack(other.0.columns()).expect("other columns of the same rows"))
    }

    pub fn select<const N: usize>(&self, names: [&str; N]) -> Self {
        Self(self.0.select(names).expect("columns of this frame"))
    }

    pub fn without(&self, name: &str) -> Self {
        Self(self.0.drop(name).expect("a column of this frame"))
    }

    /// The rows in which this flag is set.
    pub fn filter(&self, flag: &str) -> Self {
        let mask = self.column(flag).bool().expect("a column of flags");
        Self(self.0.filter_seq(mask).expect("a flag for each row"))
    }

    /// The rows whose id `on` is also in `other`, in their order and with its columns added.
    pub fn join(&self, other: &Self, on: &str) -> Self {
        // `DataFrame::join` is generic, so it would compile every kind of join for every type into
        // this crate, and double its size. This is the hash join behind it.
        let [ours, theirs] = [self, other].map(|frame| [frame.column(on).clone()]);
        let (ours, theirs) =
            private_left_join_multiple_keys(&ours, &theirs, false).expect("two columns of ids");
        let matches = ours.into_iter().zip(theirs).filter(|(_, theirs)| !theirs.is_null_idx());
        let (ours, theirs) = matches.map(|(ours, theirs)| (ours, theirs.idx())).unzip();
        self.take(ours).beside(&other.without(on).take(theirs))
    }

    /// Gathers the rows that agree in these ids.
    pub fn group_by<const N: usize>(&self, ids: [&'static str; N]) -> Groups<N> {
        Groups::new(self, ids)
    }

    pub fn height(&self) -> usize {
        self.0.height()
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.0.columns().iter().map(|column| column.name().as_str())
    }

    pub fn ids(&self, name: &str) -> Vec<usize> {
        let ids = self.column(name).u32().expect("a column of ids");
        ids.downcast_iter().flat_map(|chunk| chunk.values().iter().map(|id| *id as usize)).collect()
    }

    /// A column of numbers or of counts.
    pub fn numbers(&self, name: &str) -> Vec<Option<f64>> {
        let column = self.column(name);
        match column.i64() {
            Ok(counts) => counts.iter().map(|count| Some(count? as f64)).collect(),
            Err(_) => column.f64().expect("a column of numbers").iter().collect(),
        }
    }

    pub fn flags(&self, name: &str) -> Vec<bool> {
        let flags = self.column(name).bool().expect("a column of flags");
        flags.iter().map(|flag| flag == Some(true)).collect()
    }

    pub fn texts(&self, name: &str) -> Vec<Option<&str>> {
        self.column(name).str().expect("a column of texts").iter().collect()
    }

    fn take(&self, rows: Vec<IdxSize>) -> Self {
        Self(self.0.take(&IdxCa::from_vec(PlSmallStr::EMPTY, rows)).expect("rows of this frame"))
    }

    fn column(&self, name: &str) -> &Column {
        self.0.column(name).expect("a column of this frame")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_rows_keep_their_order_and_groups_come_in_the_order_of_their_ids() {
        let finds = [(2, 9.0), (0, 4.0), (1, 7.0), (2, 1.0), (3, 5.0)];
        let finds = Frame::of(&finds).id("run", |row| row.0).number("time", |row| row.1).finish();
        let runs = [(0, 1, true), (1, 0, false), (2, 0, true), (3, 1, true)];
        let runs = Frame::of(&runs)
            .id("run", |row| row.0)
            .id("fuzzer", |row| row.1)
            .flag("counted", |row| row.2)
            .finish();

        let counted = finds.join(&runs.filter("counted"), "run");
        assert_eq!(counted.ids("run"), [2, 0, 2, 3]);

        let times = counted.numbers("time");
        let groups = counted.group_by(["fuzzer", "run"]);
        let firsts = groups.aggregate().number("first", |group| group.min(&times)).finish();
        assert_eq!([firsts.ids("fuzzer"), firsts.ids("run")], [[0, 1, 1], [2, 0, 3]]);
        assert_eq!(firsts.numbers("first"), [1.0, 4.0, 5.0].map(Some));
    }
}
