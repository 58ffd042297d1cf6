//! `tools/<slug>/`, and what RESTgym gives such a tool's container.

use std::fs;
use std::path::Path;

use serde_json::json;
use url::Url;
use wafp_formats::AtPath;

use super::api::{self, Api};
use super::{Package, RUN, specification_names};
use crate::catalog::entry::Entry;
use crate::catalog::fuzzer::SERVICE;
use crate::catalog::source::Source;
use crate::catalog::template::Variables;
use crate::docker::{BASE_IMAGE, engine};
use crate::packaged::{Files, Launch};
use crate::{Error, Kind, Seconds, Subject, schema};

const CONFIG: &str = "restgym-tool-config.yml";
const SPECIFICATIONS: &str = "/specifications";
/// What a tool is told if only its requests are limited. It is RESTgym's own default.
const USUAL_MINUTES: u32 = 60;

#[derive(Clone, Debug)]
pub struct Tool(Package);

impl Tool {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(CONFIG).exists()
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        Package::load(folder, CONFIG).map(Self)
    }

    pub fn is_enabled(&self) -> bool {
        self.0.is_enabled
    }

    pub fn description(&self) -> String {
        self.0.description("tool")
    }

    /// RESTgym runs a tool on the host's network, so older tools ignore `HOST` and call
    /// `localhost`. Here the tool shares its network with a program that forwards those calls.
    pub fn entry(&self, folder: &Path) -> Result<Entry, Error> {
        let compose = json!({"services": {
            SERVICE: {"build": self.0.build, "network_mode": "service:forwarder"},
            "forwarder": {
                "image": format!("${{WAFP_BASE_IMAGE:-{BASE_IMAGE}}}"),
                "command": ["python3", "-c", include_str!("forward.py")],
                "init": true,
            },
        }});
        let (name, source) = (self.0.slug.as_str().into(), Source::Folder(folder.into()));
        Entry::generated(Kind::Fuzzer, name, &source, compose.to_string(), Variables::new())
    }
}

/// One round of a tool.
pub struct Task<'a> {
    pub tool: &'a Tool,
    pub image: &'a str,
    pub subject: &'a Subject,
    /// The target as the tool sees it, and the schema that is aimed there.
    pub base_url: &'a Url,
    pub schema: &'a [u8],
    pub seconds: Option<Seconds>,
}

impl Task<'_> {
    pub async fn launch(&self) -> Result<Launch, Error> {
        let minutes = self.seconds.map_or(USUAL_MINUTES, |seconds| seconds.0.div_ceil(60));
        let environment = [
            ("API", self.api_slug()),
            ("TOOL", self.tool.0.slug.clone()),
            ("RUN", RUN.into()),
            ("HOST", self.base_url.host_str().unwrap_or_default().into()),
            ("PORT", self.base_url.port().unwrap_or_default().to_string()),
            ("TIME_BUDGET", minutes.to_string()),
        ];
        Ok(Launch {
            entrypoint: self.command_of_image().await?,
            environment: environment.map(|(name, value)| (name.into(), value)).into(),
            files: Some(Files { folder: SPECIFICATIONS, by_name: self.specifications()? }),
            ..Launch::default()
        })
    }

    /// Tools put it into paths and shell commands, and a user can give a service any name.
    fn api_slug(&self) -> String {
        let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c);
        self.subject.name().base().replace(is_foreign, "-")
    }

    /// A RESTgym API's own files, and for any other target its schema under both names.
    fn specifications(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let api_folder = match self.subject {
            Subject::Target(target, _) => target.folder().filter(|folder| Api::is_in(folder)),
            Subject::Service(..) => None,
        };
        let file = |name: String| {
            let own = api_folder.map(|folder| api::specification(folder, &name));
            let bytes = match own.filter(|path| path.is_file()) {
                Some(path) => fs::read(&path).at(&path)?,
                // A tool is told only a host and a port.
                None => schema::with_whole_paths(self.schema, self.base_url),
            };
            Ok((name, bytes))
        };
        specification_names(&self.api_slug()).into_iter().map(file).collect()
    }

    async fn command_of_image(&self) -> Result<Vec<String>, Error> {
        let about = engine::get(&format!("images/{}/json", self.image)).await?;
        let parts = ["Entrypoint", "Cmd"].map(|key| about["Config"][key].as_array());
        let words = parts.into_iter().flatten().flatten();
        let command: Vec<_> = words.filter_map(|word| Some(word.as_str()?.to_owned())).collect();
        if command.is_empty() {
            return Err(Error::NoCommand(self.tool.0.slug.clone()));
        }
        Ok(command)
    }
}
