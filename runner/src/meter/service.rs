//! Which Compose service is measured, and what its environment holds before we add to it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::TargetLaunch;
use crate::Error;
use crate::catalog::template::Variables;
use crate::docker::docker;

#[derive(Debug)]
pub struct Service {
    pub name: String,
    /// From its image and from the Compose file.
    pub variables: Variables,
}

/// What `compose config` prints: the files merged, with variables and `env_file` filled in.
#[derive(Deserialize)]
struct Config {
    services: BTreeMap<String, Configured>,
}

#[derive(Deserialize)]
struct Configured {
    image: String,
    #[serde(default)]
    environment: BTreeMap<String, Value>,
    #[serde(default)]
    ports: Vec<Value>,
}

impl Service {
    /// The service of that name, or else the one that serves the base URL. None if none does.
    pub async fn find(
        launch: &TargetLaunch<'_>,
        overlay: &Value,
        name: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let TargetLaunch { stack, prepared, env, front_port } = launch;
        let unreadable =
            |output: String| Error::Command { command: "compose config".into(), output };
        let config = stack.compose(prepared, overlay, env, &["config"]).await?;
        let config: Config =
            serde_saphyr::from_str(&config).map_err(|error| unreadable(error.to_string()))?;
        let found = config.services.into_iter().find(|(its_name, service)| match name {
            Some(name) => its_name == name,
            None => service.ports.iter().any(|it| published_port(it) == Some(*front_port)),
        });
        let Some((name, service)) = found else { return Ok(None) };

        let mut variables = image_variables(&service.image).await?;
        for (name, value) in service.environment {
            match value {
                Value::Null => variables.remove(&name),
                Value::String(text) => variables.insert(name, text.replace("$$", "$")),
                other => variables.insert(name, other.to_string()),
            };
        }
        Ok(Some(Self { name, variables }))
    }
}

/// Compose prints a port as `127.0.0.1:3000:80/tcp`, or as a table.
fn published_port(port: &Value) -> Option<u16> {
    match port.as_str() {
        Some(short) => short.rsplit(':').nth(1)?.parse().ok(),
        None => port["published"].to_string().trim_matches('"').parse().ok(),
    }
}

async fn image_variables(image: &str) -> Result<Variables, Error> {
    let inspect = ["image", "inspect", "--format={{json .Config.Env}}", "--", image];
    let listed = match docker(&inspect).await {
        Ok(listed) => listed,
        // An image with a variable in its name has not been pulled yet.
        Err(_) => {
            docker(&["pull", "--", image]).await?;
            docker(&inspect).await?
        }
    };
    let listed: Option<Vec<String>> =
        serde_json::from_str(&listed).map_err(|error| Error::Engine(error.to_string()))?;
    let pairs = listed.iter().flatten().filter_map(|variable| variable.split_once('='));
    Ok(pairs.map(|(name, value)| (name.into(), value.into())).collect())
}
