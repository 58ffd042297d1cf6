//! What the count of defects rests on: other ways to count, and the errors that do not count.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wafp_dedupe::{Reason, Service};

use super::defects::without_install_folder;
use crate::evaluation::Gap;
use crate::study::Study;
use crate::typesetting::{Cell, Link, Row, Table};
use crate::words::{fixed, shorten};

/// `data/other_errors` has the rest.
const MOST_OTHER_ERRORS: usize = 100;

fn number(count: usize) -> Cell {
    Cell::new(fixed(count as f64, 0))
}

pub fn identity(study: &Study) -> Table {
    let row = |service: &Service| {
        let name = format!("{}{}", service.name, if service.by_group { "†" } else { "" });
        let counts = service.counts;
        let suggested = |count: usize| Cell {
            link: (count != counts.defects).then_some(Link::Suggestions),
            ..number(count)
        };
        vec![
            Cell::new(name),
            number(counts.defects),
            suggested(counts.merged),
            suggested(counts.split),
            counts.groups.map_or(Cell::gap(Gap::Unknown), number),
            number(counts.operations),
        ]
    };
    let mut method = String::from(
        "The failures in a service's counted runs, told apart by their place as in the other tables, \
         with every suggested merge accepted, with every suggested split accepted, by Sentry's \
         groups, and by the operation that failed.",
    );
    if study.services.iter().any(|service| service.by_group) {
        method +=
            " †: WAFP processed some runs, so Sentry's groups decide in the other tables too.";
    }
    let head =
        ["Service", "Defects", "All merges", "All splits", "Sentry's groups", "Failing operations"];
    Table {
        name: "defect_identity".into(),
        title: "Ways to count defects".into(),
        method,
        head: vec![head.map(Cell::new).into()],
        labels: 1,
        body: vec![study.services.iter().map(row).collect()],
        ..Table::default()
    }
}

pub fn other_errors(study: &Study) -> Option<Table> {
    #[derive(Default)]
    struct Total {
        errors: usize,
        runs: usize,
    }
    let mut totals: BTreeMap<(usize, Reason), Total> = BTreeMap::new();
    let counted = study.runs.iter().filter(|run| run.left_out.is_none());
    for error in counted.flat_map(|run| &run.findings.other_errors) {
        let total = totals.entry((error.fault, error.reason)).or_default();
        total.errors += error.count;
        total.runs += 1;
    }
    let mut totals = Vec::from_iter(totals);
    let mut method = String::from(
        "What the services reported in the counted runs, and why it is no defect. Handled: its \
         request got a whole answer under 500. Background: it belongs to no request. Outside: it \
         came before or after the fuzzer's time.",
    );
    if totals.len() > MOST_OTHER_ERRORS {
        method += &format!(" Of {}, these are the {MOST_OTHER_ERRORS} commonest.", totals.len());
        totals.sort_by_key(|(_, total)| Reverse(total.errors));
        totals.truncate(MOST_OTHER_ERRORS);
        totals.sort_by_key(|(place, _)| *place);
    }
    let row = |((place, reason), total): &((usize, Reason), Total)| -> Row {
        let fault = &study.other_faults[*place];
        vec![
            Cell::new(&fault.service),
            Cell { link: Some(Link::OtherFault(*place)), ..Cell::new(shorten(&fault.title, 48)) },
            Cell::new(without_install_folder(&fault.location)),
            Cell::new(reason.as_str()),
            number(total.errors),
            number(total.runs),
        ]
    };
    (!totals.is_empty()).then(|| Table {
        name: "other_errors".into(),
        title: "Errors that do not count".into(),
        method,
        head: vec![
            ["Service", "Error", "Location", "Reason", "Times", "Runs"].map(Cell::new).into(),
        ],
        labels: 4,
        body: vec![totals.iter().map(row).collect()],
        ..Table::default()
    })
}
