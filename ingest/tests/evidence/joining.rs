use serde_json::json;
use wafp_dedupe::{Refusal, Rules, Source};
use wafp_formats::{Case, ProcessedRun, Verdict};

use crate::{findings, run};

/// An event on `path` that fails at `line`, called from `caller`.
fn event(path: &str, caller: u64, line: u64, group: Option<&str>) -> String {
    let frame = |function, line| json!({"abs_path": "/app/shop.py", "function": function, "lineno": line, "context_line": "f()"});
    let frames = [frame("handler", caller), frame("price", line)];
    let event = json!({
        "event_id": format!("{path} {line}"), "groupID": group, "platform": "python",
        "request": {"method": "GET", "url": format!("http://web{path}")},
        "exception": [{"type": "KeyError", "stacktrace": {"frames": frames}}],
    });
    format!("{event}\n")
}

fn answering(mut run: ProcessedRun, answers: &[(&str, u16)]) -> ProcessedRun {
    run.cases.extend(answers.iter().map(|(path, status)| Case {
        method: Some("GET".into()),
        path: Some((*path).into()),
        result: Verdict::bad_status(*status),
        status: Some(*status),
        time: None,
    }));
    run
}

#[test]
fn answers_are_bare_only_where_nothing_accounts_for_them() {
    let events = event("/api/items/7", 1, 9, None);
    let templated = answering(run("", &events), &[("/items/{id}", 500), ("/stock/{sku}", 503)]);
    let with_base =
        answering(run("", &events), &[("/api/items/{n}", 500), ("/api/stock/{n}", 503)]);
    let concrete = answering(run("", ""), &[("/api/stock/a1", 503), ("/api/stock/b2", 503)]);
    let not_downloaded = answering(run("", ""), &[("/api/items/8", 500)]);
    let found = findings(&[&templated, &with_base, &concrete, &not_downloaded], "");
    let sources: Vec<_> = found.defects.iter().map(|defect| defect.source).collect();
    assert_eq!(sources, [Source::Sentry, Source::Response]);
    let rows: Vec<_> =
        found.runs.iter().map(|it| (it.counts.defects, it.bare_5xx, it.refusal)).collect();
    let refused = (0, 0, Some(Refusal::EvidenceMissing));
    assert_eq!(rows, [(1, 1, None), (1, 1, None), (0, 1, None), refused]);
}

#[test]
fn an_events_route_accounts_for_an_answer_although_its_path_was_rewritten() {
    let mut run = answering(run("", event("/items/a\\b", 1, 9, None)), &[("/items/{id}", 500)]);
    run.events[0].transaction = Some("/items/<name>".into());
    assert_eq!(run.events[0].path.as_deref(), Some("/items/a/b"));
    assert_eq!(findings(&[&run], "").runs[0].bare_5xx, 0);
}

#[test]
fn rules_split_merge_name_and_ignore() {
    let run = run(
        "",
        [("/a", 1, 8), ("/b", 2, 8), ("/c", 3, 9)].map(|(p, c, l)| event(p, c, l, None)).concat(),
    );
    let plain = findings(&[&run], "").defects;
    let (a, b) = (&plain[0].id, &plain[1].id);
    let count = |rules: String| findings(&[&run], &rules).runs[0].counts.defects;
    assert_eq!(count(format!("defects.{a}.split = 'caller'")), 3);
    assert_eq!(count(format!("defects.{a}.split = 'operation'")), 3);
    assert_eq!(count(format!("defects.{a}.ignore = true")), 1);
    let rules = format!("[defects.{a}]\nname = 'Prices'\nmerge = ['{b}', 'd000000000000']");
    let merged = findings(&[&run], &rules);
    assert_eq!(
        Vec::from_iter(merged.defects.iter().map(|it| (&it.id, &*it.title))),
        [(a, "Prices")]
    );
    assert_eq!(merged.unused_rules, ["no run shows the defect d000000000000"]);
    for (rules, cause) in [
        ("defects.abc.ignore = true".to_owned(), "`abc` is not a defect's id"),
        (format!("defects.{a}.ignored = true"), "unknown field `ignored`"),
        (format!("defects.{a}.merge = ['{b}']\ndefects.{b}.ignore = true"), "is merged into"),
    ] {
        assert!(Rules::parse(&rules).unwrap_err().to_string().contains(cause), "{rules}");
    }
}

#[test]
fn groups_decide_beside_a_run_that_wafp_processed() {
    let grouped = run("", event("/a", 1, 8, Some("1")) + &event("/b", 2, 8, Some("2")));
    let mut theirs = grouped.clone();
    theirs.metadata.format = None;
    let found = findings(&[&theirs, &grouped, &run("", event("/a", 1, 8, None))], "");
    let rows: Vec<_> = found.runs.iter().map(|run| (run.counts.defects, run.refusal)).collect();
    assert_eq!(rows, [(2, None), (2, None), (0, Some(Refusal::NoGroups))]);
}

#[test]
fn ids_never_change_and_the_lasting_one_survives_a_moved_line() {
    let defect = |line| findings(&[&run("", event("/a", 1, line, None))], "").defects.remove(0);
    let (before, after) = (defect(8), defect(9));
    assert_ne!(before.id, after.id);
    assert_eq!(before.lasting_id, after.lasting_id);
    assert_eq!(before.id, "d91f2ef4e2bd4");
}
