//! Measures inside a target during a run: its code coverage, and the metrics that it writes.
//!
//! A runtime's kit is mounted into the service's container, and a variable makes the runtime load
//! it. Its probes write what ran, and when, into a shared folder. Once the target has stopped,
//! that becomes the run's `coverage.lcov`.

mod jacoco_port;
mod kit;
mod lcov_folder;
mod probes;
mod service;
mod shared;
mod spec;
mod tracefile;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use wafp_formats::{FileError, atomic, layout};

use jacoco_port::JacocoPort;
use lcov_folder::LcovFolder;
use service::Service;
use shared::{SharedFolder, mount};
use spec::Runtime;
pub use spec::{CoverageSpec, Measurement};

use crate::catalog::template::Variables;
use crate::docker::{Container, Prepared, Stack};
use crate::{Error, Target};

/// The shared folders, as the containers see them.
const COVERAGE_DIR: &str = "/wafp/coverage";
const METRICS_DIR: &str = "/wafp/metrics";

/// A target that Compose is about to start.
pub struct TargetLaunch<'a> {
    pub stack: &'a Stack<'a>,
    pub prepared: &'a Prepared,
    /// The variables that Compose gets.
    pub env: &'a Variables,
    /// The port of the base URL.
    pub front_port: u16,
}

/// What a runner has found out about the targets that it measured, by entry.
#[derive(Default)]
pub struct Setups(Mutex<HashMap<String, Arc<Setup>>>);

struct Setup {
    service: Option<Service>,
    kit: PathBuf,
}

impl Setups {
    async fn get(
        &self,
        launch: &TargetLaunch<'_>,
        measurement: &Measurement,
        overlay: &Value,
    ) -> Result<Arc<Setup>, Error> {
        let entry = &launch.prepared.entry;
        let key = format!("{} {:?}", entry.name, entry.folder());
        let mut setups = self.0.lock().await;
        if !setups.contains_key(&key) {
            let (service, kit) = tokio::join!(
                Service::find(launch, overlay, measurement.service.as_deref()),
                kit::unpack(launch.stack, measurement.runtime),
            );
            setups.insert(key.clone(), Arc::new(Setup { service: service?, kit: kit? }));
        }
        Ok(setups[&key].clone())
    }
}

pub struct Meter {
    metrics: SharedFolder,
    coverage: Option<CoverageMeter>,
}

struct CoverageMeter {
    measurement: Measurement,
    service: String,
    folder: SharedFolder,
    /// If the service measures itself.
    lcov: Option<LcovFolder>,
    /// If it runs JaCoCo itself.
    jacoco: Option<JacocoPort>,
    /// When the fuzzer ended. Code that runs after this belongs to the service's shutdown.
    until: Timestamp,
}

impl Meter {
    /// Adds what the measuring needs to the target's Compose overlay.
    pub async fn attach(
        launch: &TargetLaunch<'_>,
        target: &Target,
        overlay: &mut Value,
    ) -> Result<Self, Error> {
        let is_wanted = !launch.stack.runner.settings.no_coverage;
        let coverage = match target.coverage.as_ref().filter(|_| is_wanted) {
            Some(measurement) => CoverageMeter::attach(launch, measurement, overlay).await?,
            None => None,
        };
        let metrics = SharedFolder::create(launch.stack.scratch().join("metrics"), &[])?;
        for name in launch.prepared.entry.compose.services.keys() {
            let service = &mut overlay["services"][name];
            mount(service, metrics.path(), METRICS_DIR, "rw");
            service["environment"]["WAFP_METRICS"] =
                json!(format!("{METRICS_DIR}/{}", layout::METRICS));
        }
        Ok(Self { metrics, coverage })
    }

    /// Returns once all that has run so far is written down. Call it just before the fuzzer starts.
    pub async fn settle(&self) {
        let Some(coverage) = &self.coverage else { return };
        match (&coverage.lcov, &coverage.jacoco) {
            (Some(lcov), _) => lcov.settle().await,
            (_, Some(jacoco)) => jacoco.settle().await,
            _ => coverage.folder.wait_for_writers(&probes::HEARTBEAT).await,
        }
    }

    /// Takes the last sample. Call it when the fuzzer has ended, before the target is stopped.
    pub async fn finish(&mut self) {
        self.settle().await;
        if let Some(coverage) = &mut self.coverage {
            coverage.until = Timestamp::now();
        }
    }

    /// Puts the results into the run's `folder`, once the target's `containers` have stopped. A
    /// measurement that failed is a result too, and its reason is stored.
    pub async fn store(
        &self,
        stack: &Stack<'_>,
        containers: &[Container],
        started_at: Timestamp,
        folder: &Path,
    ) -> Result<(), FileError> {
        let metrics = match self.metrics.read(layout::METRICS) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            // The reason is stored as the file's content, and so appears among the run's problems.
            Err(error) => Some(json!(format!("it could not be read: {error}")).to_string().into()),
        };
        if let Some(bytes) = metrics {
            atomic::write(&folder.join(layout::TARGET_DIR).join(layout::METRICS), bytes)?;
        }
        let Some(coverage) = &self.coverage else { return Ok(()) };
        match coverage.tracefile(stack, containers, started_at).await {
            Ok(text) => atomic::write(&folder.join(layout::RAW_COVERAGE), text),
            Err(reason) => atomic::write(&folder.join(layout::COVERAGE_FAILURE), reason + "\n"),
        }
    }
}

impl CoverageMeter {
    /// None if no service has the base URL's port. Such a target never gets ready.
    async fn attach(
        launch: &TargetLaunch<'_>,
        measurement: &Measurement,
        overlay: &mut Value,
    ) -> Result<Option<Self>, Error> {
        let setup = launch.stack.runner.meter_setups.get(launch, measurement, overlay).await?;
        let Some(service) = &setup.service else { return Ok(None) };
        let measures_itself = measurement.runtime == Runtime::Lcov;
        let files: &[&str] = if measures_itself { &[] } else { &probes::FILES };
        let folder = SharedFolder::create(launch.stack.scratch().join("coverage"), files)?;

        let added = &mut overlay["services"][&service.name];
        mount(added, folder.path(), COVERAGE_DIR, "rw");
        added["environment"]["WAFP_COVERAGE_DIR"] = json!(COVERAGE_DIR);
        if measurement.own_agent.is_some() {
            // The translator finds the kit among the service's volumes.
            mount(added, &setup.kit, kit::KIT, "ro");
        } else if let Some((name, value)) = kit::loading_variable(measurement, &service.variables) {
            mount(added, &setup.kit, kit::KIT, "ro");
            added["environment"][name] = json!(value);
            added["environment"]["WAFP_COVERAGE_OWN"] = json!(measurement.own.join(":"));
        }
        let watch =
            |agent| JacocoPort::watch(agent, &launch.stack.name, &service.name, folder.clone());
        Ok(Some(Self {
            jacoco: measurement.own_agent.map(watch),
            measurement: measurement.clone(),
            service: service.name.clone(),
            lcov: measures_itself.then(|| LcovFolder::watch(folder.clone())),
            folder,
            until: Timestamp::MAX,
        }))
    }

    /// The text of `coverage.lcov`, or why the coverage is unknown.
    async fn tracefile(
        &self,
        stack: &Stack<'_>,
        containers: &[Container],
        started_at: Timestamp,
    ) -> Result<String, String> {
        let container = containers.iter().find(|it| it.service() == self.service);
        let container = container.ok_or("the measured service had no container")?;
        if let Some(jacoco) = &self.jacoco
            && let Some(reason) = jacoco.failure().await
        {
            return Err(reason);
        }
        let mut hits = match &self.lcov {
            Some(lcov) => lcov.hits(started_at).await?,
            None => {
                probes::hits(stack, &self.measurement, &self.folder, container, self.until).await?
            }
        };
        hits.files.retain(|path, file| self.measurement.counts(path) && file.lines().count() > 0);
        let mut lines = hits.files.values().flat_map(|file| file.lines());
        if !lines.any(|(_, first_hit)| first_hit.is_some()) {
            return Err("no line of the code that `own` and `omit` select has run".into());
        }
        Ok(tracefile::text(&hits, started_at))
    }
}
