//! The formats that align columns with spaces: Markdown, and the terminal.

use super::{Cell, Row, Style, Table, placed};
use crate::words::{heading_lines, shorten};

impl Table {
    pub fn markdown(&self) -> String {
        let rows = self.markdown_rows(&self.without_repeats(&self.body));
        format!("**{}.** {}\n\n{rows}", escape(&self.title), escape(&self.notes()))
    }

    /// The head, this body and the foot, without the title and the notes.
    pub fn markdown_rows(&self, body: &[Vec<Row>]) -> String {
        let cell = |cell: &Cell| match cell.style {
            Style::Bold => format!("**{}**", escape(&cell.text)),
            _ => escape(&cell.text),
        };
        let mut lines = vec![self.flat_head().iter().map(|heading| escape(heading)).collect()];
        lines.extend(body.iter().flatten().chain(&self.foot).map(|row| self.fields(row, cell)));
        let widths = widths(&lines);
        let rule = |(column, width): (usize, &usize)| {
            let dashes = "-".repeat(width - 1);
            if column < self.labels { format!(":{dashes}") } else { format!("{dashes}:") }
        };
        lines.insert(1, widths.iter().enumerate().map(rule).collect());
        let mut text = String::new();
        for line in &lines {
            text += &format!("| {} |\n", self.padded(line, &widths).join(" | "));
        }
        text
    }

    /// A table of averages for a terminal, where a star marks what is bold elsewhere. A table wider
    /// than `width` has its headings broken, and is then cut into panels.
    pub fn terminal(&self, width: usize) -> String {
        const GUTTER: &str = "  ";
        let cell = |cell: &Cell| {
            let star = if cell.style == Style::Bold { "*" } else { "" };
            format!("{star}{}", shorten(&cell.text, 40))
        };
        let needs =
            |columns: &[usize]| columns.iter().map(|width| width + GUTTER.len()).sum::<usize>();
        let (sentences, rows): (Vec<_>, Vec<_>) =
            self.rows().partition(|row| row.iter().any(|cell| cell.extra_columns > 0));
        let head = self.flat_head();
        let mut lines = vec![head.iter().map(|name| shorten(name, 40).into()).collect()];
        lines.extend(rows.iter().map(|row| self.fields(row, cell)));
        if needs(&widths(&lines)) > width {
            let from_below = |line: usize| {
                let text = |name: &String| heading_lines(name).into_iter().nth_back(line);
                head.iter().map(|name| text(name).unwrap_or_default()).collect()
            };
            lines.splice(..1, [from_below(1), from_below(0)]);
        }
        let widths = widths(&lines);

        let mut text = format!("{}: {}", self.title, self.values);
        if self.aside_columns().contains(&true) {
            text += &format!(" ({}), * best", self.aside);
        }
        text += "\n";
        let mut start = self.labels;
        while start < widths.len() {
            let fits =
                |end: &usize| needs(&widths[..self.labels]) + needs(&widths[start..*end]) <= width;
            let end = (start + 1..=widths.len()).take_while(fits).last().unwrap_or(start + 1);
            text += "\n";
            for line in &lines {
                let fields = self.padded(line, &widths);
                let shown = [&fields[..self.labels], &fields[start..end]].concat().join(GUTTER);
                if !shown.trim().is_empty() {
                    text += &format!("{}\n", shown.trim_end());
                }
            }
            start = end;
        }
        for row in sentences {
            text += &format!("\n{}: {}\n", row[self.labels - 1].text, row[self.labels].text);
        }
        text
    }

    fn fields(&self, row: &Row, text: impl Fn(&Cell) -> String) -> Vec<String> {
        let mut fields = vec![String::new(); self.columns()];
        for (column, cell) in placed(row) {
            fields[column] = match &cell.aside {
                Some(aside) => format!("{} ({aside})", text(cell)),
                None => text(cell),
            };
        }
        fields
    }

    fn padded(&self, line: &[String], widths: &[usize]) -> Vec<String> {
        let pad = |(column, (field, width)): (usize, (&String, &usize))| {
            if column < self.labels {
                format!("{field:<width$}")
            } else {
                format!("{field:>width$}")
            }
        };
        line.iter().zip(widths).enumerate().map(pad).collect()
    }
}

/// One very long name is not allowed to widen every row.
fn widths(lines: &[Vec<String>]) -> Vec<usize> {
    let widest = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    (0..lines[0].len()).map(|column| widest(column).unwrap_or(0).clamp(3, 80)).collect()
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\`*_[]<>|&~$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    // Many renderers make links of bare addresses.
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
