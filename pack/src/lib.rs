//! Writes a study's replication package: one zip with its runs, without their credentials.
//!
//! The secrets are gathered first, and then each file is masked on its way into the zip. The zip
//! gets its name only after it has been searched for them, and has given the runs' own data.

mod check;
mod contents;
mod known;
mod mask;
mod readme;
mod zip;

use std::path::{Path, PathBuf};

use wafp_formats::{AtPath, FileError, Found, RunFolder, layout, read_each};

use contents::{Contents, Item};
use known::Known;
use mask::Masker;
use zip::Zip;

/// The names of the files that the pack adds beside the runs.
const README: &str = "README.md";
const RULES: &str = "defects.toml";

#[derive(Default)]
pub struct Options {
    /// A `defects.toml` that the report needs.
    pub rules: Option<PathBuf>,
    /// Secrets besides those that the study's files and the runs show.
    pub secrets: Vec<String>,
}

pub struct Packed {
    pub bytes: u64,
    /// How many different secrets the zip was searched for.
    pub secrets: usize,
    /// Each file that is not in the zip, with the reason.
    pub left_out: Vec<FileError>,
}

/// How many times each run is read, and so how often `on_run` is called for it.
pub const PASSES: usize = 5;

/// Writes the zip at `out`, whole or not at all.
pub fn pack(
    found: &Found,
    options: &Options,
    out: &Path,
    on_run: &(dyn Fn() + Sync),
) -> Result<Packed, FileError> {
    let mut study = Contents::default();
    for name in [layout::STUDY, layout::STUDY_CATALOG] {
        study.add_if_present(&found.files, &found.root.join(name), name)?;
    }
    if let Some(rules) = &options.rules {
        study.add_file(rules, RULES);
    }

    let mut known = Known::default();
    options.secrets.iter().for_each(|secret| known.add(secret));
    study.items.iter().try_for_each(|item| known.gather_given(item))?;
    // The suites come from the runs, so they hold no secret that is not yet known.
    study.add_if_present(&found.files, &found.root.join(layout::CONFIRMED), layout::CONFIRMED)?;
    let gather = |run: &RunFolder| {
        let mut known = Known::default();
        Contents::of_run(run)?.items.iter().try_for_each(|item| known.gather_sent(item))?;
        Ok(known)
    };
    each_run(found, on_run, gather)?.into_iter().for_each(|more| known.extend(more));
    let masker = Masker::new(&known).at(out)?;

    let zip = Zip::beside(out)?;
    let readme = readme::text(found, options.rules.is_some());
    zip.add_text(README, &readme)?;
    let add = |contents: Contents| {
        let add_item = |item: &Item| zip.add(item, |out| masker.copy(item, out));
        contents.items.iter().try_for_each(add_item).map(|()| contents.left_out)
    };
    let mut left_out = add(study)?;
    left_out
        .extend(each_run(found, on_run, |run| add(Contents::of_run(run)?))?.into_iter().flatten());
    let file = zip.finish()?;

    check::pack(file.path(), found, &masker, on_run)
        .map_err(|cause| FileError::new(out, format!("not written, since {cause}")))?;
    let bytes = file.as_file().metadata().at(out)?.len();
    file.persist(out).map_err(|failure| failure.error).at(out)?;
    Ok(Packed { bytes, secrets: known.len(), left_out })
}

fn each_run<T: Send>(
    found: &Found,
    on_run: &(dyn Fn() + Sync),
    work: impl Fn(&RunFolder) -> Result<T, FileError> + Sync,
) -> Result<Vec<T>, FileError> {
    let results = read_each(&found.runs, |run| run, |run| work(run).inspect(|_| on_run()));
    results.into_iter().collect()
}
