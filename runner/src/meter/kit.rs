//! A runtime's kit: its coverage tool and our few files around it, which are mounted into the
//! service's container. The sources are in `kits/`.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use wafp_formats::AtPath;

use super::spec::{Measurement, Runtime};
use crate::catalog::entry::Entry;
use crate::catalog::source::Source;
use crate::catalog::template::Variables;
use crate::docker::{Stack, docker, share};
use crate::{Error, Kind};

static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/kits/python");
static JVM: Dir = include_dir!("$CARGO_MANIFEST_DIR/kits/jvm");
static NODE: Dir = include_dir!("$CARGO_MANIFEST_DIR/kits/node");

/// Where the service's container has the kit.
pub const KIT: &str = "/wafp/kit";

/// Puts the kit into a new folder that lasts as long as the runner.
pub async fn unpack(stack: &Stack<'_>, runtime: Runtime) -> Result<PathBuf, Error> {
    let folder = stack.runner.scratch().join(format!("kit-{}", crate::random_hex(4)));
    std::fs::create_dir(&folder).at(&folder)?;
    match runtime {
        Runtime::Python => build(stack, "coverage-python", &PYTHON, &folder).await?,
        Runtime::Jvm => build(stack, "coverage-jvm", &JVM, &folder).await?,
        Runtime::Node => Source::BuiltIn(&NODE).copy_to(&folder)?,
        Runtime::Lcov => {}
    }
    share(&folder, 0o755).at(&folder)?;
    Ok(folder)
}

/// A kit that needs packages is the folder `/kit` of an image, which is built as an entry's is.
async fn build(
    stack: &Stack<'_>,
    name: &str,
    files: &'static Dir<'static>,
    folder: &Path,
) -> Result<(), Error> {
    let source = Source::BuiltIn(files);
    let entry = Entry::new(Kind::Target, name.into(), &source, None, Variables::new())?;
    let prepared = stack.runner.prepare(&entry).await.map_err(|error| match error {
        Error::Command { command, output } => {
            let output = format!("{output}\nWith --no-coverage, this image is not needed.");
            Error::Command { command, output }
        }
        other => other,
    })?;
    let labels = label_options(stack);
    let mut create = vec!["create", "--network=none"];
    create.extend(labels.iter().map(String::as_str));
    create.extend([&prepared.images["kit"], "true"]);
    let container = docker(&create).await?;
    docker(&["cp", &format!("{container}:/kit/."), &folder.to_string_lossy()]).await?;
    docker(&["rm", &container]).await.map(drop)
}

/// With these, a container of ours is removed with the stack however we end.
pub fn label_options(stack: &Stack<'_>) -> Vec<String> {
    stack.labels().iter().map(|label| format!("--label={label}")).collect()
}

/// The variable that makes the runtime load the kit, before whatever the service has in it.
pub fn loading_variable(
    measurement: &Measurement,
    service_variables: &Variables,
) -> Option<(&'static str, String)> {
    let (name, ours, separator) = match measurement.runtime {
        Runtime::Python => ("PYTHONPATH", format!("{KIT}/site"), ":"),
        Runtime::Node => ("NODE_OPTIONS", format!("--require {KIT}/sampler.cjs"), " "),
        Runtime::Jvm => {
            let patterns = measurement.own.iter().map(|name| format!("{name}:{name}.*:{name}$*"));
            let includes = patterns.collect::<Vec<_>>().join(":");
            let jacoco =
                format!("-javaagent:{KIT}/jacocoagent.jar=output=none,includes={includes}");
            ("JAVA_TOOL_OPTIONS", format!("{jacoco} -javaagent:{KIT}/sampler.jar"), " ")
        }
        Runtime::Lcov => return None,
    };
    match service_variables.get(name).filter(|theirs| !theirs.is_empty()) {
        Some(theirs) => Some((name, format!("{ours}{separator}{theirs}"))),
        None => Some((name, ours)),
    }
}

/// What the service's own interpreter needs in order to turn the samples into lcov. None if they
/// are lcov already.
pub fn translator_arguments(runtime: Runtime) -> Option<Vec<String>> {
    match runtime {
        Runtime::Python => Some(vec!["-I".into(), "-S".into(), format!("{KIT}/translate.py")]),
        Runtime::Jvm => {
            Some(vec!["-cp".into(), format!("{KIT}/translate/*"), "WafpTranslate".into()])
        }
        Runtime::Node | Runtime::Lcov => None,
    }
}
