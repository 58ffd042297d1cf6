//! Translates a result folder of RESTgym into a raw run of ours, which is then read like any other.

mod coverage;
mod log;
mod traffic;

use std::io::{self, Write};

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use wafp_formats::{Files, MemoryFile, Metadata, RunFolder, layout, restgym};

use crate::input::{Problems, RunPath};

/// How long RESTgym gives an API to start, before it starts the tool.
const BOOT_TIME: SignedDuration = SignedDuration::from_secs(45);
/// The offset of every time zone is a multiple of this many seconds.
const ZONE_STEP: f64 = 900.0;

/// What cannot be translated is named in the run's `unstored`, so that the run does not count.
pub fn translate(run: &RunFolder) -> RunFolder {
    let mut translation = Translation { metadata: run.metadata.clone(), files: Vec::new() };
    if let Err((place, cause)) = translation.add_evidence(run) {
        translation.metadata.record.unstored.insert(place.into(), cause.to_string());
    }
    let Translation { metadata, mut files } = translation;
    let file = MemoryFile::new(|out| Ok(serde_json::to_writer_pretty(out, &metadata)?));
    files.push((layout::METADATA.into(), file.expect("plain data, to memory")));
    let files = Files::memory(&run.path, files);
    RunFolder { files, metadata, is_restgym_result: false, ..run.clone() }
}

/// RESTgym keeps an API's schema outside its results, so the two are easily parted.
pub fn check_schema(metadata: &Metadata, root: &RunPath, problems: &mut Problems) {
    let is_translated = restgym::has_made(metadata) && metadata.record.unstored.is_empty();
    if is_translated && !root.join(layout::SCHEMAS[0]).exists() {
        let name = format!("{}{}", metadata.target, restgym::SCHEMA_ENDING);
        problems.add(name, "not found, so no operations are known; put it in the API's folder");
    }
}

struct Translation {
    metadata: Metadata,
    files: Vec<(String, MemoryFile)>,
}

/// The name of one of RESTgym's files, and what is wrong with it.
type Loss = (&'static str, io::Error);

impl Translation {
    fn add_evidence(&mut self, run: &RunFolder) -> Result<(), Loss> {
        let root = RunPath::new(&run.files, &run.path);
        let at = |place: &'static str| move |cause| (place, cause);
        if !root.join(restgym::COMPLETED).exists() {
            return Err((restgym::COMPLETED, failure(&root)));
        }
        let launch = launch_time(&root).map_err(at(restgym::STARTED))?;

        let mut first_request = None;
        let write_traffic =
            |out: &mut dyn Write| traffic::translate(run, out).map(|first| first_request = first);
        self.add(layout::RECORDED_TRAFFIC, write_traffic).map_err(at(restgym::DATABASE))?;
        let launch = in_utc(launch, first_request, self.metadata.duration.unwrap_or(0.0));
        let start = launch + BOOT_TIME;
        let start = first_request.map_or(start, |first| first.min(start));
        self.metadata.started_at = Some(start);

        let api = run.metadata.target.as_spelled();
        let log_name = format!("{}/{}", layout::TARGET_DIR, layout::STDOUT);
        let write_log = |out: &mut dyn Write| log::translate(&root, api, launch, out);
        self.add(&log_name, write_log).map_err(at(restgym::LOGS_DIR))?;

        if let Some(schema) = schema(run) {
            self.add(layout::SCHEMAS[0], |out| out.write_all(&schema?)).map_err(at("schema"))?;
        }
        match coverage::read(&root, launch, start, self.metadata.duration.unwrap_or(0.0)) {
            Ok(None) => Ok(()),
            Ok(Some(it)) => {
                self.add(layout::COUNTED_COVERAGE, |out| Ok(serde_json::to_writer(out, &it)?))
            }
            Err(cause) => self.add(layout::COVERAGE_FAILURE, |out| writeln!(out, "{cause}")),
        }
        .map_err(at(restgym::COVERAGE_DIR))
    }

    fn add(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.files.push((name.into(), MemoryFile::new(fill)?));
        Ok(())
    }
}

fn failure(root: &RunPath) -> io::Error {
    let errors = root.join(restgym::ERRORS).read().unwrap_or_default();
    let errors = String::from_utf8_lossy(&errors);
    let reason = errors.lines().next().unwrap_or("no reason is given");
    io::Error::other(format!("RESTgym gave this run up, and kept no log of it ({reason})"))
}

/// When RESTgym started the API's container, by its local clock.
fn launch_time(root: &RunPath) -> io::Result<Timestamp> {
    let text = String::from_utf8_lossy(&root.join(restgym::STARTED).read()?).into_owned();
    let words = Vec::from_iter(text.lines().next().unwrap_or_default().split_whitespace());
    let time = DateTime::strptime("Run started on %a %b %d %H:%M:%S %Y.", words.join(" "));
    let time = time.ok().filter(|time| (1970..3000).contains(&time.year())).and_then(as_if_utc);
    time.ok_or_else(|| io::Error::other("it does not say when the run started"))
}

fn as_if_utc(time: DateTime) -> Option<Timestamp> {
    Offset::UTC.to_timestamp(time).ok()
}

/// RESTgym's clock is on UTC if it runs in its own container. If the first request shows that it
/// was not, the tool is taken to have sent that request within a quarter of an hour.
fn in_utc(launch: Timestamp, first_request: Option<Timestamp>, budget: f64) -> Timestamp {
    let Some(first_request) = first_request else { return launch };
    let delay = first_request.duration_since(launch).as_secs_f64();
    if (0.0..budget + BOOT_TIME.as_secs_f64()).contains(&delay) {
        return launch;
    }
    launch + SignedDuration::from_secs_f64((delay / ZONE_STEP).floor() * ZONE_STEP)
}

/// How far a container's clock is ahead of UTC. `first` is the first time that it wrote. Unless
/// that fits its start in some zone, it was silent at first and is taken to be on UTC.
fn zone_offset(first: Timestamp, launch: Timestamp) -> SignedDuration {
    let delay = first.duration_since(launch).as_secs_f64();
    let offset = (delay / ZONE_STEP).round() * ZONE_STEP;
    let fits = (delay - offset).abs() <= BOOT_TIME.as_secs_f64();
    SignedDuration::from_secs_f64(if fits { offset } else { 0.0 })
}

/// From the API's folder of results, or else from the checkout that holds the results.
fn schema(run: &RunFolder) -> Option<io::Result<Vec<u8>>> {
    let api = run.metadata.target.as_spelled();
    let name = format!("{api}{}", restgym::SCHEMA_ENDING);
    let path =
        if run.files.is_on_disk() { run.path.canonicalize().ok()? } else { run.path.clone() };
    let beside = path.ancestors().nth(2).map(|folder| folder.join(&name));
    let checkout = path.ancestors().nth(4);
    let original = checkout.map(|it| it.join("apis").join(api).join("specifications").join(&name));
    let file = beside.into_iter().chain(original).find(|file| run.files.exists(file))?;
    Some(run.files.read(&file))
}
