//! `apis/<slug>/`.

use std::path::{Path, PathBuf};

use serde_json::json;
use wafp_formats::FileError;

use super::{Package, RUN, specification_names};
use crate::catalog::source::{Document, Source};
use crate::meter::Measurement;
use crate::{Error, Target};

const CONFIG: &str = "restgym-api-config.yml";
/// The port of the image's mitmproxy. It is the only one that RESTgym relies on, and the scripts
/// that log in and rewrite requests run there.
const PROXY_PORT: u16 = 9090;
const JACOCO_PORT: u16 = 12345;
/// The class files whose coverage RESTgym reports.
const CLASSES: &str = "/api/classes";

pub struct Api {
    pub target: Target,
    pub is_enabled: bool,
}

impl Api {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(CONFIG).exists()
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        let package = Package::load(folder, CONFIG)?;
        let slug = &package.slug;
        let names = specification_names(slug);
        let Some(schema) = names.iter().find(|name| specification(folder, name).is_file()) else {
            let cause = format!("there is neither {} nor {}", names[0], names[1]);
            return Err(FileError::new(specification(folder, ""), cause).into());
        };
        let manifest = format!(
            "description = '{}'\n\
             base_url = 'http://127.0.0.1:${{PORT}}/'\n\
             schema = 'specifications/{schema}'\n",
            package.description("API"),
        );
        let compose = json!({
            "services": {"api": {
                "build": package.build,
                "init": true,
                "user": "0:0",
                "environment": {"API": slug, "TOOL": "wafp", "RUN": RUN},
                "ports": [format!("${{PORT}}:{PROXY_PORT}")],
                // The image's own recorders write here. wafp keeps none of that.
                "volumes": [format!("results:/results/{slug}/wafp/{RUN}")],
            }},
            "volumes": {"results": {}},
        });
        // We wrote the manifest ourselves, so an error can only come from the schema that it names.
        let manifest = Document { path: specification(folder, schema), text: manifest };
        let source = Source::Folder(folder.into());
        let variants = Target::of_manifest(slug, &source, manifest, Some(&compose.to_string()))?;
        let mut target = variants.into_iter().next().expect("the variant Default");
        target.coverage = Some(Measurement::of_jacoco_port(JACOCO_PORT, CLASSES));
        Ok(Self { target, is_enabled: package.is_enabled })
    }
}

pub(super) fn specification(api_folder: &Path, name: &str) -> PathBuf {
    api_folder.join("specifications").join(name)
}
