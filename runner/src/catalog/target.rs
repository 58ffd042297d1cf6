//! `target.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;
use url::{Host, Url};
use wafp_formats::{AtPath, Name, RecordedTargetInfo, target_of};

use super::compose_file;
use super::entry::{Entry, check_references, variants};
use super::source::{Document, Source};
use super::steps::{Command, Request};
use super::template::{Pattern, Template, Variables};
use super::wfc_auth::Authentication;
use crate::meter::{CoverageSpec, Measurement};
use crate::schema::Example;
use crate::{Error, Kind, Seconds};

/// One variant of a service to be tested.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) entry: Entry,
    pub(crate) spec: Spec,
    base_url: Template,
    pub(crate) schema: Template,
    /// How its code coverage is measured, if it is.
    pub(crate) coverage: Option<Measurement>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    format: Option<u32>,
    description: Option<String>,
    compose_file: Option<String>,
    /// What its container listens on, if it is a Dockerfile without a Compose file.
    port: Option<u16>,
    internet: Option<bool>,
    env: Variables,
    base_url: Option<Template>,
    schema: Option<Template>,
    pub exclude: Option<Vec<String>>,
    pub security: Option<Vec<String>>,
    has_links: Option<bool>,
    pub host: Option<Template>,
    pub skip_ssl_verify: Option<bool>,
    pub ready: Ready,
    pub from_log: BTreeMap<String, Pattern>,
    pub from_command: BTreeMap<String, Command>,
    pub login: Option<Vec<Request>>,
    auth: Option<String>,
    auth_user: Option<String>,
    pub prepare: Option<Vec<Request>>,
    /// A parameter's name and value, or some operations and a table of those.
    examples: BTreeMap<String, Value>,
    pub headers: BTreeMap<String, Template>,
    own: Option<Vec<String>>,
    log_pattern: Option<LogPattern>,
    coverage: Option<CoverageSpec>,
    info: RecordedTargetInfo,
    #[serde(rename = "variants")]
    _variants: BTreeMap<String, Spec>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ready {
    pub log: Option<Pattern>,
    pub url: Option<Template>,
    pub timeout: Option<Seconds>,
}

/// The layout of a log's lines: a regular expression whose named groups are a line's parts.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct LogPattern(String);

impl TryFrom<String> for LogPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        const PARTS: [&str; 9] =
            ["time", "level", "logger", "file", "line", "function", "method", "path", "message"];
        let regex = regex::Regex::new(&pattern).map_err(|error| error.to_string())?;
        let groups: Vec<_> = regex.capture_names().flatten().collect();
        let parts = PARTS.join(", ");
        if let Some(group) = groups.iter().find(|group| !PARTS.contains(group)) {
            return Err(format!("a log line has no part `{group}`; there are {parts}"));
        }
        if groups.is_empty() {
            return Err(format!("name a line's parts, as in (?<level>\\w+); there are {parts}"));
        }
        Ok(Self(pattern))
    }
}

impl Spec {
    fn entry(&self, name: Name, source: &Source, document: &Document) -> Result<Entry, Error> {
        let (compose_name, env) = (self.compose_file.clone(), self.env.clone());
        let has = |file| source.document(file).is_ok();
        let has_compose_file = compose_name.is_some() || has(compose_file::DEFAULT_NAME);
        let mistake = |message| Err(document.mistake("port", message));
        match self.port {
            Some(_) if has_compose_file => {
                mistake("remove `port`: the Compose file says which port is published")
            }
            Some(_) if !has("Dockerfile") => mistake("`port` needs a Dockerfile beside this file"),
            Some(port) => {
                let compose = compose_file::of_dockerfile(port, &env);
                Entry::generated(Kind::Target, name, source, compose, env)
            }
            None if !has_compose_file && has("Dockerfile") => {
                mistake("state the `port` that the container listens on, or add docker-compose.yml")
            }
            None => Entry::new(Kind::Target, name, source, compose_name, env),
        }
    }

    /// Adds the requests and headers of the file `auth`. The entry's own requests come first, since
    /// they may make the account, and its own headers outrank the file's.
    fn add_auth_file(&mut self, source: &Source, document: &Document) -> Result<(), Error> {
        let Some(file) = &self.auth else {
            return match self.auth_user {
                Some(_) => Err(document.mistake("auth_user", "this needs a file in `auth`")),
                None => Ok(()),
            };
        };
        let user = Authentication::read(&source.document(file)?, self.auth_user.as_deref())?;
        if !user.login.is_empty() {
            self.login.get_or_insert_default().extend(user.login);
        }
        for (name, value) in user.headers {
            if !self.headers.keys().any(|own| own.eq_ignore_ascii_case(&name)) {
                self.headers.insert(name, value);
            }
        }
        Ok(())
    }
}

impl Target {
    /// The target that any one folder describes, under the name and variant of `name`.
    pub fn from_folder(folder: &Path, name: &Name) -> Result<Self, Error> {
        let source = Source::Folder(std::path::absolute(folder).at(folder)?);
        super::find(&Self::load(name.base(), &source)?, Kind::Target, name, Self::name).cloned()
    }

    /// Adds a mark to the names of the target's images, so that only targets with the same mark
    /// share them.
    pub fn with_image_mark(mut self, mark: String) -> Self {
        self.entry.image_mark = Some(mark);
        self
    }

    pub(super) fn load(name: &str, source: &Source) -> Result<Vec<Self>, Error> {
        Self::of_manifest(name, source, source.document(&Kind::Target.manifest())?, None)
    }

    /// `compose` is the text of its Compose file, if that is made for it.
    pub(crate) fn of_manifest(
        name: &str,
        source: &Source,
        document: Document,
        compose: Option<&str>,
    ) -> Result<Vec<Self>, Error> {
        let variant = |(name, mut spec): (Name, Spec)| {
            document.check_format(spec.format)?;
            spec.add_auth_file(source, &document)?;
            let required = |key: &str, value: &Option<Template>| {
                value.clone().ok_or_else(|| document.mistake("", format!("`{key}` is missing")))
            };
            let entry = match compose {
                Some(text) => {
                    Entry::generated(Kind::Target, name, source, text.into(), spec.env.clone())?
                }
                None => spec.entry(name, source, &document)?,
            };
            let own = spec.own.as_deref().unwrap_or_default();
            let coverage = spec.coverage.clone().map(|it| it.check(own, &entry, &document));
            let target = Self {
                base_url: required("base_url", &spec.base_url)?,
                schema: required("schema", &spec.schema)?,
                coverage: coverage.transpose()?,
                entry,
                spec,
            };
            target.check(&document)?;
            Ok(target)
        };
        variants(name, &document)?.into_iter().map(variant).collect()
    }

    fn check(&self, document: &Document) -> Result<(), Error> {
        let Spec { host, ready, .. } = &self.spec;
        for template in [&self.base_url, &self.schema].into_iter().chain(host).chain(&ready.url) {
            check_references(document, template, &["PORT"])?;
        }
        if self.parse_base_url(1).is_none() {
            let message = "base_url must be on this machine, such as http://127.0.0.1:${PORT}/";
            return Err(document.mistake(&self.base_url.0, message));
        }
        if let Some(key) = self.spec.info.other.keys().next() {
            let known =
                "version, language, framework, schema_version, schema_origin and validates_input";
            return Err(document.mistake(key, format!("`info` has no `{key}`; there are {known}")));
        }
        if self.own().iter().any(|name| name.trim().is_empty()) {
            return Err(document.mistake("own", "an empty entry of `own` would match all code"));
        }
        let schema = &self.schema.0;
        let is_elsewhere = schema.contains("://") || self.schema_in_container().is_some();
        if !is_elsewhere && self.entry.source.document(schema).is_err() {
            return Err(document.mistake(schema, "schema is no URL, and no text file of the entry"));
        }
        let file = self.entry.source.document(schema).ok();
        let exclude = self.spec.exclude.as_deref().unwrap_or_default();
        crate::schema::check_exclusions(exclude, file.as_ref().map(|file| file.text.as_str()))
            .map_err(|cause| document.mistake("exclude", cause))?;
        self.check_commands(document)?;
        self.check_requests(document)
    }

    fn check_commands(&self, document: &Document) -> Result<(), Error> {
        for (name, command) in &self.spec.from_command {
            if command.run.is_empty() {
                return Err(document.mistake("run", "`run` needs a program"));
            }
            if self.spec.from_log.contains_key(name) {
                return Err(document.mistake(name, "both `from_log` and `from_command` set this"));
            }
            let services = &self.entry.compose.services;
            if let Some(service) = command.service.as_ref().filter(|it| !services.contains_key(*it))
            {
                return Err(document.mistake(service, format!("there is no service `{service}`")));
            }
            command.run.iter().try_for_each(|word| check_references(document, word, &["PORT"]))?;
        }
        Ok(())
    }

    /// Follows the handshake, in which each step may use the variables that earlier ones have set.
    fn check_requests(&self, document: &Document) -> Result<(), Error> {
        let Spec { from_log, from_command, login, headers, prepare, .. } = &self.spec;
        let mut known = vec!["PORT"];
        known.extend(from_log.keys().chain(from_command.keys()).map(String::as_str));
        login.iter().flatten().try_for_each(|request| request.check(document, &mut known))?;
        for (name, value) in headers {
            HeaderName::try_from(name)
                .map_err(|_| document.mistake(name, "this cannot be a header's name"))?;
            check_references(document, value, &known)?;
        }
        prepare.iter().flatten().try_for_each(|request| request.check(document, &mut known))?;
        for example in self.examples() {
            check_references(document, &Template(example.value.to_string()), &known)?;
        }
        Ok(())
    }

    /// With their variables still to be filled in. Those for all operations come first.
    pub(crate) fn examples(&self) -> Vec<Example> {
        let mut examples = Vec::new();
        for (key, value) in &self.spec.examples {
            let example = |operations, (parameter, value): (&String, &Value)| Example {
                operations,
                parameter: parameter.clone(),
                value: value.clone(),
            };
            match value.as_object() {
                Some(table) => {
                    examples.extend(table.iter().map(|it| example(Some(key.clone()), it)))
                }
                None => examples.push(example(None, (key, value))),
            }
        }
        examples.sort_by_key(|example| example.operations.is_some());
        examples
    }

    /// The names of the headers that its entry gives every request.
    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        self.spec.headers.keys().map(String::as_str)
    }

    /// The requests that prepare its data, each with the variables that it takes from the JSON of
    /// its answer. `spell` gives what is to stand for a variable in them.
    pub fn prepare_requests(
        &self,
        spell: impl Fn(&str) -> String,
    ) -> Vec<(wafp_formats::Request, Variables)> {
        let describe = |step: &Request| {
            let templates = step.templates();
            let names = templates.iter().flat_map(Template::names);
            let variables: Variables = names.map(|name| (name.into(), spell(name))).collect();
            let url = step.url.fill(&variables);
            let base = self.base_url(0);
            let base = &base.path()[..base.path().rfind('/').map_or(0, |slash| slash + 1)];
            let is_relative = !url.starts_with('/') && !url.contains("://");
            let target = if is_relative { format!("{base}{url}") } else { target_of(&url) };
            let (content_type, body) = step.body(&variables).unzip();
            let own = step.headers.iter().map(|(name, it)| (name.clone(), it.fill(&variables)));
            let headers = content_type.map(|it| ("Content-Type".into(), it.into())).into_iter();
            let body = body.unwrap_or_default();
            let request = wafp_formats::Request::new(
                &step.method(),
                &target,
                headers.chain(own),
                body.as_bytes(),
            );
            (request, step.from_json.clone())
        };
        self.spec.prepare.iter().flatten().map(describe).collect()
    }

    /// Whether its entry asks for a route out.
    pub(crate) fn has_internet(&self) -> bool {
        self.spec.internet == Some(true) || self.entry.compose.has_external_network()
    }

    /// The schema's path, if it is a file in the container.
    pub(crate) fn schema_in_container(&self) -> Option<&str> {
        self.schema.0.strip_prefix("container:")
    }

    pub fn name(&self) -> &Name {
        &self.entry.name
    }

    pub fn description(&self) -> &str {
        self.spec.description.as_deref().unwrap_or_default()
    }

    pub fn info(&self) -> &RecordedTargetInfo {
        &self.spec.info
    }

    /// Which code is the service's own: parts of file paths, or names of packages.
    pub fn own(&self) -> &[String] {
        self.spec.own.as_deref().unwrap_or_default()
    }

    /// The layout of its log's lines, if the entry states one.
    pub fn log_pattern(&self) -> Option<&str> {
        self.spec.log_pattern.as_ref().map(|pattern| pattern.0.as_str())
    }

    /// Where the entry is, unless it is built in.
    pub fn folder(&self) -> Option<&Path> {
        self.entry.folder()
    }

    /// The value of `<TARGET>_SENTRY_DSN`.
    pub fn sentry_dsn_from_environment(&self) -> Option<String> {
        let prefix = self.name().base().to_uppercase().replace(['-', '.'], "_");
        std::env::var(format!("{prefix}_SENTRY_DSN")).ok().filter(|dsn| !dsn.is_empty())
    }

    pub(crate) fn has_links(&self) -> bool {
        self.spec.has_links.unwrap_or(false)
    }

    pub(crate) fn base_url(&self, port: u16) -> Url {
        self.parse_base_url(port).expect("checked when the entry was loaded")
    }

    fn parse_base_url(&self, port: u16) -> Option<Url> {
        on_loopback(Url::parse(&self.base_url.fill(&port_variable(port))).ok()?)
    }
}

pub fn port_variable(port: u16) -> Variables {
    [("PORT".into(), port.to_string())].into()
}

/// `url` if it names this machine, spelled as the one address on which ports are published.
pub fn on_loopback(mut url: Url) -> Option<Url> {
    let is_local = match url.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(_) => false,
    };
    url.set_host(Some("127.0.0.1")).ok()?;
    (is_local && matches!(url.scheme(), "http" | "https")).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, keys: &str) -> Result<Target, Error> {
        let folder = tempfile::tempdir().unwrap();
        let required = "base_url = 'http://localhost:${PORT}/'\nschema = 'http://localhost/s'";
        let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        write("target.toml", &format!("{required}\n{keys}"));
        write("docker-compose.yml", "services: {web: {image: any}}");
        Target::from_folder(folder.path(), &name.into())
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (line, cause) in [
            ("own = 'shop'", "expected a sequence"),
            ("own = ['']", "would match all code"),
            ("log_pattern = '(?<level>'", "unclosed group"),
            ("log_pattern = '(?<lvl>.*)'", "no part `lvl`; there are time, level,"),
            ("log_pattern = '(.*)'", "name a line's parts"),
            ("port = 80", "the Compose file says which port"),
            ("auth_user = 'a'", "needs a file in `auth`"),
            ("from_command.A = { run = [] }", "needs a program"),
            ("from_command.A = { run = ['a'], service = 'db' }", "no service `db`"),
            ("examples = { id = '${ID}' }", "${ID} is not known here"),
            ("prepare = [{ url = '/', body = '', json = 1 }]", "has no `json` or `form`"),
            ("coverage = { own = ['shop'] }", "needs a `runtime`"),
            ("coverage = { runtime = 'java' }", "expected one of `python`, `jvm`"),
            ("coverage = { runtime = 'node' }", "needs `own`"),
            ("coverage = { runtime = 'jvm', own = ['com.shop.*'] }", "takes no patterns"),
            ("coverage = { runtime = 'lcov', service = 'api' }", "has no service `api`"),
        ] {
            let message = load("shop", line).unwrap_err().to_string();
            assert!(message.contains("target.toml:3: ") && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_variant_measures_its_own_code_with_the_entrys_runtime() {
        let keys = "own = ['a']\nlog_pattern = '(?<level>.)'\ncoverage = { runtime = 'jvm' }\n\
                    variants.Other.own = ['com/shop/']";
        let target = load("shop:Other", keys).unwrap();
        assert_eq!(target.own(), ["com/shop/"]);
        assert_eq!(target.log_pattern(), Some("(?<level>.)"));
        assert_eq!(target.coverage.unwrap().own, ["com.shop"]);
    }
}
