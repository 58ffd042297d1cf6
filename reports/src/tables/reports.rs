//! What the fuzzers asked people to read.

use wafp_formats::Failure;

use super::{by_rival, by_target, foot_row};
use crate::evaluation::Gap;
use crate::frames::Frame;
use crate::stats::Sample;
use crate::study::Study;
use crate::typesetting::{Cell, Row, Table};
use crate::words::{amount, capitalise};

/// In the order of the table. Other kinds follow under their own names.
const KNOWN_KINDS: [(&str, &str); 8] = [
    (Failure::SERVER_ERROR, "Server error"),
    (Failure::UNEXPECTED_STATUS_CODE, "Unexpected status"),
    (Failure::RESPONSE_CONFORMANCE, "Response schema"),
    (Failure::RESPONSE_HEADERS_CONFORMANCE, "Response headers"),
    (Failure::CONTENT_TYPE_CONFORMANCE, "Content type"),
    (Failure::MISSING_CONTENT_TYPE, "Missing content type"),
    (Failure::MALFORMED_MEDIA_TYPE, "Malformed media type"),
    (Failure::REQUEST_TIMEOUT, "Timeout"),
];

/// The sums over the counted runs of a cell whose reports are known.
#[derive(Clone, Copy, Default)]
struct Sums {
    runs: usize,
    reports: f64,
    defects: f64,
}

/// The counted runs whose reports are known: `run`, `target`, `fuzzer`, `reports` and `defects`.
fn runs_with_reports(study: &Study) -> Frame {
    let runs = Frame::of(&study.runs)
        .place("run")
        .count("reports", |run| run.reports)
        .count("defects", |run| run.findings.counts.defects as u64)
        .flag("is_known", |run| run.reports.is_some());
    study.grid().counted.join(&runs.finish().filter("is_known"), "run")
}

/// By target, then fuzzer.
fn sums(study: &Study, runs: &Frame) -> Vec<Vec<Sums>> {
    let [reports, defects] = ["reports", "defects"].map(|column| runs.numbers(column));
    study.grid().matrix(runs, |cell| Sums {
        runs: cell.size(),
        reports: cell.sum(&reports),
        defects: cell.sum(&defects),
    })
}

pub fn kinds(study: &Study) -> Option<Table> {
    let grid = study.grid();
    let runs = runs_with_reports(study);
    let sums = sums(study, &runs);
    let row = |name: String, reports: &dyn Fn(usize, usize) -> f64| -> Row {
        let cell = |fuzzer: usize| {
            let targets = (0..grid.targets.len()).filter(|target| sums[*target][fuzzer].runs > 0);
            let means =
                targets.map(|target| reports(target, fuzzer) / sums[target][fuzzer].runs as f64);
            let gaps = grid.column(fuzzer).map(|runs| runs.gap()).filter(|gap| *gap != Gap::NotRun);
            match Sample::new(means).map(|means| means.mean()) {
                Some(0.0) => Cell::new(0),
                Some(..0.05) => Cell::new("<0.1"),
                Some(mean) => Cell::new(amount(mean)),
                None => Cell::gap(gaps.max().unwrap_or(Gap::NotRun)),
            }
            .runs(None, fuzzer)
        };
        std::iter::once(Cell::new(name)).chain(grid.rivals().map(cell)).collect()
    };

    let counts = study.kinds.counts.join(&runs.select(["run", "target", "fuzzer"]), "run");
    let reports = counts.numbers("reports");
    let cells = counts.group_by(["kind", "target", "fuzzer"]);
    let mut rows = Vec::new();
    for cells in cells.all().chunk_by(|a, b| a.ids[0] == b.ids[0]) {
        if cells.iter().all(|cell| !grid.is_rival(cell.ids[2]) || cell.sum(&reports) == 0.0) {
            continue;
        }
        let id = cells[0].ids[0];
        let kind = &study.kinds.names[id];
        let place = KNOWN_KINDS.iter().position(|(known, _)| known == kind);
        let name = match place {
            Some(place) => KNOWN_KINDS[place].1.into(),
            None => capitalise(&kind.replace('_', " ")),
        };
        let of_cell = |target, fuzzer| {
            let found = cells.binary_search_by_key(&[id, target, fuzzer], |cell| cell.ids);
            found.map_or(0.0, |cell| cells[cell].sum(&reports))
        };
        rows.push((place.unwrap_or(usize::MAX), row(name, &of_cell)));
    }
    rows.sort_by_key(|(place, _)| *place);

    let mut table = by_rival(grid, "reports_by_kind", "Reported failures by kind", &["Kind"]);
    table.method = "Reports per run, after each tool's own de-duplication: the mean on each target, averaged over \
        the targets on which the fuzzer has counted runs."
        .into();
    table.body = vec![rows.into_iter().map(|(_, row)| row).collect()];
    table.foot = vec![row("All".into(), &|target, fuzzer| sums[target][fuzzer].reports)];
    (!table.body[0].is_empty()).then_some(table)
}

pub fn reports_per_defect(study: &Study) -> Option<Table> {
    let grid = study.grid();
    let sums = sums(study, &runs_with_reports(study));
    let ratio = |cells: &[Sums]| {
        let reports: f64 = cells.iter().map(|cell| cell.reports).sum();
        let defects: f64 = cells.iter().map(|cell| cell.defects).sum();
        cells.iter().any(|cell| cell.runs > 0).then(|| match (reports, defects) {
            (0.0, 0.0) => Cell::remark("none"),
            (_, 0.0) => Cell::new("∞"),
            _ => Cell::new(amount(reports / defects)),
        })
    };
    let cell = |target: usize, fuzzer: usize| {
        ratio(&[sums[target][fuzzer]]).unwrap_or(Cell::gap(grid.cells[target][fuzzer].gap()))
    };
    let mut table =
        by_target(grid, grid.rivals(), "reports_per_defect", "Reports per defect", cell);
    table.method = "How much a person has to read for each real fault: the reports of all counted runs, of any kind, \
        over the sum of those runs' defects. Below 1, a fuzzer causes defects that it does not report. “∞”: reports \
        but no defect; “none”: neither."
        .into();
    let overall = grid.rivals().map(|fuzzer| {
        let cells: Vec<Sums> = sums.iter().map(|row| row[fuzzer]).collect();
        ratio(&cells).unwrap_or_default().runs(None, fuzzer)
    });
    table.foot = vec![foot_row(&table, "All", overall)];
    sums.iter().flatten().any(|cell| cell.runs > 0).then_some(table)
}
