//! Runs that come from elsewhere or go there: archives, RESTgym's results, and packs.

mod archives;
mod pack;
mod restgym;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A scratch folder in which commands are run.
struct Desk(TempDir);

type Row = BTreeMap<String, String>;

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the first run of each fixture on two targets in `runs/`.
    fn with_runs() -> Self {
        let desk = Self::new();
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/study");
        let fixtures = fixtures.display();
        desk.shell(&format!(
            "mkdir runs; cp -r '{fixtures}'/*-pantry-1 '{fixtures}'/*-lending-1 runs"
        ));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The exit code of a command line, and all that it printed.
    fn try_shell(&self, line: &str) -> (i32, String) {
        let binaries = Path::new(env!("CARGO_BIN_EXE_wafp")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-ec", line]).env("PATH", path).current_dir(self.0.path());
        let output = command.output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        (output.status.code().unwrap(), printed)
    }

    #[track_caller]
    fn shell(&self, line: &str) -> String {
        let (code, printed) = self.try_shell(line);
        assert_eq!(code, 0, "{line}: {printed}");
        printed
    }

    #[track_caller]
    fn fails(&self, line: &str, wanted_code: i32, words: &str) {
        let (code, printed) = self.try_shell(line);
        assert!(code == wanted_code && printed.contains(words), "{line}: exit {code}: {printed}");
    }

    fn rows(&self, name: &str) -> Vec<Row> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }
}
