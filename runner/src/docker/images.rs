//! Images are built once, under a name that changes with whatever they are built from.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use wafp_formats::Build;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{Stack, docker, engine};
use crate::catalog::compose_file::Service;
use crate::catalog::entry::Entry;
use crate::catalog::source::{Source, hash_folder};
use crate::catalog::target::port_variable;
use crate::runner::unless_cancelled;
use crate::{CancellationToken, Error, Limits, Progress, Runner, Target};

/// An entry that is on disk, and whose images are there.
#[derive(Debug)]
pub struct Prepared {
    pub entry: Entry,
    pub folder: PathBuf,
    /// Of the services whose image the entry builds.
    pub images: BTreeMap<String, String>,
    pub build: Build,
}

impl Prepared {
    pub async fn new(runner: &Runner, entry: &Entry) -> Result<Self, Error> {
        let folder = match &entry.source {
            Source::Folder(folder) => folder.clone(),
            Source::BuiltIn(_) => {
                let folder = runner.scratch().join(crate::random_hex(8));
                entry.source.copy_to(&folder)?;
                folder
            }
        };
        let images = image_names(entry, &folder);
        let prepared = Self { entry: entry.clone(), images, folder, build: Build::default() };
        let (mut to_build, mut to_pull) = (Vec::new(), Vec::new());
        for (name, service) in &entry.compose.services {
            match (&service.build, prepared.images.get(name), &service.image) {
                (Some(_), Some(image), _) => {
                    let is_stale = runner.settings.build || service.builds_from_outside();
                    // Services with the same `build` share an image, and would race for its name.
                    let is_planned =
                        to_build.iter().any(|it: &&str| prepared.images[*it] == *image);
                    if !is_planned && (is_stale || inspect(image).await.is_none()) {
                        to_build.push(name.as_str());
                    }
                }
                // Compose pulls an image whose name it has to fill in when it needs it.
                (None, None, Some(image))
                    if !image.contains('$') && inspect(image).await.is_none() =>
                {
                    to_pull.push(name.as_str());
                }
                _ => {}
            }
        }
        let stack = Stack::new(runner, entry.kind);
        for (verb, services) in [("pull", to_pull), ("build", to_build)] {
            if !services.is_empty() {
                runner.tell(Progress::Preparing { name: &entry.name });
                let overlay = stack.overlay(&prepared, Limits::default());
                let args = [&[verb], &services[..]].concat();
                stack.compose(&prepared, &overlay, &port_variable(3000), &args).await?;
            }
        }
        Ok(Self { build: prepared.identify().await, ..prepared })
    }

    async fn identify(&self) -> Build {
        let (mut names, mut layers) = (String::new(), String::new());
        for (name, service) in &self.entry.compose.services {
            if let Some(image) = self.images.get(name).or(service.image.as_ref()) {
                names += image;
                layers += &inspect(image).await.unwrap_or_default()["RootFS"].to_string();
            }
        }
        let [names, layers] = [names, layers].map(|it| format!("{:016x}", xxh3_64(it.as_bytes())));
        let mut services = self.entry.compose.services.values();
        let mut builder = None;
        if services.any(Service::builds_from_outside) {
            builder = engine::get("info").await.unwrap_or_default()["ID"].as_str().map(Into::into);
        }
        Build { names, layers, inputs: Some(self.hash_inputs()), builder, ..Build::default() }
    }

    /// A folder that a container may write to changes by itself, so it is left out.
    fn hash_inputs(&self) -> String {
        let (mut hasher, entry) = (Xxh3::new(), &self.entry);
        let ignored = [&entry.kind.manifest(), "__pycache__"];
        entry.env.hash(&mut hasher);
        entry.tool_folder.iter().for_each(|folder| hash_folder(folder, &ignored, &mut hasher));
        for service in entry.compose.services.values() {
            serde_json::json!([service.command, service.environment]).to_string().hash(&mut hasher);
            for (source, is_read_only) in service.mounts() {
                let path = self.folder.join(source);
                if path.is_file() {
                    std::fs::read(path).ok().hash(&mut hasher);
                } else if is_read_only {
                    hash_folder(&path, &ignored, &mut hasher);
                }
            }
        }
        format!("{:016x}", hasher.finish())
    }
}

impl Runner {
    /// Prepares `target`, and names the images that are built from its files. They stay until
    /// somebody removes them.
    pub async fn built_images(
        &self,
        target: &Target,
        cancel: &CancellationToken,
    ) -> Result<Vec<String>, Error> {
        let prepared = unless_cancelled(cancel, self.prepare(&target.entry)).await?;
        Ok(prepared.images.values().cloned().collect())
    }

    /// Fails if a container uses it.
    pub async fn remove_image(&self, image: &str) -> Result<(), Error> {
        docker(&["rmi", "--", image]).await.map(drop)
    }
}

async fn inspect(image: &str) -> Option<serde_json::Value> {
    engine::get(&format!("images/{image}/json")).await.ok()
}

fn image_names(entry: &Entry, folder: &std::path::Path) -> BTreeMap<String, String> {
    let services = &entry.compose.services;
    let builds: Vec<_> = services.iter().filter(|(_, service)| service.build.is_some()).collect();
    let mut files = Xxh3::new();
    if !builds.is_empty() {
        hash_folder(folder, &[], &mut files);
    }
    entry.image_mark.iter().for_each(|mark| mark.hash(&mut files));
    let mut images = BTreeMap::new();
    for (name, service) in builds {
        let mut hasher = files.clone();
        let build = serde_json::json!(service.build).to_string();
        build.hash(&mut hasher);
        // Any word of the section may be the name of a variable that Compose fills in.
        for word in build.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            entry.env.get(word).cloned().or_else(|| std::env::var(word).ok()).hash(&mut hasher);
        }
        if service.builds_from_outside() {
            folder.hash(&mut hasher);
        }
        let plain = entry.name.base().to_lowercase().replace(['_', '-', '.'], "");
        let image = format!("wafp-{}-{plain}:{:016x}", entry.kind, hasher.finish());
        let users = services.iter().filter(|(_, other)| {
            other.build.is_none() && other.image.is_some() && other.image == service.image
        });
        images.extend(
            users.map(|(user, _)| user).chain([name]).map(|user| (user.clone(), image.clone())),
        );
    }
    images
}
