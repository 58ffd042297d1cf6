//! What a kit's probes write into the shared folder, and how it becomes lines and branches.

use jiff::Timestamp;
use wafp_formats::lcov::{self, FirstHits};

use super::shared::SharedFolder;
use super::spec::Measurement;
use super::{COVERAGE_DIR, kit};
use crate::docker::{Container, Stack, docker};

/// What the probes saw, in a form of the kit's own.
pub const SAMPLES: &str = "samples";
/// The interpreter that runs the service, once for each process.
pub const PROGRAM: &str = "program.txt";
/// Why the probes gave up. If they cannot write even that, they remove the file.
const FAILURE: &str = "failure.txt";
pub const FILES: [&str; 3] = [SAMPLES, PROGRAM, FAILURE];
/// A process that samples on a timer dates such a file with each sample.
pub const HEARTBEAT: [&str; 1] = [".alive"];

/// The hits up to `until`. `container` is the service's, and has stopped.
pub async fn hits(
    stack: &Stack<'_>,
    measurement: &Measurement,
    folder: &SharedFolder,
    container: &Container,
    until: Timestamp,
) -> Result<FirstHits<Timestamp>, String> {
    match folder.read_text(FAILURE) {
        Ok(reason) if reason.is_empty() => {}
        Ok(reason) => return Err(reason),
        Err(_) => return Err("the service ran out of file descriptors or of disk space".into()),
    }
    let samples = folder.path().join(SAMPLES).symlink_metadata();
    if samples.is_ok_and(|about| about.len() == 0) {
        return Err(format!(
            "no process of the service `{}` loaded our probes and code of {}. Check `runtime` and \
             `own`, and that the command keeps its environment",
            container.service(),
            measurement.own.join(", "),
        ));
    }
    let text = match kit::translator_arguments(measurement.runtime) {
        Some(arguments) => translate(stack, measurement, folder, container, arguments).await?,
        None => folder.read_text(SAMPLES)?,
    };
    // A process may have been killed as it wrote.
    let whole = text.rfind("end_of_record").map_or(0, |at| at + "end_of_record".len());
    let mut hits = FirstHits::default();
    for section in lcov::parse(&text[..whole])? {
        let milliseconds = section.test_name.parse().map_err(|_| "a sample has no time")?;
        let time = Timestamp::from_millisecond(milliseconds).map_err(|error| error.to_string())?;
        hits.add(&section, Some(time).filter(|time| *time <= until));
    }
    Ok(hits)
}

/// Runs the kit's translator in a new container, which has the service's image and volumes.
async fn translate(
    stack: &Stack<'_>,
    measurement: &Measurement,
    folder: &SharedFolder,
    container: &Container,
    arguments: Vec<String>,
) -> Result<String, String> {
    let programs = folder.read_text(PROGRAM)?;
    let program = programs.lines().last().ok_or("the probes named no interpreter")?;
    let mut command: Vec<String> = vec![
        "run".into(),
        "--rm".into(),
        "--network=none".into(),
        "--user=0".into(),
        "--no-healthcheck".into(),
        "--log-driver=none".into(),
        "--env=JAVA_TOOL_OPTIONS=".into(),
        format!("--volumes-from={}:ro", container.id),
        format!("--entrypoint={program}"),
    ];
    command.extend(kit::label_options(stack));
    command.push(container.image.clone());
    command.extend(arguments);
    command.push(format!("{COVERAGE_DIR}/{SAMPLES}"));
    command.extend(measurement.own.iter().cloned());
    let command: Vec<_> = command.iter().map(String::as_str).collect();
    docker(&command).await.map_err(|error| error.to_string())
}
