//! A RESTgym checkout as a catalog.

use std::io::{BufRead, BufReader};

use serde_json::json;
use wafp_formats::{ProcessedRun, Reach, Status};

use super::*;

/// A desk with the checkout in `gym/`, on the base image that this machine has.
fn desk_with_checkout() -> Desk {
    let desk = Desk::new();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/restgym");
    let copy = desk.0.path().join("gym");
    assert!(Command::new("cp").arg("-r").arg(checkout).arg(copy).status().unwrap().success());
    if let Ok(image) = std::env::var("WAFP_BASE_IMAGE") {
        for file in ["gym/tools/walker/Dockerfile", "gym/apis/abacus/Dockerfile"] {
            desk.write(file, &desk.read(file).replace("python:3.11.13-slim-bookworm", &image));
        }
    }
    desk
}

#[track_caller]
fn said(desk: &Desk, args: &str, code: i32) -> String {
    printed(desk.command(&format!("{args} --catalog gym")).output().unwrap(), code)
}

fn read_run(desk: &Desk) -> ProcessedRun {
    let found = wafp_formats::find_runs(&desk.0.path().join("run"), &Default::default()).unwrap();
    wafp_ingest::read_run(&found.runs[0])
}

/// What the tool `walker` says that it was given.
fn facts(desk: &Desk) -> Value {
    let printed = desk.read("run/fuzzer/stdout.txt");
    serde_json::from_str(printed.lines().next().unwrap()).expect(&printed)
}

#[test]
fn all_is_listed_but_only_what_is_enabled_is_in_a_default_suite() {
    let desk = desk_with_checkout();
    fs::create_dir(desk.0.path().join("gym/tools/unfetched")).unwrap();
    let listed = said(&desk, "list", 0);
    let row = |name| listed.lines().find(|row| row.starts_with(name)).unwrap_or_default();
    assert!(row("walker").contains("  RESTgym tool ["), "{listed}");
    assert!(row("resting").contains("(disabled) RESTgym tool"), "{listed}");
    assert!(row("abacus").contains("  RESTgym API ["), "{listed}");
    assert!(!listed.contains("template") && !listed.contains("unfetched"), "{listed}");

    let plan = |suite| {
        desk.write("suite.toml", suite);
        said(&desk, "suite suite.toml -o out --dry-run", 0)
    };
    let planned = plan("iterations = 1");
    assert!(planned.contains("walker-abacus-1") && !planned.contains("resting"), "{planned}");
    desk.write("gym/apis/abacus/restgym-api-config.yml", "\u{feff}enabled: false\r\nother: 1\r\n");
    assert!(!plan("iterations = 1").contains("abacus"));
    assert!(plan("fuzzers = ['resting']\ntargets = ['abacus']").contains("resting-abacus-1"));
}

#[test]
fn a_mistake_in_a_checkout_is_named() {
    let desk = desk_with_checkout();
    for folder in ["gym/targets", "gym/fuzzers"] {
        fs::create_dir(desk.0.path().join(folder)).unwrap();
    }
    assert!(said(&desk, "new target mine --from abacus", 2).contains("within apis/"));
    assert!(said(&desk, "new fuzzer mine --from walker", 2).contains("within tools/"));
    fs::remove_dir_all(desk.0.path().join("gym/apis/abacus/specifications")).unwrap();
    assert!(said(&desk, "list", 2).contains("neither abacus-openapi.json nor abacus.yaml"));
    fs::remove_file(desk.0.path().join("gym/tools/walker/Dockerfile")).unwrap();
    assert!(said(&desk, "list", 2).contains("walker/Dockerfile: no such file"));
    desk.write("gym/tools/walker/restgym-tool-config.yml", "# Ours\nenabled: maybe\n");
    assert!(said(&desk, "list", 2).contains("restgym-tool-config.yml:2: "));
}

#[test]
#[ignore = "needs Docker"]
fn a_tool_gets_whole_paths_and_the_relay_adds_the_credentials() {
    let desk = desk_with_checkout();
    let args = "walker guarded --catalog gym --catalog tests -o run";
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/catalog");
    let copy = desk.0.path().join("tests");
    assert!(Command::new("cp").arg("-r").arg(ours).arg(copy).status().unwrap().success());
    assert!(desk.run(args, 2).contains("give it a budget"));

    desk.run(&format!("{args} --budget 601 --max-requests 200"), 0);
    let expected = json!({
        "variables": ["guarded", "walker", "run-wafp", "11"],
        "paths": ["/api/a"],
        "yaml": "{",
        "headers": {},
    });
    assert_eq!(facts(&desk), expected);
    let log = desk.read("run/target/stdout.txt");
    // The tool says in a header which host it called, and wafp's own probes do not.
    let is_of_tool = |line: &&str| line.contains("saw /api/a") && !line.ends_with("None");
    let requests: Vec<_> = log.lines().filter(is_of_tool).collect();
    assert!(requests.iter().all(|line| line.contains("shop.test session=")), "{log}");
    assert!(requests.iter().any(|line| line.ends_with("-42 localhost")), "{log}");
    assert_eq!(read_run(&desk).metadata.status(), Status::Budget);
}

#[test]
#[ignore = "needs Docker"]
fn a_tool_is_not_privileged_and_has_no_route_out() {
    let desk = desk_with_checkout();
    let mut child = desk.start("walker pantry --catalog gym --idle");
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let enter = lines.find(|line| line.starts_with("enter the fuzzer: ")).unwrap();
    let inspect = |id: &str| serde_json::from_str::<Value>(&docker(&["inspect", id])).unwrap();
    let tool = inspect(enter.split(' ').nth_back(1).unwrap())[0]["HostConfig"].take();
    let forwarder = inspect(tool["NetworkMode"].as_str().unwrap().trim_start_matches("container:"));
    let networks = forwarder[0]["NetworkSettings"]["Networks"].as_object().unwrap();
    let internal: Vec<_> = networks.keys().map(|it| inspect(it)[0]["Internal"].take()).collect();
    interrupt(&child);
    finish(child, 0);
    assert_eq!((&tool["Privileged"], internal), (&json!(false), vec![json!(true)]));
}

#[test]
#[ignore = "needs Docker"]
fn an_api_is_measured_by_the_relay_and_by_its_own_jacoco() {
    let desk = desk_with_checkout();
    desk.run("walker abacus --catalog gym -o run --max-requests 20", 0);
    assert_eq!(facts(&desk)["yaml"], r#"swagger: "2.0""#);

    let run = read_run(&desk);
    assert_eq!(run.metadata.requests, Some(20));
    let coverage = run.coverage.unwrap_or_else(|| panic!("{:?}", run.metadata.problems));
    let [file] = &coverage.files[..] else { panic!("{coverage:?}") };
    assert_eq!(file.path, "sums/Sums.java");
    let lines = |reach| {
        let points = file.lines.iter().filter(|point| point.reach == reach);
        points.map(|point| point.line).collect::<Vec<_>>()
    };
    assert_eq!((lines(Reach::StartUp), lines(Reach::Gained)), (vec![5], vec![9, 12]));
    assert_eq!((file.lines.len(), file.branches.len()), (6, 2));

    desk.run("report run report", 0);
    let defects = desk.read("report/data/defects.csv");
    assert!(defects.lines().count() == 2 && defects.contains("ArithmeticException"), "{defects}");
}

#[test]
#[ignore = "needs Docker"]
fn an_api_without_jacoco_has_no_coverage_and_says_why() {
    let desk = desk_with_checkout();
    let file = "gym/apis/abacus/Dockerfile";
    desk.write(file, &desk.read(file).replace("output=tcpserver", "output=none"));
    desk.run("baseline abacus --catalog gym -o run --max-requests 5", 0);
    let run = read_run(&desk);
    assert_eq!((run.metadata.status(), run.coverage.is_none()), (Status::Budget, true));
    let problems = run.metadata.problems.join("\n");
    assert!(problems.contains("port 12345 gave no data"), "{problems}");
}
