//! Writes a [`Table`] as LaTeX, Markdown, CSV, HTML or text. Each format supplies only its syntax.
//! What the report's tables contain is decided in `tables`.

mod csv;
mod html;
mod latex;
mod text;

pub use text::escape as escape_markdown;

use crate::evaluation::Gap;

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The stem of its files.
    pub name: String,
    pub title: String,
    /// How the numbers were made. It is printed as a note below the table.
    pub method: String,
    /// At least one row.
    pub head: Vec<Row>,
    /// How many columns, from the left, hold words. The rest hold numbers.
    pub labels: usize,
    /// Groups of rows that belong together.
    pub body: Vec<Vec<Row>>,
    pub foot: Vec<Row>,
    /// What the cells' numbers are, such as "mean", where the title does not say.
    pub values: &'static str,
    /// What the cells' asides are, such as "rank".
    pub aside: &'static str,
}

pub type Row = Vec<Cell>;

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// A second number, in parentheses.
    pub aside: Option<String>,
    pub style: Style,
    /// How many further columns it covers.
    pub extra_columns: usize,
    pub link: Option<Link>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    Bold,
    /// Words in place of a number.
    Remark,
}

/// The runs, the source files or the defect behind a cell, by index.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Runs {
        target: Option<usize>,
        fuzzer: Option<usize>,
    },
    Files {
        target: usize,
        fuzzer: Option<usize>,
    },
    Defect(usize),
    /// A fault whose errors do not count.
    OtherFault(usize),
    Suggestions,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn remark(text: &str) -> Self {
        Self { style: Style::Remark, ..Self::new(text) }
    }

    pub fn gap(gap: Gap) -> Self {
        Self::remark(gap.sign())
    }

    pub fn aside(self, aside: impl ToString) -> Self {
        Self { aside: Some(aside.to_string()), ..self }
    }

    pub fn bold_if(self, bold: bool) -> Self {
        if bold { Self { style: Style::Bold, ..self } } else { self }
    }

    pub fn spanning(self, columns: usize) -> Self {
        Self { extra_columns: columns.saturating_sub(1), ..self }
    }

    pub fn runs(self, target: impl Into<Option<usize>>, fuzzer: impl Into<Option<usize>>) -> Self {
        Self { link: Some(Link::Runs { target: target.into(), fuzzer: fuzzer.into() }), ..self }
    }

    pub fn defect(self, defect: usize) -> Self {
        Self { link: Some(Link::Defect(defect)), ..self }
    }

    fn columns(&self) -> usize {
        self.extra_columns + 1
    }
}

impl Gap {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Crashed => "crash",
            Self::NoneCounted => "void",
            Self::Unknown => "n/a",
            Self::NotRun => "–",
        }
    }

    /// A sentence to append to a caption, or nothing.
    pub fn legend(gaps: impl IntoIterator<Item = Self>) -> String {
        let explain = |gap: Self| format!("“{}”: {}", gap.sign(), gap.meaning());
        let legend: Vec<_> = gaps.into_iter().map(explain).collect();
        if legend.is_empty() { String::new() } else { format!(" {}.", legend.join("; ")) }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Crashed => "crashed in every run",
            Self::NoneCounted => "no run counts",
            Self::Unknown => "not recorded",
            Self::NotRun => "not run",
        }
    }
}

impl Table {
    /// The method, and the meaning of those signs for a gap that the table has.
    pub fn notes(&self) -> String {
        let used = |gap: &Gap| {
            let mut cells = self.body.iter().flatten().flatten();
            cells.any(|cell| cell.style == Style::Remark && cell.text == gap.sign())
        };
        let gaps = [Gap::Crashed, Gap::NoneCounted, Gap::Unknown, Gap::NotRun];
        self.method.clone() + &Gap::legend(gaps.into_iter().filter(used))
    }

    fn columns(&self) -> usize {
        self.head[0].iter().map(Cell::columns).sum()
    }

    /// One heading per column, for formats that have a single row of them.
    fn flat_head(&self) -> Vec<String> {
        let mut parts = vec![Vec::new(); self.columns()];
        for (start, cell) in self.head.iter().flat_map(|row| placed(row)) {
            for column in &mut parts[start..start + cell.columns()] {
                column.extend((!cell.text.is_empty()).then_some(cell.text.as_str()));
            }
        }
        parts.iter().map(|parts| parts.join(" ")).collect()
    }

    /// The groups of `body`, without the labels that only repeat those of the row above.
    fn without_repeats(&self, body: &[Vec<Row>]) -> Vec<Vec<Row>> {
        let mut above: &[Cell] = &[];
        let mut groups = body.to_vec();
        for (row, original) in groups.iter_mut().flatten().zip(body.iter().flatten()) {
            let labels = row.iter_mut().zip(above).take(self.labels.saturating_sub(1));
            for (cell, _) in labels.take_while(|(cell, above)| cell.text == above.text) {
                *cell = Cell::default();
            }
            above = original;
        }
        groups
    }

    /// The columns in which some cell has an aside.
    fn aside_columns(&self) -> Vec<bool> {
        let mut found = vec![false; self.columns()];
        for (column, cell) in self.rows().flat_map(|row| placed(row)) {
            found[column] |= cell.aside.is_some();
        }
        found
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.body.iter().flatten().chain(&self.foot)
    }
}

/// Each cell with its first column.
fn placed(row: &[Cell]) -> impl Iterator<Item = (usize, &Cell)> {
    row.iter().scan(0, |next, cell| Some((std::mem::replace(next, *next + cell.columns()), cell)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        Table {
            name: "a_b".into(),
            title: "Title".into(),
            method: "Mean (rank).".into(),
            head: vec![["Target", "=x|y", "b"].map(Cell::new).into()],
            labels: 1,
            body: vec![vec![vec![
                Cell::new("[<i>_&%]*中"),
                Cell::new("1,200").aside(1).bold_if(true).runs(0, 0),
                Cell::gap(Gap::NotRun),
            ]]],
            foot: vec![vec![Cell::new("Test"), Cell::new("p < 0.001").spanning(2)]],
            values: "mean",
            aside: "rank",
        }
    }

    #[test]
    fn markdown_is_aligned_and_escaped() {
        let wanted = r"**Title.** Mean (rank). “–”: not run.

| Target            |         =x\|y |   b |
| :---------------- | ------------: | --: |
| \[\<i\>\_\&%\]\*中 | **1,200** (1) |   – |
| Test              |    p \< 0.001 |     |
";
        assert_eq!(table().markdown(), wanted);
    }

    #[test]
    fn csv_has_plain_numbers_and_no_formula() {
        let wanted = "Target,'=x|y,'=x|y rank,b\n[<i>_&%]*中,1200,1,–\nTest,p < 0.001,,\n";
        assert_eq!(String::from_utf8(table().csv()).unwrap(), wanted);
    }

    #[test]
    fn the_caption_is_the_title_and_the_body_has_no_float() {
        let latex = table().latex();
        assert!(latex.floats.contains("\\caption{Title}") && latex.floats.contains("Mean (rank)."));
        assert!(!latex.bodies[0].contains("caption") && !latex.bodies[0].contains("{table"));
    }

    #[test]
    fn latex_and_html_keep_names_as_text() {
        let row = r"{[}\textless{}i\textgreater{}\_\&\%{]}{*}{[}U+4E2D{]} & \textbf{1,200}\aside{(1)} & --";
        let latex = table().latex();
        assert!(latex.floats.contains(row) && latex.bodies[0].contains(row), "{}", latex.floats);
        assert!(table().html().into_string().contains("[&lt;i&gt;_&amp;%]*中"));
    }
}
