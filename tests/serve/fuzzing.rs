//! With real containers. The service divides by zero, and has the entry that `wafp new` writes.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::browser::Browser;
use crate::rig::{Server, TOKEN, Team, finish};

const SERVICE: &str = "origin/targets/shares/service.py";
const DOCKERFILE: &str = "origin/targets/shares/Dockerfile";
const ASKER: &str = "\
import http.client, sys, urllib.parse
for people in ('1', '0', 'many'):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(sys.argv[2]).netloc)
    connection.request('GET', '/share?people=' + people)
    connection.getresponse().read()
";

fn team() -> Team {
    let team = Team::new();
    team.write("catalog/fuzzers/asker/fuzz.py", ASKER);
    team.wafp("new target shares --catalog origin", 0);
    team.write(SERVICE, include_str!("../data/serve/service.py"));
    team
}

fn fix(team: &Team) -> String {
    team.edit(SERVICE, "100 // int(people)", "100 // max(1, int(people))");
    team.commit()
}

fn docker(args: &str) -> String {
    finish(Command::new("docker").args(args.split('|')), 0)
}

fn containers_and_networks(server: &Server) -> usize {
    let label = "--format={{.Label \"wafp.owner\"}}";
    let owners = docker(&format!("ps|-a|{label}")) + &docker(&format!("network|ls|{label}"));
    owners.matches(&format!(".{}.", server.child.id())).count()
}

fn runs(team: &Team, key: &str) -> usize {
    let commits = fs::read_dir(team.path(&format!("wafp-state/{key}/runs"))).unwrap().flatten();
    let runs = commits.flat_map(|commit| fs::read_dir(commit.path())).flatten().flatten();
    runs.filter(|run| run.file_name().to_string_lossy().starts_with("asker")).count()
}

#[track_caller]
fn only_defect(repo: &Value) -> &Value {
    assert_eq!(repo["defects"].as_array().unwrap().len(), 1, "{repo}");
    &repo["defects"][0]
}

#[test]
#[ignore = "needs Docker"]
fn a_defect_is_followed_from_the_push_that_brings_it_to_the_one_that_fixes_it() {
    let team = team();
    team.edit("config.yml", "keep_runs: 2", "keep_runs: 1");
    // A study of the same entry has an image of its own.
    team.wafp("run asker shares --catalog catalog --catalog origin --output-dir study", 0);
    let first = team.commit();
    let mut server = team.serve(None);
    server.push(&first);
    let repo = server.wait_until(|repo| repo["defects"][0]["replayable"] == true);
    let found = only_defect(&repo);
    assert!(found["title"].as_str().unwrap().starts_with("ZeroDivisionError"), "{found}");
    assert_eq!(found["request"]["target"], "/share?people=0");
    assert_eq!((&found["reproduces"], &found["first_commit"]), (&true.into(), &(*first).into()));
    assert!(server.read("/report/shares").contains("ZeroDivisionError"));
    let state: Value = serde_json::from_str(&team.read("wafp-state/shares/state.json")).unwrap();
    let list_first_image = format!("images|--quiet|{}", state["images"][0].as_str().unwrap());
    assert_ne!(docker(&list_first_image), "");

    team.edit(SERVICE, "import logging", "\n\nimport logging");
    let moved = team.commit();
    server.push(&moved);
    let repo = server.wait_until(|repo| repo["report"] == *moved);
    let defect = only_defect(&repo);
    assert_ne!(defect["location"], found["location"]);
    assert_eq!((&defect["id"], &defect["first_commit"]), (&found["id"], &found["first_commit"]));
    assert_eq!(defect["last_commit"], *moved);
    assert_eq!(docker(&list_first_image), "");
    let study: Value = serde_json::from_str(&team.read("study/metadata.json")).unwrap();
    let image = study["images"]["target"].as_object().unwrap().values().next().unwrap();
    assert_ne!(
        docker(&format!("inspect|--format={{{{.RepoTags}}}}|{}", image.as_str().unwrap())),
        "[]"
    );

    team.edit(DOCKERFILE, "COPY service.py", "COPY missing.py");
    server.push(&team.commit());
    let repo = server.wait_until(|repo| repo["activity"]["state"] == "paused");
    assert!(repo["problems"][0].as_str().unwrap().contains("missing.py"), "{repo}");
    assert_eq!(only_defect(&repo)["reproduces"], Value::Null);

    server.signal("KILL");
    let mut server = team.serve(None);
    assert_eq!(server.repo("shares")["defects"], repo["defects"]);

    team.edit(DOCKERFILE, "COPY missing.py", "COPY service.py");
    let fixed = fix(&team);
    server.push(&fixed);
    let repo = server.wait_until(|repo| repo["report"] == *fixed);
    let defect = only_defect(&repo);
    assert_eq!((&defect["reproduces"], &defect["fixed_in"]), (&false.into(), &(*fixed).into()));
    assert_eq!((&defect["last_commit"], &defect["request"]), (&(*moved).into(), &found["request"]));

    server.wait(|server| (containers_and_networks(server) > 0).then_some(()));
    assert_eq!(server.signal("TERM"), Some(0));
    assert_eq!(containers_and_networks(&server), 0);
    assert_eq!(runs(&team, "shares"), 1);
}

#[test]
#[ignore = "needs Docker"]
fn a_request_that_fails_elsewhere_does_not_keep_a_defect_open() {
    let team = team();
    let mut server = team.serve(None);
    server.push(&team.commit());
    server.wait_until(|repo| repo["defects"][0]["replayable"] == true);
    team.edit(SERVICE, "100 // int(people)", "{1: 100}[int(people)]");
    let second = team.commit();
    server.push(&second);
    let repo = server.wait_until(|repo| repo["report"] == *second);
    let [new, old] = &repo["defects"].as_array().unwrap()[..] else { panic!("{repo}") };
    assert!(new["title"].as_str().unwrap().starts_with("KeyError") && new["reproduces"] == true);
    assert_eq!(old["reproduces"], Value::Null, "{old}");
    assert_eq!(old["doubt"], "its requests fail in another place");
}

#[test]
#[ignore = "needs Docker"]
fn a_replay_that_takes_the_target_down_hides_no_other_defect() {
    let team = team();
    team.edit(
        SERVICE,
        "if people.isdecimal() else 0",
        "if people.isdecimal() else 0\n            {}[people] if people == 'many' else 0",
    );
    let mut server = team.serve(None);
    server.push(&team.commit());
    server.wait_until(|repo| repo["defects"][1]["replayable"] == true);
    team.edit(SERVICE, "try:", "if people == '0': raise SystemExit\n        try:");
    team.edit(SERVICE, "{}[people]", "1");
    let second = team.commit();
    server.push(&second);
    server.wait_until(|repo| repo["defects"][1]["fixed_in"] == *second);
}

#[test]
#[ignore = "needs Docker"]
fn repositories_take_turns_and_a_dead_target_waits() {
    let team = team();
    team.wafp("new target dead --catalog origin", 0);
    team.write("origin/targets/dead/service.py", "raise SystemExit('no database')");
    team.commit();
    let entry = team.read("config.yml").replace("repos:", "").replace("false", "true");
    let (dead, twin) = (entry.replace("shares", "dead"), entry.replace("  shares:", "  twin:"));
    team.write("config.yml", &format!("repos:{entry}{dead}{twin}"));
    let mut server = team.serve(None);
    let dead = server.wait(|it| Some(it.repo("dead")).filter(|it| it["problems"][0].is_string()));
    assert!(dead["problems"][0].as_str().unwrap().contains("did not get ready"), "{dead}");
    assert_eq!(dead["activity"]["state"], "paused");
    server.wait(|_| (runs(&team, "shares") > 1 && runs(&team, "twin") > 1).then_some(()));
    assert_eq!(server.signal("INT"), Some(0));
    assert_eq!(containers_and_networks(&server), 0);
    let log = server.log();
    let order: Vec<_> = log
        .lines()
        .filter_map(|line| ["asker-shares", "asker-twin"].into_iter().find(|it| line.contains(it)))
        .collect();
    assert!(order.len() >= 4 && order.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
}

#[test]
#[ignore = "needs Docker and Chromium"]
fn the_page_keeps_itself_current_behind_a_token() {
    let team = team();
    let markup = "<img src=x onerror=alert(1)>";
    let raise = format!("try:\n            if people == '0': raise ValueError('{markup}')");
    team.edit(SERVICE, "try:", &raise);
    let mut server = team.serve(Some(TOKEN));
    let mut browser = Browser::open(&format!("http://anyone:{TOKEN}@{}/", server.address));
    browser.wait_for("Waiting for a push");
    server.push(&team.commit());
    browser.wait_for(&format!("ValueError: {markup}"));
    browser.evaluate("document.querySelector('summary').click()");
    browser.wait_for("/share?people=0");
    assert_eq!(browser.evaluate("document.images.length"), 0);

    team.edit(SERVICE, &raise, "try:");
    server.push(&fix(&team));
    browser.wait_for("Defects: 1 fixed");
    assert_eq!(browser.evaluate("document.querySelector('details').open"), true);
    browser.evaluate("document.querySelector('.findings a').click()");
    browser.wait_for("Fuzzer evaluation");
    browser.evaluate("history.back()");
    browser.wait_for("Continuous fuzzing");
    server.signal("TERM");
    browser.wait_for("The server does not answer");
}
