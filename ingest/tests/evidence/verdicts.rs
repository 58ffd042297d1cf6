//! Which errors count, once each is joined to its recorded request.

use serde_json::{Value, json};
use wafp_dedupe::{Findings, Refusal, Source};
use wafp_formats::ProcessedRun;

use crate::{findings, run_with};

/// A run that is being written. Times are seconds into it, and it has a budget of 50.
#[derive(Default)]
pub struct Script {
    log: Vec<(f64, String)>,
    traffic: String,
    events: Vec<String>,
    lost: u64,
}

fn stamp(second: f64) -> String {
    let start: jiff::Timestamp = "2027-01-01T00:01:00.5Z".parse().unwrap();
    format!("{:.9}", start + jiff::SignedDuration::from_secs_f64(second))
}

pub fn traceback(line: u64) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"/app/shop.py\", line {line}, in f{line}\nKeyError: 1"
    )
}

const PANIC: &str = "panic: no\ngoroutine 7 [running]:\nmain.get()\n\t/app/main.go:7 +0x1";

impl Script {
    pub fn exchange(
        &mut self,
        start: f64,
        latency: f64,
        path: &str,
        mut exchange: Value,
    ) -> &mut Self {
        let facts = json!({"format": 1, "time": stamp(start), "latency": latency, "method": "GET", "target": path});
        exchange.as_object_mut().unwrap().extend(facts.as_object().unwrap().clone());
        self.traffic += &format!("{exchange}\n");
        self
    }

    /// It takes a tenth of a second.
    fn request(&mut self, start: f64, path: &str, status: u16) -> &mut Self {
        self.exchange(start, 0.1, path, json!({"status": status}))
    }

    pub fn log(&mut self, time: f64, text: &str) -> &mut Self {
        self.log.push((time, text.into()));
        self
    }

    fn event(&mut self, time: f64, path: &str, line: u64) -> &mut Self {
        let frames = json!([{"abs_path": "/app/shop.py", "lineno": line}]);
        let event = json!({
            "event_id": self.events.len().to_string(), "platform": "python", "timestamp": stamp(time),
            "request": {"method": "GET", "url": format!("http://web{path}")},
            "exception": [{"type": "KeyError", "stacktrace": {"frames": frames}}],
        });
        self.events.push(event.to_string());
        self
    }

    pub fn run(&mut self) -> ProcessedRun {
        self.log.sort_by(|a, b| a.0.total_cmp(&b.0));
        let lines = self.log.iter().flat_map(|(time, text)| {
            text.lines().map(|line| format!("web-1 | {} {line}\n", stamp(*time)))
        });
        let metadata = json!({
            "fuzzer": "any", "target": "shop", "started_at": stamp(0.0), "duration": 50,
            "budget": {"seconds": 50}, "events": {"lost": self.lost},
        });
        let files = [("metadata.json", &*metadata.to_string()), ("traffic.jsonl", &self.traffic)];
        run_with(lines.collect::<String>(), self.events.join("\n"), &files)
    }

    fn verdicts(&mut self) -> Vec<String> {
        verdicts(&findings(&[&self.run()], ""))
    }
}

/// Each occurrence's place and path, and then each other error's place and reason.
fn verdicts(found: &Findings) -> Vec<String> {
    let place = |defect: &wafp_dedupe::Defect| match defect.source {
        Source::Response => "bare".into(),
        _ if defect.location.is_empty() => defect.title.clone(),
        _ => defect.location.trim_start_matches("/app/").split(' ').next().unwrap().to_owned(),
    };
    let run = &found.runs[0];
    let counted = run
        .occurrences
        .iter()
        .map(|it| (&found.defects[it.defect], it.path.as_deref().unwrap_or("-")));
    let others =
        run.other_errors.iter().map(|it| (&found.other_faults[it.fault], it.reason.as_str()));
    counted.chain(others).map(|(defect, what)| format!("{} {what}", place(defect))).collect()
}

#[test]
fn the_answer_to_its_request_decides_whatever_an_errors_level() {
    let mut script = Script::default();
    script.log(-1.0, &traceback(1));
    script.request(1.0, "/warned", 503).log(1.05, &format!("WARNING:shop:no\n{}", traceback(2)));
    script.request(2.0, "/refused", 400).log(2.05, &format!("ERROR:shop:no\n{}", traceback(3)));
    script.log(3.0, &traceback(4));
    script
        .exchange(4.0, 0.1, "/broken", json!({"status": 200, "error": "closed"}))
        .log(4.05, &traceback(5));
    script.exchange(5.0, 0.1, "/silent", json!({"error": "reset"})).log(5.05, &traceback(6));
    script.request(6.0, "/missing", 404).log(6.05, PANIC);
    script.request(7.0, "/bare", 500);
    script.request(49.95, "/cut", 500).log(50.02, &traceback(7));
    assert_eq!(
        script.verdicts(),
        [
            "shop.py:2 /warned",
            "shop.py:5 /broken",
            "shop.py:6 /silent",
            "main.go:7 /missing",
            "bare /bare",
            "shop.py:1 outside",
            "shop.py:3 handled",
            "shop.py:4 background",
            "shop.py:7 outside",
        ]
    );
}

#[test]
fn a_librarys_trace_of_the_same_exception_does_not_explain_the_request_before() {
    let in_task = "ERROR:client:it did not start\nTraceback (most recent call last):\n  \
                   File \"/usr/lib/python3.11/site-packages/client/spec.py\", line 5, in find\nKeyError: 1";
    let mut script = Script::default();
    script.request(1.0, "/silent", 500).request(1.1005, "/start", 500);
    script.log(1.101, in_task).log(1.15, &traceback(2));
    assert_eq!(script.verdicts(), ["shop.py:2 /start", "bare /silent"]);
}

#[test]
fn an_error_without_a_time_does_not_keep_the_others_from_their_requests() {
    let mut script = Script::default();
    script.request(1.0, "/failed", 500).log(1.05, &traceback(1));
    script.request(2.0, "/refused", 400).log(2.05, &traceback(2));
    let mut run = script.log(3.0, &traceback(3)).run();
    run.log_failures[2].time = None;
    let expected = ["shop.py:1 /failed", "shop.py:3 -", "shop.py:2 handled"];
    assert_eq!(verdicts(&findings(&[&run], "")), expected);
}

#[test]
fn a_failed_request_shows_one_defect_by_its_best_evidence() {
    let mut script = Script::default();
    let records =
        ["team.go:7:Get() [E] no team", "ERROR:shop:it failed", "[E] 500 GET /a 1ms", "[E] {"];
    for (number, path) in
        ["/stack", "/line", "/message", "/access", "/wordless"].into_iter().enumerate()
    {
        let start = number as f64;
        script.request(start, path, 500);
        records
            .iter()
            .skip(number.saturating_sub(1))
            .for_each(|it| _ = script.log(start + 0.05, it));
    }
    script.log(0.02, &traceback(1));
    let wanted = [
        "shop.py:1 /stack",
        "team.go:7 /line",
        "it failed /message",
        "bare /access",
        "bare /wordless",
    ];
    assert_eq!(script.verdicts()[..5], wanted);
}

#[test]
fn a_line_that_is_stamped_during_the_next_request_goes_by_its_path() {
    let mut script = Script::default();
    script.request(1.0, "/a", 500).request(1.1, "/b", 500).request(1.2, "/c", 200);
    script.log(1.15, &format!("ERROR in app: Exception on /a [GET]\n{}", traceback(1)));
    assert_eq!(script.verdicts(), ["shop.py:1 /a", "bare /b"]);
}

#[test]
fn a_panic_after_a_404_leaves_an_earlier_failure_its_own_evidence() {
    let mut script = Script::default();
    script.request(1.0, "/a", 500).log(1.05, "team.go:7:Get() [E] no team");
    script.request(1.1, "/b", 404).log(1.15, PANIC);
    assert_eq!(script.verdicts(), ["team.go:7 /a", "main.go:7 /b"]);
}

#[test]
fn an_error_that_two_loggers_and_the_sdk_report_is_one_occurrence() {
    let mut script = Script::default();
    script.request(1.0, "/a", 500).request(1.1, "/b", 200).event(1.05, "/a", 1);
    script.log(1.06, &format!("ERROR:shop:failed\n{}", traceback(1)));
    script.log(1.15, &format!("ERROR:    Exception in ASGI application\n{}", traceback(1)));
    assert_eq!(script.verdicts(), ["shop.py:1 /a"]);
}

#[test]
fn an_event_accounts_for_a_503_and_for_a_route_of_a_mounted_application() {
    let mut script = Script::default();
    script
        .request(1.0, "/a", 503)
        .event(1.05, "/a", 1)
        .request(2.0, "/api/b", 500)
        .event(2.05, "/b", 2);
    assert_eq!(script.verdicts(), ["shop.py:1 /a", "shop.py:2 /api/b"]);
}

#[test]
fn a_rule_makes_a_defect_of_an_error_that_would_not_count() {
    let run = Script::default()
        .request(1.0, "/a", 202)
        .log(2.0, &traceback(1))
        .log(3.0, &traceback(1))
        .run();
    let plain = findings(&[&run], "");
    assert_eq!(
        (verdicts(&plain), plain.runs[0].other_errors[0].count),
        (vec!["shop.py:1 background".into()], 2)
    );
    let counted = findings(&[&run], &format!("defects.{}.count = true", plain.other_faults[0].id));
    assert_eq!((verdicts(&counted), counted.unused_rules), (vec!["shop.py:1 -".into(); 2], vec![]));
}

#[test]
fn events_on_another_clock_still_count() {
    let mut script = Script::default();
    script.request(1.0, "/a", 500).event(3601.0, "/a", 1);
    assert_eq!(script.verdicts(), ["shop.py:1 /a"]);
}

#[test]
fn a_run_that_lost_events_counts_only_if_they_cannot_hide_a_defect() {
    let outcome = |script: &mut Script| {
        let run = findings(&[&script.run()], "").runs.remove(0);
        (run.lacking_evidence, run.refusal)
    };
    let mut script = Script::default();
    script.request(1.0, "/a", 500).event(1.05, "/a", 1).request(2.0, "/meant", 500);
    assert_eq!(outcome(&mut script), (0, None));
    script.lost = 1;
    assert_eq!(outcome(&mut script), (1, Some(Refusal::EventsLost)));
    // The log has what the events have, and it loses nothing.
    assert_eq!(outcome(script.log(1.06, &traceback(1))), (0, None));

    // The SDK does not say that it dropped any.
    let mut script = Script::default();
    script.request(1.0, "/a", 500).event(1.05, "/a", 1).request(2.0, "/a", 500);
    assert_eq!(outcome(&mut script), (1, None));
    assert_eq!(outcome(script.request(3.0, "/b", 500)), (2, Some(Refusal::EventsLost)));
}
