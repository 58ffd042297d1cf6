//! The tables and figures in a real two-column paper.

use std::fs;
use std::process::Command;

use crate::{Desk, coverage, files, hostile_runs, studies};

/// Compiles every table and figure, expects all to fit, and returns the paper's text.
fn compile(desk: &Desk) -> String {
    desk.report();
    let out = desk.path("out");
    let floats = files(&out).into_keys().filter(|name| name.extension() == Some("tex".as_ref()));
    let inputs: String =
        floats.map(|name| format!("\\input{{{}}}\\clearpage\n", name.display())).collect();
    let preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}
        \usepackage[textwidth=7in,textheight=9.25in,columnsep=.25in]{geometry}";
    fs::write(
        out.join("paper.tex"),
        format!("{preamble}\\begin{{document}}\n{inputs}\\end{{document}}"),
    )
    .unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let output =
            Command::new(program).args(arguments).current_dir(&out).output().expect(program);
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && !printed.contains("Syntax"), "{printed}");
        printed
    };
    let log = run("pdflatex", &["-interaction=nonstopmode", "-halt-on-error", "paper.tex"]);
    assert!(!log.contains("Float too large") && !log.contains("multiply"), "{log}");
    // A caption may stick out by a long name, which TeX does not hyphenate.
    assert!(!log.contains("in alignment") && !log.contains("Overfull \\vbox"), "{log}");
    run("pdftotext", &["paper.pdf", "-"])
}

#[test]
#[ignore = "needs pdflatex and poppler"]
fn twelve_fuzzers_on_eighteen_targets_fit_the_page() {
    let desk = Desk::with([]);
    studies::write_paper(&desk.path("in"), 5, 1);
    let text = compile(&desk);
    // The last two are drawn in figures.
    for words in ["Friedman", "Hit rates (continued)", "CD = ", "Seconds"] {
        assert!(text.contains(words), "{words}");
    }
}

#[test]
#[ignore = "needs pdflatex and poppler"]
fn foreign_text_is_printed_and_not_run() {
    assert!(compile(&Desk::with(hostile_runs())).contains("\\input{x}%$&#"));
}

#[test]
#[ignore = "needs pdflatex and poppler"]
fn coverage_has_its_curves_and_tables_in_the_paper() {
    let text = compile(&Desk::with(coverage::two_fuzzers()));
    for words in ["Lines gained over time", "Branches gained over time", "alone reaches"] {
        assert!(text.contains(words), "{words}");
    }
}
