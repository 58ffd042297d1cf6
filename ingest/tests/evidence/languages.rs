use std::collections::BTreeSet;

use serde_json::json;
use wafp_dedupe::Source;

use crate::{findings, ids, run, sample};

#[test]
fn each_planted_fault_is_one_defect_under_every_python_framework() {
    let mut wrong = Vec::new();
    for name in ["fastapi", "flask", "django", "gunicorn", "tornado"] {
        let (log, events) = (sample(&format!("{name}.log")), sample(&format!("{name}.jsonl")));
        let faults = if name == "fastapi" { 11 } else { 9 };
        let (both, logged) = (run(&log, &events), run(&log, ""));
        for (side, run) in [("both", &both), ("log", &logged)] {
            let found = findings(&[run], "");
            let occurrences = &found.runs[0].occurrences;
            let pairs = BTreeSet::from_iter(occurrences.iter().map(|it| {
                let fault = it.path.as_deref().and_then(|path| path.split('/').nth(1));
                (fault, &found.defects[it.defect].location)
            }));
            let counts = (occurrences.len(), pairs.len(), found.defects.len());
            if counts != (2 * faults, faults, faults) {
                wrong.push(format!("{name}, {side}: {counts:?} {pairs:?}"));
            }
        }
        assert_eq!(ids(&both), ids(&logged), "{name} {wrong:#?}");
        // Alone, an event whose stack the SDK has cut cannot show the failing line.
        assert!(ids(&run("", &events)).is_superset(&ids(&logged)), "{name} {wrong:#?}");
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn other_languages_logs_give_their_failures_and_defects() {
    for (name, failures, defects) in [("node", 7, 4), ("rails", 8, 4), ("go", 4, 2), ("java", 4, 2)]
    {
        let log = sample(&format!("{name}.log"));
        let clean = run(&log, "");
        assert_eq!((clean.log_failures.len(), ids(&clean).len()), (failures, defects), "{name}");
        let saved_on_windows = run(format!("\u{feff}{}", log.replace('\n', "\r\n")), "");
        assert_eq!(saved_on_windows.log_failures, clean.log_failures, "{name}");
    }
}

#[test]
fn an_event_has_the_id_of_its_traceback_whatever_its_sdk_calls_in_app() {
    for (name, platform, frame) in [
        ("node", "node", json!({"filename": "/home/container/utils/series.js", "lineno": 8})),
        ("rails", "ruby", json!({"abs_path": "/app/app/models/project.rb", "lineno": 3})),
        ("go", "go", json!({"abs_path": "baskets/main.go", "module": "main", "lineno": 14})),
        (
            "java",
            "java",
            json!({"module": "com.example.orders.Orders", "filename": "Orders.java", "lineno": 14, "in_app": false}),
        ),
    ] {
        let exception = json!([{"type": "Any", "stacktrace": {"frames": [frame]}}]);
        let event = json!({"event_id": "1", "platform": platform, "exception": exception});
        let (from_event, log) = (ids(&run("", event.to_string())), sample(&format!("{name}.log")));
        assert!(from_event.len() == 1 && from_event.is_subset(&ids(&run(log, ""))), "{name}");
    }
}

#[test]
fn an_event_stored_in_both_forms_counts_once_and_keeps_its_group() {
    let sdk = json!({"event_id": "ab-cd", "message": "out of stock: 7", "timestamp": 1.5});
    let api = json!({"eventID": "abcd", "groupID": "3", "message": "out of stock: 7"});
    let noise = json!({"event_id": "2", "message": "received signal 15, stopping"});
    let run = run("", format!("{sdk}\n{api}\n{noise}"));
    let groups: Vec<_> = run.events.iter().map(|event| event.group_id.as_deref()).collect();
    assert_eq!(groups, [Some("3")]);
    assert_eq!(findings(&[&run], "").defects[0].source, Source::Sentry);
}

#[test]
fn the_cause_of_a_node_error_takes_the_blame() {
    let log = "\
Error: the shop failed
    at wrapped (/app/shop.js:4:11)
    ... 2 lines matching cause stack trace ...
    at node:internal/main/run_main_module:28:49 {
  [cause]: TypeError: Cannot read properties of null (reading 'price')
      at price (/app/shop.js:9:20)
      at wrapped (/app/shop.js:2:16)
}
";
    let run = run(log, "");
    let [failure] = &run.log_failures[..] else { panic!("{:?}", run.log_failures) };
    let kinds = Vec::from_iter(failure.exceptions.iter().flat_map(|it| it.kind.as_deref()));
    assert_eq!((&*failure.title, kinds), ("Error: the shop failed", vec!["TypeError", "Error"]));
    assert_eq!(findings(&[&run], "").defects[0].location, "/app/shop.js:9 in price");
}

#[test]
fn the_tags_of_a_rails_log_change_nothing() {
    let log = sample("rails.log");
    let tag = |line: &str| {
        let (prefix, text) = line.split_at(line.find("Z ").map_or(line.len(), |at| at + 2));
        format!("{prefix}I, [2027-01-01T00:00:00.000001 #7]  INFO -- : [3f2a-91] [shop] {text}\n")
    };
    let tagged: String = log.lines().map(tag).collect();
    let read = |log: &str| {
        Vec::from_iter(
            run(log, "").log_failures.into_iter().map(|it| (it.path, it.title, it.traceback)),
        )
    };
    assert_eq!(read(&tagged), read(&log));
}
