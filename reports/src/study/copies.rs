//! One run can lie under a folder twice: raw and processed, or copied.

use std::collections::{BTreeMap, HashMap};

use wafp_formats::{RunFolder, Stage};

use crate::words::{count, list};

/// Each run once, with its name in the report and in that order; and remarks on the copies.
pub fn distinct(folders: &[RunFolder]) -> (Vec<(String, &RunFolder)>, Vec<String>) {
    let mut alike: BTreeMap<_, Vec<&RunFolder>> = BTreeMap::new();
    for (place, folder) in folders.iter().enumerate() {
        let metadata = &folder.metadata;
        let (id, duration) = (metadata.run_id(), metadata.duration.map(f64::to_bits));
        let nothing_to_go_by = (id.is_none() && duration.is_none()).then_some(place);
        alike
            .entry((&metadata.fuzzer, &metadata.target, id, duration, nothing_to_go_by))
            .or_default()
            .push(folder);
    }

    let mut kept = Vec::new();
    let mut copies = Vec::new();
    let mut suspects = Vec::new();
    for mut group in alike.into_values() {
        // Of several copies, prefer the one with most information: a raw run first, and WAFP's
        // processed run last.
        group.sort_by_key(|run| {
            let is_ours = run.metadata.has_processed_keys();
            (run.iteration.is_none(), run.iteration, run.stage != Stage::Raw, !is_ours)
        });
        // WAFP's ids are seconds of the clock, which two iterations can share.
        let before = kept.len();
        for (place, run) in group.iter().enumerate() {
            let is_copy =
                place > 0 && run.iteration.is_none_or(|n| Some(n) == group[place - 1].iteration);
            if is_copy { copies.push(run.name.display()) } else { kept.push(*run) }
        }
        suspects.extend(kept[before + 1..].iter().map(|run| run.name.display()));
    }

    let mut remarks = Vec::new();
    if !copies.is_empty() {
        let (number, names) = (count(copies.len(), "folder"), list(&copies));
        remarks.push(format!(
            "Passed over {number} with a run that another folder holds too: {names}."
        ));
    }
    if !suspects.is_empty() {
        remarks.push(format!(
            "Counted, but with the id and duration of another iteration, so perhaps copies: {}.",
            list(&suspects)
        ));
    }
    (named(kept), remarks)
}

/// A run goes by its folder's name, or by its path where two folders have that name.
fn named(runs: Vec<&RunFolder>) -> Vec<(String, &RunFolder)> {
    let mut uses: HashMap<_, usize> = HashMap::new();
    for run in &runs {
        *uses.entry(run.name.file_name()).or_default() += 1;
    }
    let name = |run: &RunFolder| match run.name.file_name() {
        Some(name) if uses[&Some(name)] == 1 => name.to_string_lossy().into_owned(),
        _ => run.name.to_string_lossy().into_owned(),
    };
    let mut named: Vec<_> = runs.iter().map(|run| (name(run), *run)).collect();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named
}
