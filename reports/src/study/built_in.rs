//! The built-in metrics. A new one is one more definition in [`definitions`]; its column, tables,
//! tests and figures follow from that.

use wafp_formats::{Moment, Tally};

use super::StudyRun;
use super::measure::{Definition, Measured};
use crate::metric::{Better, Metric, Shown, Topic, Unit};

/// The columns of the metrics whose tables the report adds to.
pub const DEFECTS: &str = "defects";
pub const BARE_5XX: &str = "bare_5xx";
pub const DURATION: &str = "duration";
pub const LINES: &str = "lines";
pub const BRANCHES: &str = "branches";
/// The other ways to count defects, each with its words in a sentence.
pub const WAYS_OF_COUNTING: [(&str, &str); 4] = [
    (MERGED, "with all suggested merges"),
    (SPLIT, "with all suggested splits"),
    (BY_GROUP, "by Sentry's groups"),
    (BY_OPERATION, "by failing operations"),
];
const MERGED: &str = "defects_merged";
const SPLIT: &str = "defects_split";
const BY_GROUP: &str = "defects_by_group";
const BY_OPERATION: &str = "defects_by_operation";
/// How the columns of the metrics at equal requests end.
pub const AT_EQUAL_REQUESTS: &str = "_equal_requests";

/// Those of the metrics that count operations.
pub const OPERATIONS: [&str; 2] = ["operations_2xx", "operations_5xx"];

const EQUAL: &str = "Only a run's first requests count, up to the lowest median of the fuzzers \
    that did not give up early.";
const GAINED: &str = "These are of the service's own code, and ran for the first time after the \
    fuzzer started.";
const SHARE: &str = "The share is of all the service's own code, with what start-up covered.";

/// In the order of `data/runs`, and of the report within each topic.
pub fn definitions() -> Vec<Definition> {
    vec![
        Metric {
            column: DEFECTS.into(),
            title: "Unique defects".into(),
            definition: "A defect is a place in the service at which requests fail.",
            has_curve: true,
            needs_whole_cells: true,
            topic: Topic::Defects,
            shown: Shown::Foremost,
            ..Metric::USUAL
        }
        .read_by(|run| {
            run.shows_defects().then(|| Measured::tally(run.defects().map(|find| find.first)))
        }),
        Metric {
            column: BARE_5XX.into(),
            title: "Bare 5xx answers".into(),
            definition: "These are 5xx answers with no error behind them, once per operation and \
                status; they may be meant.",
            topic: Topic::Defects,
            ..Metric::USUAL
        }
        .read_by(|run| run.shows_answers().then_some(run.findings.bare_5xx)),
        Metric {
            column: DURATION.into(),
            title: "Run time in seconds".into(),
            definition: "A run that used up its time budget counts as exactly that long.",
            better: Better::Lower,
            unit: Unit::Seconds,
            topic: Topic::Runs,
            ..Metric::USUAL
        }
        .read_by(StudyRun::time_used),
        Metric {
            column: "requests".into(),
            title: "Requests".into(),
            topic: Topic::Runs,
            ..Metric::USUAL
        }
        .read_by(|run| run.requests),
        Metric {
            column: "failures".into(),
            title: "Failing cases".into(),
            topic: Topic::Reports,
            ..Metric::USUAL
        }
        .read_by(|run| run.failures),
        Metric {
            column: "reports".into(),
            title: "Reports".into(),
            definition: "A report is a failure that the tool asks a person to read.",
            topic: Topic::Reports,
            ..Metric::USUAL
        }
        .read_by(|run| run.reports),
        Metric {
            column: BY_GROUP.into(),
            title: "Defects by Sentry's groups".into(),
            topic: Topic::EachDefect,
            ..Metric::USUAL
        }
        .read_by(|run| run.findings.counts.groups.filter(|_| run.shows_defects())),
        Metric {
            column: BY_OPERATION.into(),
            title: "Defects by failing operation".into(),
            topic: Topic::EachDefect,
            ..Metric::USUAL
        }
        .read_by(|run| run.shows_defects().then_some(run.findings.counts.operations)),
        Metric {
            column: MERGED.into(),
            title: "Defects with all suggested merges".into(),
            topic: Topic::EachDefect,
            ..Metric::USUAL
        }
        .read_by(|run| run.shows_defects().then_some(run.findings.counts.merged)),
        Metric {
            column: SPLIT.into(),
            title: "Defects with all suggested splits".into(),
            topic: Topic::EachDefect,
            ..Metric::USUAL
        }
        .read_by(|run| run.shows_defects().then_some(run.findings.counts.split)),
        Metric {
            column: "accepted".into(),
            title: "Requests accepted, in percent".into(),
            definition: "This is the share of the recorded requests that got a 2xx.",
            unit: Unit::Share,
            topic: Topic::Traffic,
            shown: Shown::Open,
            ..Metric::USUAL
        }
        .read_by(|run| run.traffic.as_ref().and_then(|it| share(it.answers.accepted, it.requests))),
        Metric {
            column: "operations_2xx".into(),
            title: "Operations that gave a 2xx".into(),
            has_curve: true,
            topic: Topic::Traffic,
            shown: Shown::InFull,
            ..Metric::USUAL
        }
        .read_by(|run| run.reached_2xx().map(over_time)),
        Metric {
            column: "operations_5xx".into(),
            title: "Operations that gave a 5xx".into(),
            has_curve: true,
            topic: Topic::Traffic,
            ..Metric::USUAL
        }
        .read_by(|run| run.reached_5xx().map(over_time)),
        Metric {
            column: format!("defects{AT_EQUAL_REQUESTS}"),
            title: "Unique defects at equal requests".into(),
            definition: EQUAL,
            needs_whole_cells: true,
            topic: Topic::Traffic,
            shown: Shown::Open,
            ..Metric::USUAL
        }
        .read_by(defects_at_equal_requests),
        Metric {
            column: format!("operations_2xx{AT_EQUAL_REQUESTS}"),
            title: "Operations with a 2xx at equal requests".into(),
            definition: EQUAL,
            topic: Topic::Traffic,
            ..Metric::USUAL
        }
        .read_by(|run| Some(within(run.reached_2xx()?, run.equal_requests?))),
        Metric {
            column: format!("operations_5xx{AT_EQUAL_REQUESTS}"),
            title: "Operations with a 5xx at equal requests".into(),
            definition: EQUAL,
            topic: Topic::Traffic,
            ..Metric::USUAL
        }
        .read_by(|run| Some(within(run.reached_5xx()?, run.equal_requests?))),
        Metric {
            column: LINES.into(),
            title: "Lines gained".into(),
            definition: GAINED,
            has_curve: true,
            topic: Topic::Coverage,
            shown: Shown::InFull,
            ..Metric::USUAL
        }
        .read_by(|run| {
            let coverage = run.coverage.as_ref()?;
            Some(Measured::with_curve(coverage.lines.gained as f64, &coverage.lines_over_time))
        }),
        Metric {
            column: "lines_share".into(),
            title: "Lines gained, in percent".into(),
            definition: SHARE,
            unit: Unit::Share,
            topic: Topic::Coverage,
            shown: Shown::Open,
            ..Metric::USUAL
        }
        .read_by(|run| gained_share(run.lines()?)),
        Metric {
            column: BRANCHES.into(),
            title: "Branches gained".into(),
            definition: GAINED,
            has_curve: true,
            topic: Topic::Coverage,
            shown: Shown::InFull,
            ..Metric::USUAL
        }
        .read_by(|run| {
            let curve = run.coverage.as_ref()?.branches_over_time.as_ref()?;
            Some(Measured::with_curve(run.branches()?.gained as f64, curve))
        }),
        Metric {
            column: "branches_share".into(),
            title: "Branches gained, in percent".into(),
            definition: SHARE,
            unit: Unit::Share,
            topic: Topic::Coverage,
            ..Metric::USUAL
        }
        .read_by(|run| gained_share(run.branches()?)),
    ]
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn gained_share(tally: Tally) -> Option<f64> {
    share(tally.gained, tally.total)
}

fn over_time(firsts: &[Moment]) -> Measured {
    Measured::tally(firsts.iter().map(|first| Some(first.time)))
}

fn within(firsts: &[Moment], requests: u64) -> usize {
    firsts.iter().filter(|first| first.number <= requests).count()
}

fn defects_at_equal_requests(run: &StudyRun) -> Option<u64> {
    let traffic = run.traffic.as_ref().filter(|_| run.shows_defects())?;
    let end = traffic.clock.time_after(run.equal_requests?);
    run.defects().map(|find| Some(u64::from(end.is_infinite() || find.first? < end))).sum()
}
