use crate::{findings, run, sample};

fn damaged(text: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let start = random.usize(..text.len());
    let mut bytes = text.as_bytes()[start..text.len().min(start + 30_000)].to_vec();
    for _ in 0..random.usize(..60) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(..40));
        let noise: [&[u8]; 8] = [b"", b"\n", b"\xff", "é".as_bytes(), b"\0", b" (", b"):\n", b"\""];
        bytes.splice(at..end, noise[random.usize(..noise.len())].iter().copied());
    }
    bytes
}

#[test]
fn a_damaged_log_costs_no_failure_outside_the_damage() {
    let mut random = fastrand::Rng::with_seed(1);
    let names = "fastapi flask django tornado node rails go java node-console node-bunyan go-gin \
        go-chi go-zap ruby-sinatra rust-backtrace python-indented python-structlog-dicts";
    for name in names.split(' ') {
        let text = sample(&format!("{name}.log"));
        let text = &text[..text.floor_char_boundary(60_000)];
        let intact = run(text, "").log_failures.len();
        for _ in 0..15 {
            let run = run([&damaged(text, &mut random), &b"\n"[..], text.as_bytes()].concat(), "");
            assert!(findings(&[&run], "").runs[0].occurrences.len() >= intact, "{name}");
        }
    }
}

#[test]
fn a_damaged_event_is_read_or_named() {
    let (mut random, events) = (fastrand::Rng::with_seed(2), sample("django.jsonl"));
    for event in events.lines().cycle().take(200) {
        let mut bytes = event.as_bytes().to_vec();
        for _ in 0..4 {
            bytes[random.usize(..event.len())] = b"\xff\0\"{[]},:0\\"[random.usize(..11)];
        }
        let run = run("", bytes);
        let named = run.metadata.problems.iter().filter(|it| it.contains("sentry_event_0.json"));
        assert_eq!(findings(&[&run], "").runs[0].occurrences.len() + named.count(), 1);
    }
}
