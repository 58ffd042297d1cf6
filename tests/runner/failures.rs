//! What fails after the fuzzer has started costs no more than it has to.

use std::os::unix::net::UnixListener;

use super::*;

#[test]
#[ignore = "needs Docker"]
fn links_in_a_fuzzers_output_cost_no_file() {
    let script = "
get('/me')
(output / 'a-link').symlink_to('../../../nowhere')
(output / 'deep').mkdir()
(output / 'deep/found').write_text('kept')
os.link(output / 'deep/found', output / 'twin')
(output / 'stdout.txt').write_text('its own')";
    let desk = Desk::with_tool(script);
    desk.run("tool vault --catalog mine -o run", 0);
    assert_eq!(desk.list("run/fuzzer"), ["deep", "own-stdout.txt", "stdout.txt", "twin"]);
    assert_eq!(desk.read("run/fuzzer/deep/found") + &desk.read("run/fuzzer/twin"), "keptkept");
}

#[test]
#[ignore = "needs Docker"]
fn a_run_whose_files_cannot_be_written_is_kept_as_far_as_it_goes() {
    let script = "
get('/fail')
(output / 'large').write_bytes(b'x' * (4 << 20))
while True: get('/me?' + 'x' * 15000)";
    let desk = Desk::with_tool(script);
    // As on a full disk, writes fail: here at 1 MiB for each file.
    let limited = r#"trap '' XFSZ; ulimit -f 2048; exec "$0" tool vault --catalog mine -o run"#;
    let mut command = Command::new("sh");
    command.args(["-c", limited, env!("CARGO_BIN_EXE_wafp")]).current_dir(&desk.0);
    let said = finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), 1);
    assert!(said.contains("traffic.jsonl is not stored whole: File too large"), "{said}");
    let metadata = desk.metadata("run");
    assert_eq!(metadata["status"], "truncated");
    assert!(metadata["unstored"]["fuzzer"].is_string(), "{metadata}");
    assert!(desk.read("run/traffic.jsonl").lines().count() > 50);
    assert_eq!(desk.list("run/sentry_events").len(), 1);
}

/// Starts a run on an engine that takes connections and never answers.
fn start_on_a_stuck_engine(desk: &Desk) -> (Child, impl Sized) {
    let socket = desk.0.path().join("engine.sock");
    let engine = UnixListener::bind(&socket).unwrap();
    let mut command = desk.command("scripted vault -o run");
    let child = command.env("DOCKER_HOST", format!("unix://{}", socket.display())).spawn().unwrap();
    (child, (engine.accept().unwrap(), engine))
}

#[test]
#[ignore = "needs Docker"]
fn a_stuck_engine_is_given_up() {
    let desk = Desk::new();
    let (child, _engine) = start_on_a_stuck_engine(&desk);
    assert!(printed(child.wait_with_output().unwrap(), 2).contains("did not answer in 120 s"));
}

#[test]
#[ignore = "needs Docker"]
fn a_second_ctrl_c_ends_the_wait() {
    let desk = Desk::new();
    let (mut child, _engine) = start_on_a_stuck_engine(&desk);
    while child.try_wait().unwrap().is_none() {
        interrupt(&child);
        std::thread::sleep(Duration::from_millis(500));
    }
    assert!(printed(child.wait_with_output().unwrap(), 130).contains("press Ctrl-C again"));
}
