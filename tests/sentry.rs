#[path = "../sentry_fetch/tests/mock/mod.rs"]
mod mock;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use mock::{Fault, Sentry, State, TOKEN, make_run, stored};

fn wafp_sentry(root: &Path, sentry: &Sentry) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    command.arg("sentry").arg(root).env_remove("SENTRY_ORG").env_remove("SENTRY_PROJECT");
    command.env("SENTRY_URL", &sentry.url).env("SENTRY_AUTH_TOKEN", TOKEN);
    command
}

/// The exit code, and all that was printed.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!text.contains("sntryu_"), "{text}");
    (output.status.code().unwrap(), text)
}

#[test]
fn it_ends_with_the_counts_and_names_what_failed() {
    let (root, sentry) = (tempfile::tempdir().unwrap(), State::default().with("a", 6).serve());
    make_run(root.path(), "deep/cats-store-1", "store:Linked", "a");
    make_run(root.path(), "cats-bank-1", "bank", "b");
    let (code, text) = outcome(wafp_sentry(root.path(), &sentry).arg("--project=store=shop"));
    let expected = " wanted  stored     new  run
      ?       0       0  cats-bank-1
      6       6       6  deep/cats-store-1
6 of at least 6 events are stored, 6 of them new, after 4 requests
error: project bank: Sentry has no such project in the organisation sentry
";
    assert_eq!((code, &*text), (1, expected));

    let mut again = wafp_sentry(root.path(), &sentry);
    let (code, text) = outcome(again.args(["--target", "store"]).env("SENTRY_PROJECT", "shop"));
    assert!(code == 0 && text.contains("6 of 6 events are stored, 0 of them new"), "{text}");
}

#[test]
fn what_prevents_a_start_is_exit_code_2_with_the_remedy() {
    let (root, sentry) = (tempfile::tempdir().unwrap(), State::default().serve());
    make_run(root.path(), "cats-shop-1", "shop", "a");
    for (option, remedy) in [
        ("--token=sntryu_wrong", "project:read, or event:read for GlitchTip"),
        ("--url=shop", "https://"),
        ("--rate=0", "positive"),
        ("--rate=1e-12", "one a day"),
        ("--project=shpo=shop", "which no run has"),
        ("--idx=2", "no runs have the iteration 2"),
    ] {
        let (code, text) = outcome(wafp_sentry(root.path(), &sentry).arg(option));
        assert!(code == 2 && text.contains(remedy), "{option}: {text}");
    }
    assert_eq!(outcome(wafp_sentry(root.path(), &sentry).arg("--help")).0, 0);
}

#[test]
fn a_killed_download_is_resumed() {
    let stall = |state: &mut State, _: &str| (state.whole_events >= 20).then_some(Fault::Silence);
    let sentry = State::default().with("a", 50).scripted(stall).serve();
    let root = tempfile::tempdir().unwrap();
    let run = make_run(root.path(), "cats-shop-1", "shop", "a");
    let mut first = wafp_sentry(root.path(), &sentry).stdout(Stdio::null()).spawn().unwrap();
    while stored(&run).is_empty() && first.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    first.kill().unwrap();
    first.wait().unwrap();
    assert!((1..50).contains(&stored(&run).len()));

    sentry.state().script = None;
    assert_eq!(outcome(&mut wafp_sentry(root.path(), &sentry)).0, 0);
    assert_eq!(stored(&run), sentry.expected("a"));
}
