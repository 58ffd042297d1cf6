//! Targets that check who is asking.

use super::*;

#[test]
#[ignore = "needs Docker"]
fn a_target_gets_its_own_host_only_if_it_refuses_the_relays() {
    let desk = Desk::with_tool("print(get('/me')[0], get('/')[1] in os.environ['WAFP_ORIGIN'])");
    for (target, printed) in [("vault:Strict", "200 False\n"), ("vault", "200 True\n")] {
        let folder = target.replace(':', "-");
        desk.run(&format!("tool {target} --catalog mine -o {folder}"), 0);
        assert_eq!(desk.read(&format!("{folder}/fuzzer/stdout.txt")), printed);
    }
}

#[test]
#[ignore = "needs Docker"]
fn wrong_credentials_are_found_before_the_fuzzer_starts() {
    let desk = Desk::new();
    let said = desk.run("scripted vault -o run -H Authorization:s3cret", 2);
    assert!(said.contains("the credentials are refused: GET /me answers 401"), "{said}");
    assert!(!said.contains("starts") && !said.contains("s3cret") && !desk.has("run"));
}

#[test]
#[ignore = "needs Docker"]
fn an_expired_token_is_replaced_where_it_is_sent_intact_and_no_token_is_stored() {
    let script = "
print(get('/admin')[0], get('/fail')[0], get('/logout')[0], get('/me')[0])
while get('/me')[0] != 200: time.sleep(0.1)
print(get('/fail')[0], get('/me', {'Authorization': given['Authorization'] + 'x'})[0])";
    let desk = Desk::with_tool(script);
    desk.run("tool vault --catalog mine -o run --budget 2m --no-restart", 0);
    assert_eq!(desk.read("run/fuzzer/stdout.txt"), "401 500 200 401\n500 401\n");
    let logins = &desk.metadata("run")["logins"];
    assert!(logins.as_array().unwrap().len() == 1 && logins[0]["error"].is_null(), "{logins}");

    let log = desk.read("run/target/stdout.txt");
    let failures: Vec<_> =
        log.lines().filter(|it| it.ends_with("Z failed for [Filtered]")).collect();
    assert!(failures.len() == 2 && failures[0].starts_with("web-1:stderr | 20"), "{log}");
    let events = desk.list("run/sentry_events");
    let events: Vec<_> =
        events.iter().map(|it| desk.read(&format!("run/sentry_events/{it}"))).collect();
    assert_eq!(events, [r#"{"message": "failed for Bearer [Filtered]"}"#; 2]);
    assert!(!desk.read("run/traffic.jsonl").contains("t0ken"));
}

#[test]
#[ignore = "needs Docker"]
fn a_suite_says_at_once_that_a_fuzzer_shut_itself_out() {
    let desk = Desk::with_tool("get('/close')\nfor _ in range(49): get('/me'); time.sleep(0.1)");
    let said =
        desk.run("suite --catalog mine -f tool -t vault:Default -n 2 --no-restart -o out", 0);
    let until_the_second = said.split("warning: out/tool-vault-2").next().unwrap();
    for words in [
        "/s, 2% 2xx, 98% 4xx, 0/2 operations, 0 failed, 0 events",
        "shut out: nearly all answers are 401 or 403 from second",
        "login request 2: the answer is 401",
        "the first run of tool on vault went badly, and the other 1 may too",
    ] {
        assert!(until_the_second.contains(words), "{words}: {said}");
    }
    assert!(desk.metadata("out/tool-vault-1")["logins"][0]["error"].is_string());
}
