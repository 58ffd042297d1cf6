//! Follows `docs/tutorial.md`, with the commands and files in its own code blocks.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Desk, printed};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// Each code block of the tutorial, as its language and its text.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    TUTORIAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Saves a block under the path that the comment in its first line names.
fn save(desk: &Desk, block: &str) {
    let (_, path) = block.lines().next().unwrap().split_once(' ').unwrap();
    fs::create_dir_all(desk.0.path().join(path).parent().unwrap()).unwrap();
    // The smallest study that still has a p-value.
    let text = block.replace("iterations = 5", "iterations = 4");
    desk.write(path, &text.replace("requests = 200", "requests = 60"));
}

/// Runs a block's commands in one shell, and gives what they printed. Each must succeed.
fn run(desk: &Desk, block: &str) -> String {
    let commands = Vec::from_iter(block.lines().filter_map(|line| line.strip_prefix("$ ")));
    // Nothing that is checked needs the suite's coverage, which takes seconds in each run.
    let script = commands.join("\n").replace("wafp suite", "wafp suite --no-coverage");
    let programs = Path::new(env!("CARGO_BIN_EXE_wafp")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-e", "-c", &script]).current_dir(&desk.0).env_remove("WAFP_CATALOG");
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    printed(shell.output().unwrap(), 0)
}

fn with_single_spaces(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The value that `numbers.tex` gives to a name.
fn number<'a>(numbers: &'a str, name: &str) -> &'a str {
    let start = format!("\\wafpset{{{name}}}{{");
    numbers.lines().find_map(|line| line.strip_prefix(&start)?.strip_suffix('}')).expect(name)
}

#[test]
#[ignore = "needs Docker and LaTeX"]
fn the_tutorial_leads_from_a_new_fuzzer_to_a_table_in_a_paper() {
    let desk = Desk::new();
    let mut output = String::new();
    for (language, block) in blocks() {
        match language {
            "console" => output += &run(&desk, block),
            "toml" | "latex" => save(&desk, block),
            _ => panic!("a block in `{language}` is neither run nor saved"),
        }
    }
    let (output, tutorial) = (with_single_spaces(&output), with_single_spaces(TUTORIAL));

    // The parts of the tutorial's output that do not depend on chance.
    for text in [
        "to run it: wafp mytool pantry --catalog catalog --output-dir first-run",
        "first-run: complete after",
        "100 requests at",
        "coverage.lcov fuzzer metadata.json schema.json sentry_events target traffic.jsonl",
        "artifacts/mytool-pantry-1: budget after",
        "Unique defects: mean (rank), * best Target MyTool Baseline Total Lead Ratio",
        "RecursionError: maximum recursion depth exceeded | /app/pantry.py in aisle | MyTool |",
        "| Target | MyTool Â₁₂ | MyTool p | MyTool Holm |",
        "Table 1: Unique defects Target MyTool Baseline Total Lead Ratio",
    ] {
        assert!(tutorial.contains(text), "the tutorial lacks `{text}`");
        assert!(output.contains(text), "`{text}` is not in: {output}");
    }

    let numbers = desk.read("paper/numbers.tex");
    assert_eq!(number(&numbers, "study/counted_runs"), "8");
    let mine = number(&numbers, "defects/pantry/mytool/mean");
    let rival = number(&numbers, "defects/pantry/baseline/mean");
    let row = format!("pantry {mine} (2) {rival} (1)");
    let sentence = format!(
        "As Table 1 shows, MyTool finds {mine} defects per run, and the baseline finds {rival} (p = 0."
    );
    assert!(output.contains(&row) && output.contains(&sentence), "{output}");
}
