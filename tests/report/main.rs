//! `wafp report` and `wafp compare`, run as a user runs them.

mod compare;
mod counting;
mod coverage;
mod doubts;
mod editions;
mod exhibits;
mod folder;
mod metrics;
mod page;
mod paper;
mod parquet;
mod shut_out;
mod snapshots;
#[path = "../studies/mod.rs"]
mod studies;
mod study_file;
mod verdict;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use studies::Run;

/// A scratch folder in which commands run. Runs go into `in`, and the report into `out`.
struct Desk(tempfile::TempDir);

struct Printed {
    stdout: String,
    stderr: String,
}

type CsvRow = BTreeMap<String, String>;

impl Desk {
    fn with(runs: impl IntoIterator<Item = Run>) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for run in runs {
            run.write(&desk.path("in"));
        }
        desk
    }

    /// With a copy of `cases/<name>` as `in`.
    fn with_case(name: &str) -> Self {
        let desk = Self::with([]);
        for (file, bytes) in files(&case(name)) {
            let path = desk.path("in").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    fn wafp(&self, arguments: &str, exit_code: i32) -> Printed {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wafp"));
        let output =
            command.args(arguments.split(' ')).current_dir(self.0.path()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(exit_code), "{stderr}");
        Printed { stdout, stderr }
    }

    #[track_caller]
    fn report(&self) -> Printed {
        self.wafp("report in out", 0)
    }

    #[track_caller]
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    /// These columns of the rows of `data/<name>.csv`, for one metric where it has several.
    fn data(&self, name: &str, metric: &str, columns: &str) -> Vec<String> {
        let mut reader =
            csv::Reader::from_path(self.path(&format!("out/data/{name}.csv"))).unwrap();
        let records = reader.deserialize::<CsvRow>().map(Result::unwrap);
        let records = records.filter(|record| record.get("metric").is_none_or(|own| own == metric));
        let fields = |record: CsvRow| {
            columns.split(' ').map(|column| &*record[column]).collect::<Vec<_>>().join(" ")
        };
        records.map(fields).collect()
    }
}

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/report/cases").join(name)
}

/// Every file under a folder, by its path below it.
fn files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(
                files(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)),
            );
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// A run that finds the first `defects` defects, one a second.
fn finding(fuzzer: &str, target: &str, iteration: usize, defects: usize) -> Run {
    (0..defects).fold(Run::new(fuzzer, target, iteration), |run, defect| {
        run.finding(defect, defect as f64 + 1.0)
    })
}

const HOSTILE: &str =
    "=1+1</script><img src=x onerror=document.title='ran'>\\input{x}%$&#_^~|`\"[中]";

/// Runs in which every piece of foreign text is [`HOSTILE`], and a request has credentials.
fn hostile_runs() -> [Run; 2] {
    let mut run = finding(HOSTILE, HOSTILE, 1, 1)
        .reporting("/x", HOSTILE, 400)
        .with("problems", vec![HOSTILE]);
    run.metadata["target_info"] = serde_json::json!({ "language": HOSTILE });
    let event = &mut run.events[0];
    event["path"] = HOSTILE.into();
    event["request"]["body"] = HOSTILE.into();
    event["request"]["target"] = "/a?token=hunter2".into();
    event["request"]["headers"] = serde_json::json!([["Authorization", "Bearer hunter2"]]);
    let exception = &mut event["exceptions"][0][0];
    exception["type"] = HOSTILE.into();
    exception["value"] = "cannot open /a?token=hunter2".into();
    exception["stacktrace"]["frames"][4]["filename"] = HOSTILE.into();
    run.metrics =
        Some(serde_json::json!({"own": {"title": HOSTILE, "value": {"curve": [[1, 2]]}}}));
    let runs = [(run, "gg-"), (Run::new("plain", HOSTILE, 1), "-g-")];
    runs.map(|(run, lines)| coverage::covering(run, &[(HOSTILE, lines, "")]))
}
