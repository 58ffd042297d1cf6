//! What is written, and what is left alone.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use wafp_formats::Lock;

use crate::{Desk, Run, files, finding, hostile_runs};

#[test]
fn a_second_report_leaves_nothing_stale_and_keeps_the_users_files() {
    let desk = Desk::with([finding("a", "x", 1, 2), Run::new("b", "x", 1)]);
    desk.report();
    fs::write(desk.path("out/tables/mine.tex"), "mine").unwrap();
    desk.wafp("report in out -f b", 0);
    desk.wafp("report in fresh -f b", 0);
    fs::write(desk.path("fresh/tables/mine.tex"), "mine").unwrap();
    assert!(files(&desk.path("out")) == files(&desk.path("fresh")));
    assert!(!desk.path("out/figures/hit_rates.pdf").exists());
}

#[test]
fn a_report_that_stops_halfway_does_not_mix_with_the_earlier_one() {
    let desk = Desk::with([finding("a", "x", 1, 2), Run::new("b", "x", 1)]);
    desk.report();
    let earlier = files(&desk.path("out"));
    fs::remove_file(desk.path("out/index.html")).unwrap();
    fs::create_dir(desk.path("out/index.html")).unwrap();
    desk.wafp("report in out -f b", 2);
    let left = files(&desk.path("out"));
    assert!(left.iter().all(|(name, bytes)| earlier.get(name) == Some(bytes)));
}

#[test]
fn a_file_that_no_report_wrote_is_not_replaced() {
    let desk = Desk::with([finding("a", "x", 1, 1)]);
    fs::create_dir(desk.path("out")).unwrap();
    fs::write(desk.path("out/index.html"), "my site").unwrap();
    assert!(desk.wafp("report in out", 2).stderr.contains("index.html: no report wrote this file"));
    assert_eq!(files(&desk.path("out")).into_values().collect::<Vec<_>>(), [b"my site"]);
    desk.wafp("report in in/report", 2);
}

#[test]
fn the_list_of_files_cannot_reach_out_of_the_folder() {
    let desk = Desk::with([finding("a", "x", 1, 1)]);
    desk.report();
    fs::write(desk.path("thesis.tex"), "").unwrap();
    let list = desk.text(".wafp-report") + "../thesis.tex\ndata/../../thesis.tex\n";
    fs::write(desk.path("out/.wafp-report"), list).unwrap();
    desk.report();
    assert!(desk.path("thesis.tex").exists());
}

#[test]
fn one_run_with_no_defect_or_none_that_counts_gives_a_whole_report() {
    for run in [Run::new("a", "x", 1), Run::new("a", "x", 1).with("status", "truncated")] {
        let desk = Desk::with([run]);
        assert!(desk.report().stdout.contains("found 0 defects."));
        assert_eq!(
            desk.text("data/pairwise.csv"),
            "metric,target,fuzzer_a,fuzzer_b,a12,p,p_holm,enough_runs,runs_needed,is_ablation\n"
        );
        for (name, bytes) in files(&desk.path("out")) {
            assert!(!String::from_utf8_lossy(&bytes).contains("NaN"), "{}", name.display());
            assert!(name.extension() != Some("parquet".as_ref()) || bytes.ends_with(b"PAR1"));
        }
    }
}

#[test]
fn foreign_text_stays_text_and_credentials_stay_out() {
    let desk = Desk::with(hostile_runs());
    desk.wafp("report in out --bug-reports", 0);
    assert!(!files(&desk.path("out/defects")).is_empty());
    for (name, bytes) in files(&desk.path("out")) {
        let (text, shown) = (String::from_utf8_lossy(&bytes), name.display());
        assert!(!text.contains("hunter2"), "{shown}");
        match name.extension().unwrap_or_default().to_str().unwrap() {
            "html" | "svg" => assert!(!text.contains("<img"), "{shown}"),
            "md" => {
                use pulldown_cmark::Event::{Html, InlineHtml};
                let mut parts = pulldown_cmark::Parser::new(&text);
                assert!(!parts.any(|part| matches!(part, Html(_) | InlineHtml(_))), "{shown}");
            }
            "tex" => assert!(!text.contains("\\input"), "{shown}"),
            "csv" => {
                let rows = csv::ReaderBuilder::new()
                    .has_headers(false)
                    .from_reader(&bytes[..])
                    .into_records();
                assert!(
                    rows.map(Result::unwrap)
                        .all(|row| row.iter().all(|field| !field.starts_with('='))),
                    "{shown}"
                );
            }
            _ => {}
        }
    }
}

#[test]
fn a_report_waits_for_whoever_is_writing_to_its_folder() {
    let desk = Desk::with([finding("a", "x", 1, 1)]);
    fs::write(desk.path("table.csv"), "target,fuzzer,score\nx,a,1\n").unwrap();
    for (arguments, out) in
        [("report in one", "one"), ("compare table.csv two --metric score", "two")]
    {
        let lock = Lock::folder(&desk.path(out), || {}).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
        command.args(arguments.split(' ')).current_dir(desk.path(""));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(notes.next().unwrap().unwrap().contains("waiting for another wafp"));
        assert!(!desk.path(out).join("index.html").exists());
        drop(lock);
        assert!(child.wait().unwrap().success());
        assert!(desk.path(out).join("index.html").exists());
    }
}
