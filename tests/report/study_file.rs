//! The study's file: order, printed names, groups and ablations.

use std::fs;

use crate::{Desk, Run, coverage, files, finding};

pub const STUDY: &str = r#"
fuzzers = ["ours", "ours:Bare", "rival"]
targets = ["z", "y", "x"]
iterations = 4

[names]
ours = "Our tool"
z = "Zed"

[groups]
Small = ["x", "z"]

[ablations]
ours = ["ours:Bare"]
"#;

/// Four runs per fuzzer are just enough for one test, and too few for three.
fn runs_of(fuzzer: &'static str, fewest: usize) -> impl Iterator<Item = Run> {
    let on = move |target| (1..=4).map(move |it| finding(fuzzer, target, it, fewest + it));
    ["x", "y", "z"].into_iter().flat_map(on)
}

fn rivals() -> impl Iterator<Item = Run> {
    runs_of("ours", 8).chain(runs_of("rival", 4))
}

/// It finds a defect that nobody else does, and one that otherwise only its parent finds.
fn ablation() -> impl Iterator<Item = Run> {
    runs_of("ours:Bare", 0).map(|run| run.finding(11, 9.0).finding(30, 9.5))
}

pub fn desk() -> Desk {
    let desk = Desk::with(rivals().chain(ablation()));
    fs::write(desk.path("in/study.toml"), STUDY).unwrap();
    desk
}

#[test]
fn the_file_beside_the_runs_gives_order_names_and_groups() {
    let desk = desk();
    let printed = desk.report();
    let table = desk.text("tables/defects.csv");
    let wanted = "Group,Target,Our tool,Our tool rank,rival,rival rank,Total,Lead,Ratio\n\
        Small,Zed,10.5,1,6.5,2,12,4.0,1.62\nSmall,x,10.5,1,6.5,2,12,4.0,1.62\nOther,y,";
    assert!(table.starts_with(wanted) && table.contains("\n,Mean rank,1.00,,2.00,"), "{table}");
    assert!(printed.stdout.contains("\nFriedman: "), "{}", printed.stdout);
    assert_eq!(
        desk.data("summary", "defects", "target fuzzer")[..3],
        ["z ours", "z rival", "z ours:Bare"]
    );

    // As an editor on Windows saves it.
    fs::write(desk.path("other.toml"), "\u{feff}fuzzers = ['rival']\r\n").unwrap();
    desk.wafp("report in out --study other.toml", 0);
    assert!(desk.text("tables/defects.csv").starts_with("Target,rival,rival rank,ours,"));
}

#[test]
fn a_pack_opened_elsewhere_gives_the_same_paper() {
    let (desk, elsewhere) = (desk(), Desk::with([]));
    desk.report();
    desk.wafp("pack in pack.zip", 0);
    fs::copy(desk.path("pack.zip"), elsewhere.path("pack.zip")).unwrap();
    elsewhere.wafp("report pack.zip out", 0);
    assert!(files(&desk.path("out/tables")) == files(&elsewhere.path("out/tables")));
    assert!(desk.text("numbers.tex") == elsewhere.text("numbers.tex"));
}

#[test]
fn an_ablation_changes_nothing_among_the_rivals() {
    let (with, without) = (desk(), Desk::with(rivals()));
    fs::write(without.path("in/study.toml"), STUDY).unwrap();
    let printed = [&with, &without].map(Desk::report);
    for said in printed.map(|printed| printed.stdout) {
        assert!(said.contains("Found by one fuzzer alone: 12 by Our tool."), "{said}");
        assert!(said.contains("Our tool is significantly ahead in 3 and behind in 0"), "{said}");
    }
    for name in ["defects", "defects_against_baseline", "defects_overlap", "mean_ranks", "league"] {
        let name = format!("tables/{name}.tex");
        assert_eq!(with.text(&name), without.text(&name));
    }
    for name in ["defects_over_time", "defects_spread", "defects_ranks", "defects_overlap"] {
        let name = format!("figures/{name}.svg");
        assert!(with.text(&name) == without.text(&name), "{name}");
    }
    let tests = |desk: &Desk| {
        let tests = desk.data("hits", "", "fuzzer defect target fisher_p_holm").into_iter();
        tests.filter(|row| row.starts_with("rival")).collect::<Vec<_>>()
    };
    assert!(tests(&without).iter().all(|row| tests(&with).contains(row)));

    let table = with.text("tables/ablations_ours.csv");
    assert!(table.contains("\nUnique defects,Zed,10.5,4.5,0.00,0.029\n"), "{table}");
    let pairs = with.data("pairwise", "defects", "fuzzer_a fuzzer_b is_ablation");
    assert_eq!(pairs[..2], ["ours rival false", "ours ours:Bare true"]);

    // As a rival, it takes the parent's win away.
    fs::write(with.path("empty.toml"), "").unwrap();
    let said = with.wafp("report in out --study empty.toml", 0).stdout;
    assert!(said.contains("ours is never significantly ahead or behind"), "{said}");
}

#[test]
fn an_ablation_has_no_say_in_the_lines_that_one_fuzzer_alone_reaches() {
    let runs = [("a", "gg-"), ("b", "g--"), ("a:Less", "ggg")];
    let covering =
        |(name, lines)| coverage::covering(Run::new(name, "x", 1), &[("f.py", lines, "")]);
    let desk = Desk::with(runs.map(covering));
    fs::write(desk.path("in/study.toml"), "ablations.a = ['a:Less']").unwrap();
    desk.report();
    assert_eq!(desk.data("lines_alone", "", "fuzzer line"), ["a 2"]);
}

#[test]
fn an_ablation_without_its_parent_is_a_rival_and_never_the_baseline() {
    let desk = desk();
    let printed = desk.wafp("report in out -f ours:Bare -f rival", 0);
    assert!(printed.stderr.contains("ours:Bare is ranked as a rival"), "{}", printed.stderr);
    assert!(desk.wafp("report in out --baseline ours:Bare", 2).stderr.contains("is an ablation"));
}

#[test]
fn a_mistake_in_the_file_is_named_and_the_earlier_report_stays() {
    let desk = desk();
    desk.report();
    let before = files(&desk.path("out"));
    for (text, wanted) in [
        ("[ablation]\nours = []", "study.toml: `ablation` is no key"),
        ("ablations.ours = ['ours:bare']", "`ours:bare` in [ablations] is none"),
        ("ablations.ours = 'ours:Bare'", "line 1"),
        ("names.rival = 'ours'", "would both be printed as ours"),
        ("format = 2", "must be 1"),
    ] {
        fs::write(desk.path("in/study.toml"), text).unwrap();
        let error = desk.wafp("report in out", 2).stderr;
        assert!(error.contains(wanted), "{error}");
    }
    assert!(files(&desk.path("out")) == before);
}
