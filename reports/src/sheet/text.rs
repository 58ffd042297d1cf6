//! A CSV file, as a program writes it or a spreadsheet saves it.

use std::cmp::Reverse;

use super::Fields;
use super::layout::{Layout, Wanted};
use super::numbers::could_be_number;

/// A row that is not empty, with the number of its line.
type NumberedLine = (u64, csv::StringRecord);

pub fn fields(bytes: &[u8], wanted: &Wanted) -> Result<Fields, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        format!("line {line}: not UTF-8 text; save the table as \"CSV UTF-8\"")
    })?;
    // The reader counts only line feeds, and in the wrong place where they follow a return.
    let text = wafp_formats::without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    let (separator, (header_line, header)) = header(&text, wanted).ok_or("the file is empty")?;
    let layout = Layout::find(header.iter().map(String::from).collect(), wanted)
        .map_err(|cause| format!("line {header_line}: {cause}"))?;

    let (columns, metric) = (layout.columns(), layout.metrics[0].column);
    let mut fields = Fields::new(layout, "line", separator);
    for (line, row) in records(&text, separator).skip_while(|(line, _)| *line <= header_line) {
        check(&row, &header, separator, metric).map_err(|cause| format!("line {line}: {cause}"))?;
        fields.lines.push(line);
        for &column in &columns {
            fields.columns[column].push_field(row.get(column).unwrap_or_default());
        }
    }
    Ok(fields)
}

fn check(
    row: &csv::StringRecord,
    header: &csv::StringRecord,
    separator: u8,
    metric: usize,
) -> Result<(), &'static str> {
    if row.iter().skip(header.len()).any(|field| !field.is_empty()) {
        return Err("more fields than the header has; is a number's comma not quoted?");
    }
    if row.iter().eq(header) {
        return Err("the header again; were two files joined?");
    }
    // A note may span lines, but one that starts with a stray quote takes whole rows with it.
    let is_row = |line: &str| {
        let field = line.split(char::from(separator)).nth(metric);
        field.is_some_and(|field| could_be_number(field.trim()))
    };
    if row.iter().flat_map(|field| field.lines().skip(1)).any(is_row) {
        return Err("a field holds further rows; is a quote not closed?");
    }
    Ok(())
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = NumberedLine> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text in memory with rows of any length leaves no way to fail.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| !row.as_slice().is_empty()).map(|row| {
        let start = row.position().cloned().unwrap_or_else(csv::Position::new);
        let blank_lines =
            text.bytes().skip(start.byte() as usize).take_while(|byte| *byte == b'\n');
        (start.line() + blank_lines.count() as u64, row)
    })
}

/// Finds the separator and the header, which may stand below a title. It tries the first rows with
/// each separator, and takes the earliest row that has most of the columns that we need.
fn header(text: &str, wanted: &Wanted) -> Option<(u8, NumberedLine)> {
    let first_rows = |separator| records(text, separator).take(20).map(move |row| (separator, row));
    let merit = |(_, (line, row)): &(u8, NumberedLine)| {
        (wanted.count_names_in(&Vec::from_iter(row)), Reverse(*line), row.len())
    };
    [b'\t', b';', b','].into_iter().flat_map(first_rows).max_by_key(merit)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::sheet::Sheet;

    fn parse(text: &str) -> Result<Sheet, String> {
        let wanted = Wanted { metrics: &["score".into()], names: &Default::default() };
        Sheet::new(&fields(text.as_bytes(), &wanted)?)
    }

    fn values(text: &str) -> Result<Vec<f64>, String> {
        Ok(parse(text)?.values.numbers("score").into_iter().flatten().collect())
    }

    #[test]
    fn every_way_to_save_a_table_gives_the_same_values() {
        for text in [
            "target,fuzzer,score\na,b,1234.5\na,b,2\n",
            "Target;FUZZER; Score \r\n\r\na;b;1234,5\r\n;;\r\na;b;2\r\n",
            "sep=;\n;;;\ntarget;fuzzer;score;\na;b;1.234,50;\na;b;2,00;",
            "score\tfuzzer\ttarget\r1\u{a0}234,5\tb\ta\r2\tb\ta\rNA\tb\ta",
            "\"\",\"target\",\"fuzzer\",\"score\"\n1,a,b,\"1,234.5\"\n2,a,b,2e0\n3,a,b,\n",
            "Coverage, by run\n\ntarget,fuzzer,score\na,b,1234.5%\na,b,2 %\n",
        ] {
            assert_eq!(values(text), Ok(vec![1234.5, 2.0]), "{text:?}");
        }
    }

    #[test]
    fn a_row_is_never_counted_against_its_mark() {
        let left_out = |mark: &str| {
            let sheet = parse(&format!("target,fuzzer,score,counted\na,b,1,{mark}"));
            sheet.map(|sheet| sheet.runs[0].left_out.is_some()).ok()
        };
        assert_eq!(["TRUE", "1", "yes", ""].map(left_out), [Some(false); 4]);
        assert_eq!(["False", "0", "no"].map(left_out), [Some(true); 3]);
        assert_eq!(left_out("FALSCH"), None);
    }

    #[test]
    fn a_stray_quote_does_not_swallow_rows() {
        let with_note = |note| values(&format!("target,fuzzer,score,note\na,b,1,{note}\na,b,2,\n"));
        assert_eq!(with_note("\"slow,\nbut, in the end, fine\""), Ok(vec![1.0, 2.0]));
        assert!(with_note("\"slow").unwrap_err().starts_with("line 2: a field holds further rows"));
    }

    const NOISE: &[&str] = &["", ",", ";", "\t", "\"", "\r", "\n", ".", "%", "−", "e999", "sep="];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::with_cases(2000) })]

        #[test]
        fn a_damaged_table_gives_finite_values_or_an_error(
            edits in vec((any::<Index>(), 0..3_usize, select(NOISE)), 1..5),
        ) {
            let mut text = "target,fuzzer,score\né,b,\"1,234.5\"\na,b,2\n\na,c,NA\n".to_owned();
            for (place, length, noise) in edits {
                let at = place.index(text.len() + 1);
                let range = text.floor_char_boundary(at)..text.floor_char_boundary(at + length);
                text.replace_range(range, noise);
            }
            prop_assert!(values(&text).iter().flatten().all(|it| it.is_finite()), "{text:?}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (rows, message) in [
            ("a,b,1\r\n\r\na,b,x", "line 4: \"x\" in column \"score\" is not a number"),
            ("a,b,inf", "line 2: \"inf\" in column \"score\" is not a number"),
            ("a,b,1,5", "line 2: more fields"),
            ("a,b,\"1,234\"", "line 2: \"1,234\" in column \"score\" could have decimals"),
            (
                "a,b,1.5\na,b,\"1,5\"",
                "line 3: \"1,5\" in column \"score\" has another decimal mark",
            ),
            ("a,b,50%\na,b,0.5", "line 3: \"0.5\" in column \"score\" mixes percentages"),
            (",b,1", "line 2: no target is named"),
            ("a,\"b\nc\",1", "line 2: a name spans lines"),
            ("a,b,", "no row has a value"),
        ] {
            let error = values(&format!("target,fuzzer,score\n{rows}")).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
        let error = values("\ntarget,program,score\n").unwrap_err();
        assert_eq!(
            error,
            r#"line 2: no column "fuzzer"; there are "target", "program" and "score"; --fuzzer-column names another"#
        );
    }
}
