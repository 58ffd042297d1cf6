//! The commands that start containers. Tests that need Docker build on `WAFP_BASE_IMAGE` if it is set.

mod access;
mod budgets;
mod compose;
mod confirm;
mod coverage;
#[cfg(unix)]
mod failures;
mod raft;
mod restgym;
mod runs;
mod scripts;
mod services;
mod studies;
mod tutorial;
mod without_docker;
#[cfg(unix)]
mod wrappers;

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to work in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
        command.current_dir(&self.0).args(args.split_whitespace());
        command
            .env("WAFP_CATALOG", Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/catalog"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn start(&self, args: &str) -> Child {
        self.command(args).spawn().unwrap()
    }

    /// Also checks that nothing is left in Docker.
    #[track_caller]
    fn run(&self, args: &str, code: i32) -> String {
        finish(self.start(args), code)
    }

    fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }

    #[track_caller]
    fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join(path)).expect(path)).into()
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.0.path().join(path), text).unwrap();
    }

    fn metadata(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{run}/metadata.json"))).unwrap()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }
}

/// All that was printed.
#[track_caller]
fn printed(output: Output, code: i32) -> String {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[track_caller]
fn finish(child: Child, code: i32) -> String {
    let pid = child.id();
    let text = printed(child.wait_with_output().unwrap(), code);
    assert_eq!(owned_by(pid), 0, "{text}");
    text
}

fn docker(args: &[&str]) -> String {
    printed(Command::new("docker").args(args).output().unwrap(), 0)
}

/// How many containers, networks and volumes a process has.
fn owned_by(pid: u32) -> usize {
    let lists = [["container", "ls", "-a"].as_slice(), &["network", "ls"], &["volume", "ls"]];
    let owners =
        lists.map(|list| docker(&[list, &["--format={{.Label \"wafp.owner\"}}"]].concat()));
    owners.concat().matches(&format!(".{pid}.")).count()
}

fn interrupt(child: &Child) {
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill -INT {}", child.id()))
            .status()
            .unwrap()
            .success()
    );
}

#[track_caller]
fn wait_until(child: &mut Child, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(child.try_wait().unwrap().is_none(), "it ended first");
        if start.elapsed() > Duration::from_secs(900) {
            interrupt(child);
            panic!("it took too long");
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
