//! The defects one by one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use wafp_dedupe::Rules;

use super::several::{Columns, Entry};
use super::{TOO_FEW, explain_too_few, leading_to_runs, target_cell};
use crate::evaluation::Gap;
use crate::stats::ALPHA;
use crate::study::{DefectHits, Hits, Study, sole_finder};
use crate::typesetting::{Cell, Row, Table};
use crate::words::{amount, fixed, p_value};

/// Nobody reads a longer table, and `data/` has every defect.
pub const MOST_DEFECTS: usize = 500;

/// Keeps the items with the highest `merit`, in their order, and says so in the note.
fn keep_most<T>(items: Vec<T>, method: &mut String, merit: impl Fn(&T) -> usize) -> Vec<T> {
    if items.len() <= MOST_DEFECTS {
        return items;
    }
    *method += &format!(
        " Of {}, these are the {MOST_DEFECTS} that most runs find.",
        fixed(items.len() as f64, 0)
    );
    let mut numbered: Vec<(usize, T)> = items.into_iter().enumerate().collect();
    numbered.sort_by_cached_key(|(_, item)| Reverse(merit(item)));
    numbered.truncate(MOST_DEFECTS);
    numbered.sort_by_key(|(place, _)| *place);
    numbered.into_iter().map(|(_, item)| item).collect()
}

fn runs_that_find(hits: &DefectHits) -> usize {
    hits.by_fuzzer.iter().flatten().map(|hits| hits.found.hits).sum()
}

pub fn defect_list(study: &Study, rules: &Rules) -> Option<Table> {
    let mut table = Table {
        name: "defect_list".into(),
        title: "The defects".into(),
        method: "Where each fails, the one fuzzer that finds it if no other does, and how many fuzzers and counted \
            runs find it on any variant of the service."
            .into(),
        head: vec![["Service", "Defect", "Location", "Only by", "Fuzzers", "Runs"].map(Cell::new).into()],
        labels: 4,
        ..Table::default()
    };
    if study.grid().rivals().len() < study.grid().fuzzers.len() {
        table.method += " Ablations count in those numbers, but have no say in who finds it alone.";
    }
    let state = |defect: usize| rules.upstream(&study.defects[defect].id).0;
    let has_confirmed = study.reproductions.iter().any(Option::is_some);
    let has_states = (0..study.defects.len()).any(|defect| state(defect).is_some());
    if has_confirmed {
        table.head[0].push(Cell::new("Confirmed"));
        table.method +=
            " A confirmed defect was seen again on a fresh target, after that many requests.";
    }
    table.head[0].extend(has_states.then(|| Cell::new("Upstream")));
    let runs = |all: &[&DefectHits]| all.iter().copied().map(runs_that_find).sum::<usize>();
    let row = |(index, all): &(usize, Vec<&DefectHits>)| -> Row {
        let defect = &study.defects[*index];
        let sole = sole_finder(study.grid(), all)
            .map_or_else(Cell::default, |fuzzer| Cell::new(&study.grid().fuzzer_titles[fuzzer]));
        let finders: BTreeSet<usize> = all.iter().flat_map(|hits| hits.finders()).collect();
        let mut row = vec![
            Cell::new(&defect.service),
            Cell::new(study.defect_name(*index, 48)).defect(*index),
            Cell::new(without_install_folder(&defect.location)),
            sole,
            Cell::new(finders.len()).defect(*index),
            Cell::new(fixed(runs(all) as f64, 0)).defect(*index),
        ];
        row.extend(has_confirmed.then(|| confirmation(study, *index)));
        let upstream = state(*index).map(|state| Cell::new(state.as_str()).defect(*index));
        row.extend(has_states.then(|| upstream.unwrap_or_default()));
        row
    };
    let defects =
        keep_most(study.by_defect().into_iter().collect(), &mut table.method, |(_, all)| runs(all));
    let services =
        defects.chunk_by(|a, b| study.defects[a.0].service == study.defects[b.0].service);
    table.body = services.map(|defects| defects.iter().map(row).collect()).collect();
    (!defects.is_empty()).then_some(table)
}

fn confirmation(study: &Study, defect: usize) -> Cell {
    let Some(reproduction) = &study.reproductions[defect] else { return Cell::gap(Gap::Unknown) };
    let text = match reproduction.requests {
        Some(requests) if reproduction.comes_sometimes => format!("{requests}, sometimes"),
        Some(requests) => requests.to_string(),
        None => "no".into(),
    };
    Cell::new(text).defect(defect)
}

/// Where Python installed a package says nothing, and would push the rest off the page.
pub fn without_install_folder(location: &str) -> &str {
    location.rsplit_once("-packages/").map_or(location, |(_, rest)| rest)
}

/// A statistic's name, and what it shows of one fuzzer's hits.
type Statistic = (&'static str, fn(&Hits) -> Cell);

/// A table with no name yet, of each defect on each target.
fn per_defect(study: &Study, mut method: String, statistics: &[Statistic]) -> Option<Table> {
    let grid = study.grid();
    let tests = || {
        study
            .found()
            .flat_map(|(_, hits)| hits.by_fuzzer.iter().flatten())
            .flat_map(|h| &h.against_baseline)
    };
    // The last statistic is a test, which would say nothing.
    let can_test = tests().any(|test| test.enough_runs);
    let statistics = &statistics[..statistics.len() - usize::from(!can_test)];
    if !can_test && grid.rivals().len() > 1 {
        method += " There are too few runs for a test, which needs about four on each side.";
    }
    let entry = |&(target, hits): &(usize, &DefectHits)| {
        let cells = |(fuzzer, hits): (usize, &Option<Hits>)| {
            let cell = |(place, (_, show)): (usize, &Statistic)| match hits {
                Some(hits) => show(hits),
                None if place == 0 => Cell::gap(grid.cells[target][fuzzer].gap()),
                None => Cell::default(),
            };
            let cells = statistics.iter().enumerate().map(cell);
            cells.map(|cell| leading_to_runs(grid, cell, target, fuzzer)).collect()
        };
        let defect = Cell::new(study.defect_name(hits.defect, 22)).defect(hits.defect);
        Entry {
            labels: vec![target_cell(grid, target), defect],
            cells: hits.of_rivals(grid).iter().enumerate().map(cells).collect(),
        }
    };
    let defects =
        keep_most(study.found_by_rivals().collect(), &mut method, |(_, hits)| runs_that_find(hits));
    let columns = Columns {
        labels: &["Target", "Defect"],
        fuzzers: &Vec::from_iter(grid.rivals()),
        statistics: &Vec::from_iter(statistics.iter().map(|(name, _)| *name)),
    };
    let table = columns.table(grid, &Vec::from_iter(defects.iter().map(entry)));
    (!defects.is_empty()).then(|| explain_too_few(Table { method, ..table }))
}

pub fn hit_rates(study: &Study) -> Option<Table> {
    let method = format!(
        "The percentage of counted runs that find the defect, with Wilson's 95% interval. p is that of Fisher's \
         exact test against {}, bold if it is at most 0.05 after Holm's adjustment within the defect.",
        study.grid().fuzzer_titles[study.evaluation.baseline]
    );
    let interval = |hits: &Hits| {
        let (low, high) = hits.found.interval();
        Cell::new(format!("{:.0}–{:.0}", 100.0 * low, 100.0 * high))
    };
    let fisher = |hits: &Hits| match &hits.against_baseline {
        Some(test) if test.enough_runs => {
            Cell::new(p_value(test.fisher)).bold_if(test.fisher_holm <= ALPHA)
        }
        Some(_) => Cell::remark(TOO_FEW),
        None => Cell::default(),
    };
    let rate = |hits: &Hits| Cell::new(hits.found.percent());
    let table =
        per_defect(study, method, &[("Rate", rate), ("Interval", interval), ("p", fisher)])?;
    Some(Table { name: "hit_rates".into(), title: "Hit rates".into(), ..table })
}

pub fn time_to_find(study: &Study) -> Option<Table> {
    let all = || study.found().flat_map(|(_, hits)| hits.by_fuzzer.iter().flatten());
    all().find(|hits| hits.found.hits > 0 && hits.time.is_some())?;
    let method = format!(
        "Kaplan-Meier estimates with misses censored: the median (“∞” if fewer than half of the runs find the \
         defect), and the mean restricted to the target's budget or longest run. p is that of the log-rank test \
         against {}, unadjusted.",
        study.grid().fuzzer_titles[study.evaluation.baseline]
    );
    let median = |hits: &Hits| match hits.time {
        Some(time) => Cell::new(time.median.map_or("∞".into(), amount)),
        None => Cell::gap(Gap::Unknown),
    };
    let mean = |hits: &Hits| {
        hits.time.map_or_else(Cell::default, |time| Cell::new(amount(time.restricted_mean)))
    };
    let log_rank = |hits: &Hits| match hits
        .against_baseline
        .as_ref()
        .map(|test| (test.enough_runs, test.log_rank))
    {
        Some((true, Some(p))) => Cell::new(p_value(p)),
        Some((false, _)) => Cell::remark(TOO_FEW),
        _ => Cell::default(),
    };
    let table = per_defect(study, method, &[("Median", median), ("Mean", mean), ("p", log_rank)])?;
    Some(Table { name: "time_to_find".into(), title: "Seconds to the first find".into(), ..table })
}
