//! A processed run's folder, as a whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::atomic::StagedDir;
use crate::metadata::read_json;
use crate::runs::stage_of;
use crate::stack::StacksFile;
use crate::{
    AtPath, Case, Coverage, Event, Exception, FORMAT, FileError, Files, LoggedError, OtherErrors,
    ProcessedMetadata, Report, RunFolder, Stage, Traffic, UserMetrics, case_list, layout,
};

#[derive(Clone, Debug)]
pub struct ProcessedRun {
    pub metadata: ProcessedMetadata,
    pub cases: Vec<Case>,
    pub reports: Vec<Report>,
    pub events: Vec<Event>,
    /// The traces that the log itself does not show to be harmless.
    pub log_failures: Vec<LoggedError>,
    pub other_errors: OtherErrors,
    /// Absent if the run has neither a schema nor recorded traffic.
    pub traffic: Option<Traffic>,
    pub metrics: UserMetrics,
    /// Absent if it was not measured, or if that failed.
    pub coverage: Option<Coverage>,
}

impl ProcessedRun {
    /// Reads a run that we or WAFP processed, as it was stored. `ingest` brings an older one up to date.
    pub fn read(run: &RunFolder) -> Result<Self, FileError> {
        let (files, path) = (&run.files, run.path.join(layout::METADATA));
        let mut metadata: ProcessedMetadata = read_json(files, &path)?;
        if let Some(format) = metadata.format.filter(|format| *format > FORMAT) {
            return Err(FileError::new(path, format!("format {format} needs a newer wafp")));
        }
        // WAFP leaves out the files that it has nothing for. We never do.
        let lenient = metadata.is_from_wafp();
        let has = |name| files.exists(&run.path.join(name));
        // An earlier release did not list its files, but it kept any traffic that the runner counted.
        let has_traffic = !lenient
            && metadata.raw.record.relayed_requests > Some(0)
            && metadata.processed_files.is_empty();
        let listed = metadata.processed_files.iter().map(String::as_str);
        let mut expected = listed.chain(has_traffic.then_some(layout::TRAFFIC));
        if let Some(lost) = expected.find(|name| !files.exists(&run.path.join(name))) {
            let cause = "this file of the processed run is gone; process its raw run again";
            return Err(FileError::new(run.path.join(lost), cause));
        }
        let log_name = if lenient && has(layout::WAFP_LOG_FAILURES) {
            layout::WAFP_LOG_FAILURES
        } else {
            layout::LOG_FAILURES
        };
        let cases = read_cases(files, &run.path.join(layout::CASES), lenient)?;
        let reports: Vec<Report> = read_list(files, &run.path.join(layout::REPORTS), lenient)?;
        if lenient {
            let failures = cases.iter().filter_map(Case::failure).count() as u64;
            let listed = reports.iter().flat_map(Report::counts).map(|(_, count)| count);
            metadata.iteration = run.iteration;
            metadata.failures = has(layout::CASES).then_some(failures);
            metadata.reports = has(layout::REPORTS).then(|| listed.fold(0, u64::saturating_add));
        }
        let is_current = metadata.format == Some(FORMAT);
        let log_path = run.path.join(log_name);
        // Earlier formats have frames here. Those are kept as text, which simd-json cannot do.
        let log_failures = match is_current.then(|| try_simd_json(files, &log_path)).flatten() {
            Some(failures) => failures,
            None => read_list(files, &log_path, lenient)?,
        };
        let traffic_path = run.path.join(layout::TRAFFIC);
        let traffic = match try_simd_json(files, &traffic_path) {
            Some(traffic) => Some(traffic),
            None => read_if_present(files, &traffic_path)?,
        };
        let mut processed = Self {
            metadata,
            cases,
            reports,
            events: read_list(files, &run.path.join(layout::EVENTS), lenient)?,
            log_failures,
            other_errors: OtherErrors::default(),
            traffic,
            metrics: read_if_present(files, &run.path.join(layout::USER_METRICS))?
                .unwrap_or_default(),
            coverage: read_if_present(files, &run.path.join(layout::COVERAGE))?,
        };
        if is_current {
            processed.other_errors = read_json(files, &run.path.join(layout::OTHER_ERRORS))?;
            let path = run.path.join(layout::STACKS);
            let stacks: StacksFile = read_json(files, &path)?;
            stacks
                .fill_in(processed.exceptions_mut())
                .map_err(|cause| FileError::new(path, cause))?;
        }
        Ok(processed)
    }

    fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        let events = self.events.iter().chain(&self.other_errors.events);
        let logged = self.log_failures.iter().chain(&self.other_errors.logged);
        events
            .flat_map(|it| it.exceptions.iter().flatten())
            .chain(logged.flat_map(|it| &it.exceptions))
    }

    pub fn exceptions_mut(&mut self) -> impl Iterator<Item = &mut Exception> {
        let events = self.events.iter_mut().chain(&mut self.other_errors.events);
        let logged = self.log_failures.iter_mut().chain(&mut self.other_errors.logged);
        let sent = events.flat_map(|it| it.exceptions.iter_mut().flatten());
        sent.chain(logged.flat_map(|it| &mut it.exceptions))
    }

    /// Puts the run in `folder`'s place, whole or not at all.
    pub fn write(&self, folder: &Path) -> Result<(), FileError> {
        // A raw run there may be the only copy of days of work.
        let is_occupied = || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        if is_occupied() && stage_of(&Files::DISK, folder) != Some(Stage::Processed) {
            return Err(FileError::new(folder, "is not a processed run, so it is not replaced"));
        }
        let staged = StagedDir::new(folder)?;
        let files = Staging { staging: staged.path(), shown_as: folder };
        files.create(layout::CASES, |file| case_list::write(&self.cases, file))?;
        files.write_list(layout::REPORTS, &self.reports)?;
        files.write_list(layout::EVENTS, &self.events)?;
        files.write_list(layout::LOG_FAILURES, &self.log_failures)?;
        files.write(layout::OTHER_ERRORS, &self.other_errors)?;
        files.write(layout::STACKS, &StacksFile::of(self.exceptions()))?;
        if let Some(traffic) = &self.traffic {
            files.write(layout::TRAFFIC, traffic)?;
        }
        if !self.metrics.is_empty() {
            files.write(layout::USER_METRICS, &self.metrics)?;
        }
        if let Some(coverage) = &self.coverage {
            files.write(layout::COVERAGE, coverage)?;
        }
        let metadata = ProcessedMetadata {
            processed_files: files.names().at(folder)?,
            ..self.metadata.clone()
        };
        files.write(layout::METADATA, &metadata)?;
        staged.commit()
    }

    /// Deletes `folder` if it is a processed run.
    pub fn remove(folder: &Path) -> Result<(), FileError> {
        if stage_of(&Files::DISK, folder) != Some(Stage::Processed) {
            return Ok(());
        }
        // Hidden first, so that a kill cannot leave half a run.
        let doomed = StagedDir::new(folder)?;
        fs::rename(folder, doomed.path().join("run")).at(folder)
    }
}

fn read_if_present<T: DeserializeOwned>(
    files: &Files,
    path: &Path,
) -> Result<Option<T>, FileError> {
    files.exists(path).then(|| read_json(files, path)).transpose()
}

fn read_list<T: DeserializeOwned>(
    files: &Files,
    path: &Path,
    may_be_absent: bool,
) -> Result<Vec<T>, FileError> {
    if may_be_absent && !files.exists(path) { Ok(Vec::new()) } else { read_json(files, path) }
}

/// For the files on which simd-json is the faster parser. On `None`, serde_json reads the file or
/// says what is wrong with it.
fn try_simd_json<T: DeserializeOwned>(files: &Files, path: &Path) -> Option<T> {
    /// simd-json needs several times a file's size in memory.
    const MAX_BYTES: u64 = 16 << 20;
    let (mut file, size) = files.open(path).ok().filter(|(_, size)| *size <= MAX_BYTES)?;
    let mut json = vec![0; size as usize];
    file.read_exact(&mut json).ok()?;
    simd_json::serde::from_slice(&mut json).ok()
}

/// If the fast way fails for any reason, the plain one reads the file or says what is wrong.
fn read_cases(files: &Files, path: &Path, may_be_absent: bool) -> Result<Vec<Case>, FileError> {
    match files.read(path).ok().and_then(|json| case_list::read(&json)) {
        Some(cases) => Ok(cases),
        None => read_list(files, path, may_be_absent),
    }
}

struct Staging<'a> {
    staging: &'a Path,
    shown_as: &'a Path,
}

impl Staging<'_> {
    /// Of those written so far, in order.
    fn names(&self) -> io::Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
        let mut names = fs::read_dir(self.staging)?.map(name).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<(), FileError> {
        self.create(name, |file| Ok(serde_json::to_writer(file, value)?))
    }

    /// An entry a line, so that `grep` and `diff` are of use.
    fn write_list<T: Serialize>(&self, name: &str, list: &[T]) -> Result<(), FileError> {
        self.create(name, |file| {
            file.write_all(b"[")?;
            for (index, item) in list.iter().enumerate() {
                if index > 0 {
                    file.write_all(b",\n")?;
                }
                serde_json::to_writer(&mut *file, item)?;
            }
            file.write_all(b"]")
        })
    }

    fn create(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<(), FileError> {
        let write = |file| {
            let mut file = BufWriter::with_capacity(128 << 10, file);
            fill(&mut file)?;
            file.write_all(b"\n")?;
            file.flush()
        };
        File::create(self.staging.join(name)).and_then(write).at(self.shown_as.join(name))
    }
}
