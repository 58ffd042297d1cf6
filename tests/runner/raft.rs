//! RAFT tool folders, and `--idle`.

use std::io::{BufRead, BufReader};

use super::*;

const SUITE: &str = "fuzzers = ['Prober']\ntargets = ['pantry']\niterations = 1\n\
    options.Prober.configuration.words = ['yesterday']\n";

/// A desk with the tool tree in `raft/`, on the base image that this machine has.
fn desk_with_tools() -> Desk {
    let desk = Desk::new();
    let tree = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/raft");
    assert!(Command::new("cp").arg("-r").arg(tree).arg(desk.0.path()).status().unwrap().success());
    if let Ok(image) = std::env::var("WAFP_BASE_IMAGE") {
        let config = desk.read("raft/tools/Prober/config.json");
        desk.write(
            "raft/tools/Prober/config.json",
            &config.replace("python:3.11.13-slim-bookworm", &image),
        );
    }
    desk.write("words.json", r#"{"words": ["yesterday"]}"#);
    desk
}

#[test]
fn a_tool_is_listed_and_its_configuration_is_checked_before_anything_starts() {
    let desk = desk_with_tools();
    let said = |args, code| printed(desk.command(args).output().unwrap(), code);
    assert!(said("list --catalog raft", 0).contains("RAFT tool on "));
    desk.write("bad.json", r#"{"words": ["a", 1]}"#);
    let refusal = said("run Prober pantry --catalog raft -o run --tool-config bad.json", 2);
    assert!(refusal.contains("schema.json") && refusal.contains("/words/1"), "{refusal}");
    assert!(said("run Prober pantry --catalog raft -o run", 2).contains("words"));
    assert!(
        said("run baseline pantry -o run --tool-config words.json", 2).contains("not a RAFT tool")
    );

    desk.write("suite.toml", SUITE);
    assert!(
        said("suite suite.toml --catalog raft -o out --dry-run", 0).contains("Prober-pantry-1")
    );
    desk.write("raft/tools/Prober/config.json", "{\"container\": \"a\",\n\"shell\": 1}");
    assert!(said("list --catalog raft", 2).contains("config.json:2: `shell` must be a string"));
}

#[test]
#[ignore = "needs Docker"]
fn a_tool_finds_a_defect_that_the_report_shows() {
    let desk = desk_with_tools();
    let mut command =
        desk.command("Prober pantry --catalog raft -o run --tool-config words.json -H");
    let said = finish(command.arg("Authorization: Bearer s3cret").spawn().unwrap(), 0);
    assert!(said.contains(r#"Prober: Running {"greeting":"costs $5"}"#), "{said}");
    let facts = r#"{"headers": {"Authorization": "Bearer s3cret"}, "tree_is_writable": false}"#;
    assert_eq!(desk.read("run/fuzzer/facts.json"), facts);

    desk.run("post run processed", 0);
    let cases: Value = serde_json::from_str(&desk.read("processed/run/fuzzer.json")).unwrap();
    let found =
        |case: &Value| format!("{} {}", case["path"], case["result"]["kind"]["status_code"]);
    let cases: Vec<_> = cases.as_array().unwrap().iter().map(found).collect();
    assert_eq!(cases, [r#""/reports/{day}" 500"#, r#""/stock/{sku}" 503"#]);
    desk.run("report run report", 0);
    assert!(desk.read("report/data/defects.csv").contains("in parse_day"));

    let refusal =
        desk.run("Prober pantry --catalog raft -o no --tool-config words.json -H X-Key:1", 2);
    assert!(refusal.contains("only Authorization"), "{refusal}");
}

#[test]
#[ignore = "needs Docker"]
fn a_tool_needs_no_user_database_and_each_round_has_its_own_messages() {
    let desk = desk_with_tools();
    let path = "raft/tools/Prober/config.json";
    let base = std::env::var("WAFP_BASE_IMAGE").unwrap_or("python:3.11.13-slim-bookworm".into());
    desk.write("raft/Dockerfile", &format!("FROM {base}\nRUN rm /etc/passwd /etc/group\n"));
    let image = "wafp-test-without-users";
    docker(&["build", "--quiet", "--tag", image, desk.0.path().join("raft").to_str().unwrap()]);
    desk.write(path, &desk.read(path).replace(&base, image));
    let args = "Prober pantry --catalog raft -o run --tool-config words.json";
    desk.run(&format!("{args} --budget 10m --max-requests 30"), 0);
    docker(&["rmi", image]);
    for round in ["fuzzer", "rounds/2"] {
        let messages = desk.read(&format!("run/{round}/raft-events.jsonl"));
        assert_eq!(messages.matches("BugFound").count(), 2, "{messages}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_suite_passes_its_configuration_and_does_not_resume_with_another() {
    let desk = desk_with_tools();
    desk.write("suite.toml", SUITE);
    desk.run("suite suite.toml --catalog raft -o out --budget 90 --no-restart", 0);
    let task = desk.read("out/Prober-pantry-1/fuzzer/task-config.json");
    assert!(task.contains("yesterday") && task.contains("00:01:30"), "{task}");
    desk.write("raft/tools/Prober/run.py", "print('edited')");
    assert!(desk.run("suite suite.toml --catalog raft -o out --budget 90", 2).contains("edited"));
    desk.write("suite.toml", &SUITE.replace("yesterday", "today"));
    let refusal = desk.run("suite suite.toml --catalog raft -o out --budget 90 --no-restart", 2);
    assert!(refusal.contains("fuzzer_options"), "{refusal}");
}

#[test]
#[ignore = "needs Docker"]
fn an_idle_fuzzer_can_be_entered_and_started_by_hand() {
    let desk = desk_with_tools();
    for (args, file) in [
        ("Prober pantry --catalog raft --tool-config words.json --idle", "facts.json"),
        ("scripted guarded --idle", "found.txt"),
    ] {
        let mut child = desk.start(args);
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let enter = lines.find(|line| line.starts_with("enter the fuzzer: ")).unwrap();
        let script = format!(
            "ls /tmp/wafp/output; echo started; sh /tmp/wafp/input/fuzz.sh > /dev/null; ls /tmp/wafp/output/{file}"
        );
        let mut exec = Command::new("docker");
        let output = exec
            .args(["exec", enter.split(' ').nth_back(1).unwrap(), "sh", "-c", &script])
            .output();
        interrupt(&child);
        finish(child, 0);
        let seen = printed(output.unwrap(), 0);
        let (before, after) = seen.split_once("started").unwrap();
        assert!(!before.contains(file) && after.contains(file), "{seen}");
    }
}
