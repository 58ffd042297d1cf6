//! The tables and figures in a real two-column paper.

use std::fs;
use std::process::Command;

use crate::{Desk, coverage, files, hostile_runs, studies, study_file};

const ARTICLE: &str = r"\documentclass[twocolumn]{article}
    \usepackage[textwidth=7in,textheight=9.25in,columnsep=.25in]{geometry}";
const PUBLISHERS: [&str; 2] =
    [r"\documentclass[conference]{IEEEtran}", r"\documentclass[sigconf,balance=false]{acmart}"];

/// Runs a program in the report's folder. Gives whether it succeeded, and what it printed.
fn run(desk: &Desk, program: &str, arguments: &[&str]) -> (bool, String) {
    let output = Command::new(program).args(arguments).current_dir(desk.path("out")).output();
    let output = output.expect(program);
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success(), printed)
}

fn pdflatex(desk: &Desk, class: &str, text: &str) -> (bool, String) {
    let preamble = r"\usepackage{booktabs,graphicx}\input{numbers}";
    let paper = format!("{class}{preamble}\\begin{{document}}\n{text}\\end{{document}}");
    fs::write(desk.path("out/paper.tex"), paper).unwrap();
    run(desk, "pdflatex", &["-interaction=nonstopmode", "-halt-on-error", "paper.tex"])
}

/// Compiles `prose` and every float, expects all to fit, and returns the paper's text.
fn compile_in(desk: &Desk, class: &str, prose: &str) -> String {
    let names = files(&desk.path("out")).into_keys().map(|name| name.display().to_string());
    let floats =
        names.filter(|it| it.contains('/') && it.ends_with(".tex") && !it.contains("-body"));
    let inputs: String = floats.map(|name| format!("\\input{{{name}}}\\clearpage\n")).collect();
    let (has_compiled, log) = pdflatex(desk, class, &format!("{prose}\n{inputs}"));
    assert!(has_compiled && !log.contains("Float too large") && !log.contains("multiply"), "{log}");
    // A note may stick out by a long name, which TeX does not hyphenate.
    assert!(!log.contains("in alignment") && !log.contains("Overfull \\vbox"), "{log}");
    let (is_read, text) = run(desk, "pdftotext", &["paper.pdf", "-"]);
    assert!(is_read && !text.contains("Syntax"), "{text}");
    text
}

fn compile(desk: &Desk) -> String {
    desk.report();
    compile_in(desk, ARTICLE, "")
}

#[test]
#[ignore = "needs pdflatex, the publishers' classes and poppler"]
fn a_study_with_an_ablation_is_a_paper_for_ieee_and_acm() {
    let desk = study_file::desk();
    desk.report();
    let prose = r"\title{A study}\author{Anonymous}\maketitle\section{On \wafp{target/z}}
        It finds \wafp{defects/z/ours/mean} against \wafp{defects/z/ours:Bare/mean} (\wafp{defects/z/ours/ours:Bare/p_holm}).
        It lacks $\wafp{defects/z/rival/ours/difference}$, and ranks \wafp{defects/rival/mean_rank}.
        \begin{table}\centering\caption{My \wafp{study/targets} targets}
        \input{tables/defects-body}\parbox{\linewidth}{\scriptsize\wafp{note/tables/defects}}\end{table}";
    for class in PUBLISHERS {
        let text = compile_in(&desk, class, prose);
        assert!(text.contains("It finds 10.5 against 4.5") && text.contains("0.029"), "{text}");
        assert_eq!(text.matches("A defect is a place in the service").count(), 2, "{text}");
    }
    let (has_compiled, log) = pdflatex(&desk, PUBLISHERS[0], r"\wafp{defects/z/nobody/mean}");
    assert!(!has_compiled && log.contains("has no `defects/z/nobody/mean'"), "{log}");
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
