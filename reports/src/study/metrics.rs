//! Every metric of a run. A new one needs only an entry in [`compare_all`].

use std::collections::HashSet;

use rayon::prelude::*;
use wafp_formats::Moment;

use super::{Run, Study};
use crate::comparison::{Comparison, Grid};
use crate::metric::Unit::{Count, Other, Seconds, Share};
use crate::metric::{Better, Metric};
use crate::stats::Sample;

/// The metrics' names in `data/`.
pub mod columns {
    pub const DEFECTS: &str = "defects";
    pub const BARE_5XX: &str = "bare_5xx";
    pub const DURATION: &str = "duration";
    pub const REQUESTS: &str = "requests";
    pub const FAILURES: &str = "failures";
    pub const REPORTS: &str = "reports";
    pub const BY_GROUP: &str = "defects_by_group";
    pub const BY_OPERATION: &str = "defects_by_operation";
    pub const DEFECTS_AUC: &str = "defects_auc";
    pub const ACCEPTED: &str = "accepted";
    pub const REACHED_2XX: &str = "operations_2xx";
    pub const REACHED_5XX: &str = "operations_5xx";
    pub const AUC_2XX: &str = "operations_2xx_auc";
    pub const AUC_5XX: &str = "operations_5xx_auc";
    pub const EQUAL_DEFECTS: &str = "defects_equal_requests";
    pub const EQUAL_2XX: &str = "operations_2xx_equal_requests";
    pub const EQUAL_5XX: &str = "operations_5xx_equal_requests";
}

const DEFECT: &str = "A defect is one fault in the service, shown by an event or a traceback.";
const BARE: &str = "These are 5xx answers with no event or traceback, once per operation and status; they may be meant.";
const REPORT: &str = "A report is a failure that the tool asks a person to read.";
const ACCEPTED: &str = "This is the share of the recorded requests that got a 2xx.";
const AREA: &str = "The area under the curve is divided by the target's time (its budget, or else its longest run).";
const EQUAL: &str =
    "Only a run's first requests count, up to the lowest median of any fuzzer on the target.";

pub fn compare_all(study: &Study) -> Vec<Comparison> {
    use columns as c;
    let each = |value: &dyn Fn(&Run) -> Option<u64>| -> Vec<_> {
        study.runs.iter().map(|run| value(run).map(|count| count as f64)).collect()
    };
    let found = |count: fn(&Run) -> Option<usize>| {
        each(&|run| count(run).filter(|_| run.shows_defects()).map(|n| n as u64))
    };
    let early = |count: &dyn Fn(&Run, u64) -> Option<u64>| {
        each(&|run| {
            count(run, study.equal_requests[study.grid.targets.binary_search(&run.target).ok()?]?)
        })
    };
    let reached_2xx =
        |run: &Run, requests| reached(run.traffic.as_ref()?.reached_2xx.as_deref()?, requests);
    let reached_5xx =
        |run: &Run, requests| reached(run.traffic.as_ref()?.reached_5xx.as_deref()?, requests);
    let accepted = study.runs.iter().map(|run| {
        let traffic = run.traffic.as_ref().filter(|traffic| traffic.requests > 0)?;
        Some(traffic.accepted as f64 / traffic.requests as f64)
    });
    let grid = &study.grid;
    // A run that found nothing has 0 groups even where no Sentry server made any.
    let grouped = study.services.iter().filter(|service| service.groups > Some(0));
    let grouped: HashSet<&str> = grouped.map(|service| service.name.as_str()).collect();
    let mut by_group = found(|run| run.findings.groups);
    for (groups, run) in by_group.iter_mut().zip(&study.runs) {
        *groups = groups.filter(|_| grouped.contains(run.target.base()));
    }

    #[rustfmt::skip]
    let metrics = [
        (c::DEFECTS, "Unique defects", DEFECT, Count, found(|run| Some(run.findings.defects))),
        (c::BARE_5XX, "Bare 5xx answers", BARE, Count,
            found(|run| run.shows_answers().then_some(run.findings.bare_5xx))),
        (c::DURATION, "Run time in seconds", "", Seconds,
            study.runs.iter().map(|run| run.duration).collect()),
        (c::REQUESTS, "Requests", "", Count, each(&|run| run.requests)),
        (c::FAILURES, "Failing cases", "", Count, each(&|run| run.failures)),
        (c::REPORTS, "Reports", REPORT, Count, each(&|run| run.reports)),
        (c::BY_GROUP, "Defects by Sentry's groups", "", Count, by_group),
        (c::BY_OPERATION, "Defects by failing operation", "", Count,
            found(|run| Some(run.findings.operations))),
        (c::DEFECTS_AUC, "Area under defects over time", AREA, Other,
            study.defects_over_time.areas(grid)),
        (c::ACCEPTED, "Requests accepted, in percent", ACCEPTED, Share, accepted.collect()),
        (c::REACHED_2XX, "Operations that gave a 2xx", "", Count,
            each(&|run| reached_2xx(run, u64::MAX))),
        (c::REACHED_5XX, "Operations that gave a 5xx", "", Count,
            each(&|run| reached_5xx(run, u64::MAX))),
        (c::AUC_2XX, "Area under operations with a 2xx", AREA, Other, study.reached_2xx.areas(grid)),
        (c::AUC_5XX, "Area under operations with a 5xx", AREA, Other, study.reached_5xx.areas(grid)),
        (c::EQUAL_DEFECTS, "Unique defects at equal requests", EQUAL, Count,
            whole_cells(grid, early(&defects_within))),
        (c::EQUAL_2XX, "Operations with a 2xx at equal requests", EQUAL, Count, early(&reached_2xx)),
        (c::EQUAL_5XX, "Operations with a 5xx at equal requests", EQUAL, Count, early(&reached_5xx)),
    ];
    let compare = |(column, title, definition, unit, values): (&str, &str, &str, _, _)| {
        let better = if column == c::DURATION { Better::Lower } else { Better::Higher };
        let metric = Metric {
            column: column.into(),
            title: title.into(),
            definition: definition.into(),
            better,
            unit,
        };
        Comparison::new(grid, metric, values)
    };
    metrics.into_par_iter().map(compare).collect()
}

/// For a metric that only runs with finds can lack: the rest of their cell would understate it.
fn whole_cells(grid: &Grid, mut values: Vec<Option<f64>>) -> Vec<Option<f64>> {
    for runs in grid.cells.iter().flatten() {
        if runs.counted.iter().any(|run| values[*run].is_none()) {
            runs.counted.iter().for_each(|run| values[*run] = None);
        }
    }
    values
}

fn reached(firsts: &[Moment], requests: u64) -> Option<u64> {
    Some(firsts.iter().filter(|first| first.number <= requests).count() as u64)
}

fn defects_within(run: &Run, requests: u64) -> Option<u64> {
    let end = run.traffic.as_ref().filter(|_| run.shows_defects())?.clock.time_after(requests);
    run.defects().map(|find| Some(u64::from(end.is_infinite() || find.first? < end))).sum()
}

/// By target, the lowest of the fuzzers' median numbers of recorded requests. The shortest run
/// would be the obvious choice, but then one early crash would leave nothing to compare.
pub fn equal_requests(grid: &Grid, runs: &[Run]) -> Vec<Option<u64>> {
    let median = |counted: &[usize]| {
        let recorded = counted.iter().filter_map(|run| runs[*run].traffic.as_ref());
        Some(Sample::new(recorded.map(|traffic| traffic.requests as f64))?.median() as u64)
    };
    grid.cells.iter().map(|row| row.iter().filter_map(|cell| median(&cell.counted)).min()).collect()
}
