use bstr::ByteSlice;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use wafp_formats::{LoggedError, ProcessedRun};

use crate::{findings, run, sample, seeded};

const NOISE: &[&[u8]] = &[b"", b"\n", b"\xff", "é".as_bytes(), b"\0", b" (", b"):\n", b"\""];

/// A piece of `text` in which noise has replaced a few bytes here and there. It ends a line.
fn damaged(text: &str) -> impl Strategy<Value = Vec<u8>> {
    let replacements = vec((any::<Index>(), 0..40_usize, select(NOISE)), 0..60);
    (0..text.len(), replacements).prop_map(|(start, replacements)| {
        let mut bytes = text.as_bytes()[start..text.len().min(start + 30_000)].to_vec();
        for (place, length, noise) in replacements {
            let at = place.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + length), noise.iter().copied());
        }
        bytes.push(b'\n');
        bytes
    })
}

/// Drops the errors in the first `lines` of the log, and numbers the others' lines from there.
fn without_first(lines: u64, mut run: ProcessedRun) -> ProcessedRun {
    for errors in [&mut run.log_failures, &mut run.other_errors.logged] {
        errors.retain(|error| error.line > Some(lines));
        errors.iter_mut().for_each(|error| error.line = error.line.map(|line| line - lines));
    }
    run
}

fn failures(run: &ProcessedRun) -> Vec<(Option<u64>, &str, &str)> {
    fn facts(error: &LoggedError) -> (Option<u64>, &str, &str) {
        (error.line, &error.title, &error.traceback)
    }
    run.log_failures.iter().map(facts).collect()
}

fn occurrences(run: &ProcessedRun) -> usize {
    findings(&[run], "").runs[0].occurrences.len()
}

#[test]
fn a_damaged_log_costs_no_failure_outside_the_damage() {
    let names = "fastapi flask django tornado node rails go java node-console node-bunyan go-gin \
        go-chi go-zap ruby-sinatra rust-backtrace python-indented python-structlog-dicts";
    for name in names.split(' ') {
        let text = sample(&format!("{name}.log"));
        let text = &text[..text.floor_char_boundary(60_000)];
        let intact = run(text, "");
        proptest!(seeded(15), |(damage in damaged(text))| {
            let damaged_lines = damage.iter().filter(|byte| **byte == b'\n').count() as u64;
            let rest = without_first(damaged_lines, run([&damage, text.as_bytes()].concat(), ""));
            prop_assert_eq!(failures(&rest), failures(&intact), "{}", name);
            prop_assert_eq!(occurrences(&rest), occurrences(&intact), "{}", name);
        });
    }
}

#[test]
fn a_damaged_event_is_read_or_named() {
    let events = Vec::from_iter(sample("django.jsonl").lines().map(String::from));
    let replacements = vec((any::<Index>(), select(b"\xff\0\"{[]},:0\\")), 4);
    proptest!(seeded(200), |(event in select(events), replacements in replacements)| {
        let mut bytes = event.into_bytes();
        for (place, byte) in replacements {
            *place.get_mut(&mut bytes) = byte;
        }
        // With another name for its exception, it is a valid event that has none.
        prop_assume!(bytes.contains_str(r#""exception": {"values""#));
        let run = run("", bytes);
        let named = run.metadata.problems.iter().filter(|it| it.contains("sentry_event_0.json"));
        prop_assert_eq!(occurrences(&run) + named.count(), 1);
    });
}
