//! Writing a frame as CSV and as Parquet.

use std::borrow::Cow;
use std::collections::HashMap;

use polars_core::prelude::*;
use polars_io::SerWriter;
use polars_io::prelude::CsvWriter;
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, RowGroupIterator, StatisticsOptions, Version,
    WriteOptions,
};
use wafp_formats::{AtPath, FileError};

use super::Frame;
use super::columns::text_column;
use crate::output::{Output, OutputFile};
use crate::words::escape_formula;

/// At most so many rows are written at once. Each batch is a row group of Parquet.
const BATCH: usize = 1 << 16;

/// The names that take the place of ids in the files, by the ids' column.
#[derive(Clone, Default)]
pub struct Names(HashMap<&'static str, Spellings>);

#[derive(Clone)]
struct Spellings {
    exact: Column,
    /// What CSV gets in its place, if it has text that a spreadsheet would run.
    escaped: Option<Column>,
}

impl Names {
    /// Gives the ids in these columns the names at their index.
    pub fn with<T: ToString>(
        mut self,
        columns: &[&'static str],
        names: impl IntoIterator<Item = T>,
    ) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        let names: Vec<Option<&str>> = names.iter().map(|name| Some(name.as_str())).collect();
        for column in columns {
            self.0.insert(column, Spellings::new(&text_column(column, &names)));
        }
        self
    }

    fn spell(&self, column: &Column) -> PolarsResult<Spellings> {
        let Ok(ids) = column.u32() else { return Ok(Spellings::new(column)) };
        let names = &self.0[column.name().as_str()];
        let escaped = names.escaped.as_ref().map(|escaped| escaped.take(ids)).transpose()?;
        Ok(Spellings { exact: names.exact.take(ids)?, escaped })
    }
}

impl Spellings {
    fn new(column: &Column) -> Self {
        let is_formula = |text| matches!(escape_formula(text), Cow::Owned(_));
        let texts = column.str().ok().filter(|texts| texts.iter().flatten().any(is_formula));
        let escaped = texts.map(|texts| {
            let escaped: Vec<_> = texts.iter().map(|text| text.map(escape_formula)).collect();
            text_column(column.name(), &Vec::from_iter(escaped.iter().map(Option::as_deref)))
        });
        Self { exact: column.clone(), escaped }
    }
}

/// Writes `data/<name>.csv` and `data/<name>.parquet`.
pub fn write(output: &Output, name: &str, frame: &Frame, names: &Names) -> Result<(), FileError> {
    let mut csv = output.create(&format!("data/{name}.csv"))?;
    let mut parquet = output.create(&format!("data/{name}.parquet"))?;
    let written = write_both(&frame.0, names, &mut csv, &mut parquet);
    csv.close()?;
    parquet.close()?;
    written.at(format!("data/{name}"))
}

fn write_both(
    frame: &DataFrame,
    names: &Names,
    csv: &mut OutputFile,
    parquet: &mut OutputFile,
) -> PolarsResult<()> {
    let (empty, _) = spelled(&frame.clear(), names)?;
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
    let mut write_parquet = |batch: &DataFrame| {
        let chunks = batch.iter_chunks(CompatLevel::newest(), false).map(Ok);
        RowGroupIterator::try_new(chunks, &schema, options, encodings.clone().into())?
            .try_for_each(|group| parquet.write(batch.height() as u64, group?))
    };
    for chunk in frame.clone().split_chunks() {
        for start in (0..chunk.height()).step_by(BATCH) {
            let (exact, for_csv) = spelled(&chunk.slice(start as i64, BATCH), names)?;
            let written = rayon::join(|| csv.write_batch(&for_csv), || write_parquet(&exact));
            written.0.and(written.1)?;
        }
    }
    csv.finish()?;
    parquet.end(None).map(drop)
}

/// The rows with names in place of ids: for Parquet, and for CSV.
fn spelled(rows: &DataFrame, names: &Names) -> PolarsResult<(DataFrame, DataFrame)> {
    let (mut exact, mut for_csv) = (Vec::new(), Vec::new());
    for column in rows.columns() {
        let spellings = names.spell(column)?;
        for_csv.push(spellings.escaped.unwrap_or_else(|| spellings.exact.clone()));
        exact.push(spellings.exact);
    }
    Ok((DataFrame::new_infer_height(exact)?, DataFrame::new_infer_height(for_csv)?))
}
