//! The scripts that start RESTler and EvoMaster, with a stand-in that prints its arguments.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Runs a script of the built-in entries with `shell`, where `program` is the stand-in.
fn wrapper(desk: &Desk, shell: &str, script: &str, program: &str) -> Command {
    desk.write(program, "#!/bin/sh\necho \"$@\"\n");
    fs::set_permissions(desk.0.path().join(program), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new(shell);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("runner/catalog/fuzzers").join(script));
    command.env("PATH", format!("{}:{}", desk.0.path().display(), std::env::var("PATH").unwrap()));
    command.env("TMPDIR", desk.0.path()).env("WAFP_BUDGET_SECONDS", "7230");
    command
}

#[test]
fn evomaster_gets_its_heap_all_headers_and_time_to_write_its_report() {
    let desk = Desk::new();
    let mut command = wrapper(&desk, "sh", "evomaster/run_evomaster.sh", "java");
    for (name, value) in [("A", "1"), ("B", "2"), ("C", "3"), ("D", r#"it's "$(id)" \n"#)] {
        command.args(["--header", name, value]);
    }
    let line = printed(command.args(["--seed", "1"]).output().unwrap(), 0);
    let config = line.strip_prefix("-Xmx4G -jar /evomaster.jar --seed 1 --configPath ").unwrap();
    let config = desk.read(config.strip_suffix(" --maxTime 6000s\n").unwrap());
    assert_eq!(config.matches("    value: ").count(), 4);
    assert!(config.ends_with("  - name: 'D'\n    value: 'it''s \"$(id)\" \\n'\n"), "{config}");
}

#[test]
fn restler_fuzzes_for_the_budget_and_not_for_an_hour() {
    let desk = Desk::new();
    fs::create_dir(desk.0.path().join("Compile")).unwrap();
    desk.write("Compile/engine_settings.json", "{}");
    let mut command = wrapper(&desk, "python3", "restler/run_restler.py", "dotnet");
    command
        .env("WAFP_OUTPUT", desk.0.path())
        .env("WAFP_HEADERS_FILE", "Compile/engine_settings.json");
    command.envs(["SCHEMA", "SEED", "HOST", "PORT"].map(|name| (format!("WAFP_{name}"), "1")));
    let line = printed(command.arg("fuzz").output().unwrap(), 0);
    let hours: f64 = line.split_once("--time_budget ").unwrap().1.trim().parse().unwrap();
    assert!((1.9..2.003).contains(&hours), "{line}");
}
