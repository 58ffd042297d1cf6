//! A Parquet file. Its values are turned into text, and then read by the rules of a CSV file.

use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};

use polars_core::prelude::*;
use polars_io::SerReader;
use polars_io::prelude::ParquetReader;
use polars_parquet::read::infer_schema;
use polars_parquet::write::schema_to_metadata_key;

use super::Fields;
use super::layout::{Layout, Wanted};

pub const MAGIC: &[u8] = b"PAR1";
/// A few bytes of Parquet can claim any number of rows.
const MOST_ROWS: usize = 50_000_000;

pub fn fields(bytes: &[u8], wanted: &Wanted) -> Result<Fields, String> {
    // polars panics on some damaged files.
    panic::catch_unwind(AssertUnwindSafe(|| read(bytes, wanted)))
        .unwrap_or_else(|_| Err(damaged("its data is inconsistent")))
}

fn read(bytes: &[u8], wanted: &Wanted) -> Result<Fields, String> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let mut metadata = reader.get_metadata().map_err(damaged)?.as_ref().clone();
    if metadata.num_rows > MOST_ROWS {
        return Err(format!("has more than {MOST_ROWS} rows"));
    }
    // Without the writer's own notes on types, pandas' categories and R's factors are plain text.
    metadata.key_value_metadata = None;
    let mut schema = infer_schema(&metadata).map_err(damaged)?;
    // polars is built without the small integers. Parquet stores them in 32 bits anyway.
    for field in schema.iter_values_mut() {
        use ArrowDataType::{Int8, Int16, Int32, UInt8, UInt16};
        if matches!(field.dtype, Int8 | Int16 | UInt8 | UInt16) {
            field.dtype = Int32;
        }
    }
    metadata.key_value_metadata = Some(vec![schema_to_metadata_key(&schema)]);
    reader.set_metadata(Arc::new(metadata));

    let layout = Layout::find(schema.iter_names().map(|name| name.to_string()).collect(), wanted)?;
    let mut fields = Fields::new(layout, "row", b',');
    let mut columns = fields.layout.columns();
    let is_plain = |column: &usize| {
        let dtype = schema.get_at_index(*column).map(|(_, field)| field.dtype());
        dtype.is_some_and(is_text_or_number)
    };
    // A time stamp cannot be the seconds into a run, so such a column is passed over.
    if let Some(time) = fields.layout.time.take_if(|time| !is_plain(time)) {
        columns.retain(|column| *column != time);
    }
    if let Some(column) = columns.iter().find(|column| !is_plain(column)) {
        let name = &fields.layout.header[*column];
        return Err(format!("column {name:?} holds neither text nor plain numbers"));
    }

    let frame = reader.with_projection(Some(columns.clone())).finish().map_err(damaged)?;
    fields.lines = (1..=frame.height() as u64).collect();
    for (column, values) in columns.into_iter().zip(frame.columns()) {
        let texts = values.cast(&DataType::String).map_err(damaged)?;
        for text in texts.str().map_err(damaged)?.iter() {
            fields.columns[column].push_field(text.unwrap_or_default().trim());
        }
    }
    Ok(fields)
}

fn is_text_or_number(dtype: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    matches!(dtype, Null | Boolean | Utf8View | Int32 | Int64 | UInt32 | UInt64 | Float32 | Float64)
}

fn damaged(cause: impl ToString) -> String {
    format!("cannot be read as Parquet: {}", cause.to_string())
}
