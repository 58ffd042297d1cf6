//! What does not count, and the other ways to count.

use crate::studies::Run;
use crate::{Desk, finding};

/// Its first two defects raise one type in one function, and its third has two callers.
pub fn doubtful(fuzzer: &str, iteration: usize) -> Run {
    let mut run = Run::new(fuzzer, "x", iteration)
        .finding(0, 1.0)
        .finding(0, 2.0)
        .finding(1, 3.0)
        .finding(1, 4.0);
    let mut change = |event: usize, frame: usize, line: u64| {
        let frame = &mut run.events[event]["exceptions"][0][0]["stacktrace"]["frames"][frame];
        (frame["line_no"], frame["in_app"]) = (line.into(), true.into());
    };
    change(1, 4, 101);
    change(2, 3, 1);
    change(3, 3, 2);
    run
}

/// One request fails with an event, and one is refused with another.
pub fn with_handled_error() -> Run {
    Run::new("a", "x", 1).finding(0, 1.005).finding(1, 2.005).recording(&[(0, '5'), (1, '4')], 1000)
}

#[test]
fn an_error_that_does_not_count_is_listed_with_its_reason() {
    let desk = Desk::with([with_handled_error()]);
    desk.report();
    let errors = desk.text("data/other_errors.csv");
    let row = errors.lines().nth(1).unwrap();
    assert!(row.starts_with("a-x-1,d") && row.contains(",x,handled,1,sentry,"), "{errors}");
    assert_eq!((errors.lines().count(), desk.text("data/defects.csv").lines().count()), (2, 2));
    assert!(desk.text("tables/other_errors.md").contains("views.py:110"));
}

#[test]
fn the_findings_say_whether_first_place_depends_on_the_way_of_counting() {
    let page_with = |rival: Run| {
        let desk = Desk::with([doubtful("a", 1), rival]);
        desk.report();
        (desk.text("index.html"), desk.text("tables/defect_identity.csv"))
    };
    let (page, identity) = page_with(Run::new("b", "x", 1));
    assert!(page.contains("found 3 defects (2 with all suggested merges)"), "{page}");
    assert!(page.contains("First place stays the same"));
    assert!(identity.lines().nth(1).unwrap().starts_with("x,3,2,4,"), "{identity}");

    let (page, _) =
        page_with(finding("b", "x", 1, 0).finding(2, 1.0).finding(3, 1.0).finding(4, 1.0));
    assert!(page.contains("with all suggested merges it goes to b"));
}
