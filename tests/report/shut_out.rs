//! Runs whose fuzzer was shut out of the target.

use serde_json::json;

use crate::{Desk, Run};

/// A run with a request each second, which gets these statuses in turn. 0 is no answer.
fn answered(iteration: usize, statuses: &[u16]) -> Run {
    let class =
        |status: &u16| char::from_digit(u32::from(status / 100), 10).filter(|it| *it != '0');
    let requests: Vec<_> =
        statuses.iter().map(|status| (0, class(status).unwrap_or('-'))).collect();
    let mut run = Run::new("a", "x", iteration).recording(&requests, 1000);
    run.traffic.as_mut().unwrap()["recorded"]["statuses"] = statuses.into();
    run.with("duration", statuses.len())
}

#[test]
fn a_run_that_is_always_refused_is_named() {
    let warnings = Desk::with_case("shut-out-denyall").report().stderr;
    let wanted = "poker-lab_denyall-1 is counted, but was shut out: \
        nearly all answers are 401 or 403 from the start.";
    assert!(warnings.contains(wanted), "{warnings}");
}

#[test]
fn a_target_that_hangs_is_named_with_the_moment() {
    let warnings = Desk::with_case("shut-out-hang").report().stderr;
    let wanted = "poker-lab_hang-1 is counted, but was shut out: \
        the target gives no answer from second 0.2 (request 4) on.";
    assert!(warnings.contains(wanted), "{warnings}");
}

#[test]
fn every_moment_is_in_the_data_however_many_runs_have_one() {
    let expired = [[200; 20], [401; 20]].concat();
    let runs = (1..=9).map(|iteration| answered(iteration, &expired));
    let desk = Desk::with(runs.chain([answered(0, &[200, 404, 404, 401].repeat(10))]));
    let warnings = desk.report().stderr;
    assert!(warnings.contains("from second 21.0 (request 21) on") && !warnings.contains("a-x-0"));
    assert!(warnings.contains("Also shut out: 1 more counted run;"), "{warnings}");
    let moments = desk.data("runs", "", "counted shut_out_at");
    assert_eq!([&moments[0], &moments[9]], ["true ", "true 21.0"]);
}

#[test]
fn a_run_that_was_processed_without_its_statuses_still_shows_a_hang() {
    let mut run = answered(1, &[[200; 5], [0; 5]].concat());
    run.traffic.as_mut().unwrap()["recorded"].as_object_mut().unwrap().remove("statuses");
    assert!(Desk::with([run]).report().stderr.contains("no answer from second 6.0"));
}

#[test]
fn a_failed_login_shuts_a_run_out_unless_a_later_one_works() {
    let failed = json!({"time": 8.5, "error": "status 401"});
    let desk = Desk::with([
        answered(1, &[200; 10]).with("logins", json!([failed])),
        answered(2, &[200; 10]).with("logins", json!([failed, {"time": 9.0, "error": null}])),
    ]);
    assert!(desk.report().stderr.contains("a-x-1 is counted, but was shut out: logging in again"));
    assert_eq!(desk.data("runs", "", "shut_out_at"), ["8.5", ""]);
}
