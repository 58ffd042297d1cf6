use super::{Table, placed};
use crate::words::escape_formula;

impl Table {
    /// Asides get columns of their own, and numbers are written for programs to read.
    pub fn csv(&self) -> Vec<u8> {
        let asides = self.aside_columns();
        let mut head = Vec::new();
        let mut starts = Vec::new();
        for (heading, has_aside) in self.flat_head().iter().zip(asides) {
            starts.push(head.len());
            let heading = escape_formula(heading);
            head.push(heading.to_string());
            head.extend(has_aside.then(|| format!("{heading} {}", self.aside)));
        }
        let record = |row: &Vec<_>| {
            let mut fields = vec![String::new(); head.len()];
            for (column, cell) in placed(row) {
                let is_label = column < self.labels;
                fields[starts[column]] =
                    if is_label { escape_formula(&cell.text).into() } else { number(&cell.text) };
                if let Some(aside) = &cell.aside {
                    fields[starts[column] + 1] = number(aside);
                }
            }
            fields
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for fields in std::iter::once(head.clone()).chain(self.rows().map(record)) {
            writer.write_record(fields).expect("rows of one length, written to memory");
        }
        writer.into_inner().expect("written to memory")
    }
}

fn number(text: &str) -> String {
    let plain = text.replace([',', '×'], "").replace('−', "-");
    if plain.parse::<f64>().is_ok() { plain } else { escape_formula(text).into() }
}
