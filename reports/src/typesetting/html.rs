use maud::{Markup, html};

use super::{Cell, Link, Row, Style, Table, placed};

impl Table {
    /// The `table` element alone. The page adds the caption.
    pub fn html(&self) -> Markup {
        let has_asides = self.aside_columns();
        let class = |column: usize| (column < self.labels).then_some("label");
        let span = |cell: &Cell| (cell.columns() > 1).then_some(cell.columns());
        let data_row = |row: &Row| {
            html! {
                tr {
                    @for (column, cell) in placed(row) {
                        td class=[class(column)] colspan=[span(cell)] {
                            (content(cell, html! { (cell.text) }, has_asides[column]))
                        }
                    }
                }
            }
        };
        html! {
            table {
                thead {
                    @for row in &self.head {
                        tr {
                            @for (column, cell) in placed(row) {
                                th class=[class(column)] colspan=[span(cell)] {
                                    (content(cell, breakable(&cell.text), false))
                                }
                            }
                        }
                    }
                }
                @for group in self.without_repeats(&self.body) {
                    tbody { @for row in &group { (data_row(row)) } }
                }
                tfoot { @for row in &self.foot { (data_row(row)) } }
            }
        }
    }
}

/// The cell's `text` with its style, its aside and its link.
fn content(cell: &Cell, text: Markup, column_has_asides: bool) -> Markup {
    let content = html! {
        @match cell.style {
            Style::Plain => (text),
            Style::Bold => b { (text) },
            Style::Remark => i { (text) },
        }
        @if let Some(aside) = &cell.aside {
            small { " (" (aside) ")" }
        } @else if column_has_asides && cell.extra_columns == 0 {
            // An empty aside keeps the numbers of the column aligned.
            small {}
        }
    };
    match cell.link {
        Some(link) => html! { a href={ "#" (route(link)) } { (content) } },
        None => content,
    }
}

/// Lets the browser break a long name after each colon and underscore.
fn breakable(name: &str) -> Markup {
    const BREAKS: [char; 2] = [':', '_'];
    html! {
        @for part in name.split_inclusive(BREAKS) {
            (part)
            @if part.ends_with(BREAKS) { wbr; }
        }
    }
}

/// The view of `page.js` that a link opens.
fn route(link: Link) -> String {
    let index = |index: Option<usize>| index.map_or("all".into(), |index| index.to_string());
    match link {
        Link::Runs { target, fuzzer } => format!("runs/{}/{}", index(target), index(fuzzer)),
        Link::Files { target, fuzzer } => format!("files/{target}/{}", index(fuzzer)),
        Link::Defect(defect) => format!("defect/{defect}"),
        Link::OtherFault(fault) => format!("other/{fault}"),
        Link::Suggestions => "suggestions/all".into(),
    }
}
