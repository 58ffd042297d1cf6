//! What targets and fuzzers have in common.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::{Table, Value};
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
    /// The text of the Compose file, if the entry's folder does not hold one.
    pub generated_compose: Option<String>,
    /// The variables that Compose fills into its file.
    pub env: Variables,
    /// Text that gives its images other names than those of an identical entry.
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
        let document = source.document(&compose_name)?;
        Self::of_document(kind, name, source, compose_name, &document, env)
    }

    /// An entry whose folder has no Compose file. `compose` is the text of one.
    pub fn generated(
        kind: Kind,
        name: Name,
        source: &Source,
        compose: String,
        env: Variables,
    ) -> Result<Self, Error> {
        let compose_name = compose_file::DEFAULT_NAME;
        let document = Document { path: compose_name.into(), text: compose };
        let entry = Self::of_document(kind, name, source, compose_name.into(), &document, env)?;
        Ok(Self { generated_compose: Some(document.text), ..entry })
    }

    fn of_document(
        kind: Kind,
        name: Name,
        source: &Source,
        compose_name: String,
        document: &Document,
        env: Variables,
    ) -> Result<Self, Error> {
        let compose = ComposeFile::parse(document, kind)?;
        Ok(Self {
            kind,
            name,
            source: source.clone(),
            compose_name,
            compose,
            generated_compose: None,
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

/// Each variant of an entry's TOML file, with the keys that it leaves out taken from the top.
pub fn variants<T: DeserializeOwned>(
    base: &str,
    document: &Document,
) -> Result<Vec<(Name, T)>, Error> {
    check_name(base)?;
    // Parsing the whole file first finds a mistake in any variant while its line number is still
    // known.
    let mut all = vec![(base.into(), document.toml()?)];
    let mut top: Table = document.toml()?;
    let Some(Value::Table(variants)) = top.remove("variants") else { return Ok(all) };
    for (name, keys) in variants {
        let mistake = |message: &str| document.mistake(&name, message);
        if name == Name::DEFAULT_VARIANT {
            return Err(mistake("the keys at the top of the file are the variant Default"));
        } else if check_name(&name).is_err() {
            return Err(mistake("a variant's name is made of letters, digits, `_`, `-` and `.`"));
        } else if keys.get("variants").is_some() {
            return Err(mistake("a variant cannot have variants"));
        }
        let spec = merged(Some(top.clone().into()), keys, "").try_into();
        all.push((format!("{base}:{name}")[..].into(), spec.map_err(|it| mistake(it.message()))?));
    }
    Ok(all)
}

/// Tables are merged key by key and `args` are added. Any other value replaces the base's.
fn merged(base: Option<Value>, own: Value, key: &str) -> Value {
    match (base, own) {
        (Some(Value::Table(mut table)), Value::Table(own)) => {
            for (key, value) in own {
                let value = merged(table.remove(&key), value, &key);
                table.insert(key, value);
            }
            table.into()
        }
        (Some(Value::Array(first)), Value::Array(more)) if key == "args" => {
            [first, more].concat().into()
        }
        (_, own) => own,
    }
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
