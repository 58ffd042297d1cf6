//! How a time budget is spent, and how it ends.

use std::collections::HashSet;

use super::*;

#[test]
#[ignore = "needs Docker"]
fn a_fuzzer_that_ends_early_is_started_again_with_a_fresh_seed_and_what_is_left() {
    let desk = Desk::new();
    let script = r#"
(output / "given").write_text(" ".join(os.environ["WAFP_" + name] for name in ("SEED", "BUDGET_REQUESTS", "BUDGET_SECONDS")))
get("/me"), get("/me")
sys.exit(3)"#;
    desk.write_tool(script, "ok_exit_codes = [0, 3]");
    let args = "tool vault --catalog mine --seed 7 --budget 10m --max-requests 9";
    assert!(desk.run(&format!("{args} -o run"), 0).contains("and 5 rounds, 9 requests"));
    let metadata = desk.metadata("run");
    assert_eq!(metadata["status"], "budget");
    assert_eq!(
        (&metadata["budget"]["restart"], &metadata["ok_exit_codes"][1]),
        (&true.into(), &3.into())
    );
    let rounds = metadata["rounds"].as_array().unwrap();
    assert_eq!(desk.read("run/fuzzer/given"), "7 9 600");
    for (number, round) in (1..).zip(rounds).skip(1) {
        let given = desk.read(&format!("run/rounds/{number}/given"));
        let (seed_and_requests, seconds) = given.rsplit_once(' ').unwrap();
        assert_eq!(seed_and_requests, format!("{} {}", round["seed"], 11 - 2 * number));
        assert!(seconds.parse::<u32>().unwrap() < 600 && round["start"].as_f64() > Some(0.0));
    }
    assert_eq!(rounds.iter().map(|round| &round["seed"]).collect::<HashSet<_>>().len(), 5);
    assert_eq!(rounds[0]["exit_code"], 3);

    desk.run(&format!("{args} -o once --no-restart"), 0);
    assert_eq!(desk.metadata("once")["status"], "complete");
    assert!(!desk.has("once/rounds"));
}

#[test]
#[ignore = "needs Docker"]
fn a_time_budget_is_spent_in_full() {
    let desk = Desk::with_tool("get('/me')");
    desk.run("tool vault --catalog mine --budget 15 -o run", 0);
    let metadata = desk.metadata("run");
    assert_eq!(metadata["status"], "budget");
    assert!(metadata["duration"].as_f64() > Some(14.9), "{metadata}");
}

#[test]
#[ignore = "needs Docker"]
fn a_fuzzer_that_dies_at_once_is_given_up() {
    let desk = Desk::with_tool("get('/me'); assert False");
    let said = desk.run("tool vault --catalog mine --budget 10m -o run", 0);
    assert!(said.contains("crashed (it ended at once, 3 times in a row)"), "{said}");
    assert_eq!(desk.list("run/rounds"), ["2", "3"]);
    assert!(desk.read("run/rounds/3/stdout.txt").contains("AssertionError"));

    desk.write_tool("get('/fail'); sys.exit(1)", "reader = 'schemathesis4'");
    desk.run("tool vault --catalog mine --budget 10m --max-requests 5 -o findings", 0);
    assert_eq!(desk.metadata("findings")["relayed_requests"], 5, "a finding is no death");
}

#[test]
#[ignore = "needs Docker"]
fn a_request_under_way_at_the_budgets_end_is_not_broken_off() {
    let desk = Desk::with_tool("get('/slow'); get('/me')");
    desk.run("tool vault --catalog mine --budget 8 -o run", 0);
    let (metadata, log) = (desk.metadata("run"), desk.read("run/target/stdout.txt"));
    assert!(log.contains("Z finished\n") && !log.contains("broken off"), "{log}");
    assert_eq!(metadata["relayed_requests"], 1);
    assert!(desk.read("run/traffic.jsonl").contains(r#""status":200"#));
}

#[test]
#[ignore = "needs Docker"]
fn what_each_side_used_is_recorded() {
    let script = "
get('/work')
ballast = b'x' * (200 << 20)
while time.process_time() < 1.5: pass
time.sleep(6)";
    let desk = Desk::with_tool(script);
    desk.run("tool vault --catalog mine -o run", 0);
    let usage = &desk.metadata("run")["usage"];
    for (side, seconds, mebibytes) in
        [("fuzzer", 1.4..3.0, 200..300), ("target", 0.5..1.4, 80..180)]
    {
        assert!(seconds.contains(&usage[side]["cpu_seconds"].as_f64().unwrap()), "{usage}");
        assert!(
            mebibytes.contains(&(usage[side]["peak_memory"].as_u64().unwrap() >> 20)),
            "{usage}"
        );
    }
}
