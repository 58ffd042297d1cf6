//! The same traces, as process managers, loggers and other streams really leave them in a log.

use proptest::prelude::*;
use serde_json::json;
use wafp_formats::{Level, Status};

use crate::{findings, ids, run, run_with, sample, seeded};

const SAMPLES: [&str; 11] = [
    "flask",
    "fastapi",
    "node-console",
    "node-express",
    "java-logback",
    "go-http",
    "go-gin",
    "go-chi",
    "ruby-rails",
    "ruby-sinatra",
    "rust-backtrace",
];

/// The lines of a sample without Compose's prefix.
fn bare_lines(name: &str) -> Vec<String> {
    let log = sample(&format!("{name}.log"));
    log.lines().map(|line| line.split_once("Z ").map_or("", |(_, text)| text).into()).collect()
}

fn places(log: &str) -> Vec<String> {
    let run = run(log, "");
    assert_eq!(run.metadata.problems.iter().find(|it| it.contains("target/")), None);
    let defects = findings(&[&run], "").defects.into_iter();
    defects
        .map(|it| format!("{} at {}", it.title, it.location.rsplit('/').next().unwrap()))
        .collect()
}

#[test]
fn a_prefix_on_every_line_changes_no_defect() {
    let prefixes: [fn(usize) -> String; 5] = [
        |_| "0|shop     | ".into(),
        |n| format!("2027-01-02T10:{:02}:{:02}: ", n / 60 % 60, n % 60),
        |n| format!("Jan 02 10:00:{:02} host shop[{}]: ", n % 60, 998 + n % 4),
        |n| format!("[Sat Jan 02 10:00:00.{n:06} 2027] [wsgi:error] [pid 7:tid {n}] "),
        |n| format!("2027-01-02T10:00:00.{n:09}+00:00 stderr F "),
    ];
    for name in SAMPLES.iter().filter(|name| **name != "fastapi") {
        let lines = bare_lines(name);
        let wanted = ids(&run(lines.join("\n"), ""));
        for prefix in prefixes {
            let log: String =
                lines.iter().enumerate().map(|(n, it)| prefix(n) + it + "\n").collect();
            assert_eq!(ids(&run(log, "")), wanted, "{name} after {:?}", prefix(0));
        }
    }
}

#[test]
fn another_requests_line_anywhere_in_a_trace_changes_no_defect() {
    let foreign = [
        r#"10.0.0.1 - - [02/Jan/2027:10:00:00 +0000] "GET /ok HTTP/1.1" 200 2"#,
        "2027-01-02 10:00:00,000 INFO shop.cache: refreshed 12 entries",
    ];
    for name in SAMPLES.iter().filter(|name| !["node-express", "ruby-rails"].contains(name)) {
        let lines = bare_lines(name);
        let wanted = places(&lines.join("\n"));
        let after_a_line =
            prop::option::weighted(1.0 / 12.0, prop::sample::select(foreign.to_vec()));
        proptest!(seeded(2), |(inserted in prop::collection::vec(after_a_line, lines.len()))| {
            let mut mixed = Vec::new();
            for (line, foreign) in lines.iter().zip(inserted) {
                mixed.push(line.as_str());
                mixed.extend(foreign);
            }
            prop_assert_eq!(&places(&mixed.join("\n")), &wanted, "{}", name);
        });
    }
}

#[test]
fn standard_error_is_read_apart_from_standard_output() {
    let log = "web-1:stderr | Traceback (most recent call last):\n\
               web-1:stderr |   File \"/app/shop.py\", line 7, in get\n\
               web-1 | Total: 3\n\
               web-1:stderr | KeyError: 1\n\
               web-1 | \"GET /a HTTP/1.1\" 500\n";
    let [error] = &run(log, "").log_failures[..] else { panic!() };
    let facts = (&*error.title, error.path.as_deref(), error.container.as_deref());
    assert_eq!(facts, ("KeyError: 1", Some("/a"), Some("web-1")));
}

#[test]
fn causes_are_found_in_any_order_and_wording() {
    let java = |title: &str, file: &str| format!("{title}\n\tat shop.{file}.f({file}.java:1)\n");
    let (outer, cause) = ("java.lang.Error: wrapped", "java.io.IOException: full");
    let suppressed = "\tSuppressed: java.lang.Error: x\n\t\tat shop.S.f(S.java:1)\n\
                      \tCaused by: java.lang.Error: y\n\t\tat shop.T.f(T.java:1)\n";
    for log in [
        java(outer, "Outer") + &java(&format!("Caused by: {cause}"), "Inner"),
        java(outer, "Outer") + suppressed + &java(&format!("Caused by: {cause}"), "Inner"),
        java(cause, "Inner") + &java(&format!("Causing: {outer}"), "Outer"),
    ] {
        assert_eq!(places(&log), ["IOException: full at Inner.java:1 in f"], "{log}");
    }
    let dotnet = "System.Exception: wrapped\n ---> System.FormatException: bad\n   \
                  at System.Int32.Parse(String s)\n   at Shop.A.Get() in /src/A.cs:line 3\n   \
                  --- End of inner exception stack trace ---\n   at Shop.B.Get() in /src/B.cs:line 9\n";
    assert_eq!(places(dotnet), ["FormatException: bad at A.cs:3 in Get"]);
    let php = "PHP Fatal error:  Uncaught TypeError: bad in /www/A.php:3\nStack trace:\n\
               #0 /www/B.php(7): A->get('x')\n#1 {main}\n\n\
               Next Exception: wrapped in /www/B.php:9\nStack trace:\n#0 {main}\n  \
               thrown in /www/B.php on line 9\n";
    assert_eq!(places(php), ["TypeError: bad at A.php:3 in A->get"]);
    let symfony = r#"[2027-01-02] request.CRITICAL: Uncaught {"exception":"[object] (App\\Bad(code: 0): no at /www/A.php:3)"} []"#;
    assert_eq!(places(symfony), [r"App\Bad: no at A.php:3"]);
    let rails =
        "Shop::Failed (wrapped):\n\nCauses:\nKeyError (no key)\napp/models/a.rb:3:in `get'\n";
    assert_eq!(places(rails), ["Shop::Failed: wrapped at a.rb:3 in get"]);
    let ruby = "/app/b.rb:9:in `get': wrapped (RuntimeError)\n\tfrom /app/c.rb:1:in `run'\n\
                /app/a.rb:3:in `fetch': no key (KeyError)\n\tfrom /app/b.rb:7:in `get'\n";
    assert_eq!(places(ruby), ["KeyError: no key at a.rb:3 in fetch"]);
}

#[test]
fn a_loggers_own_failure_is_no_part_of_what_it_reports() {
    let log = "--- Logging error ---\nTraceback (most recent call last):\n  \
               File \"/app/shop.py\", line 7, in get\nKeyError: 1\n\n\
               During handling of the above exception, another exception occurred:\n\n\
               Traceback (most recent call last):\n  \
               File \"/usr/lib/python3.11/logging/__init__.py\", line 1110, in emit\n  \
               File \"/app/formatter.py\", line 2, in format\nTypeError: format requires a mapping\n\
               Call stack:\n  File \"/app/shop.py\", line 9, in get\nMessage: 'failed'\nArguments: ()\n";
    assert_eq!(places(log), ["KeyError: 1 at shop.py:7 in get"]);
}

#[test]
fn a_title_never_has_the_date_and_logger_of_its_line() {
    let log = "[Nest] 7  - 01/02/2027, 2:06:28 PM   ERROR [ExceptionsHandler] no price\n    \
               at Shop.get (/app/shop.js:7:3)\n";
    assert_eq!(places(log), ["no price at shop.js:7 in Shop.get"]);
}

#[test]
fn rich_may_fold_a_long_place() {
    let log = "╭── Traceback (most recent call last) ──╮\n\
               │ /srv/a-rather-long-folder/shop/prices │\n\
               │ .py:12 in get                         │\n\
               │                                       │\n\
               │ ❱ 12 │   return TABLE[x]              │\n\
               ╰───────────────────────────────────────╯\nKeyError: 'b'\n";
    assert_eq!(places(log), ["KeyError: 'b' at prices.py:12 in get"]);
}

#[test]
fn a_targets_pattern_reads_an_unusual_layout() {
    let log = "oops@team.go#7 POST /teams ~ no team\n\"POST /teams HTTP/1.1\" 500\n";
    let pattern = r"oops@(?<file>\S+)#(?<line>\d+) (?<method>\S+) (?<path>\S+) ~ ";
    let entry = json!({"fuzzer": "any", "target": "shop", "log_pattern": pattern}).to_string();
    let with_pattern = run_with(log, "", &[("metadata.json", &entry)]);
    assert_eq!(with_pattern.other_errors.logged[0].level, Some(Level::Error));
    let defect = findings(&[&with_pattern], "").defects.remove(0);
    assert_eq!((&*defect.title, &*defect.location), ("no team", "team.go:7"));
    assert!(ids(&run(log, "")).is_empty());
}

#[test]
fn frames_that_no_language_reads_are_named() {
    for trace in [
        "lua: no price\nstack traceback:\n\t/app/shop.lua:7: in function 'get'\n",
        "Jan 02 10:00:00 host java[7]: #011at shop.Prices.get(Prices.java:7)\n",
        "no price\n\tShop::get() called at lib/Shop.pm line 7\n",
        "no price\nCallStack:\n  error, called at src/Shop.hs:7:3 in main:Shop\n",
        "0|shop |     at Shop.get (package:shop/shop.dart 7:3)\n".replace(" (", " ").as_str(),
    ] {
        let problems = run(trace, "").metadata.problems;
        assert!(problems.iter().any(|it| it.contains("like a frame")), "{trace}");
    }
}

#[test]
fn utf_16_is_read_and_what_is_no_text_is_refused() {
    let log = sample("flask.log");
    let utf_16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        [mark, log.trim_end()].concat().encode_utf16().flat_map(bytes).collect()
    };
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(run(utf_16("\u{feff}", bytes), "").log_failures, run(&log, "").log_failures);
    }
    let compressed = include_bytes!("flask.log.gz").to_vec();
    for noise in [utf_16("", u16::to_le_bytes), compressed] {
        let metadata = run(noise, "").metadata;
        assert_eq!(metadata.status(), Status::Unreadable);
        assert!(metadata.problems[0].starts_with("target/stdout.txt: is neither"));
    }
}
