//! `target.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;
use url::{Host, Url};
use wafp_formats::{AtPath, Name, RecordedTargetInfo};

use super::entry::{Entry, check_references, variants};
use super::source::{Document, Source};
use super::template::{Pattern, Template, Variables};
use crate::meter::{CoverageSpec, Measurement};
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
    env: Variables,
    base_url: Option<Template>,
    schema: Option<Template>,
    pub exclude: Option<Vec<String>>,
    has_links: Option<bool>,
    pub host: Option<Template>,
    pub skip_ssl_verify: Option<bool>,
    pub ready: Ready,
    pub from_log: BTreeMap<String, Pattern>,
    pub login: Option<Vec<Login>>,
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

/// A request that is made once the target is ready, and the variables that its answer sets.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub url: Template,
    pub method: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Template>,
    pub json: Option<Value>,
    pub form: Option<BTreeMap<String, Template>>,
    /// By JSON pointer.
    #[serde(default)]
    pub from_json: Variables,
    #[serde(default)]
    pub from_header: Variables,
    #[serde(default)]
    pub from_body: BTreeMap<String, Pattern>,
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

impl Target {
    /// The target that any one folder describes, under the name and variant of `name`.
    pub fn from_folder(folder: &Path, name: &Name) -> Result<Self, Error> {
        let source = Source::Folder(std::path::absolute(folder).at(folder)?);
        super::find(&Self::load(name.base(), &source)?, Kind::Target, name, Self::name).cloned()
    }

    /// Its images get names that only a target with the same mark shares.
    pub fn with_image_mark(mut self, mark: String) -> Self {
        self.entry.image_mark = Some(mark);
        self
    }

    pub(super) fn load(name: &str, source: &Source) -> Result<Vec<Self>, Error> {
        let document = source.document(&Kind::Target.manifest())?;
        let variant = |(name, spec): (Name, Spec)| {
            document.check_format(spec.format)?;
            let required = |key: &str, value: &Option<Template>| {
                value.clone().ok_or_else(|| document.mistake("", format!("`{key}` is missing")))
            };
            let (compose_file, env) = (spec.compose_file.clone(), spec.env.clone());
            let entry = Entry::new(Kind::Target, name, source, compose_file, env)?;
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
        let Spec { host, ready, from_log, login, headers, .. } = &self.spec;
        let mut known = vec!["PORT"];
        for template in [&self.base_url, &self.schema].into_iter().chain(host).chain(&ready.url) {
            check_references(document, template, &known)?;
        }
        if self.parse_base_url(1).is_none() {
            let message = "base_url must be on this machine, such as http://127.0.0.1:${PORT}/";
            return Err(document.mistake(&self.base_url.0, message));
        }
        if let Some(key) = self.spec.info.other.keys().next() {
            let known = "language, framework, schema_version, schema_origin and validates_input";
            return Err(document.mistake(key, format!("`info` has no `{key}`; there are {known}")));
        }
        if self.own().iter().any(|name| name.trim().is_empty()) {
            return Err(document.mistake("own", "an empty entry of `own` would match all code"));
        }
        let schema = &self.schema.0;
        if !schema.contains("://") && self.entry.source.document(schema).is_err() {
            return Err(document.mistake(schema, "schema is no URL, and no text file of the entry"));
        }
        let file = self.entry.source.document(schema).ok();
        let exclude = self.spec.exclude.as_deref().unwrap_or_default();
        crate::schema::check_exclusions(exclude, file.as_ref().map(|file| file.text.as_str()))
            .map_err(|cause| document.mistake("exclude", cause))?;
        known.extend(from_log.keys().map(String::as_str));
        for step in login.iter().flatten() {
            step.templates()
                .iter()
                .try_for_each(|used| check_references(document, used, &known))?;
            if step.json.is_some() && step.form.is_some() {
                return Err(document.mistake("form", "a request has `json` or `form`, not both"));
            }
            if let Some(path) = step.from_json.values().find(|path| !path.starts_with('/')) {
                return Err(document.mistake("from_json", format!("write the pointer /{path}")));
            }
            let set = step.from_json.keys().chain(step.from_header.keys());
            known.extend(set.chain(step.from_body.keys()).map(String::as_str));
        }
        headers.iter().try_for_each(|(name, value)| {
            HeaderName::try_from(name)
                .map_err(|_| document.mistake(name, "this cannot be a header's name"))?;
            check_references(document, value, &known)
        })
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

impl Login {
    pub fn templates(&self) -> Vec<Template> {
        let mut all = vec![self.url.clone()];
        all.extend(
            self.headers.values().chain(self.form.iter().flat_map(BTreeMap::values)).cloned(),
        );
        all.extend(self.json.iter().map(|json| Template(json.to_string())));
        all
    }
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
    fn a_mistake_about_the_services_code_or_log_is_named_with_its_line() {
        for (line, cause) in [
            ("own = 'shop'", "expected a sequence"),
            ("own = ['']", "would match all code"),
            ("log_pattern = '(?<level>'", "unclosed group"),
            ("log_pattern = '(?<lvl>.*)'", "no part `lvl`; there are time, level,"),
            ("log_pattern = '(.*)'", "name a line's parts"),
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
