//! A CSV of runs, as a program writes it or a spreadsheet saves it.

use std::cmp::Reverse;
use std::path::Path;

use icu_normalizer::ComposingNormalizer;
use wafp_formats::{AtPath, FileError, Name};

use crate::comparison::LeftOut;
use crate::words;

#[derive(Debug)]
pub struct SheetRun {
    pub line: u64,
    pub target: Name,
    pub fuzzer: Name,
    pub value: Option<f64>,
    pub left_out: Option<LeftOut>,
}

pub fn read(path: &Path, metric: &str) -> Result<Vec<SheetRun>, FileError> {
    let bytes = std::fs::read(path).at(path)?;
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        format!("line {line}: not UTF-8 text; save the table as \"CSV UTF-8\"")
    });
    text.and_then(|text| parse(text.trim_start_matches('\u{feff}'), metric)).at(path)
}

/// A row that is not empty, with the number of its line.
type Record = (u64, csv::StringRecord);

fn parse(text: &str, metric: &str) -> Result<Vec<SheetRun>, String> {
    // The reader counts only line feeds, and in the wrong place where they follow a return.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (separator, (line, header)) = header(&text).ok_or("the file is empty")?;
    let find = |name: &str| column(&header, name).map_err(|cause| format!("line {line}: {cause}"));
    let needed = |name: &str| {
        let names: Vec<_> =
            header.iter().filter(|name| !name.is_empty()).map(|name| format!("{name:?}")).collect();
        find(name)?.ok_or_else(|| {
            format!("line {line}: no column {name:?}; there are {}", words::list(&names))
        })
    };
    let [target, fuzzer, value] = [needed("target")?, needed("fuzzer")?, needed(metric)?];
    let (counted, status) = (find("counted")?, find("status")?);
    let rows: Vec<Record> = records(&text, separator).skip_while(|row| row.0 <= line).collect();
    let numbers = Numbers::new(rows.iter().filter_map(|(_, row)| row.get(value)), separator);

    let run = |line: u64, row: &csv::StringRecord| {
        if row.iter().skip(header.len()).any(|field| !field.is_empty()) {
            return Err(
                "more fields than the header has; is a number's comma not quoted?".to_owned()
            );
        }
        if row.iter().eq(&header) {
            return Err("the header again; were two files joined?".to_owned());
        }
        // A note may span lines, but one that starts with a stray quote takes whole rows with it.
        let is_row = |line: &str| {
            let field = line.split(char::from(separator)).nth(value);
            field.is_some_and(|field| matches!(numbers.parse(field.trim()), Ok(Some(_))))
        };
        if row.iter().flat_map(|field| field.lines().skip(1)).any(is_row) {
            return Err("a field holds further rows; is a quote not closed?".to_owned());
        }
        let field = |column: usize| row.get(column).unwrap_or_default();
        let name = |column: usize| match field(column) {
            "" => Err(format!("no {} is named", &header[column])),
            text if text.contains('\n') => Err("a name spans lines; is a quote not closed?".into()),
            text => Ok(Name::from(&*ComposingNormalizer::new_nfc().normalize(text))),
        };
        let number = numbers.parse(field(value)).map_err(|cause| {
            format!("{:?} in column {:?} {cause}", words::shorten(field(value), 40), &header[value])
        })?;
        // These two columns make a report's own `data/runs.csv` give the report's numbers.
        let is_counted = match counted.map(field).unwrap_or_default().to_lowercase().as_str() {
            "" | "true" | "yes" | "1" => true,
            "false" | "no" | "0" => false,
            other => return Err(format!("{other:?} in column \"counted\" is not true or false")),
        };
        let left_out = match status.map(field) {
            _ if is_counted && number.is_some() => None,
            Some("crashed") if !is_counted || counted.is_none() => Some(LeftOut::Crashed),
            Some("target_failed") => Some(LeftOut::TargetFailed),
            _ if is_counted => None,
            _ => Some(LeftOut::Other("the table marks it as not counted".into())),
        };
        Ok(SheetRun { line, target: name(target)?, fuzzer: name(fuzzer)?, value: number, left_out })
    };
    let runs = rows
        .iter()
        .map(|(line, row)| run(*line, row).map_err(|cause| format!("line {line}: {cause}")));
    let runs: Vec<SheetRun> = runs.collect::<Result<_, _>>()?;
    if runs.iter().all(|run| run.value.is_none()) {
        return Err(format!("no row has a value for {metric:?}"));
    }
    Ok(runs)
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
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

/// The separator and the header, which may stand below a title. Of the first rows under each
/// separator, that is the earliest with the most of the columns that we need.
fn header(text: &str) -> Option<(u8, Record)> {
    let first_rows = |separator| records(text, separator).take(20).map(move |row| (separator, row));
    let has = |row: &Record, name| usize::from(column(&row.1, name) != Ok(None));
    let merit = |(_, row): &(u8, Record)| {
        (has(row, "target") + has(row, "fuzzer"), Reverse(row.0), row.1.len())
    };
    [b'\t', b';', b','].into_iter().flat_map(first_rows).max_by_key(merit)
}

fn column(header: &csv::StringRecord, name: &str) -> Result<Option<usize>, String> {
    let wanted = name.trim().to_lowercase();
    let mut found = (0..header.len()).filter(|column| header[*column].to_lowercase() == wanted);
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(format!("two columns are called {name:?}")),
        (first, None) => Ok(first),
    }
}

/// How a column writes its numbers. `1,234` alone could mean either of two things, so all its
/// values are asked.
struct Numbers {
    decimal_mark: Option<char>,
    percent: bool,
}

impl Numbers {
    fn new<'a>(fields: impl Iterator<Item = &'a str> + Clone, separator: u8) -> Self {
        let reads = |field, mark| with_mark(field, mark).is_some();
        let telling = fields.clone().find(|field| reads(field, '.') != reads(field, ','));
        let usual = |mark| fields.clone().all(|field| !field.contains(mark));
        let decimal_mark = match telling {
            Some(field) => Some(if reads(field, '.') { '.' } else { ',' }),
            None if separator != b';' && usual(',') => Some('.'),
            None if separator == b';' && usual('.') => Some(','),
            None => None,
        };
        let first = fields.clone().find(|field| reads(field, '.') || reads(field, ','));
        Self { decimal_mark, percent: first.is_some_and(|field| field.ends_with('%')) }
    }

    fn parse(&self, field: &str) -> Result<Option<f64>, &'static str> {
        if ["", "na", "nan", "n/a", "#n/a"]
            .iter()
            .any(|missing| field.eq_ignore_ascii_case(missing))
        {
            return Ok(None);
        }
        let value = match (self.decimal_mark, with_mark(field, '.'), with_mark(field, ',')) {
            (_, None, None) => return Err("is not a number"),
            (Some('.'), Some(value), _) | (Some(','), _, Some(value)) => value,
            (None, Some(value), Some(other)) if value == other => value,
            (None, ..) => {
                return Err(
                    "could have decimals or thousands; save it without thousands separators",
                );
            }
            _ => return Err("has another decimal mark than other rows"),
        };
        if field.ends_with('%') != self.percent {
            return Err("mixes percentages with plain numbers");
        }
        Ok(Some(value))
    }
}

/// The number, if `mark` starts its decimals and any other mark stands between thousands.
fn with_mark(field: &str, mark: char) -> Option<f64> {
    /// Squares of larger values, which a deviation needs, would overflow.
    const LARGEST: f64 = 1e150;
    let field = field.trim_end_matches('%').trim_end().replace('−', "-");
    let (whole, decimals) = field.split_once(mark).unwrap_or((&field, ""));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let leading = groups[0].trim_start_matches(['-', '+']);
    let is_thousand =
        |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    let well_grouped = (1..=3).contains(&leading.len())
        && !leading.starts_with('0')
        && groups[1..].iter().all(is_thousand);
    let point = if decimals.is_empty() { "" } else { "." };
    let value: f64 = format!("{}{point}{decimals}", groups.concat()).parse().ok()?;
    // Adding zero turns -0 into 0.
    ((groups.len() == 1 || well_grouped) && value.abs() <= LARGEST).then_some(value + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<Vec<f64>, String> {
        Ok(parse(text, "score")?.iter().filter_map(|run| run.value).collect())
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
            let runs = parse(&format!("target,fuzzer,score,counted\na,b,1,{mark}"), "score");
            runs.map(|runs| runs[0].left_out.is_some()).ok()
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

    #[test]
    fn a_damaged_table_gives_finite_values_or_an_error() {
        const NOISE: [&str; 12] =
            ["", ",", ";", "\t", "\"", "\r", "\n", ".", "%", "−", "e999", "sep="];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut text = "target,fuzzer,score\né,b,\"1,234.5\"\na,b,2\n\na,c,NA\n".to_owned();
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..=text.len());
                let [start, end] =
                    [at, at + random.usize(..3)].map(|at| text.floor_char_boundary(at));
                text.replace_range(start..end, NOISE[random.usize(..NOISE.len())]);
            }
            assert!(values(&text).iter().flatten().all(|value| value.is_finite()), "{text:?}");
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
        let error = values("\ntarget,tool,score\n").unwrap_err();
        assert_eq!(error, r#"line 2: no column "fuzzer"; there are "target", "tool" and "score""#);
    }
}
