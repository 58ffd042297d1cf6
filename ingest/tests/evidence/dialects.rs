//! What is a failure in a log, and what only looks like one.

use serde_json::json;

use crate::run;

const PYTHON: &str =
    "Traceback (most recent call last):\n  File \"/app/shop.py\", line 7, in share\nKeyError: 1\n";

fn titles(log: impl AsRef<[u8]>) -> Vec<String> {
    run(log, "").log_failures.iter().map(|failure| failure.title.to_string()).collect()
}

fn node(title: &str) -> String {
    format!("{title}\n    at price (/app/shop.js:9:20)\n")
}

#[test]
fn a_json_record_is_a_failure_unless_its_level_or_status_says_otherwise() {
    let failures = |mut record: serde_json::Value| {
        record["err"] = json!({"stack": node("TypeError: no price")});
        titles(format!("{record}\n")).len()
    };
    for record in [json!({}), json!({"level": 50}), json!({"res": {"statusCode": 500}})] {
        assert_eq!(failures(record.clone()), 1, "{record}");
    }
    for record in [
        json!({"level": 30}),
        json!({"severity": "WARNING"}),
        json!({"record": {"level": {"name": "INFO"}}}),
        json!({"level": 50, "res": {"statusCode": 404}}),
    ] {
        assert_eq!(failures(record.clone()), 0, "{record}");
    }
}

#[test]
fn a_json_record_has_its_causes_and_may_be_longer_than_a_plain_line() {
    let stack = node("Error: the shop failed") + "caused by: " + &node("TypeError: no price");
    let record = json!({"body": "x".repeat(99_000), "err": {"stack": stack}});
    let [failure] = &run(record.to_string(), "").log_failures[..] else { panic!() };
    assert_eq!((&*failure.title, failure.exceptions.len()), ("Error: the shop failed", 2));
}

#[test]
fn a_json_record_takes_the_request_of_an_access_line_in_json() {
    let access = json!({"message": "127.0.0.1:9 - \"GET /a?n=1 HTTP/1.1\" 500"});
    let error = json!({"message": "Exception in ASGI application\n", "exc_info": PYTHON});
    let run = run(format!("{access}\n{error}\n"), "");
    assert_eq!(run.log_failures[0].path.as_deref(), Some("/a"));
}

#[test]
fn a_go_stack_without_a_panic_is_no_failure() {
    let record = json!({"level": "error", "stacktrace": "main.price\n\t/app/main.go:7"});
    let dump = "dumping\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:7 +0x1\n";
    assert_eq!(titles(format!("{record}\n{dump}")), [""; 0]);
}

#[test]
fn a_python_traceback_that_is_logged_as_a_warning_is_no_failure() {
    let tornados = |level: &str| {
        let request = "GET /a (::1)\nHTTPServerRequest(protocol='http')";
        let record = format!("[{level} 12:00:00.000 ServerApp] {request}\n{}", PYTHON.trim_end());
        record.replace('\n', "\n    ") + "\n"
    };
    let log = [tornados("W"), tornados("E"), format!("WARNING:shop:retrying\n{PYTHON}")].concat();
    let [failure] = &run(log, "").log_failures[..] else { panic!() };
    assert_eq!((&*failure.title, failure.path.as_deref()), ("KeyError: 1", Some("/a")));
}

#[test]
fn an_error_that_express_answers_with_a_4xx_is_no_failure() {
    let (chosen, named) = (node("Error: no"), node("NotFoundError: no"));
    let crash = format!("/app/shop.js:9\n  throw error;\n  ^\n\n{chosen}");
    for (log, failures) in [
        (format!("GET /a 404 1 ms\n{chosen}"), 0),
        (format!("GET /a 500 1 ms\n{chosen}"), 1),
        (chosen.clone(), 1),
        (named.clone(), 0),
        (format!("GET /a 500 1 ms\n{named}"), 1),
        (format!("GET /a 404 1 ms\n{crash}"), 1),
        (format!("GET /a 404 1 ms\n{}", node("TypeError: no")), 1),
        // This server logs its answers after their errors.
        (format!("{chosen}GET /a 500 1 ms\nGET /b 404 1 ms\n{chosen}GET /c 500 1 ms\n"), 2),
    ] {
        assert_eq!(titles(&log).len(), failures, "{log}");
    }
}

#[test]
fn the_errors_among_a_node_errors_properties_are_part_of_it() {
    let inner =
        "Error: no table\n      at run (/app/node_modules/pg/query.js:1:2) {\n    n: 1\n  }";
    let outer = node("SequelizeDatabaseError: no table");
    let log = format!("{} {{\n  parent: {inner},\n  original: {inner}\n}}\n", outer.trim_end());
    assert_eq!(titles(log), ["SequelizeDatabaseError: no table"]);
}

#[test]
fn colours_change_nothing() {
    let log = PYTHON.lines().map(|line| format!("\x1b[1;31m{line}\x1b[0m\n")).collect::<String>();
    assert_eq!(titles(log), ["KeyError: 1"]);
}

#[test]
fn an_older_rust_has_the_message_before_the_place() {
    let panic = |message| format!("thread 'main' panicked at '{message}', src/main.rs:7:5\n");
    assert_eq!(titles(panic("no\nprice") + &panic("sold out")), ["panic: no", "panic: sold out"]);
}
