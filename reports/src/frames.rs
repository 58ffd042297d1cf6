//! Tidy tables as polars frames, written as CSV and as Parquet.

use std::borrow::Cow;

use polars_core::prelude::*;
use polars_io::SerWriter;
use polars_io::prelude::CsvWriter;
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, RowGroupIterator, StatisticsOptions, Version,
    WriteOptions,
};
use wafp_formats::{AtPath, FileError};

use crate::output::{Output, OutputFile};
use crate::words::escape_formula;

/// Only this many rows are in memory as a frame at once. Each batch is a row group of Parquet.
const BATCH: usize = 1 << 16;

/// Writes `data/<name>.csv` and `.parquet`, with a row for each of `rows`.
pub fn write<'r, R>(
    output: &Output,
    name: &str,
    rows: &'r [R],
    columns: impl for<'f> Fn(&'f mut Frame<'r, R>) -> &'f mut Frame<'r, R>,
) -> Result<(), FileError> {
    let batch = |rows| {
        let mut frame = Frame { rows, batch: Batch::default() };
        columns(&mut frame);
        frame.batch
    };
    // The first batch gives the columns even where there are no rows.
    let mut batches = std::iter::once(&rows[..0]).chain(rows.chunks(BATCH)).map(batch);
    let mut csv = output.create(&format!("data/{name}.csv"))?;
    let mut parquet = output.create(&format!("data/{name}.parquet"))?;
    let written = write_both(&mut batches, &mut csv, &mut parquet);
    csv.close()?;
    parquet.close()?;
    written.at(format!("data/{name}"))
}

fn write_both(
    batches: &mut dyn Iterator<Item = Batch>,
    csv: &mut OutputFile,
    parquet: &mut OutputFile,
) -> PolarsResult<()> {
    let empty = DataFrame::new_infer_height(batches.next().unwrap_or_default().exact)?;
    let mut csv = CsvWriter::new(csv).n_threads(1).batched(empty.schema())?;
    let schema = empty.schema().to_arrow(CompatLevel::newest());
    let options = WriteOptions {
        statistics: StatisticsOptions::empty(),
        version: Version::V1,
        compression: CompressionOptions::Snappy,
        data_page_size: None,
    };
    let mut parquet = FileWriter::try_new(parquet, schema.clone(), options)?;
    // polars would build dictionaries, in code that is too slow unless it is optimised.
    let encodings = vec![vec![Encoding::Plain]; schema.len()];
    let mut write_parquet = |frame: &DataFrame| {
        let chunks = frame.iter_chunks(CompatLevel::newest(), false).map(Ok);
        RowGroupIterator::try_new(chunks, &schema, options, encodings.clone().into())?
            .try_for_each(|group| parquet.write(frame.height() as u64, group?))
    };
    for Batch { exact, for_csv } in batches {
        let (exact, for_csv) =
            (DataFrame::new_infer_height(exact)?, DataFrame::new_infer_height(for_csv)?);
        let written = rayon::join(|| csv.write_batch(&for_csv), || write_parquet(&exact));
        written.0.and(written.1)?;
    }
    csv.finish()?;
    parquet.end(None).map(drop)
}

/// The columns of some rows. Each method adds one.
pub struct Frame<'r, R> {
    rows: &'r [R],
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    exact: Vec<Column>,
    /// The same, except for text that a spreadsheet would run.
    for_csv: Vec<Column>,
}

impl<'r, R> Frame<'r, R> {
    pub fn text<'t>(&mut self, name: &str, value: impl Fn(&'r R) -> &'t str) -> &mut Self {
        self.optional_text(name, |row| Some(value(row)))
    }

    pub fn optional_text<'t>(
        &mut self,
        name: &str,
        value: impl Fn(&'r R) -> Option<&'t str>,
    ) -> &mut Self {
        self.batch.text(name, self.rows.iter().map(value).collect());
        self
    }

    pub fn shown<T: ToString>(&mut self, name: &str, value: impl Fn(&'r R) -> T) -> &mut Self {
        let texts: Vec<String> = self.rows.iter().map(|row| value(row).to_string()).collect();
        self.batch.text(name, texts.iter().map(|text| Some(text.as_str())).collect());
        self
    }

    pub fn number<T: Into<Option<f64>>>(
        &mut self,
        name: &str,
        value: impl Fn(&'r R) -> T,
    ) -> &mut Self {
        let values: Vec<Option<f64>> = self.rows.iter().map(|row| value(row).into()).collect();
        self.batch.add(Column::new(name.into(), values));
        self
    }

    pub fn count<T: Into<Option<u64>>>(
        &mut self,
        name: &str,
        value: impl Fn(&'r R) -> T,
    ) -> &mut Self {
        // Signed, since R and Spark have no unsigned integers.
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let values: Vec<Option<i64>> =
            self.rows.iter().map(|row| value(row).into().map(signed)).collect();
        self.batch.add(Column::new(name.into(), values));
        self
    }

    pub fn flag(&mut self, name: &str, value: impl Fn(&'r R) -> bool) -> &mut Self {
        self.batch
            .add(Column::new(name.into(), self.rows.iter().map(value).collect::<Vec<bool>>()));
        self
    }
}

impl Batch {
    fn add(&mut self, column: Column) {
        self.for_csv.push(column.clone());
        self.exact.push(column);
    }

    fn text(&mut self, name: &str, values: Vec<Option<&str>>) {
        let column = |values: &[Option<&str>]| {
            StringChunked::from_slice_options(name.into(), values).into_column()
        };
        let exact = column(&values);
        if values.iter().flatten().all(|text| matches!(escape_formula(text), Cow::Borrowed(_))) {
            return self.add(exact);
        }
        let escaped: Vec<_> = values.iter().map(|text| text.map(escape_formula)).collect();
        self.for_csv.push(column(&escaped.iter().map(Option::as_deref).collect::<Vec<_>>()));
        self.exact.push(exact);
    }
}
