//! Code coverage in real containers, beside what each runtime's own tool says of the same requests.

use std::path::PathBuf;

use serde_json::json;
use wafp_formats::{Coverage, MetricValue, Point, ProcessedRun, Reach, Status, Tally};

use super::*;

fn catalog() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/coverage")
}

/// Makes the run `run`, and reads it.
fn measure(desk: &Desk, args: &str) -> ProcessedRun {
    let mut command = desk.command(&format!("{args} -o run"));
    finish(command.env("WAFP_CATALOG", catalog()).spawn().unwrap(), 0);
    read_run(desk)
}

fn read_run(desk: &Desk) -> ProcessedRun {
    let found = wafp_formats::find_runs(&desk.0.path().join("run"), &Default::default()).unwrap();
    wafp_ingest::read_run(&found.runs[0])
}

#[track_caller]
fn coverage_of(run: &ProcessedRun) -> &Coverage {
    run.coverage.as_ref().unwrap_or_else(|| panic!("{:?}", run.metadata.problems))
}

/// For each file, its totals and the lines of the points that have one of `reaches`.
fn reached(coverage: &Coverage, reaches: &[Reach]) -> Value {
    let lines = |points: &[Point]| -> Vec<u32> {
        points.iter().filter(|it| reaches.contains(&it.reach)).map(|it| it.line).collect()
    };
    let files = coverage.files.iter().map(|file| {
        let about = json!({
            "ran": lines(&file.lines),
            "lines": file.lines.len(),
            "taken": lines(&file.branches),
            "branches": file.branches.len(),
        });
        (file.path.clone(), about)
    });
    files.collect()
}

/// The same, from the runtime's own tool in the image of the run's target.
fn reference(desk: &Desk, fuzzer_arguments: &[&str]) -> Value {
    let metadata = desk.metadata("run");
    let image = metadata["images"]["target"]["web"].as_str().unwrap();
    let volume = format!("--volume={}:/data:ro", catalog().display());
    let run = ["run", "--rm", "--network=none", &volume, image, "sh", "/data/reference.sh"];
    let output = docker(&[&run, fuzzer_arguments].concat());
    serde_json::from_str(output.lines().next().unwrap()).expect(&output)
}

/// The service is killed halfway through the requests, and Docker starts it again.
fn assert_equal_to_own_tool(desk: &Desk, target: &str) -> Coverage {
    let run = measure(desk, &format!("listed:Deadly {target}"));
    assert_eq!(desk.metadata("run")["target_restarts"], 1);
    let coverage = coverage_of(&run);
    assert_eq!(reached(coverage, &[Reach::StartUp]), reference(desk, &["idle"]));
    assert_eq!(reached(coverage, &[Reach::StartUp, Reach::Gained]), reference(desk, &[]));

    // The fuzzer pauses for four seconds, and gains lines before and after that.
    let curve = &coverage.lines_over_time;
    let (first, last) = (curve[1], curve[curve.len() - 1]);
    assert!(first.0 + 2.0 < last.0 && first.1 < last.1, "{curve:?}");
    assert_eq!(last.1, coverage.lines().gained as f64);
    coverage.clone()
}

#[test]
#[ignore = "needs Docker"]
fn a_forking_python_server_gives_the_numbers_of_coverage_py() {
    let desk = Desk::new();
    assert!(assert_equal_to_own_tool(&desk, "python").branches().unwrap().gained > 10);
    assert!(desk.read("run/target/stdout.txt").contains("the service has its own sitecustomize"));
}

#[test]
#[ignore = "needs Docker"]
fn a_jvm_gives_the_numbers_of_jacoco() {
    let desk = Desk::new();
    assert!(assert_equal_to_own_tool(&desk, "jvm").branches().unwrap().gained > 10);
    assert!(desk.read("run/target/stdout.txt").contains("the option is kept"));
}

#[test]
#[ignore = "needs Docker"]
fn node_gives_the_lines_of_v8() {
    assert_eq!(assert_equal_to_own_tool(&Desk::new(), "node").branches(), None);
}

#[test]
#[ignore = "needs Docker"]
fn a_service_writes_its_own_lcov_and_both_sides_write_metrics() {
    let run = measure(&Desk::new(), "listed lcov");
    assert_eq!(coverage_of(&run).lines(), Tally { start_up: 1, gained: 2, total: 4 });
    assert_eq!(run.metrics["sent"].value, MetricValue::Number(33.0));
    let MetricValue::Curve(paths) = &run.metrics["paths"].value else { panic!("no curve") };
    assert_eq!((paths[0], paths[paths.len() - 1].1), ((0.0, 1.0), 3.0));
}

#[test]
#[ignore = "needs Docker"]
fn a_measurement_that_failed_is_unknown() {
    for (target, cause) in
        [("python:Mistaken", "code of store"), ("lcov:Silent", "wrote no .lcov or .info file")]
    {
        let run = measure(&Desk::new(), &format!("listed {target}"));
        assert_eq!(run.coverage, None);
        assert!(run.metadata.problems.concat().contains(cause), "{:?}", run.metadata.problems);
    }
    let run = measure(&Desk::new(), "listed python --no-coverage");
    assert_eq!((run.coverage, run.metadata.problems), (None, Vec::new()));
}

#[test]
#[ignore = "needs Docker"]
fn the_script_of_a_new_target_is_measured() {
    let desk = Desk::new();
    desk.run("new target shop --catalog mine", 0);
    let run = measure(&desk, "baseline shop --catalog mine --max-requests 50 --seed 1");
    let lines = coverage_of(&run).lines();
    assert!(lines.start_up > 10 && lines.gained > 0, "{lines:?}");
}

#[test]
#[ignore = "needs Docker"]
fn kinto_has_its_data_and_is_measured() {
    // This fuzzer reads and writes the prepared objects, and ends at any unexpected answer.
    let catalog = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/data");
    let desk = Desk::new();
    let mut command = desk.command("load kinto --max-requests 50 -o run");
    finish(command.env("WAFP_CATALOG", catalog).spawn().unwrap(), 0);
    let run = read_run(&desk);
    assert_eq!(run.metadata.status(), Status::Budget);
    let lines = coverage_of(&run).lines();
    assert!(lines.start_up > 2000 && lines.gained > 300, "{lines:?}");
}

#[test]
#[ignore = "needs Docker"]
fn the_other_built_in_targets_are_measured() {
    for target in ["pantry", "httpbin", "jupyter_server", "jupyterhub"] {
        let run = measure(&Desk::new(), &format!("baseline {target} --max-requests 120 --seed 1"));
        let lines = coverage_of(&run).lines();
        assert!(lines.start_up > 0 && lines.gained > 0, "{target}: {lines:?}");
    }
}
