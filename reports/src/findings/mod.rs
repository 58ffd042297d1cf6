//! The sentences with which a report opens.

mod standings;

use std::collections::{BTreeMap, BTreeSet};

pub use standings::standings;
use wafp_dedupe::Source;
use wafp_formats::Status;

use crate::evaluation::{Comparison, Grid};
use crate::study::{Setting, Study, built_in};
use crate::words::{count, first_of, list};

const NAMED_RUNS: usize = 8;

pub fn size(grid: &Grid) -> String {
    let (all, counted) = (grid.runs.height(), grid.counted.height());
    let mut fuzzers = count(grid.rivals().len(), "fuzzer");
    if let ablations @ 1.. = grid.fuzzers.len() - grid.rivals().len() {
        fuzzers += &format!(" and {}", count(ablations, "ablation"));
    }
    let targets = count(grid.targets.len(), "target");
    let rest =
        if counted < all { format!(", and {} not counted", all - counted) } else { String::new() };
    format!("{fuzzers} on {targets}: {}{rest}", count(counted, "counted run"))
}

pub fn defects(study: &Study) -> Vec<String> {
    let defects = study.by_defect();
    let all = study.hits.iter().flatten().map(|hits| hits.defect);
    let bare: BTreeSet<usize> = all.filter(|defect| study.is_bare(*defect)).collect();
    let mut found = format!("The counted runs found {}", count(defects.len(), "defect"));
    let merged: usize = study.services.iter().map(|service| service.counts.merged).sum();
    if merged < defects.len() {
        found += &format!(" ({merged} with all suggested merges)");
    }
    if let Some(confirmed) = study.count_confirmed(defects.keys().copied()) {
        found += &format!(", {confirmed} of them confirmed by a replay");
        if let untried @ 1.. =
            defects.keys().filter(|it| study.is_confirmed(**it).is_none()).count()
        {
            found += &format!(" and {untried} not replayed");
        }
    }
    if let by_ablations @ 1.. = defects.len() - study.overlap.total() {
        found += &format!(", of which only ablations found {by_ablations}");
    }
    if !bare.is_empty() {
        found += &format!(", and {} without any error", count(bare.len(), "distinct 5xx answer"));
    }
    let alone = study.found_alone.iter().zip(&study.grid().fuzzer_titles);
    let finders: Vec<_> =
        alone.filter(|(n, _)| **n > 0).map(|(n, fuzzer)| format!("{n} by {fuzzer}")).collect();
    if !finders.is_empty() {
        found += &format!(". Found by one fuzzer alone: {}", list(&finders));
    }
    vec![found + "."]
}

/// Whether the fuzzer that ranks first by defects also does under the other ways to count them.
pub fn ways_of_counting(study: &Study) -> Vec<String> {
    let firsts = |comparison: &Comparison| {
        let ranked = comparison.ranking.best_first();
        let first = ranked.chunk_by(|a, b| a.mean_rank == b.mean_rank).next().unwrap_or_default();
        list(&Vec::from_iter(
            first.iter().map(|standing| &study.grid().fuzzer_titles[standing.fuzzer]),
        ))
    };
    let main = study.evaluation.main();
    if main.ranking.best_first().len() < 2 || study.by_defect().is_empty() {
        return Vec::new();
    }
    let (mut same, mut others) = (Vec::new(), Vec::new());
    for (column, words) in built_in::WAYS_OF_COUNTING {
        // A way of counting that leaves out some targets gives ranks that cannot be compared.
        let comparison = study.evaluation.comparison(column);
        match comparison.filter(|it| it.ranking.blocks == main.ranking.blocks).map(firsts) {
            Some(first) if first == firsts(main) => same.push(words),
            Some(first) => others.push(format!("{words} it goes to {first}")),
            None => {}
        }
    }
    vec![match (&same[..], &others[..]) {
        (_, []) => format!("First place stays the same when defects are counted {}.", list(&same)),
        _ => format!("First place depends on how defects are counted: {}.", others.join("; ")),
    }]
}

/// What could mislead a reader who sees only the numbers.
pub fn warnings(study: &Study) -> Vec<String> {
    let mut warnings = study.remarks.clone();
    let mut left_out: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for run in &study.runs {
        if let Some(why) = &run.left_out {
            left_out.entry(why.reason()).or_default().push(&run.name);
        }
    }
    for (reason, runs) in left_out {
        let rest = if runs.len() > NAMED_RUNS { " (data/runs has them all)" } else { "" };
        let names = first_of(&runs, NAMED_RUNS);
        warnings.push(format!("Not counted, since {reason}: {names}{rest}."));
    }
    let counted = || study.runs.iter().filter(|run| run.left_out.is_none());
    let shut_out: Vec<_> = counted().filter_map(|run| Some((&run.name, run.shut_out?))).collect();
    for (name, how) in shut_out.iter().take(NAMED_RUNS) {
        warnings.push(format!("{name} is counted, but was shut out: {how}."));
    }
    if shut_out.len() > NAMED_RUNS {
        let more = count(shut_out.len() - NAMED_RUNS, "more counted run");
        warnings.push(format!("Also shut out: {more}; see the column `shut_out_at` of data/runs."));
    }
    let lossy = Vec::from_iter(
        counted().filter(|run| run.findings.lacking_evidence > 0).map(|run| &run.name),
    );
    if !lossy.is_empty() {
        warnings.push(format!(
            "Sentry events were lost in {}, but only on operations whose known defects the run shows \
             anyway. To lose none, let the service log its exceptions, or give its SDK a longer queue.",
            first_of(&lossy, NAMED_RUNS)
        ));
    }
    let targets = study.grid().runs.ids("target");
    let unmeasured = study.runs.iter().zip(targets).filter(|(run, target)| {
        let others_have_it = !study.coverage.targets[*target].fuzzers.is_empty();
        run.left_out.is_none() && run.coverage.is_none() && others_have_it
    });
    let unmeasured: Vec<_> = unmeasured.map(|(run, _)| &run.name).collect();
    if !unmeasured.is_empty() {
        warnings.push(format!(
            "The numbers of coverage leave out {}, whose coverage is unknown.",
            first_of(&unmeasured, NAMED_RUNS)
        ));
    }
    let mut runs = |how_many: usize, what: &str| {
        warnings
            .extend((how_many > 0).then(|| format!("{} {what}", count(how_many, "counted run"))));
    };
    runs(
        counted().filter(|run| run.status == Status::Unknown).count(),
        "came processed by WAFP, which keeps no status, so a crash cannot be told from finding nothing.",
    );
    runs(
        counted().filter(|run| run.is_of_format_1).count(),
        "came processed by an earlier release, which dropped the errors that have no trace. Raw runs would count more exactly.",
    );
    runs(
        counted().filter(|run| run.status == Status::Crashed).count(),
        "crashed after testing something; --exclude-crashed leaves such runs out.",
    );
    runs(
        counted().filter(|run| !run.problems.is_empty()).count(),
        "had output that was not all understood; see the column `problems` of data/runs.",
    );

    let mut name = |names: Vec<String>, before: &str, after: &str| {
        warnings.extend((!names.is_empty()).then(|| format!("{before} {}{after}", list(&names))));
    };
    let by_group = study.services.iter().filter(|service| service.by_group);
    name(
        by_group.map(|service| service.name.to_string()).collect(),
        "Sentry's groups decide what is one defect of",
        ", since WAFP's processed events do not mark the service's own code. Raw runs would count more exactly.",
    );
    let services = study.defects.chunk_by(|a, b| a.service == b.service);
    let only_bare =
        services.filter(|all| all.iter().all(|defect| defect.source == Source::Response));
    name(
        only_bare.map(|defects| defects[0].service.to_string()).collect(),
        "There are 5xx answers but no errors from",
        ", so 0 defects may only mean that its errors were not captured.",
    );
    let unequal = study.grid().target_titles.iter().zip(&study.grid().cells).filter(|(_, row)| {
        let budgets: Vec<_> =
            row.iter().flat_map(|runs| &runs.counted).map(|run| study.runs[*run].budget).collect();
        budgets.windows(2).any(|pair| pair[0] != pair[1])
    });
    name(
        unequal.map(|(target, _)| target.to_string()).collect(),
        "The runs had different budgets on",
        ".",
    );
    let differing = study.settings.iter().filter(|setting| setting.differs);
    let item = |setting: &Setting| match setting.topic {
        "Excluded" => format!("the operations excluded from {}", setting.item),
        _ => setting.item.to_lowercase(),
    };
    name(differing.map(item).collect(), "The runs differ in", "; see tables/setup.");
    name(
        study.ignored.iter().map(|defect| defect.id.to_string()).collect(),
        "The rules ignore",
        ".",
    );
    warnings
}
