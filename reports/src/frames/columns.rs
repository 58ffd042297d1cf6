//! Making a frame from a list of rows.

use polars_core::prelude::*;

use super::Frame;

/// A frame under construction. Each method adds a column, with a value taken from each row.
pub struct Columns<'r, R> {
    rows: &'r [R],
    columns: Vec<Column>,
}

impl<'r, R> Columns<'r, R> {
    pub(super) fn new(rows: &'r [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub fn id(self, name: &str, id: impl Fn(&'r R) -> usize) -> Self {
        let ids = self.rows.iter().map(|row| id(row) as u32).collect();
        self.add(UInt32Chunked::from_vec(name.into(), ids).into_column())
    }

    /// An id that is the row's own place in the list.
    pub fn place(self, name: &str) -> Self {
        let ids = (0..self.rows.len() as u32).collect();
        self.add(UInt32Chunked::from_vec(name.into(), ids).into_column())
    }

    pub fn count<T: Into<Option<u64>>>(self, name: &str, count: impl Fn(&'r R) -> T) -> Self {
        // Signed, since R and Spark have no unsigned integers.
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let counts = self.rows.iter().map(|row| count(row).into().map(signed));
        self.add(Int64Chunked::from_iter_options(name.into(), counts).into_column())
    }

    pub fn number<T: Into<Option<f64>>>(self, name: &str, number: impl Fn(&'r R) -> T) -> Self {
        let numbers = self.rows.iter().map(|row| number(row).into());
        self.add(Float64Chunked::from_iter_options(name.into(), numbers).into_column())
    }

    pub fn flag<T: Into<Option<bool>>>(self, name: &str, flag: impl Fn(&'r R) -> T) -> Self {
        let flags = self.rows.iter().map(|row| flag(row).into());
        self.add(BooleanChunked::from_iter_options(name.into(), flags).into_column())
    }

    pub fn text<T: AsRef<str>>(self, name: &str, text: impl Fn(&'r R) -> T) -> Self {
        self.optional_text(name, |row| Some(text(row)))
    }

    pub fn optional_text<T: AsRef<str>>(
        self,
        name: &str,
        text: impl Fn(&'r R) -> Option<T>,
    ) -> Self {
        let texts: Vec<Option<T>> = self.rows.iter().map(text).collect();
        let texts: Vec<Option<&str>> =
            texts.iter().map(|text| Some(text.as_ref()?.as_ref())).collect();
        self.add(text_column(name, &texts))
    }

    pub fn finish(self) -> Frame {
        Frame(DataFrame::new(self.rows.len(), self.columns).expect("columns with different names"))
    }

    fn add(mut self, column: Column) -> Self {
        self.columns.push(column);
        self
    }
}

pub(super) fn text_column(name: &str, texts: &[Option<&str>]) -> Column {
    StringChunked::from_slice_options(name.into(), texts).into_column()
}
