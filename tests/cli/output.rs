//! What every command does when its standard output takes nothing.

use std::process::{Command, Stdio};

/// The exit code and stderr.
fn list(stdout: impl Into<Stdio>) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
    let output = command.arg("list").stdout(stdout).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_reader_may_leave_early() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(list(writer), (Some(0), String::new()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let (code, error) = list(std::fs::File::create("/dev/full").unwrap());
    assert!(code == Some(1) && error.contains("standard output: No space left"), "{error}");
}
