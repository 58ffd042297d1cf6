//! `wafp compare`.

use std::fs;

use crate::{Desk, Run, case, files, finding};

const TABLE: &str = "target,fuzzer,cost\n\
    x,a,1.5\nx,a,2.5\nx,a,3.5\nx,a,4.5\nx,b,5\nx,b,6\nx,b,7\nx,b,8\ny,a,0.1\ny,a,0.2\ny,b,0.15\n";

#[test]
fn a_spreadsheets_table_gives_the_same_result() {
    let desk = Desk::with([]);
    let saved =
        TABLE.replace(',', ";").replace('.', ",").replace('\n', "\r\n").replace("cost", "Cost");
    fs::write(desk.path("plain.csv"), TABLE).unwrap();
    fs::write(desk.path("saved.csv"), format!("\u{feff}{saved};;\r\n")).unwrap();
    desk.wafp("compare plain.csv out --metric cost", 0);
    desk.wafp("compare saved.csv again --metric cost", 0);
    assert!(files(&desk.path("out")) == files(&desk.path("again")));
    assert_eq!(
        desk.data("pairwise", "cost", "target a12 p"),
        ["x 0.0 0.02857142857142857", "y 0.5 1.0"]
    );
    assert_eq!(desk.data("ranking", "cost", "fuzzer mean_rank"), ["b 1.25", "a 1.75"]);

    let printed = desk.wafp("compare plain.csv out --metric cost --lower-is-better", 0);
    assert_eq!(desk.data("ranking", "cost", "fuzzer mean_rank"), ["a 1.25", "b 1.75"]);
    assert!(printed.stdout.contains("a is significantly ahead in 1 and behind in 0"));
}

#[test]
fn a_bad_number_is_named_with_its_file_and_line() {
    let desk = Desk::with([]);
    fs::write(desk.path("runs.csv"), TABLE.replace("3.5", "3.5.1")).unwrap();
    let error = desk.wafp("compare runs.csv out --metric cost", 2).stderr;
    assert_eq!(error, "error: runs.csv: line 4: \"3.5.1\" in column \"cost\" is not a number\n");
    assert!(!desk.path("out").exists());
}

#[test]
fn a_reports_own_runs_give_the_reports_numbers() {
    let crashed = Run::new("b", "x", 1).with("status", "crashed").with("tested", false);
    let desk = Desk::with([
        finding("a", "x", 1, 0),
        finding("a", "x", 2, 5).with("status", "truncated"),
        crashed,
    ]);
    desk.report();
    let numbers = || {
        [
            desk.data("summary", "defects", "fuzzer n mean"),
            desk.data("ranking", "defects", "mean_rank"),
        ]
    };
    let reported = numbers();
    fs::rename(desk.path("out"), desk.path("report")).unwrap();
    for table in ["runs.csv", "runs.parquet"] {
        desk.wafp(&format!("compare report/data/{table} out --metric defects"), 0);
        assert_eq!(numbers(), reported);
    }
}

/// A desk with this table as `table`.
fn with_table(bytes: impl AsRef<[u8]>) -> Desk {
    let desk = Desk::with([]);
    fs::write(desk.path("table"), bytes).unwrap();
    desk
}

#[test]
fn a_comparison_replaces_neither_a_report_nor_its_own_table() {
    let desk = with_table(TABLE);
    finding("a", "x", 1, 1).write(&desk.path("in"));
    desk.report();
    let report = files(&desk.path("out"));
    assert!(desk.wafp("compare table out --metric cost", 2).stderr.contains("out: holds a report"));
    assert!(files(&desk.path("out")) == report);

    desk.wafp("compare table other --metric cost", 0);
    desk.wafp("compare other/data/summary.csv other --metric mean", 2);
}

#[test]
fn fuzzbenchs_names_and_gzip_need_no_option() {
    let desk = with_table(fs::read(case("foreign-table.csv.gz")).unwrap());
    desk.wafp("compare table out --metric edges", 0);
    let wanted = ["kiln alpha 4 106.0", "kiln beta 4 109.0"];
    assert_eq!(desk.data("summary", "edges", "target fuzzer n mean"), wanted);
}

/// pandas wrote the Parquet file, with a category, small number types, a time stamp and a struct.
#[test]
fn a_row_per_time_is_a_curve_and_each_run_counts_once() {
    let results = ["row-per-time.csv", "row-per-time.parquet"].map(|name| {
        let desk = with_table(fs::read(case(name)).unwrap());
        desk.wafp("compare table out --metric edges", 0);
        assert_eq!(desk.data("summary", "edges", "n mean"), ["4 108.0", "4 111.0"]);
        assert_eq!(desk.data("summary", "edges_auc", "n"), ["4", "4"]);
        assert_eq!(desk.data("pairwise", "edges", "p"), ["0.6857142857142857"]);
        assert!(desk.path("out/figures/edges_over_time.pdf").exists());
        files(&desk.path("out"))
    });
    assert!(results[0] == results[1]);
}

#[test]
fn a_header_may_have_a_space_for_the_underscore() {
    let desk = with_table("Target,Fuzzer,Trial Id,Time,Edges\nx,a,1,5,1\nx,a,1,9,2\n");
    desk.wafp("compare table out --metric edges", 0);
    assert_eq!(desk.data("summary", "edges", "n mean"), ["1 2.0"]);
}

#[test]
fn a_damaged_parquet_or_gzip_file_is_named() {
    for name in ["row-per-time.parquet", "foreign-table.csv.gz"] {
        let bytes = fs::read(case(name)).unwrap();
        let desk = with_table(&bytes[..bytes.len() - 20]);
        let error = desk.wafp("compare table out --metric edges", 2).stderr;
        assert!(error.starts_with("error: table: cannot be "), "{error}");
    }
}

#[test]
fn an_unclear_repetition_is_refused_by_name() {
    for (table, message) in [
        (
            "run,edges\nx,a,7,1\nx,a,7,2",
            "line 3: run \"7\" of a on x is also on line 2, and no column",
        ),
        (
            "trial_id,time,edges\nx,a,7,5,1\nx,a,7,5,2",
            "trial_id \"7\" of a on x is also on line 2, with the same time",
        ),
        ("rep,time,edges\nx,a,7,5,1\nx,a,7,9,2", "line 3: \"9\" in column \"time\" differs"),
        ("run,time,edges\nx,a,7,1700000000,1\nx,a,7,1700000900,2", "not a number of seconds"),
    ] {
        let desk = with_table(format!("target,fuzzer,{table}"));
        let error = desk.wafp("compare table out --metric edges", 2).stderr;
        assert!(error.contains(message), "{error}");
        desk.wafp("compare table out --metric edges --row-per-run", 0);
        assert_eq!(desk.data("summary", "edges", "n"), ["2"]);
    }
}

#[test]
fn fuzzbenchs_repeated_rows_count_once_and_its_lost_trials_not_at_all() {
    let table = "benchmark,fuzzer,time_started,trial_id,time,edges_covered,crash_key\n\
        x,a,,1,900,30,\"Abrt:parse\nmain\n\"\nx,a,,1,900,30,Segv\nx,a,,1,0,10,\n\
        x,a,,2,0,10,\nx,a,,2,900,50,\n\
        x,a,,3,0,10,\n";
    let desk = with_table(table);
    let printed = desk.wafp("compare table out --metric edges_covered", 0);
    assert_eq!(desk.data("summary", "edges_covered", "n mean"), ["2 40.0"]);
    assert!(printed.stderr.contains("1 run left out for ending before most others"));

    // Elsewhere a run may end early because its fuzzer was done.
    let desk = with_table(table.replace("time_started", "note"));
    let printed = desk.wafp("compare table out --metric edges_covered", 0);
    assert_eq!(desk.data("summary", "edges_covered", "n mean"), ["3 30.0"]);
    assert!(printed.stderr.contains("1 run compared by the last value"));
}

#[test]
fn other_harnesses_tables_give_several_metrics_at_once() {
    let web_fuzzing = "SUT,TOOL,CALLS,COVERED2xx\nx,a,10,1\nx,a,10,1\nx,b,20,2\n";
    let rest_gym =
        "api,tool,run,calls,401,covered2xx\nx,a,r1,10,-,1\nx,a,r2,10,-,1\nx,b,r1,20,-,2\n";
    for table in [web_fuzzing, rest_gym] {
        let desk = with_table(table);
        desk.wafp(
            "compare table out --metric COVERED2xx --metric CALLS --lower-is-better=calls",
            0,
        );
        assert_eq!(desk.data("summary", "COVERED2xx", "fuzzer n rank"), ["a 2 2.0", "b 1 1.0"]);
        assert_eq!(desk.data("summary", "CALLS", "fuzzer n rank"), ["a 2 1.0", "b 1 2.0"]);
        assert!(desk.text("tables/mean_ranks.csv").contains("CALLS†,1.00,2.00"));
        desk.wafp("compare table out --metric CALLS --lower-is-better=cals", 2);
    }
}

#[test]
fn options_name_any_other_columns() {
    let desk = with_table(
        "service,program,batch,seed,elapsed,bugs\nx,a,1,1,5,1\nx,a,1,1,10,3\nx,a,2,1,10,5\n",
    );
    let names = "--target-column service --fuzzer-column program --time-column elapsed";
    desk.wafp(&format!("compare table out --metric bugs {names} --run-column seed"), 2);
    desk.wafp(
        &format!("compare table out --metric bugs {names} --run-column batch --run-column seed"),
        0,
    );
    assert_eq!(desk.data("summary", "bugs", "n mean"), ["2 4.0"]);
    assert_eq!(desk.data("summary", "bugs_auc", "max"), ["0.5"]);
}

#[test]
fn both_commands_can_rank_by_medians() {
    let counts = [("a", [0, 0, 9]), ("b", [1, 1, 1])];
    let runs = counts.iter().flat_map(|(fuzzer, counts)| {
        counts.iter().enumerate().map(|(run, defects)| finding(fuzzer, "x", run, *defects))
    });
    let desk = Desk::with(runs);
    desk.wafp("report in report", 0);
    for command in ["compare report/data/runs.csv out --metric defects", "report in out"] {
        desk.wafp(command, 0);
        assert_eq!(desk.data("ranking", "defects", "fuzzer ranked_by"), ["a mean", "b mean"]);
        desk.wafp(&format!("{command} --rank-by median"), 0);
        assert_eq!(desk.data("ranking", "defects", "fuzzer ranked_by"), ["b median", "a median"]);
        let table = desk.text("tables/defects.md");
        assert!(table.contains("Median of 3 runs") && table.contains("**1.0"), "{table}");
    }
}
