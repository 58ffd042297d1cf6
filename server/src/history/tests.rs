use super::*;

fn commits() -> [Commit; 4] {
    ["a", "b", "c", "d"].map(|digit| digit.repeat(40).try_into().unwrap())
}

fn defect(line: &str, text: &str) -> Defect {
    Defect {
        id: line.into(),
        lasting_id: text.into(),
        service: "shop".into(),
        source: Source::Log,
        title: String::new(),
        location: line.into(),
        why: String::new(),
        stack: Vec::new(),
        requests: Vec::new(),
    }
}

#[test]
fn a_moved_line_keeps_its_history_and_the_line_in_its_place_gets_its_own() {
    let ([a, b, ..], mut history) = (commits(), History::default());
    history.add(&a, &[defect("5", "x / y")]);
    let later = [defect("5", "z[0]"), defect("9", "x / y")];
    assert_eq!(history.add(&b, &later), [1, 0]);
    assert_eq!(history.add(&b, &later), [1, 0]);
    let [moved, other] = &history.0[..] else { panic!("{history:?}") };
    assert_eq!((&*moved.id, &moved.first_commit, &moved.last_commit), ("5", &a, &b));
    assert_eq!(moved.sample.location, "9");
    assert_eq!((&*other.id, &other.first_commit), ("5-2", &b));
}

#[test]
fn equal_lines_of_one_function_stay_two_defects() {
    let ([a, b, ..], mut history) = (commits(), History::default());
    assert_eq!(history.add(&a, &[defect("5", "x / y")]), [0]);
    assert_eq!(history.add(&a, &[defect("8", "x / y")]), [1]);
    assert_eq!(history.add(&b, &[defect("6", "x / y"), defect("9", "x / y")]), [0, 1]);
}

#[test]
fn a_fix_holds_for_the_commits_that_were_replayed_and_can_be_undone() {
    let ([a, b, c, d], mut history) = (commits(), History::default());
    history.add(&a, &[defect("5", "x / y")]);
    let record = &mut history.0[0];
    record.replayed(&a, Verdict::Reproduces);
    assert_eq!(record.reproduces_at(&b), None);
    assert!(record.replayed(&b, Verdict::Gone));
    assert_eq!((record.reproduces_at(&b), record.reproduces_at(&c)), (Some(false), None));
    assert!(!record.replayed(&c, Verdict::Gone));
    assert_eq!((&record.last_commit, &record.fixed_in), (&a, &Some(b)));
    record.replayed(&d, Verdict::Reproduces);
    assert_eq!((record.reproduces_at(&d), &record.fixed_in), (Some(true), &None));
}

#[test]
fn cases_that_miss_a_defect_which_is_there_never_call_it_fixed() {
    let ([a, b, c, _], mut history) = (commits(), History::default());
    let defects = [defect("5", "never replayed"), defect("8", "half fixed")];
    history.add(&a, &defects);
    history.0[0].replayed(&a, Verdict::Gone);
    history.0[1].replayed(&a, Verdict::Reproduces);
    history.0[1].replayed(&b, Verdict::Gone);
    history.add(&b, &defects[1..]);
    assert_eq!(history.0[1].reproduces_at(&b), Some(true));
    for record in &mut history.0 {
        assert!(!record.replayed(&c, Verdict::Gone));
        assert_eq!((record.reproduces_at(&c), &record.fixed_in), (None, &None));
    }
}

fn confirmed(case: &str) -> wafp_regress::Defect {
    let cases = vec![Case::parse(case.as_bytes()).unwrap()];
    wafp_regress::Defect { cases, confirmed: Some(true), ..Default::default() }
}

#[test]
fn a_case_is_sought_once_a_commit_and_only_while_none_works() {
    let ([a, b, c, _], mut history) = (commits(), History::default());
    history.add(&a, &[defect("5", "x / y")]);
    assert!(history.0[0].needs_confirming(&a));
    history.0[0].take_confirmation(&a, confirmed("GET /old"));
    assert!(history.0[0].is_replayable && !history.0[0].needs_confirming(&a));

    history.0[0].replayed(&b, Verdict::Reproduces);
    history.add(&b, &[defect("5", "x / y")]);
    assert!(!history.0[0].needs_confirming(&b));

    history.0[0].replayed(&c, Verdict::Unknown("it got 401".into()));
    assert_eq!(history.0[0].doubt_at(&c), Some("it got 401"));
    history.add(&c, &[defect("5", "x / y")]);
    assert!(history.0[0].needs_confirming(&c));
    let failed =
        wafp_regress::Defect { why: Some("its budget ran out".into()), ..confirmed("GET /new") };
    history.0[0].take_confirmation(&c, failed);
    assert!(!history.0[0].is_replayable && !history.0[0].needs_confirming(&c));
    assert_eq!(history.0[0].cases[0].request.target, "/new");
}

#[test]
fn the_suite_expects_a_failure_only_until_the_fix() {
    let ([a, b, ..], mut history) = (commits(), History::default());
    history.add(&a, &[defect("5", "x / y")]);
    let record = &mut history.0[0];
    record
        .take_confirmation(&a, confirmed("expect = 500\nrequest = {method = 'GET', target = '/'}"));
    let passes_on_500 = |it: &Record| it.to_suite().cases[0].accepts(wafp_regress::Status(500));
    assert!(passes_on_500(record));
    record.replayed(&b, Verdict::Gone);
    assert!(!passes_on_500(record));
}
