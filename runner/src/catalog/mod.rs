//! The targets and fuzzers that can be run. An entry is a folder with a Compose file and a TOML file.

pub(crate) mod compose_file;
pub(crate) mod entry;
pub(crate) mod fuzzer;
pub(crate) mod source;
pub(crate) mod steps;
pub(crate) mod target;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod wfc_auth;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use wafp_formats::atomic::StagedDir;
use wafp_formats::{AtPath, FileError, Name};

pub use entry::Kind;
pub use fuzzer::{Fuzzer, FuzzerOptions};
use source::Source;
pub use target::Target;

use crate::Error;
use crate::restgym::Api;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/catalog");
static RAFT: Dir = include_dir!("$CARGO_MANIFEST_DIR/raft");
static SCAFFOLDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scaffold");

/// Every variant of every entry, in order of name.
#[derive(Debug)]
pub struct Catalog {
    targets: Vec<Target>,
    fuzzers: Vec<Fuzzer>,
    /// The APIs that a RESTgym checkout has switched off.
    disabled_targets: Vec<Name>,
}

impl Catalog {
    /// The built-in entries and those of `folders`. Of two with one name, the later one is kept.
    pub fn load(folders: &[PathBuf]) -> Result<Self, Error> {
        for folder in folders {
            fs::read_dir(folder).at(folder)?;
            if ["targets", "fuzzers", "tools", "apis"]
                .iter()
                .all(|inner| !folder.join(inner).is_dir())
            {
                let cause = "a catalog is a folder with targets/, fuzzers/, tools/ or apis/ in it";
                return Err(FileError::new(folder, cause).into());
            }
        }
        let mut catalog =
            Self { targets: Vec::new(), fuzzers: Vec::new(), disabled_targets: Vec::new() };
        for (name, source) in sources(&Kind::Target.folder(), folders)? {
            catalog.targets.extend(Target::load(&name, &source)?);
        }
        for (name, source) in sources(&Kind::Fuzzer.folder(), folders)? {
            catalog.fuzzers.extend(Fuzzer::load(&name, &source)?);
        }
        for (name, folder) in packages("tools", folders)? {
            catalog.fuzzers.retain(|fuzzer| fuzzer.name().base() != name);
            catalog.fuzzers.push(Fuzzer::of_packaged_tool(
                &name,
                &folder,
                &Source::BuiltIn(&RAFT),
            )?);
        }
        for (name, folder) in packages("apis", folders)?.filter(|(_, it)| Api::is_in(it)) {
            let Api { target, is_enabled } = Api::load(&folder)?;
            catalog.targets.retain(|target| target.name().base() != name);
            catalog.disabled_targets.extend((!is_enabled).then(|| target.name().clone()));
            catalog.targets.push(target);
        }
        catalog.targets.sort_by(|a, b| a.name().base().cmp(b.name().base()));
        catalog.fuzzers.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(catalog)
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub fn fuzzers(&self) -> &[Fuzzer] {
        &self.fuzzers
    }

    /// The targets of a suite that names no targets.
    pub(crate) fn default_targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| !self.disabled_targets.contains(target.name()))
    }

    pub fn target(&self, name: &Name) -> Result<&Target, Error> {
        find(&self.targets, Kind::Target, name, Target::name)
    }

    pub fn fuzzer(&self, name: &Name) -> Result<&Fuzzer, Error> {
        find(&self.fuzzers, Kind::Fuzzer, name, Fuzzer::name)
    }

    /// Writes a new entry that runs as it is into the catalog `folder`: a copy of the entry
    /// `model`, or else a small example. Returns where it is.
    pub fn scaffold(
        &self,
        kind: Kind,
        name: &str,
        model: Option<&Name>,
        folder: &Path,
    ) -> Result<PathBuf, Error> {
        entry::check_name(name)?;
        let source = match (kind, model) {
            (Kind::Target, Some(model)) => {
                let target = self.target(model)?;
                if let Some(api) = target.folder().filter(|folder| Api::is_in(folder)) {
                    let cause = "this is a RESTgym API; copy its folder within apis/";
                    return Err(FileError::new(api, cause).into());
                }
                target.entry.source.clone()
            }
            (Kind::Fuzzer, Some(model)) => {
                let fuzzer = self.fuzzer(model)?;
                if let Some(tool) = fuzzer.folder().filter(|_| fuzzer.packaged.is_some()) {
                    let cause = "this is a RAFT or RESTgym tool; copy its folder within tools/";
                    return Err(FileError::new(tool, cause).into());
                }
                fuzzer.entry.source.clone()
            }
            (_, None) => Source::BuiltIn(SCAFFOLDS.get_dir(kind.to_string()).expect("built in")),
        };
        let destination = folder.join(kind.folder()).join(name);
        if destination.symlink_metadata().is_ok() {
            return Err(FileError::new(destination, "this exists already").into());
        }
        let staged = StagedDir::new(&destination)?;
        source.copy_to(staged.path())?;
        staged.commit()?;
        Ok(destination)
    }
}

fn sources(inner: &str, catalogs: &[PathBuf]) -> Result<BTreeMap<String, Source>, FileError> {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let built_in = BUILT_IN.get_dir(inner).into_iter().flat_map(Dir::dirs);
    let mut all: BTreeMap<_, _> =
        built_in.map(|dir| (name_of(dir.path()), Source::BuiltIn(dir))).collect();
    for folder in catalogs.iter().map(|catalog| catalog.join(inner)) {
        if folder.is_dir() {
            for entry in std::path::absolute(&folder).and_then(fs::read_dir).at(&folder)? {
                let path = entry.at(&folder)?.path();
                if path.is_dir() && !name_of(&path).starts_with(['.', '_', '#']) {
                    all.insert(name_of(&path), Source::Folder(path));
                }
            }
        }
    }
    Ok(all)
}

/// The folders that are in another harness's form. An empty one is a Git submodule that was not
/// fetched.
fn packages(
    inner: &str,
    catalogs: &[PathBuf],
) -> Result<impl Iterator<Item = (String, PathBuf)>, FileError> {
    let is_empty = |folder: &Path| fs::read_dir(folder).is_ok_and(|mut it| it.next().is_none());
    Ok(sources(inner, catalogs)?.into_iter().filter_map(move |(name, source)| match source {
        Source::Folder(folder) if !is_empty(&folder) => Some((name, folder)),
        _ => None,
    }))
}

fn find<'a, T>(
    all: &'a [T],
    kind: Kind,
    name: &Name,
    name_of: fn(&T) -> &Name,
) -> Result<&'a T, Error> {
    all.iter().find(|entry| name_of(entry) == name).ok_or_else(|| Error::UnknownName {
        kind,
        name: name.as_spelled().into(),
        known: all.iter().map(|entry| name_of(entry).to_string()).collect(),
    })
}
