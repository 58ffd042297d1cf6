//! A checkout of RESTgym, whose `tools/` are fuzzers and whose `apis/` are targets as they are.
//!
//! ```text
//! tool --> relay --> the API's own mitmproxy --> the service, with JaCoCo's agent
//! ```

mod api;
mod tool;

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use wafp_formats::FileError;

pub use api::Api;
pub use tool::{Task, Tool};

use crate::Error;
use crate::catalog::entry::check_name;
use crate::catalog::source::Document;

/// RESTgym's name for a run, which an API makes part of a path.
const RUN: &str = "run-wafp";

#[derive(Deserialize)]
struct Config {
    enabled: bool,
}

/// What the folder of a tool and that of an API have in common.
#[derive(Clone, Debug)]
struct Package {
    slug: String,
    is_enabled: bool,
    /// The section `build` of its Compose service.
    build: Value,
}

impl Package {
    fn load(folder: &Path, config_name: &str) -> Result<Self, Error> {
        let slug = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_name(&slug)?;
        let config: Config = Document::read(&folder.join(config_name))?.yaml()?;
        let dockerfile = folder.join("Dockerfile");
        if !dockerfile.is_file() {
            return Err(FileError::new(dockerfile, "no such file").into());
        }
        // Dockerfiles copy from `./tools/<slug>/` and `./infrastructure/`.
        let checkout = folder.ancestors().nth(2).unwrap_or(folder);
        let for_compose = |path: &Path| path.to_string_lossy().replace('$', "$$");
        let build =
            json!({"context": for_compose(checkout), "dockerfile": for_compose(&dockerfile)});
        Ok(Self { slug, is_enabled: config.enabled, build })
    }

    fn description(&self, kind: &str) -> String {
        let mark = if self.is_enabled { "" } else { "(disabled) " };
        format!("{mark}RESTgym {kind}")
    }
}

/// The names of an API's schema: as OpenAPI 3 in JSON, and as Swagger 2 in YAML.
fn specification_names(slug: &str) -> [String; 2] {
    [format!("{slug}-openapi.json"), format!("{slug}.yaml")]
}
