//! The doubt that stacks leave, and the rules that settle it.

use wafp_dedupe::{Change, Findings, counts};

use crate::{findings, run};

/// Each frame is a function and a line of `/app/shop.py`, or else of a database's driver.
fn traceback(frames: &[(&str, u64)], raised: &str) -> String {
    let frame = |(function, line): &(&str, u64)| {
        let file = if *function == "execute" {
            "/site-packages/psycopg/cursor.py"
        } else {
            "/app/shop.py"
        };
        format!("  File \"{file}\", line {line}, in {function}\n")
    };
    format!(
        "Traceback (most recent call last):\n{}{raised}\n",
        frames.iter().map(frame).collect::<String>()
    )
}

/// Ours, with all merges, and with all splits.
fn totals(found: &Findings) -> [usize; 3] {
    let counts = counts(found.runs[0].occurrences.iter());
    [counts.defects, counts.merged, counts.split]
}

#[test]
fn one_function_and_type_or_one_database_error_suggests_a_merge() {
    let log = [
        traceback(&[("update", 1)], "TypeError: a"),
        traceback(&[("update", 2)], "TypeError: b"),
        traceback(&[("update", 3)], "KeyError: c"),
        traceback(&[("list", 4), ("execute", 9)], "DataError: 99 is out of range"),
        traceback(&[("get", 5), ("execute", 9)], "DataError: 77 is out of range"),
        traceback(&[("put", 6), ("execute", 9)], "DataError: text has a zero byte"),
    ];
    let found = findings(&[&run(log.concat(), "")], "");
    let merges = Vec::from_iter(found.suggestions.iter().map(|it| (&it.change, &it.defects[..])));
    assert_eq!(merges, [(&Change::Merge, &[0, 1][..]), (&Change::Merge, &[3, 4])]);
    assert_eq!(totals(&found), [6, 4, 6]);
}

#[test]
fn several_callers_suggest_a_split_whose_rule_gives_its_parts() {
    let through = |handler| traceback(&[handler, ("save", 8), ("copy", 9)], "OSError: no file");
    let run = run(through(("create", 1)) + &through(("restore", 2)), "");
    let found = findings(&[&run], "");
    let Change::Split { rule, parts } = &found.suggestions[0].change else { panic!() };
    assert_eq!(parts, &["caller /app/shop.py:1 in create", "caller /app/shop.py:2 in restore"]);
    assert_eq!(totals(&found), [1, 1, 2]);

    let accepted = findings(&[&run], &format!("[defects.{}]\n{rule}", found.defects[0].id));
    assert_eq!((totals(&accepted), accepted.suggestions), ([2; 3], vec![]));
}
