//! What a kill may leave in the state's folder.

use serde_json::json;

use crate::rig::Team;

#[test]
fn the_locks_of_a_killed_git_stop_nothing() {
    let team = Team::new();
    let commit = team.commit();
    let mut server = team.serve(None);
    for file in ["config", "HEAD", "index", "refs/wafp/branch"] {
        team.write(&format!("wafp-state/shares/git/{file}.lock"), "");
    }
    server.push(&commit);
    let repo = server.wait_until(|repo| repo["problems"][0].is_string());
    assert_eq!(repo["problems"], json!(["project_root `targets/shares` is not in this commit"]));
}

#[test]
fn a_run_that_was_stored_but_not_read_gives_its_defects_without_a_push() {
    let (team, commit) = (Team::new(), "a".repeat(40));
    let state = json!({
        "format": 1, "commit": commit, "iterations": 1, "unread": commit, "images": [], "history": []
    });
    team.write("wafp-state/shares/state.json", &state.to_string());
    let run = format!("wafp-state/shares/runs/{}/asker-shares-1", &commit[..12]);
    team.write(&format!("{run}/metadata.json"), r#"{"fuzzer": "asker", "target": "shares"}"#);
    let log = "Traceback (most recent call last):\n  File \"/app/a.py\", line 9, in share\n    \
               1 / 0\nZeroDivisionError: division by zero\n";
    team.write(&format!("{run}/target/stdout.txt"), log);
    let repo = team.serve(None).wait_until(|repo| repo["report"] == *commit);
    assert_eq!(repo["defects"][0]["title"], "ZeroDivisionError: division by zero");
}

#[test]
fn the_state_of_release_0_1_keeps_its_history_and_its_cases() {
    let team = Team::new();
    team.write("wafp-state/shares/state.json", include_str!("../data/format-1/state.json"));
    let defect = team.serve(None).repo("shares")["defects"][0].take();
    let known = [&defect["id"], &defect["replayable"], &defect["request"]["target"]];
    assert_eq!(json!(known), json!(["de3f6132342d1", true, "/share?people=0"]));
    assert_eq!(defect["first_seen"], "2027-01-04T16:48:49.269684149Z");
}
