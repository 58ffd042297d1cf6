//! From deliveries to a checkout. These repositories hold no target, so no container starts.

use serde_json::{Value, json};

use crate::rig::{Server, Team, push_event};

#[track_caller]
fn settles_at(server: &mut Server, commit: &str) -> Value {
    server.wait_until(|repo| repo["commit"] == commit && repo["activity"]["state"] == "paused")
}

fn commits_announced(server: &Server) -> Vec<String> {
    let log = server.log();
    log.lines().filter_map(|line| line.strip_prefix("shares: now at ")).map(Into::into).collect()
}

#[test]
fn only_a_push_to_the_configured_branch_starts_anything() {
    let team = Team::new();
    let commit = team.commit();
    let server = team.serve(None);
    assert_eq!(server.deliver("ping", "{}"), (200, "pong\n".into()));
    assert_eq!(server.deliver("issues", &push_event(&commit).to_string()).0, 200);
    assert_eq!(server.deliver("push", "{").0, 400);
    for (key, value, status, answer) in [
        ("ref", json!("refs/heads/main-2"), 200, "is not fuzzed"),
        ("ref", json!("refs/tags/main"), 200, "is not fuzzed"),
        ("after", json!("0".repeat(40)), 200, "was deleted"),
        ("after", json!("--version"), 400, "hex digits"),
        ("repository", json!({"full_name": "other/shares"}), 404, "not in the configuration"),
    ] {
        let mut event = push_event(&commit);
        event[key] = value;
        let given = server.deliver("push", &event.to_string());
        assert!(given.0 == status && given.1.contains(answer), "{event}: {given:?}");
    }
    assert!(!team.path("wafp-state/shares/git").exists());
}

#[test]
fn a_form_brings_its_commit_from_the_configured_url() {
    let team = Team::new();
    team.write("origin/version", "1");
    let first = team.commit();
    team.write("origin/version", "2");
    team.commit();
    let mut server = team.serve(None);
    let mut event = push_event(&first);
    event["repository"] =
        json!({"name": "shares", "owner": {"name": "acme"}, "clone_url": team.path("elsewhere")});
    let form: String = url::form_urlencoded::byte_serialize(event.to_string().as_bytes()).collect();
    assert_eq!(server.deliver("push", &format!("payload={form}")).0, 202);
    let repo = settles_at(&mut server, &first);
    assert_eq!(team.read("wafp-state/shares/checkout/version"), "1");
    assert_eq!(repo["problems"], json!(["project_root `targets/shares` is not in this commit"]));
}

#[test]
fn late_and_repeated_deliveries_never_lead_back_but_a_forced_push_does() {
    let team = Team::new();
    let first = team.commit();
    team.write("origin/added", "");
    let [second, third] = [team.commit(), team.commit()];
    let mut server = team.serve(None);
    server.push(&third);
    settles_at(&mut server, &third);
    for late in [&second, &third, &first].repeat(5) {
        server.push(late);
    }
    let fourth = team.commit();
    server.push(&fourth);
    settles_at(&mut server, &fourth);

    team.git(&format!("reset --quiet --hard {first}"));
    server.push(&first);
    server.wait(|_| (!team.path("wafp-state/shares/checkout/added").exists()).then_some(()));
    // A delivery for what the forced push has removed.
    let fifth = team.commit();
    server.push(&fourth);
    settles_at(&mut server, &fifth);
    assert_eq!(commits_announced(&server), [&third, &fourth, &first, &fifth].map(|id| &id[..12]));
}

#[test]
fn by_default_it_starts_at_the_tip_and_pauses_after_a_failure() {
    let team = Team::new();
    team.edit("config.yml", "fuzz_on_start: false", "");
    team.write("outside/shares/target.toml", "");
    std::os::unix::fs::symlink(team.path("outside"), team.path("origin/targets")).unwrap();
    let commit = team.commit();
    let mut server = team.serve(None);
    let repo = settles_at(&mut server, &commit);
    assert!(repo["problems"][0].as_str().unwrap().contains("leads out of the repository"));
    assert_eq!(server.signal("INT"), Some(0));
    assert_eq!(server.log().matches("the next attempt is in 10 s").count(), 1);
}

#[test]
fn the_page_sends_its_defects_again_only_after_a_change() {
    let team = Team::new();
    let mut server = team.serve(None);
    let page = server.read("/");
    let edition = page.split_once("data-edition=\"").unwrap().1.split('"').next().unwrap();
    let has_defects = |server: &Server| {
        server.read(&format!("/?known={edition}")).contains("id=\"found-shares\"")
    };
    assert!(!has_defects(&server));
    let commit = team.commit();
    server.push(&commit);
    settles_at(&mut server, &commit);
    assert!(has_defects(&server));
}
