//! What targets and fuzzers have in common.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use wafp_formats::Name;

use super::compose_file::{self, ComposeFile};
use super::source::{Document, Source};
use super::template::{Template, Variables};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Target,
    Fuzzer,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Target => "target",
            Self::Fuzzer => "fuzzer",
        })
    }
}

impl Kind {
    /// The folder of a catalog that holds such entries.
    pub fn folder(self) -> String {
        format!("{self}s")
    }

    pub(crate) fn manifest(self) -> String {
        format!("{self}.toml")
    }
}

/// One variant of an entry, as Compose is to see it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    pub name: Name,
    pub source: Source,
    pub compose_name: String,
    pub compose: ComposeFile,
    /// For Compose to put into its file.
    pub env: Variables,
    /// Sets its images apart from those of an equal entry.
    pub image_mark: Option<String>,
    /// A RAFT tool's folder, which its container mounts.
    pub tool_folder: Option<PathBuf>,
}

impl Entry {
    pub fn new(
        kind: Kind,
        name: Name,
        source: &Source,
        compose_name: Option<String>,
        env: Variables,
    ) -> Result<Self, Error> {
        let compose_name = compose_name.unwrap_or_else(|| compose_file::DEFAULT_NAME.into());
        let compose = ComposeFile::parse(&source.document(&compose_name)?, kind)?;
        Ok(Self {
            kind,
            name,
            source: source.clone(),
            compose_name,
            compose,
            env,
            image_mark: None,
            tool_folder: None,
        })
    }

    pub fn folder(&self) -> Option<&Path> {
        match &self.source {
            Source::BuiltIn(_) => None,
            Source::Folder(folder) => Some(folder),
        }
    }
}

/// The keys of an entry's TOML file, each of which a variant may state again.
pub trait Manifest: Clone {
    fn take_variants(&mut self) -> BTreeMap<String, Self>;

    /// This variant, with what it leaves out taken from `base`.
    fn over(self, base: Self) -> Self;

    fn expand(mut self, base_name: &str, document: &Document) -> Result<Vec<(Name, Self)>, Error> {
        check_name(base_name)?;
        let variants = self.take_variants();
        let mut all = vec![(base_name.into(), self.clone())];
        for (name, mut variant) in variants {
            let objection = if name == Name::DEFAULT_VARIANT {
                "the keys at the top of the file are the variant Default"
            } else if check_name(&name).is_err() {
                "a variant's name is made of letters, digits, `_`, `-` and `.`"
            } else if !variant.take_variants().is_empty() {
                "a variant cannot have variants"
            } else {
                all.push((format!("{base_name}:{name}")[..].into(), variant.over(self.clone())));
                continue;
            };
            return Err(document.mistake(&name, objection));
        }
        Ok(all)
    }
}

/// `base` with the keys of `variant` added or replaced.
pub fn merged<T>(
    mut base: BTreeMap<String, T>,
    variant: BTreeMap<String, T>,
) -> BTreeMap<String, T> {
    base.extend(variant);
    base
}

pub fn check_name(name: &str) -> Result<(), Error> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed) {
        Ok(())
    } else {
        Err(Error::BadName(name.into()))
    }
}

pub fn check_references(
    document: &Document,
    template: &Template,
    known: &[&str],
) -> Result<(), Error> {
    match template.names().find(|name| !known.contains(name)) {
        None => Ok(()),
        Some(name) => {
            let reference = format!("${{{name}}}");
            let message = format!("{reference} is not known here; there are {}", known.join(", "));
            Err(document.mistake(&reference, message))
        }
    }
}
