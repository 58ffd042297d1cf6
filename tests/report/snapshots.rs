//! Snapshots of what a reader sees of one small study.
//!
//! After a change that is meant, store the new output and review it with `git diff`:
//!
//! ```sh
//! INSTA_UPDATE=always cargo test --test report snapshots
//! ```

use insta::assert_snapshot;

use crate::{Desk, files, finding};

/// Two fuzzers on two targets, with five runs each. They differ significantly only on `shop`.
fn reported_study() -> Desk {
    let defects_by_run = [
        ("mine", "shop", [3, 3, 4, 4, 4]),
        ("theirs", "shop", [0, 1, 1, 2, 2]),
        ("mine", "blog", [1, 1, 2, 2, 2]),
        ("theirs", "blog", [1, 1, 1, 2, 2]),
    ];
    let mut runs = Vec::new();
    for (fuzzer, target, defects) in defects_by_run {
        for (iteration, defects) in (1..).zip(defects) {
            runs.push(finding(fuzzer, target, iteration, defects));
        }
    }
    let desk = Desk::with(runs);
    desk.report();
    desk
}

/// `text` without what stands between each `start` and the next `end`.
fn without_between(text: &str, start: &str, end: &str) -> String {
    let mut pieces = text.split(start);
    let mut kept = pieces.next().unwrap().to_owned();
    for piece in pieces {
        kept += &format!("{start}…{}", &piece[piece.find(end).unwrap()..]);
    }
    kept
}

#[test]
fn every_table_in_markdown() {
    let mut all = String::new();
    for (name, bytes) in files(&reported_study().path("out/tables")) {
        if name.extension() == Some("md".as_ref()) {
            all += &format!("# {}\n\n{}\n", name.display(), String::from_utf8(bytes).unwrap());
        }
    }
    assert_snapshot!(all);
}

#[test]
fn the_main_table_in_latex_and_csv() {
    let desk = reported_study();
    assert_snapshot!("defects_in_latex", desk.text("tables/defects.tex"));
    assert_snapshot!("defects_in_csv", desk.text("tables/defects.csv"));
}

#[test]
fn the_page() {
    let mut page = reported_study().text("index.html");
    // The style and the script are source files, and the figures and the data have their own tests.
    for (start, end) in [("<style", "</style>"), ("<script", "</script>"), ("<svg", "</svg>")] {
        page = without_between(&page, start, end);
    }
    page = page.replace(concat!("wafp ", env!("CARGO_PKG_VERSION")), "wafp VERSION");
    // A line for each row and paragraph keeps a change easy to see.
    page = page.replace('\n', "");
    for tag in ["<meta", "<nav", "<header", "<details", "<section", "<tr", "<li", "<p>", "<footer"]
    {
        page = page.replace(tag, &format!("\n{tag}"));
    }
    assert_snapshot!(page);
}
