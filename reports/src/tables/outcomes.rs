//! How the runs ended, and which of them count.

use std::collections::BTreeSet;

use wafp_formats::Status;

use super::by_target;
use crate::evaluation::{Gap, Grid};
use crate::frames::Group;
use crate::study::Study;
use crate::typesetting::{Cell, Row, Table};
use crate::words::{capitalise, fixed};

pub fn outcomes(study: &Study, exclude_crashed: bool) -> Table {
    let grid = study.grid();
    let always = [Status::Complete, Status::Crashed, Status::Truncated];
    let statuses: BTreeSet<Status> =
        study.runs.iter().map(|run| run.status).chain(always).collect();
    let is_counted = grid.runs.flags("counted");
    let row = |name: String, fuzzer: Option<usize>, runs: Vec<usize>| -> Row {
        let count = |is: &dyn Fn(usize) -> bool| runs.iter().filter(|run| is(**run)).count();
        let mut numbers = vec![runs.len(), count(&|run| is_counted[run])];
        numbers
            .extend(statuses.iter().map(|status| count(&|run| study.runs[run].status == *status)));
        let fuzzers = fuzzer.map_or(0..grid.fuzzers.len(), |fuzzer| fuzzer..fuzzer + 1);
        let cells = fuzzers.flat_map(|fuzzer| grid.column(fuzzer));
        numbers.push(cells.filter(|cell| cell.all == 0).count());

        let numbers = numbers.into_iter().map(|number| fixed(number as f64, 0));
        let texts = std::iter::once(name).chain(numbers);
        texts.map(|text| Cell::new(text).runs(None, fuzzer)).collect()
    };
    let mut head: Row = ["Fuzzer", "Runs", "Counted"].map(Cell::new).into();
    head.extend(
        statuses.iter().map(|status| Cell::new(capitalise(&status.to_string().replace('_', " ")))),
    );
    head.push(Cell::new("Targets not run"));
    let of_fuzzer = |runs: &Group<1>| {
        let [fuzzer] = runs.ids;
        row(grid.fuzzer_titles[fuzzer].clone(), Some(fuzzer), runs.rows().collect())
    };
    let crashed = if exclude_crashed {
        "if the fuzzer crashed"
    } else {
        "if the fuzzer crashed before it tested anything"
    };
    let mut method = format!(
        "A run is not counted {crashed}, if its output is truncated or unreadable, if the target never became \
         ready, or if its traffic or events are missing."
    );
    if statuses.contains(&Status::Unknown) {
        method += " Runs that WAFP processed keep no status; they are unknown, and counted.";
    }
    Table {
        name: "outcomes".into(),
        title: "Run outcomes".into(),
        method,
        head: vec![head],
        labels: 1,
        body: vec![grid.runs.group_by(["fuzzer"]).all().iter().map(of_fuzzer).collect()],
        foot: vec![row("All".into(), None, (0..study.runs.len()).collect())],
        ..Table::default()
    }
}

pub fn counted_runs(grid: &Grid) -> Table {
    let cell = |target: usize, fuzzer: usize| {
        let runs = &grid.cells[target][fuzzer];
        match (runs.counted.len(), runs.all) {
            (_, 0) => Cell::gap(Gap::NotRun),
            (counted, all) if counted == all => Cell::new(counted),
            (counted, all) => Cell::new(counted).aside(all),
        }
    };
    Table {
        aside: "all",
        method: "Where some are not counted, the number of all runs is in parentheses.".into(),
        ..by_target(grid, 0..grid.fuzzers.len(), "counted_runs", "Counted runs", cell)
    }
}
