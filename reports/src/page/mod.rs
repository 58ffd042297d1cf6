//! `index.html`: one file that works offline. Tables and figures are plain markup, and a script
//! shows the evidence behind a cell.

mod details;
mod files;

pub use details::Details;

use crate::document::{Document, Exhibit};
use crate::words::escape_markup as escape;

/// The page's style sheet, for other pages that should look alike.
pub const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("page.js"), include_str!("suggestions.js"));

pub fn render(document: &Document, details: &Details) -> String {
    let items = |sentences: &[String]| {
        sentences.iter().map(|text| format!("<li>{}</li>\n", escape(text))).collect::<String>()
    };
    let (title, subtitle) = (escape(&document.title), escape(&document.subtitle));
    let findings = items(&document.findings);
    let suggestions = match details.suggestion_count() {
        0 => String::new(),
        count => format!(
            "<li><a href=\"#suggestions/all\">Decide on the suggested merges and splits ({count})</a></li>"
        ),
    };
    let warnings = match document.warnings.len() {
        0 => String::new(),
        count => format!(
            "<details class=\"warnings\"{}><summary>Before you cite these numbers ({count})</summary><ul>{}</ul></details>",
            if document.warnings.concat().len() < 400 { " open" } else { "" },
            items(&document.warnings)
        ),
    };
    let mut contents = String::from("<a href=\"#paper\">For the paper</a>");
    let mut sections = String::from("<section id=\"paper\"><h2>For the paper</h2>\n");
    let opening = document.sections.iter().flat_map(|section| &section.opening);
    sections.extend(opening.map(|shown| exhibit(shown, " open")));
    sections += "</section>\n";
    for section in document.sections.iter().filter(|it| it.exhibits.len() + it.more.len() > 0) {
        let title = escape(&section.title);
        let id = section.title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
        contents += &format!("<a href=\"#{id}\">{title}</a>");
        sections += &format!(
            "<details class=\"rest\"><summary><h2>{title}</h2></summary><section id=\"{id}\">\n"
        );
        sections.extend(section.exhibits.iter().map(|shown| exhibit(shown, " open")));
        sections.extend(section.more.iter().map(|folded| exhibit(folded, "")));
        sections += "</section></details>\n";
    }
    // In a script element only `<` can end the data.
    let details = serde_json::to_string(details).expect("plain data").replace('<', "\\u003c");
    let version = env!("CARGO_PKG_VERSION");
    format!(
        r##"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<nav>{contents}<a href="#runs/all/all">Browse the evidence</a></nav>
<main>
<header><h1>{title}</h1><p>{subtitle}. Click a number to see what is behind it.</p></header>
<ul class="findings">{findings}{suggestions}</ul>
{warnings}
{sections}<footer>Written by wafp {version}. The folder <code>data</code> has every number unrounded, as CSV and Parquet, and <code>numbers.tex</code> has them for your text.</footer>
</main>
<dialog aria-label="Evidence"></dialog>
<script type="application/json" id="details">{details}</script>
<script>{SCRIPT}</script>
</body>
</html>
"##
    )
}

fn exhibit(exhibit: &Exhibit, open: &str) -> String {
    let (title, notes, body, files) = match exhibit {
        Exhibit::Table(table) => (
            &table.title,
            table.notes(),
            table.html(),
            format!("tables/{}.{{tex,md,csv}}", table.name),
        ),
        Exhibit::Figure(figure) => {
            // Figures are drawn for print, and a screen is further away.
            let (width, svg) = (figure.drawing.width * 2.1, figure.drawing.svg(&figure.title));
            let body =
                format!("<div class=\"figure\" style=\"max-width:{width:.0}px\">{svg}</div>");
            (
                &figure.title,
                figure.method.clone(),
                body,
                format!("figures/{}.{{pdf,svg,tex}}", figure.name),
            )
        }
    };
    format!(
        "<details class=\"exhibit\"{open}><summary>{}</summary>\n<div class=\"scroll\">{body}</div>\n\
         <p>{} <code>{files}</code></p></details>\n",
        escape(title),
        escape(&notes)
    )
}
