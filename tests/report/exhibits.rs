//! The tables that a paper needs beside those of the metrics, and `numbers.tex`.

use std::fs;

use serde_json::json;

use crate::{Desk, Run, finding};

fn finds(fuzzer: &str, iteration: usize, defects: &[usize]) -> Run {
    defects.iter().fold(Run::new(fuzzer, "x", iteration), |run, defect| run.finding(*defect, 1.0))
}

#[track_caller]
fn number(desk: &Desk, name: &str) -> Option<String> {
    let start = format!("\\wafpset{{{name}}}{{");
    let text = desk.text("numbers.tex");
    text.lines().find_map(|line| Some(line.strip_prefix(&start)?.strip_suffix('}')?.to_owned()))
}

#[test]
fn the_overlap_counts_each_defect_once_over_all_runs() {
    let desk = Desk::with([
        finds("a", 1, &[0, 1]),
        finds("a", 2, &[1, 2, 3]),
        finds("b", 1, &[0, 1, 4]),
        finds("c", 1, &[0]),
    ]);
    desk.report();
    let wanted = "Fuzzer,a,a missed,b,b missed,c,c missed\n\
        a,4,,2,2,1,3\nb,2,1,3,,1,2\nc,1,0,1,0,1,\n";
    assert_eq!(desk.text("tables/defects_overlap.csv"), wanted);
    assert!(desk.text("figures/defects_overlap.tex").contains("their numbers differ on x"));
    let names = [
        "study/defects",
        "study/defects_by_all",
        "fuzzer/a/defects_alone",
        "overlap/b/a/only_first",
    ];
    assert_eq!(names.map(|name| number(&desk, name).unwrap()), ["5", "1", "2", "1"]);
}

#[test]
fn numbers_are_those_of_the_tables_and_unknown_ones_have_no_name() {
    let runs = |fuzzer, fewest: usize| (1..=4).map(move |it| finding(fuzzer, "x", it, fewest + it));
    let desk = Desk::with(runs("a b", 4).chain(runs("c", 0)).chain([finding("d", "y", 1, 1)]));
    desk.report();
    for (name, wanted) in [
        ("fuzzer/a-b", "a b"),
        ("defects/x/a-b/mean", "6.5"),
        ("defects/x/a-b/sd", "1.3"),
        ("defects/x/c/a-b/a12", "0.00"),
        ("defects/x/c/a-b/difference", "\\ensuremath{-}4.0"),
        ("defects/x/a-b/c/percent_more", "160"),
        ("defects/x/a-b/c/p_holm", "\\ensuremath{p = 0.029}"),
        ("defects/a-b/c/wins", "1"),
        ("defects/c/a-b/wins", "0"),
    ] {
        assert_eq!(number(&desk, name).as_deref(), Some(wanted), "{name}");
    }
    for name in ["defects/y/c/mean", "defects/y/d/sd", "lines/x/c/mean", "study/repetitions"] {
        assert_eq!(number(&desk, name), None, "{name}");
    }
}

#[test]
fn a_defect_is_cited_by_a_name_that_outlasts_the_others() {
    let desk = Desk::with([finds("a", 1, &[1, 2])]);
    desk.report();
    let name = format!("defect/{}", desk.data("defects", "", "defect")[1]);
    let cited = || [name.clone(), format!("{name}/location")].map(|it| number(&desk, &it).unwrap());
    assert_eq!(cited(), ["D2", "service/views.py:120 in handle\\_2"]);
    finds("a", 2, &[0]).write(&desk.path("in"));
    desk.report();
    assert_eq!(cited(), ["D3", "service/views.py:120 in handle\\_2"]);
}

#[test]
fn tables_show_the_spread_that_is_asked_for() {
    let desk = Desk::with([1, 2, 4, 9].map(|defects| finding("a", "x", defects, defects)));
    for (options, wanted) in [
        ("--spread sd", "x,4.0,3.6,"),
        ("--spread interval", "x,4.0,−1.7 to 9.7,"),
        ("--spread quartiles --rank-by median", "x,3.0,1.8–5.2,"),
    ] {
        desk.wafp(&format!("report in out {options}"), 0);
        let table = desk.text("tables/defects.csv");
        assert!(table.contains(wanted), "{table}");
    }
    let said = desk.wafp("report in out --spread sd --rank-by median", 0).stdout;
    assert!(said.starts_with("Unique defects: median (SD)"), "{said}");
}

#[test]
fn traffic_has_its_totals_its_statuses_and_the_operations_that_nobody_reached() {
    let mut first = Run::new("a", "x", 1).recording(&[(0, '2'), (1, '4'), (1, '4'), (2, '-')], 100);
    first.traffic.as_mut().unwrap()["operations"][1]["answers"]["4xx"] = 2.into();
    let second = Run::new("a", "x", 2).recording(&[(0, '2')], 100);
    let desk = Desk::with([first, second, Run::new("b", "x", 1).recording(&[(2, '2')], 100)]);
    desk.report();
    assert!(desk.text("tables/operations_2xx.csv").contains(",Total\nx,1.0,1.5,1.0,1.5,40\n"));
    assert!(desk.text("tables/statuses.csv").contains("\nx,a,62.5,0,25.0,0,0,12.5\n"));
    let unreached = desk.text("tables/unreached_operations.csv");
    assert!(
        unreached.contains("\nx,POST /things1/{id},2,0,2,0\n") && !unreached.contains("/things2/")
    );
    assert_eq!(number(&desk, "target/x/unreached").unwrap(), "38");
    for metric in ["accepted", "requests", "operations_2xx_auc", "defects_equal_requests"] {
        assert!(desk.text(&format!("tables/{metric}_against_baseline.csv")).contains("Â₁₂"));
    }
}

#[test]
fn undecided_pairs_say_how_many_runs_would_settle_them() {
    let runs = |fuzzer, counts: [usize; 4]| {
        counts.into_iter().zip(1..).map(move |(n, it)| finding(fuzzer, "x", it, n))
    };
    let desk = Desk::with(runs("a", [2, 4, 6, 8]).chain(runs("b", [1, 3, 5, 7])));
    assert!(desk.report().stdout.contains("about 84 runs of each fuzzer"));
    // (1.960 + 0.842)² / (6 × 0.125²) is 83.7.
    assert!(desk.text("tables/runs_needed.csv").ends_with("\nUnique defects,x,a,b,0.62,4,84\n"));
    assert_eq!(desk.data("pairwise", "requests", "a12 runs_needed"), ["0.5 "]);
}

#[test]
fn runs_that_used_up_their_time_tie() {
    let lasting = |fuzzer, seconds: f64| {
        Run::new(fuzzer, "x", 1).with("budget", json!({"seconds": 60})).with("duration", seconds)
    };
    let desk = Desk::with([
        lasting("a", 60.004),
        lasting("b", 60.3),
        lasting("c", 59.9),
        lasting("d", 50.0),
    ]);
    desk.report();
    let ranks = desk.data("summary", "duration", "mean rank");
    assert_eq!(ranks, ["60.0 3.0", "60.0 3.0", "60.0 3.0", "50.0 1.0"]);
    assert_eq!(desk.data("runs", "", "duration")[0], "60.004");
}

#[test]
fn a_fuzzer_that_gives_up_early_does_not_set_the_equal_requests() {
    let making = |fuzzer, requests: usize| {
        Run::new(fuzzer, "x", 1)
            .recording(&Vec::from_iter((0..requests).map(|it| (it / 10, '2'))), 10)
    };
    let equal = |first: Run| {
        let desk = Desk::with([first, making("b", 200), making("c", 300)]);
        desk.report();
        let is_named = desk.text("tables/defects_equal_requests.md").contains("early: a on x.");
        (desk.data("runs", "", "operations_2xx_equal_requests").join(" "), is_named)
    };
    assert_eq!(equal(making("a", 4)), ("1 20 20".into(), true));
    // A slow fuzzer that was stopped had no chance to make more.
    assert_eq!(equal(making("a", 4).with("status", "budget")), ("1 1 1".into(), false));
    // Where a budget stopped one, those that ended by themselves could have made as many.
    assert_eq!(equal(making("a", 250).with("status", "budget")), ("25 20 25".into(), false));
}

#[test]
fn the_setup_states_the_conditions_and_warns_where_they_differed() {
    let run = |fuzzer, iteration: usize, cpu: &str| {
        Run::new(fuzzer, "x", iteration)
            .with("seed", iteration)
            .with("versions", json!({"fuzzer": "1.2"}))
            .with("budget", json!({"seconds": 60, "requests": 5000}))
            .with("limits", json!({"cpus": 1.5, "memory": 1 << 30}))
            .with("target_info", json!({"version": "7", "excluded": ["DELETE /all"]}))
            .with(
                "hardware",
                json!({"cpu": cpu, "cores": 8, "memory": 17_000_000_000_u64 + iteration as u64}),
            )
    };
    let desk = Desk::with([run("a", 1, "P"), run("a", 2, "P"), run("b", 1, "P"), run("b", 2, "P")]);
    assert!(!desk.report().stderr.contains("differ"));
    let wanted = "Part,Item,Value,Runs\nFuzzers,a,version 1.2,2\nFuzzers,b,version 1.2,2\n\
        Targets,x,version 7,4\n\
        Excluded,x,DELETE /all,4\nRuns,Repetitions,2 per fuzzer and target,4\nRuns,Seeds,1–2,4\n\
        Runs,Budget,\"60 s or 5,000 requests\",4\nRuns,Limits,\"1.5 CPU, 1,024 MiB per container\",4\n\
        Hardware,Processor,P,4\nHardware,Machine,\"8 cores, 16 GiB\",4\n";
    assert_eq!(desk.text("tables/setup.csv"), wanted);

    run("b", 9, "Q").with("target_info", json!({"excluded": []})).write(&desk.path("in"));
    let warning =
        "The runs differ in the operations excluded from x, repetitions, seeds and processor;";
    assert!(desk.report().stderr.contains(warning));
    assert!(desk.text("tables/setup.csv").contains("Processor†,P,4\nHardware,Processor†,Q,1\n"));
}

#[test]
fn the_page_opens_with_what_a_paper_needs() {
    let desk = crate::study_file::desk();
    desk.report();
    let page = fs::read_to_string(desk.path("out/index.html")).unwrap();
    let (opening, rest) = page.split_once("<details class=\"rest\">").unwrap();
    for name in
        ["tables/defects.", "figures/defects_overlap.", "tables/ablations_ours.", "tables/setup."]
    {
        assert!(opening.contains(name) && !rest.contains(name), "{name}");
    }
    assert!(
        opening.matches("class=\"exhibit\"").count() <= 6 && rest.contains("tables/hit_rates.")
    );
}
