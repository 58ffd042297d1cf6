//! The checks that a pack must pass before it is moved into place.

use std::error::Error;
use std::path::Path;

use wafp_formats::{Filter, Found, MASK, RunFolder, find_runs_to_read, layout};

use crate::contents::Contents;
use crate::mask::Masker;
use crate::{README, RULES, each_run};

type Failure = Box<dyn Error + Send + Sync>;

/// `original` is what was packed into `zip`.
pub fn pack(
    zip: &Path,
    original: &Found,
    masker: &Masker,
    on_run: &(dyn Fn() + Sync),
) -> Result<(), Failure> {
    let packed = find_runs_to_read(zip, &Filter::default())?;
    if let Some((name, error)) = packed.broken.first() {
        return Err(format!("{} cannot be read from it: {}", name.display(), error.cause).into());
    }

    let mut beside = Contents::default();
    for name in [README, RULES, layout::STUDY, layout::STUDY_CATALOG, layout::CONFIRMED] {
        beside.add_if_present(&packed.files, &packed.root.join(name), name)?;
    }
    let mut leaks = each_run(&packed, on_run, |run| leak(&Contents::of_run(run)?, masker))?;
    leaks.push(leak(&beside, masker)?);
    if let Some(name) = leaks.into_iter().flatten().next() {
        return Err(format!("{name} would hold a secret, in its name or its text").into());
    }

    let scratch = tempfile::tempdir()?;
    let [before, after] = ["before", "after"].map(|name| scratch.path().join(name));
    let read = |run: &RunFolder| wafp_ingest::open_run(run).inspect(|_| on_run());
    for (runs, out) in [(original, &before), (&packed, &after)] {
        wafp_reports::report(runs, &read, &wafp_reports::Options::default(), out)?;
    }
    for file in std::fs::read_dir(before.join("data"))? {
        let name = Path::new("data").join(file?.file_name());
        if name.extension().is_some_and(|ending| ending == "csv")
            && let Some(place) = difference(&before.join(&name), &after.join(&name))?
        {
            let remedy = "pack the processed runs that `wafp-post` writes";
            return Err(
                format!("it would give another {}, {place}; {remedy}", name.display()).into()
            );
        }
    }
    Ok(())
}

/// The name of the first file that holds a known secret.
fn leak(contents: &Contents, masker: &Masker) -> Result<Option<String>, wafp_formats::FileError> {
    for item in &contents.items {
        let mut is_found = masker.holds_secret(item.name.as_bytes());
        item.for_each_line(|line| {
            is_found |= masker.holds_secret(line);
            Ok(())
        })?;
        if is_found {
            return Ok(Some(item.name.clone()));
        }
    }
    Ok(None)
}

/// Where two tables first differ in more than a masked text.
fn difference(before: &Path, after: &Path) -> Result<Option<String>, csv::Error> {
    let (mut before, mut after) = (csv::Reader::from_path(before)?, csv::Reader::from_path(after)?);
    let columns = before.headers()?.clone();
    if columns != *after.headers()? {
        return Ok(Some("with other columns".into()));
    }
    let (mut before, mut after) = (before.records(), after.records());
    loop {
        let (old, new) = match (before.next().transpose()?, after.next().transpose()?) {
            (None, None) => return Ok(None),
            (Some(old), Some(new)) => (old, new),
            _ => return Ok(Some("with another number of rows".into())),
        };
        // A problem's words may give a place in a line, which masking moves.
        let differs = |(column, (old, new)): &(&str, (&str, &str))| {
            old != new && !new.contains(MASK) && *column != "problems"
        };
        if let Some((column, _)) = columns.iter().zip(old.iter().zip(&new)).find(differs) {
            return Ok(Some(format!("at `{column}` in the row of {}", &new[0])));
        }
    }
}
