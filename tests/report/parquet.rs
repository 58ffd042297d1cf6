//! Each table in `data/` is written twice, as Parquet and as CSV. Both must hold the same values.

use std::collections::BTreeSet;
use std::io::Cursor;

use polars_core::prelude::AnyValue;
use polars_io::SerReader;
use polars_io::prelude::ParquetReader;

use crate::{Desk, coverage, doubts, files, finding, hostile_runs};

fn is_same(value: &AnyValue, field: &str) -> bool {
    if let Some(text) = value.get_str() {
        // CSV gets an apostrophe before text that a spreadsheet would run as a formula.
        let is_formula = text.starts_with(['=', '+', '-', '@']);
        return field == text || is_formula && field == format!("'{text}");
    }
    match *value {
        AnyValue::Null => field.is_empty(),
        AnyValue::Boolean(flag) => field.parse() == Ok(flag),
        AnyValue::Int64(count) => field.parse() == Ok(count),
        AnyValue::Float64(number) => field.parse() == Ok(number),
        _ => panic!("R and Spark may not read the type {}", value.dtype()),
    }
}

/// Compares the two files of each table in the report, and returns the tables that have rows.
fn compare_tables(desk: &Desk) -> BTreeSet<String> {
    desk.report();
    let data = files(&desk.path("out/data"));
    let mut with_rows = BTreeSet::new();
    for (path, text) in data.iter().filter(|(path, _)| path.extension() == Some("csv".as_ref())) {
        let name = path.file_stem().unwrap().display().to_string();
        let parquet = &data[&path.with_extension("parquet")];
        let frame = ParquetReader::new(Cursor::new(parquet)).finish().unwrap();
        let mut csv = csv::Reader::from_reader(&text[..]);
        let columns: Vec<&str> = frame.columns().iter().map(|it| it.name().as_str()).collect();
        assert_eq!(csv.headers().unwrap(), columns, "{name}");

        let rows: Vec<_> = csv.records().map(Result::unwrap).collect();
        assert_eq!(frame.height(), rows.len(), "{name}");
        for (index, row) in rows.iter().enumerate() {
            for (column, field) in frame.columns().iter().zip(row) {
                let value = column.get(index).unwrap();
                let place = format!("{name}, row {index}, {}", column.name());
                assert!(is_same(&value, field), "{place}: {value:?} is not {field:?}");
            }
        }
        if !rows.is_empty() {
            with_rows.insert(name);
        }
    }
    with_rows
}

#[test]
fn parquet_holds_the_same_values_as_csv() {
    let two_by_two = (0..16).map(|run| {
        finding(["a", "b"][run % 2], ["x", "y"][run / 2 % 2], run, run % 5)
            .reporting("/x", "server_error", 500)
            .recording(&[(0, '2'), (1, '5')], 100)
    });
    let studies = [
        Desk::with(two_by_two),
        Desk::with(hostile_runs()),
        Desk::with(coverage::two_fuzzers()),
        Desk::with([doubts::with_handled_error()]),
    ];
    let compared: BTreeSet<_> = studies.iter().flat_map(compare_tables).collect();
    for table in ["runs", "defects", "occurrences", "pairwise", "other_errors", "coverage_files"] {
        assert!(compared.contains(table), "no study gave {table} any rows");
    }
}
