use super::{Cell, Link, Row, Style, Table, placed};
use crate::words::escape_markup;

impl Table {
    /// The `table` element alone. The page adds the caption.
    pub fn html(&self) -> String {
        let asides = self.aside_columns();
        let rows = |rows: &[Row], in_head: bool| {
            let row = |row: &Row| {
                let cells = placed(row).map(|(column, cell)| {
                    element(cell, in_head, column < self.labels, asides[column] && !in_head)
                });
                format!("<tr>{}</tr>\n", cells.collect::<String>())
            };
            rows.iter().map(row).collect::<String>()
        };
        let mut html = format!("<table>\n<thead>{}</thead>\n", rows(&self.head, true));
        for group in self.without_repeats(&self.body) {
            html += &format!("<tbody>{}</tbody>\n", rows(&group, false));
        }
        html + &format!("<tfoot>{}</tfoot></table>\n", rows(&self.foot, false))
    }
}

fn element(cell: &Cell, in_head: bool, is_label: bool, beside_asides: bool) -> String {
    let mut text = escape_markup(&cell.text);
    if in_head {
        text = text.replace(':', ":<wbr>").replace('_', "_<wbr>");
    }
    let mut content = match cell.style {
        Style::Plain => text,
        Style::Bold => format!("<b>{text}</b>"),
        Style::Remark => format!("<i>{text}</i>"),
    };
    if let Some(aside) = &cell.aside {
        content += &format!("<small> ({})</small>", escape_markup(aside));
    } else if beside_asides && cell.extra_columns == 0 {
        content += "<small></small>";
    }
    if let Some(link) = cell.link {
        let index = |index: Option<usize>| index.map_or("all".into(), |index| index.to_string());
        let route = match link {
            Link::Runs { target, fuzzer } => format!("runs/{}/{}", index(target), index(fuzzer)),
            Link::Files { target, fuzzer } => format!("files/{target}/{}", index(fuzzer)),
            Link::Defect(defect) => format!("defect/{defect}"),
            Link::OtherFault(fault) => format!("other/{fault}"),
            Link::Suggestions => "suggestions/all".into(),
        };
        content = format!("<a href=\"#{route}\">{content}</a>");
    }
    let tag = if in_head { "th" } else { "td" };
    let class = if is_label { " class=\"label\"" } else { "" };
    let span = match cell.columns() {
        1 => String::new(),
        columns => format!(" colspan=\"{columns}\""),
    };
    format!("<{tag}{class}{span}>{content}</{tag}>")
}
