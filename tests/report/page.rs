//! The page, mostly in a real browser.

use std::fs;
use std::process::Command;

use crate::{Desk, coverage, finding, hostile_runs};

#[test]
fn requests_that_differ_only_in_a_header_are_shown_once() {
    let mut run = finding("a", "x", 1, 1).finding(0, 2.0).finding(0, 3.0);
    run.events[1]["request"] = run.events[0]["request"].clone();
    run.events[1]["request"]["headers"][2][1] = "fuzzer/1.1".into();
    let desk = Desk::with([run]);
    desk.report();
    assert_eq!(desk.text("index.html").matches(r#""curl":"#).count(), 2);
}

/// Clicks each element in turn, and returns the title and the text of the dialog after each.
fn click_through(desk: &Desk, selectors: &[&str]) -> Vec<String> {
    desk.report();
    let script = format!(
        r#"<script>(async () => {{
            const seen = [];
            for (const selector of {selectors:?}) {{
                document.querySelector(selector).click();
                await new Promise((done) => setTimeout(done, 100));
                const text = document.querySelector("dialog[open]")?.innerText ?? "closed";
                seen.push(`${{document.title}} ${{document.images.length}}\n${{text}}`);
            }}
            document.documentElement.textContent = "~" + encodeURIComponent(JSON.stringify(seen)).replaceAll("~", "%7E") + "~";
        }})()</script>"#
    );
    // Alone in its folder, so that it can rely on no other file.
    let page = desk.path("page.html");
    fs::write(&page, desk.text("index.html") + &script).unwrap();
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"])
        .args(["--virtual-time-budget=10000", "--dump-dom"])
        .arg(format!("--user-data-dir={}", desk.path("profile").display()))
        .arg(&page)
        .output()
        .expect("chromium");
    let dom = String::from_utf8(output.stdout).unwrap();
    let encoded = dom.split('~').nth(1).expect("the script ran to its end");
    serde_json::from_str(&percent_encoding::percent_decode_str(encoded).decode_utf8().unwrap())
        .unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn a_cell_leads_to_its_runs_their_defects_a_stack_and_a_request() {
    let desk =
        Desk::with([finding("a", "x", 1, 1), finding("b", "x", 1, 2), finding("b", "x", 2, 3)]);
    let seen = click_through(
        &desk,
        &[
            "tbody td:nth-child(3) a",
            "dialog a[href='#run/2']",
            "dialog tr:last-child a",
            "dialog .buttons :last-child",
        ],
    );
    assert!(
        seen[0].contains("b on x") && seen[0].contains("b-x-2") && !seen[0].contains("a-x-1"),
        "{}",
        seen[0]
    );
    assert!(seen[1].contains("D3 OverflowError"), "{}", seen[1]);
    for text in
        ["service/views.py:120 in handle_2", "flask/app.py:1511", "curl ", "/things2/2", "1 of 2"]
    {
        assert!(seen[2].contains(text), "{text} is not in {}", seen[2]);
    }
    assert!(seen[3].ends_with("closed"));
}

#[test]
#[ignore = "needs Chromium"]
fn foreign_text_is_shown_and_not_run() {
    let selectors = [
        "nav a:last-child",
        "dialog a[href='#run/0']",
        "dialog a[href='#defect/0']",
        "td:nth-child(2) a[href^='#files/']",
    ];
    for seen in click_through(&Desk::with(hostile_runs()), &selectors) {
        assert!(
            seen.starts_with("Fuzzer evaluation 0\n") && seen.contains("</script><img src=x"),
            "{seen}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_cell_of_coverage_leads_to_its_files_and_the_lines_that_it_alone_reaches() {
    let seen = click_through(
        &Desk::with(coverage::two_fuzzers()),
        &["a[href='#files/0/all']", "dialog th:nth-child(3) a", "dialog p a"],
    );
    assert!(seen[0].contains("shop/views.py\t6\t4\t2"), "{}", seen[0]);
    assert!(seen[1].contains("no other fuzzer reaches\nshop/views.py\n3–5"), "{}", seen[1]);
    assert!(seen[2].contains("a-x-2") && seen[2].contains("The files that"), "{}", seen[2]);
}

#[test]
#[ignore = "needs Chromium"]
fn accepted_suggestions_give_rules_that_the_report_takes() {
    let desk = Desk::with([crate::doubts::doubtful("a", 1)]);
    let boxes = [".suggestion:nth-of-type(2) input", ".suggestion:nth-of-type(3) input"];
    let seen = click_through(&desk, &[".findings a", boxes[0], boxes[1]]);
    assert!(seen[0].contains("Merge 2 in x") && seen[0].contains("Split into 2"), "{}", seen[0]);

    let (_, rules) = seen[2].split_once("\ndefects.toml\n").unwrap();
    let rules =
        wafp_dedupe::Rules::parse(rules.split("Save defects.toml").next().unwrap()).unwrap();
    let keys = Vec::from_iter(rules.tables().into_values().flat_map(|table| table.into_keys()));
    assert!(keys == ["merge", "split"] || keys == ["split", "merge"], "{keys:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn an_error_that_does_not_count_leads_to_its_stack_and_the_rule_that_counts_it() {
    let desk = Desk::with([crate::doubts::with_handled_error()]);
    let seen = click_through(&desk, &["a[href='#other/0']"]);
    for text in ["service/views.py:110", "count = true", "handled"] {
        assert!(seen[0].contains(text), "{}", seen[0]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_unfolds_its_section() {
    let selectors = ["nav a[href='#each-defect']", ".rest[open] a[href='#defect/0']"];
    let seen = click_through(&Desk::with([finding("a", "x", 1, 1)]), &selectors);
    assert!(seen[1].contains("service/views.py:100"), "{}", seen[1]);
}
