//! booktabs floats that fit the page. A long table becomes several floats, since `longtable`
//! does not work in two columns.

use super::{Cell, Row, Style, Table, placed};
use crate::drawing::{COLUMN_WIDTH, PAGE_WIDTH};
use crate::latex::{escape, float, note};
use crate::words::{heading_lines, shorten};

const ROWS_PER_FLOAT: usize = 57;
const LONGEST_TEXT: usize = 64;
/// Rough widths in points at `\footnotesize`. They only choose a layout; TeX makes it fit.
const CHARACTER: f64 = 3.8;
const GUTTER: f64 = 6.0;
/// What `\scriptsize` and narrower gutters leave of a width.
const SMALLER: f64 = 0.85;

const SHRINK_TO_FIT: &str = r"\ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
\ifdim\dimexpr\ht0+\dp0>.82\textheight \sbox0{\resizebox*{!}{.82\textheight}{\usebox0}}\fi
\usebox0\par\vspace{4pt}
";

/// From the easiest to read to the narrowest.
#[derive(Clone, Copy, PartialEq)]
enum Headings {
    Whole,
    Broken,
    Turned,
}

impl Headings {
    fn lines(self, text: &str) -> Vec<String> {
        if self == Self::Whole {
            vec![shorten(text, LONGEST_TEXT).into()]
        } else {
            heading_lines(text)
        }
    }
}

const NEEDS: &str = "% Needs \\usepackage{booktabs,graphicx}.\n";

pub struct Latex {
    /// With the caption and the note. They need no other file.
    pub floats: String,
    /// What is between those in each float, for an author who writes the float.
    pub bodies: Vec<String>,
}

impl Table {
    pub fn latex(&self) -> Latex {
        let narrowest_upright = self.width(Headings::Broken) * SMALLER;
        let wide = narrowest_upright > COLUMN_WIDTH;
        let available = if wide { PAGE_WIDTH } else { COLUMN_WIDTH };
        // Smaller type is easier to read than rotated headings.
        let headings = if self.width(Headings::Whole) <= available {
            Headings::Whole
        } else if narrowest_upright <= available {
            Headings::Broken
        } else {
            Headings::Turned
        };
        let width = self.width(headings);
        let crowded = width > available || self.rows().count() > 40;
        let (size, scale) = if crowded { ("scriptsize", 7.0 / 8.0) } else { ("footnotesize", 1.0) };
        let room = (available - width * scale) / self.columns() as f64;
        let padding = (GUTTER + room).clamp(5.0, 12.0) / 2.0;
        let mut setup = format!("\\{size}\\setlength{{\\tabcolsep}}{{{padding:.1}pt}}\n");
        if self.widest_aside() > 0.0 {
            let width = self.widest_aside() / 8.0;
            setup += &format!(
                "\\def\\aside#1{{\\makebox[{width:.1}em][l]{{\\,\\scalebox{{.8}}{{#1}}}}}}\n"
            );
        }

        let parts = self.parts();
        let mut latex = Latex { floats: NEEDS.into(), bodies: Vec::new() };
        for (number, part) in parts.iter().enumerate() {
            let title = escape(&self.title);
            let caption = if number == 0 {
                format!("\\caption{{{title}}}\n\\label{{tab:{}}}", self.name)
            } else {
                format!("\\addtocounter{{table}}{{-1}}\\caption[]{{{title} (continued)}}")
            };
            let is_last = number + 1 == parts.len();
            let tabular = self.tabular(part, if is_last { &self.foot } else { &[] }, headings);
            let body = format!("{{{setup}\\sbox0{{{tabular}}}\n{SHRINK_TO_FIT}}}\n");
            let note = if is_last { note(&self.notes()) } else { String::new() };
            latex.floats += &float("table", wide, &format!("{caption}\n\\smallskip\n{body}{note}"));
            latex.bodies.push(format!("{NEEDS}{body}"));
            // LaTeX can hold only so many floats.
            if number % 8 == 7 {
                latex.floats += "\\clearpage\n";
            }
        }
        latex
    }

    /// The body in pieces of a page, cut between groups where they allow it.
    fn parts(&self) -> Vec<Vec<Vec<Row>>> {
        let mut parts = vec![Vec::new()];
        let mut rows = 0;
        for group in self.body.iter().flat_map(|group| group.chunks(ROWS_PER_FLOAT)) {
            if rows + group.len() > ROWS_PER_FLOAT {
                parts.push(Vec::new());
                rows = 0;
            }
            rows += group.len();
            parts.last_mut().expect("at least one").push(group.to_vec());
        }
        parts
    }

    fn tabular(&self, body: &[Vec<Row>], foot: &[Row], headings: Headings) -> String {
        let asides = self.aside_columns();
        let lines = |rows: &[Row]| {
            let line = |row: &Row| {
                let cells: Vec<_> =
                    placed(row).map(|(at, cell)| content(cell, asides[at])).collect();
                cells.join(" & ") + " \\\\\n"
            };
            rows.iter().map(line).collect::<String>()
        };
        let alignment = "l".repeat(self.labels) + &"r".repeat(self.columns() - self.labels);
        let mut latex = format!("\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}\n\\toprule\n");
        for row in &self.head {
            let cells = placed(row).map(|(at, cell)| heading(cell, at < self.labels, headings));
            latex += &(cells.collect::<Vec<_>>().join(" & ") + " \\\\\n");
            for (at, cell) in
                placed(row).filter(|(_, cell)| cell.columns() > 1 && !cell.text.is_empty())
            {
                latex += &format!("\\cmidrule(lr){{{}-{}}}\n", at + 1, at + cell.columns());
            }
        }
        let groups: Vec<_> = self.without_repeats(body).iter().map(|group| lines(group)).collect();
        latex += &format!("\\midrule\n{}", groups.join("\\addlinespace[2pt]\n"));
        if !foot.is_empty() {
            latex += &format!("\\midrule\n{}", lines(foot));
        }
        latex + "\\bottomrule\n\\end{tabular}"
    }

    fn widest_aside(&self) -> f64 {
        let asides = self.rows().flatten().filter_map(|cell| cell.aside.as_ref());
        asides.map(|aside| 0.8 * text_width(aside) + 6.5).fold(0.0, f64::max)
    }

    fn width(&self, headings: Headings) -> f64 {
        let (asides, aside_width) = (self.aside_columns(), self.widest_aside());
        let mut widths = vec![0.0_f64; self.columns()];
        for (at, cell) in self.rows().flat_map(|row| placed(row)) {
            let aside = if asides[at] { aside_width } else { 0.0 };
            widths[at] = widths[at].max((text_width(&cell.text) + aside) / cell.columns() as f64);
        }
        for (at, cell) in self.head.iter().flat_map(|row| placed(row)) {
            let longest =
                headings.lines(&cell.text).iter().map(|line| text_width(line)).fold(0.0, f64::max);
            if headings != Headings::Turned || at < self.labels {
                widths[at] = widths[at].max(longest / cell.columns() as f64);
            }
        }
        widths.iter().map(|width| width + GUTTER).sum()
    }
}

fn text_width(text: &str) -> f64 {
    let width = |c| if ".,:/ il".contains(c) { CHARACTER * 0.55 } else { CHARACTER };
    text.chars().take(LONGEST_TEXT).map(width).sum()
}

fn heading(cell: &Cell, is_label: bool, headings: Headings) -> String {
    let lines: Vec<_> = headings.lines(&cell.text).iter().map(|line| escape(line)).collect();
    let stacked = |side: char| match lines.len() {
        0 | 1 => lines.concat(),
        _ => format!(
            "\\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{}\\end{{tabular}}",
            lines.join(r"\\")
        ),
    };
    if cell.columns() > 1 {
        format!("\\multicolumn{{{}}}{{c}}{{{}}}", cell.columns(), stacked('c'))
    } else if is_label {
        stacked('l')
    } else if headings != Headings::Turned {
        stacked('r')
    } else {
        format!("\\multicolumn{{1}}{{c}}{{\\rotatebox{{90}}{{{}}}}}", stacked('l'))
    }
}

fn content(cell: &Cell, beside_asides: bool) -> String {
    let text = escape(&shorten(&cell.text, LONGEST_TEXT));
    let text = match cell.style {
        Style::Bold => format!("\\textbf{{{text}}}"),
        Style::Remark if cell.text.contains(char::is_alphabetic) => format!("\\textit{{{text}}}"),
        _ => text,
    };
    match &cell.aside {
        _ if cell.columns() > 1 => format!("\\multicolumn{{{}}}{{l}}{{{text}}}", cell.columns()),
        Some(aside) => format!("{text}\\aside{{({})}}", escape(aside)),
        None if beside_asides => text + r"\aside{}",
        None => text,
    }
}
