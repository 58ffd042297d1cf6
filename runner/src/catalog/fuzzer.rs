//! `fuzzer.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use wafp_formats::{FuzzerSettings, Name, Reader, RecordedOptions, mask_secrets};
use wafp_relay::{Mutator, VariableError};

use super::entry::{Entry, check_name, check_references, variants};
use super::source::{Document, Source};
use super::template::{Template, Variables};
use crate::packaged::PackagedTool;
use crate::{Error, Header, Kind, Target, raft};

/// The service of a fuzzer's Compose file that is the fuzzer.
pub const SERVICE: &str = "fuzzer";

const VARIABLES: [&str; 15] = [
    "SCHEMA",
    "SCHEMA_URL",
    "BASE_URL",
    "ORIGIN",
    "HOST",
    "PORT",
    "OUTPUT",
    "SEED",
    "BUDGET_SECONDS",
    "BUDGET_REQUESTS",
    "HEADERS_FILE",
    "HEADERS_JSON",
    "HEADER_NUMBER",
    "HEADER_NAME",
    "HEADER_VALUE",
];

/// One variant of a fuzzer.
#[derive(Clone, Debug)]
pub struct Fuzzer {
    pub(crate) entry: Entry,
    spec: FuzzerFile,
    pub(crate) packaged: Option<PackagedTool>,
    pub(crate) options: FuzzerOptions,
}

/// What a user can say of a fuzzer without editing its entry.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FuzzerOptions {
    /// Gives its container a route out.
    pub internet: bool,
    /// A RAFT tool's `toolConfiguration`.
    pub configuration: Option<serde_json::Value>,
    /// Starts its container but not the fuzzer, and waits until the run is cancelled.
    #[serde(skip)]
    pub idle: bool,
}

impl FuzzerOptions {
    pub fn read_configuration(path: &Path) -> Result<serde_json::Value, Error> {
        Document::read(path)?.json()
    }

    pub(crate) fn recorded(&self) -> RecordedOptions {
        RecordedOptions {
            internet: self.internet,
            configuration: self.configuration.clone(),
            ..RecordedOptions::default()
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FuzzerFile {
    format: Option<u32>,
    description: Option<String>,
    compose_file: Option<String>,
    env: Variables,
    version: Option<String>,
    reader: Option<Reader>,
    command: Option<Vec<Group>>,
    args: Vec<Group>,
    mutation: Variables,
    ok_exit_codes: Option<Vec<i32>>,
    internet: Option<bool>,
    untried: Option<bool>,
    needs_links: Option<bool>,
    /// The schema versions that the fuzzer can read, as prefixes. It is absent if the fuzzer reads
    /// them all.
    reads_schemas: Option<Vec<String>>,
    fails_on: Option<Vec<Name>>,
    #[serde(rename = "variants")]
    _variants: BTreeMap<String, FuzzerFile>,
}

/// Arguments that are repeated or left out together.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Group(Vec<Template>);

impl TryFrom<toml::Value> for Group {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let list = if value.is_array() { value } else { vec![value].into() };
        list.try_into().map(Self).map_err(|_| "an argument is a string, or a list of strings")
    }
}

impl Group {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(Template::names)
    }

    /// Gives no arguments at all if one of their variables has no value in this run.
    fn fill(&self, variables: &Variables) -> Vec<String> {
        let is_wanted = self.names().all(|name| variables.contains_key(name));
        self.0.iter().filter(|_| is_wanted).map(|argument| argument.fill(variables)).collect()
    }
}

impl Fuzzer {
    pub(super) fn load(name: &str, source: &Source) -> Result<Vec<Self>, Error> {
        let document = source.document(&Kind::Fuzzer.manifest())?;
        let variant = |(name, spec): (Name, FuzzerFile)| {
            document.check_format(spec.format)?;
            let (compose_file, env) = (spec.compose_file.clone(), spec.env.clone());
            let entry = Entry::new(Kind::Fuzzer, name, source, compose_file, env)?;
            let fuzzer = Self { entry, spec, packaged: None, options: FuzzerOptions::default() };
            fuzzer.check(&document)?;
            Ok(fuzzer)
        };
        variants(name, &document)?.into_iter().map(variant).collect()
    }

    /// `raft_compose` has the Compose file that all of RAFT's tools share.
    pub(super) fn of_packaged_tool(
        name: &str,
        folder: &Path,
        raft_compose: &Source,
    ) -> Result<Self, Error> {
        check_name(name)?;
        let packaged = PackagedTool::load(folder)?;
        let (entry, description, reader) = match &packaged {
            PackagedTool::Raft(tool) => {
                let env = [("WAFP_RAFT_IMAGE".into(), tool.image.clone())].into();
                let mut entry = Entry::new(Kind::Fuzzer, name.into(), raft_compose, None, env)?;
                entry.tool_folder = Some(folder.into());
                (entry, format!("RAFT tool on {}", tool.image), Reader::Raft)
            }
            PackagedTool::Restgym(tool) => (tool.entry(folder)?, tool.description(), Reader::None),
        };
        let spec = FuzzerFile {
            description: Some(description),
            reader: Some(reader),
            ..FuzzerFile::default()
        };
        Ok(Self { entry, spec, packaged: Some(packaged), options: FuzzerOptions::default() })
    }

    /// Fails if the configuration is not one that the fuzzer takes.
    pub fn with(&self, options: FuzzerOptions) -> Result<Self, Error> {
        match (self.raft_tool(), &options.configuration) {
            (None, Some(_)) => return Err(Error::NotRaft(self.name().clone())),
            (Some(tool), Some(configuration)) => tool.check(configuration)?,
            (Some(tool), None) => tool.check(&serde_json::json!({}))?,
            (None, None) => {}
        }
        Ok(Self { options, ..self.clone() })
    }

    fn check(&self, document: &Document) -> Result<(), Error> {
        if !self.entry.compose.services.contains_key(SERVICE) {
            let compose = self.entry.source.document(&self.entry.compose_name)?;
            return Err(compose.mistake("services", "one service must be called `fuzzer`"));
        }
        if self.spec.command.as_ref().is_none_or(Vec::is_empty) {
            return Err(
                document.mistake("command", "`command` is missing: a program and its arguments")
            );
        }
        for argument in self.groups().flat_map(|group| &group.0) {
            check_references(document, argument, &VARIABLES)?;
        }
        match self.mutator(0) {
            Err(error) => Err(document.mistake("mutation", error.to_string())),
            Ok(None)
                if !self.spec.mutation.is_empty()
                    && !self.spec.mutation.contains_key("ENABLED") =>
            {
                Err(document.mistake("mutation", "`mutation` needs ENABLED = \"1\""))
            }
            Ok(_) => Ok(()),
        }
    }

    pub fn name(&self) -> &Name {
        &self.entry.name
    }

    pub fn description(&self) -> &str {
        self.spec.description.as_deref().unwrap_or_default()
    }

    pub fn version(&self) -> Option<&str> {
        self.spec.version.as_deref()
    }

    /// Where the entry is, unless it is built in.
    pub fn folder(&self) -> Option<&Path> {
        self.entry.tool_folder.as_deref().or(self.entry.folder())
    }

    /// The entry was written from the tool's documentation, and has never been run.
    pub fn is_untried(&self) -> bool {
        self.spec.untried.unwrap_or(false)
    }

    /// Whether the fuzzer is part of a suite that names no fuzzers.
    pub(crate) fn is_in_default_suite(&self) -> bool {
        match &self.packaged {
            Some(PackagedTool::Restgym(tool)) => tool.is_enabled(),
            _ => !self.is_untried(),
        }
    }

    pub(crate) fn raft_tool(&self) -> Option<&raft::Tool> {
        if let Some(PackagedTool::Raft(tool)) = &self.packaged { Some(tool) } else { None }
    }

    /// Such a tool runs until it is stopped, and cannot be given headers.
    pub(crate) fn is_restgym_tool(&self) -> bool {
        matches!(self.packaged, Some(PackagedTool::Restgym(_)))
    }

    pub(crate) fn is_known_to_fail_on(&self, target: &Target) -> bool {
        let mut headers = target.spec.headers.keys();
        self.raft_tool().is_some() && !headers.all(|name| raft::Task::can_pass(name))
            || self.spec.needs_links == Some(true) && !target.has_links()
            || self.spec.fails_on.iter().flatten().any(|name| name.selects(target.name()))
            || target.info().schema_version.as_ref().is_some_and(|it| !self.reads_schema(it))
    }

    fn reads_schema(&self, version: &str) -> bool {
        let starts = self.spec.reads_schemas.as_ref();
        starts.is_none_or(|starts| starts.iter().any(|start| version.starts_with(start)))
    }

    pub(crate) fn reader(&self) -> Reader {
        self.spec.reader.unwrap_or(Reader::None)
    }

    /// None for a tool with a reader whose entry lists none. Many of those exit 1 on a finding, and
    /// only their output tells a crash.
    pub(crate) fn ok_exit_codes(&self) -> Option<&[i32]> {
        self.spec.ok_exit_codes.as_deref().or((self.reader() == Reader::None).then_some(&[0]))
    }

    pub(crate) fn has_internet(&self) -> bool {
        self.options.internet || self.spec.internet == Some(true)
    }

    /// These come from the entry alone. The environment of this process does not change them.
    pub(crate) fn mutator(&self, seed: u32) -> Result<Option<Mutator>, VariableError> {
        let mut variables = self.spec.mutation.clone();
        variables.entry("SEED".into()).or_insert(seed.to_string());
        Mutator::from_variables("", variables)
    }

    /// What the entry tells the fuzzer and the relay, for a run's record.
    pub(crate) fn settings(&self) -> FuzzerSettings {
        let arguments = self.groups().flat_map(|group| &group.0);
        let command = arguments.map(|argument| mask_secrets(&argument.0).to_string()).collect();
        FuzzerSettings {
            command,
            mutation: self.spec.mutation.clone(),
            ..FuzzerSettings::default()
        }
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.spec.command.iter().flatten().chain(&self.spec.args)
    }

    /// The program and its arguments.
    pub(crate) fn command(&self, variables: &Variables, headers: &[Header]) -> Vec<String> {
        let with_header = |(number, header): (usize, &Header)| {
            let own = [
                ("HEADER_NUMBER".into(), number.to_string()),
                ("HEADER_NAME".into(), header.name().into()),
                ("HEADER_VALUE".into(), header.value().into()),
            ];
            variables.clone().into_iter().chain(own).collect::<Variables>()
        };
        let per_header: Vec<_> = headers.iter().enumerate().map(with_header).collect();
        let fill = |group: &Group| {
            if group.names().any(|name| name.starts_with("HEADER_")) {
                per_header.iter().flat_map(|variables| group.fill(variables)).collect()
            } else {
                group.fill(variables)
            }
        };
        self.groups().flat_map(fill).collect()
    }
}
