//! The text of the columns that are needed, whatever the file's format.

use std::collections::HashMap;
use std::fmt::Display;

use icu_normalizer::ComposingNormalizer;
use wafp_formats::Name;

use super::layout::Layout;
use super::numbers::NumberFormat;
use crate::words;

pub struct Fields {
    pub layout: Layout,
    /// By row: the number by which the user finds it in the file.
    pub lines: Vec<u64>,
    /// What those numbers count: "line" or "row".
    pub line_word: &'static str,
    /// By column, then row. A column that the layout does not name stays empty.
    pub columns: Vec<csv::StringRecord>,
    /// It hints at the decimal mark.
    separator: u8,
}

impl Fields {
    pub fn new(layout: Layout, line_word: &'static str, separator: u8) -> Self {
        let columns = vec![csv::StringRecord::new(); layout.header.len()];
        Self { layout, lines: Vec::new(), line_word, columns, separator }
    }

    pub fn get(&self, column: usize, row: usize) -> &str {
        &self.columns[column][row]
    }

    /// Such as "line 12".
    pub fn place(&self, row: usize) -> String {
        format!("{} {}", self.line_word, self.lines[row])
    }

    pub fn mistake(&self, row: usize, cause: impl Display) -> String {
        format!("{}: {cause}", self.place(row))
    }

    pub fn bad_field(&self, column: usize, row: usize, cause: &str) -> String {
        let (text, name) = (words::shorten(self.get(column, row), 40), &self.layout.header[column]);
        self.mistake(row, format_args!("{text:?} in column {name:?} {cause}"))
    }

    /// By row.
    pub fn names(&self, column: usize) -> Result<Vec<Name>, String> {
        let mut known: HashMap<&str, Name> = HashMap::new();
        let composed = |text| Name::from(&*ComposingNormalizer::new_nfc().normalize(text));
        let name = |(row, text)| match text {
            "" => {
                Err(self.mistake(row, format_args!("no {} is named", self.layout.header[column])))
            }
            _ if text.contains('\n') => {
                Err(self.mistake(row, "a name spans lines; is a quote not closed?"))
            }
            _ => Ok(known.entry(text).or_insert_with(|| composed(text)).clone()),
        };
        self.columns[column].iter().enumerate().map(name).collect()
    }

    /// By row.
    pub fn numbers(&self, column: usize) -> Result<Vec<Option<f64>>, String> {
        let texts = &self.columns[column];
        let numbers = NumberFormat::new(texts.iter(), self.separator);
        let number =
            |(row, text)| numbers.parse(text).map_err(|cause| self.bad_field(column, row, cause));
        texts.iter().enumerate().map(number).collect()
    }
}
