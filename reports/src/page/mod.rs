//! `index.html`: one file that works offline. Tables and figures are plain markup, and a script
//! shows the evidence behind a cell.

mod details;
mod files;

pub use details::Details;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::document::{Document, Exhibit, Section};

/// The page's style sheet, for other pages that should look alike.
pub const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("page.js"), include_str!("suggestions.js"));
/// The page may load nothing, so foreign text in it could not send anything anywhere either.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// Warnings that are longer than this together start out folded.
const MOST_OPEN_WARNING_BYTES: usize = 400;
/// Figures are drawn for print, and a screen is further from the eye.
const PIXELS_PER_POINT: f64 = 2.1;

pub fn render(document: &Document, details: &Details) -> String {
    let has_exhibits = |section: &&Section| section.exhibits.len() + section.more.len() > 0;
    let sections: Vec<&Section> = document.sections.iter().filter(has_exhibits).collect();
    // HTML's escapes do not work in a script element. Only `<` could end it, and JSON can escape that.
    let data = serde_json::to_string(details).expect("plain data").replace('<', "\\u003c");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (document.title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                nav {
                    a href="#paper" { "For the paper" }
                    @for section in &sections {
                        a href={ "#" (anchor(section)) } { (section.title) }
                    }
                    a href="#runs/all/all" { "Browse the evidence" }
                }
                main {
                    (introduction(document, details.suggestion_count()))
                    section id="paper" {
                        h2 { "For the paper" }
                        @for shown in document.sections.iter().flat_map(|it| &it.opening) {
                            (exhibit(shown, true))
                        }
                    }
                    @for section in &sections { (folded_section(section)) }
                    footer {
                        "Written by wafp " (env!("CARGO_PKG_VERSION")) ". The folder "
                        code { "data" } " has every number unrounded, as CSV and Parquet, and "
                        code { "numbers.tex" } " has them for your text."
                    }
                }
                dialog aria-label="Evidence" {}
                script type="application/json" id="details" { (PreEscaped(data)) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

/// The title, the findings and the warnings.
fn introduction(document: &Document, suggestions: usize) -> Markup {
    let warnings = &document.warnings;
    html! {
        header {
            h1 { (document.title) }
            p { (document.subtitle) ". Click a number to see what is behind it." }
        }
        ul class="findings" {
            @for finding in &document.findings { li { (finding) } }
            @if suggestions > 0 {
                li {
                    a href="#suggestions/all" {
                        "Decide on the suggested merges and splits (" (suggestions) ")"
                    }
                }
            }
        }
        @if !warnings.is_empty() {
            details class="warnings" open[warnings.concat().len() < MOST_OPEN_WARNING_BYTES] {
                summary { "Before you cite these numbers (" (warnings.len()) ")" }
                ul { @for warning in warnings { li { (warning) } } }
            }
        }
    }
}

fn anchor(section: &Section) -> String {
    section.title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-")
}

fn folded_section(section: &Section) -> Markup {
    html! {
        details class="rest" {
            summary { h2 { (section.title) } }
            section id=(anchor(section)) {
                @for shown in &section.exhibits { (exhibit(shown, true)) }
                @for folded in &section.more { (exhibit(folded, false)) }
            }
        }
    }
}

fn exhibit(exhibit: &Exhibit, is_open: bool) -> Markup {
    html! {
        details class="exhibit" open[is_open] {
            @match exhibit {
                Exhibit::Table(table) => {
                    summary { (table.title) }
                    div class="scroll" { (table.html()) }
                    p { (table.notes()) " " code { "tables/" (table.name) ".{tex,md,csv}" } }
                }
                Exhibit::Figure(figure) => {
                    @let width = figure.drawing.width * PIXELS_PER_POINT;
                    summary { (figure.title) }
                    div class="scroll" {
                        div class="figure" style=(format!("max-width:{width:.0}px")) {
                            (PreEscaped(figure.drawing.svg(&figure.title)))
                        }
                    }
                    p { (figure.method) " " code { "figures/" (figure.name) ".{pdf,svg,tex}" } }
                }
            }
        }
    }
}
