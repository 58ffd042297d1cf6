use super::*;

#[test]
#[ignore = "needs Docker"]
fn a_killed_suite_resumes_and_its_remains_go_but_not_a_siblings() {
    let desk = Desk::new();
    let mut sibling = desk.start("scripted:Endless guarded -o sibling");
    wait_until(&mut sibling, || desk.has(".sibling.partial/fuzzer"));
    let siblings = owned_by(sibling.id());

    let args = "suite -o out -f scripted:Endless -t guarded:Default -n 3 --max-requests 40";
    let mut first = desk.start(args);
    wait_until(&mut first, || desk.has("out/.scripted+Endless-guarded-2.partial/traffic.jsonl"));
    first.kill().unwrap();
    first.wait().unwrap();
    let finished = desk.metadata("out/scripted+Endless-guarded-1");
    // As an earlier release named it.
    let first_run =
        ["+", ":"].map(|joint| desk.0.path().join(format!("out/scripted{joint}Endless-guarded-1")));
    fs::rename(&first_run[0], &first_run[1]).unwrap();
    let resumed = desk.start(&format!("{args} --jobs 2"));
    wait_until(&mut sibling, || owned_by(first.id()) == 0);
    assert_eq!(owned_by(sibling.id()), siblings);
    interrupt(&sibling);
    finish(sibling, 2);

    assert!(finish(resumed, 0).contains("2 runs to make, 1 finished"));
    fs::rename(&first_run[1], &first_run[0]).unwrap();
    assert_eq!(
        desk.list("out")[1..4],
        [1, 2, 3].map(|it| format!("scripted+Endless-guarded-{it}"))
    );
    assert_eq!(desk.metadata("out/scripted+Endless-guarded-1"), finished);
    let last = desk.metadata("out/scripted+Endless-guarded-3");
    assert_eq!((&last["seed"], &last["relayed_requests"]), (&3.into(), &40.into()));
    assert!(last["run_id"] != finished["run_id"] && last["images"] == finished["images"]);
}

#[test]
#[ignore = "needs Docker"]
fn a_study_goes_on_past_a_target_that_never_gets_ready() {
    let desk = Desk::new();
    let said = desk.run("suite -o out -f scripted:Default -t guarded -n 1 --no-restart", 1);
    assert_eq!(desk.metadata("out/scripted-guarded-1")["status"], "complete");
    for (variant, reason, line) in
        [("Broken", "exited with code 1", "no database"), ("Silent", "after 5 s", "migrated")]
    {
        let run = format!("out/scripted-guarded+{variant}-1");
        assert_eq!(desk.metadata(&run)["status"], "target_failed");
        assert!(said.contains(reason), "{said}");
        assert!(desk.read(&format!("{run}/target/stdout.txt")).contains(line));
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_study_is_not_resumed_on_an_edited_target() {
    let desk = Desk::new();
    desk.run("new target shop --catalog mine", 0);
    let suite = |count| {
        format!("suite --catalog mine -o out -f baseline:Default -t shop -n {count} --no-restart")
    };
    let edit = |file: &str| {
        let path = format!("mine/targets/shop/{file}");
        desk.write(&path, &format!("# One line more.\n{}", desk.read(&path)));
    };
    desk.run(&suite(1), 0);
    edit("target.toml");
    desk.run(&suite(2), 0);
    edit("service.py");
    let refusal = desk.run(&suite(3), 2);
    assert!(refusal.contains("shop has been edited since out/baseline-shop-1"), "{refusal}");
    assert_eq!(desk.list("out"), ["baseline-shop-1", "baseline-shop-2", "entries", "study.toml"]);
}

#[test]
#[ignore = "needs Docker"]
fn a_finished_folder_takes_an_edited_fuzzer_only_under_a_label() {
    let desk = Desk::with_tool("get('/me')");
    let suite = "suite --catalog mine -o out -f tool -t vault:Default -n 1";
    desk.run(&format!("{suite} --no-restart"), 0);
    assert!(
        desk.run(suite, 0).contains("0 runs to make, 1 finished; budget 600 s without restarts")
    );
    desk.write_tool("get('/me')", "version = '2'");
    assert!(desk.run(suite, 2).contains("the fuzzer's version null"));
    desk.write_tool("get('/me')", "env.DEPTH = '2'");
    assert!(desk.run(suite, 2).contains("tool has been edited"));
    desk.write_tool("get('/me'); get('/me')", "");
    assert!(desk.run(suite, 2).contains("tool has been edited since out/tool-vault-1"));

    desk.run(&format!("{suite} --label twice"), 0);
    assert_eq!(desk.list("out"), ["entries", "study.toml", "tool-vault-1", "tool@twice-vault-1"]);
    let metadata = desk.metadata("out/tool@twice-vault-1");
    assert_eq!((&metadata["label"], &metadata["relayed_requests"]), (&"twice".into(), &2.into()));
    assert!(desk.run(&format!("{suite} --label a/b"), 2).contains("use letters"));
}

#[test]
#[ignore = "needs Docker"]
fn an_edit_of_a_checkout_outside_the_entry_is_noticed() {
    let desk = Desk::with_tool("");
    desk.run("new fuzzer checkout --catalog elsewhere", 0);
    let context = "../../../elsewhere/fuzzers/checkout";
    let build =
        format!(r#"{{context: {context}, args: {{BASE_IMAGE: "${{WAFP_BASE_IMAGE:-}}"}}}}"#);
    desk.write(
        "mine/fuzzers/tool/docker-compose.yml",
        &format!("services: {{fuzzer: {{build: {build}}}}}"),
    );
    desk.write("mine/fuzzers/tool/fuzzer.toml", "command = ['true']");
    let suite = "suite --catalog mine -o out -f tool -t vault:Default -n 1 --no-restart";
    desk.run(suite, 0);
    desk.run(suite, 0);
    desk.write("elsewhere/fuzzers/checkout/fuzz.py", "print('improved')");
    assert!(desk.run(suite, 2).contains("tool has been edited"));
}
