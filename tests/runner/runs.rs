use std::io::{BufRead, BufReader};

use super::*;

#[test]
#[ignore = "needs Docker"]
fn the_relay_the_access_log_and_the_real_sdk_agree() {
    let desk = Desk::new();
    desk.run("baseline pantry -o run --max-requests 500 --seed 1 --run-id mine --memory 1g", 0);
    let (metadata, log) = (desk.metadata("run"), desk.read("run/target/stdout.txt"));
    assert_eq!(metadata["status"], "budget");
    assert_eq!(metadata["limits"]["memory"], 1 << 30);
    assert_eq!(metadata["target_info"]["language"], "Python");
    assert!(metadata["target_info"]["excluded"].is_array());
    let traffic = desk.read("run/traffic.jsonl");
    assert_eq!(traffic.lines().count(), 500);
    // The runner's own requests have a user agent, and Gunicorn logs what it cannot parse apart.
    let logged =
        log.matches(" \"-\" \"-\"\n").count() + log.matches("Invalid request from").count();
    assert_eq!(logged, 500);
    let events = desk.list("run/sentry_events");
    assert!(events.len() > 50);
    assert_eq!(events.len(), traffic.matches("\"status\":500").count());
    assert!(
        desk.read(&format!("run/sentry_events/{}", events[0])).contains(r#""wafp.run-id":"mine""#)
    );

    assert!(desk.run("baseline pantry -o run", 2).contains("not empty"));
    assert_eq!(desk.metadata("run"), metadata);
    desk.run("post run processed", 0);
    assert!(desk.read("processed/run/metadata.json").contains("500"));
}

#[test]
#[ignore = "needs Docker"]
fn a_fuzzer_gets_the_login_as_data_and_no_other_route() {
    let desk = Desk::new();
    let odd = r#"$(id) ${HOME} $$ `id` 'a' "b" \n"#;
    let mut command = desk.command("scripted guarded -o run -H");
    command.arg(format!("X-Odd: {odd}")).env("FUZZER_ENABLED", "1").env("ENABLED", "1");
    let said = finish(command.spawn().unwrap(), 0);
    let log = desk.read("run/target/stdout.txt");
    assert!(log.contains(&format!("saw /api/a?n=1 shop.test session=s3cret k3y-42 {odd}\n")));
    assert!(!(said + &desk.read("run/metadata.json")).contains("s3cret"));
    assert_eq!(desk.metadata("run")["status"], "complete");
    assert_eq!(desk.read("run/fuzzer/found.txt"), "flushed");
    let output = desk.read("run/fuzzer/stdout.txt");
    assert!(output.contains("no way round the relay"), "{output}");
    assert!(output.contains(&desk.read("run/schema.json")) && !output.contains("shop.invalid"));
    assert_eq!(log.matches("Z last words ").count(), 2000);
    assert!(log.contains(&format!("Z {}\n", "x".repeat(40_000))) && log.contains("Z migrated\n"));
}

#[test]
#[ignore = "needs Docker"]
fn at_its_budget_a_fuzzer_can_flush_but_not_send() {
    let desk = Desk::new();
    desk.run("scripted:Endless guarded -o run --budget 5", 0);
    let metadata = desk.metadata("run");
    assert_eq!(metadata["status"], "budget");
    assert_eq!(desk.read("run/fuzzer/found.txt"), "flushed");
    let seen = desk.read("run/target/stdout.txt").matches("saw /api/a?").count();
    assert_eq!(metadata["relayed_requests"], seen);
    assert!(seen > 1);
}

#[test]
#[ignore = "needs Docker"]
fn a_fuzzers_arguments_pass_through_no_shell() {
    let desk = Desk::new();
    desk.write_tool("print(sys.argv[1]); get('/'); sys.exit(7)", r#"args = ["$(id) * 'a'"]"#);
    assert!(desk.run("tool vault --catalog mine -o run", 0).contains("counts as crashed"));
    assert_eq!(desk.read("run/fuzzer/stdout.txt"), "$(id) * 'a'\n");
    assert_eq!(desk.metadata("run")["exit_code"], 7);
}

#[test]
#[ignore = "needs Docker"]
fn a_target_that_goes_down_ends_the_run() {
    let desk = Desk::new();
    desk.run("scripted:Deadly guarded -o run", 0);
    let metadata = desk.metadata("run");
    assert_eq!(metadata["status"], "target_died");
    assert_eq!(metadata["reason"], "web-1 exited with code 3");
}

#[test]
#[ignore = "needs Docker"]
fn ctrl_c_leaves_nothing() {
    for stage in [".run.partial/sentry_events", ".run.partial/traffic.jsonl"] {
        let desk = Desk::new();
        let mut child = desk.start("scripted:Endless guarded -o run");
        wait_until(&mut child, || desk.has(stage));
        interrupt(&child);
        finish(child, 2);
        assert!(desk.list("").is_empty());
    }
}

#[test]
#[ignore = "needs Docker"]
fn scaffolds_run_and_each_side_runs_alone() {
    let desk = Desk::new();
    desk.run("new target shop --catalog mine", 0);
    desk.run("new fuzzer tool --catalog mine", 0);
    let mut target = desk.start("target shop --catalog mine -o held");
    let mut lines = BufReader::new(target.stdout.take().unwrap()).lines().map(Result::unwrap);
    let [url, schema] = ["url: ", "schema: "].map(|key| lines.next().unwrap().replace(key, ""));
    // On Linux, a port that was open on all addresses would be open on this one too.
    let other_address = url.replace("http://127.0.0.1", "127.0.0.2").replace('/', "");
    let elsewhere = std::net::TcpStream::connect(other_address);
    let args =
        format!("fuzz tool --catalog mine --base-url {url} --schema {schema} --name shop -o run");
    let fuzzed = desk.start(&args);
    let fuzzed = fuzzed.wait_with_output().unwrap();
    interrupt(&target);
    finish(target, 0);
    printed(fuzzed, 0);
    assert_eq!(elsewhere.unwrap_err().kind(), std::io::ErrorKind::ConnectionRefused);
    assert_eq!(desk.metadata("run")["target"], "shop");
    assert_eq!(desk.read("run/traffic.jsonl").lines().count(), 100);
    assert_eq!(desk.read("held/target/stdout.txt").matches("GET /share HTTP").count(), 100);
}

#[test]
#[ignore = "needs Docker"]
fn every_entry_that_is_not_untried_gets_answers() {
    // openapi_fuzzer is left out, since its image takes minutes to compile.
    let desk = Desk::new();
    for pair in [
        "api_fuzzer pantry",
        "baseline httpbin",
        "fuzz_lightyear jupyter_server",
        "offat pantry:Linked",
        "schemathesis:StatefulNew pantry:Linked",
        "schemathesis:AllChecks jupyterhub",
        "schemathesis4 pantry",
    ] {
        let run = pair.replace([' ', ':'], "-");
        desk.run(&format!("{pair} -o {run} --max-requests 40 --budget 2m --seed 1"), 0);
        let traffic = desk.read(&format!("{run}/traffic.jsonl"));
        // APIFuzzer takes no seed, and may spend so small a budget on an operation that refuses it.
        let wanted = if pair.starts_with("api_fuzzer") { "\"status\":" } else { "\"status\":2" };
        assert!(traffic.contains(wanted), "{pair}");
        assert!(traffic.matches("\"status\":403").count() * 2 < traffic.lines().count(), "{pair}");
    }
}
