//! Tools that were packaged for another harness, as a folder under a catalog's `tools/`. Each
//! harness says how such a folder is read, and what it would give the tool's container.

use std::path::Path;

use serde_json::Value;

use crate::catalog::template::Variables;
use crate::{Error, raft, restgym};

#[derive(Clone, Debug)]
pub enum PackagedTool {
    Raft(raft::Tool),
    Restgym(restgym::Tool),
}

impl PackagedTool {
    pub fn load(folder: &Path) -> Result<Self, Error> {
        if restgym::Tool::is_in(folder) {
            restgym::Tool::load(folder).map(Self::Restgym)
        } else {
            raft::Tool::load(folder).map(Self::Raft)
        }
    }
}

/// What a fuzzer's container gets for one round, besides what every fuzzer's does.
#[derive(Default)]
pub struct Launch {
    pub entrypoint: Vec<String>,
    /// What runs in its place while the container idles, if the tool says.
    pub idle_entrypoint: Option<Vec<String>>,
    pub environment: Variables,
    /// As Compose spells them.
    pub mounts: Vec<Value>,
    /// Put into the container before it starts.
    pub files: Option<Files>,
}

/// Files that are copied into the container, where the tool may change them.
pub struct Files {
    /// A folder of the container. What the image has in it stays, unless a file replaces it.
    pub folder: &'static str,
    pub by_name: Vec<(String, Vec<u8>)>,
}
