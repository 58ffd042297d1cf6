//! `config.yml`.

use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use indexmap::IndexMap;
use serde::Deserialize;
use wafp_formats::{AtPath, FileError, Name};
use wafp_runner::{Budget, Catalog, Cpus, Fuzzer, Limits, Memory, Seconds};

use crate::git::{Remote, without_credentials};

const FUZZER: &str = "schemathesis4";
const BUDGET: Seconds = Seconds(300);
const CPUS: Cpus = Cpus(1.0);
const MEMORY: Memory = Memory(4 << 30);
const KEEP_RUNS: usize = 20;
/// Keys of the Hypothesis fuzzing server, which ran a repository's tests itself.
const REPLACED_KEYS: [&str; 2] = ["requirements_file", "tests_folder"];

pub struct Config {
    pub(crate) repos: Vec<RepoConfig>,
}

pub struct RepoConfig {
    /// Names the target, and the repository's folder and URLs.
    pub key: String,
    /// `owner/name`.
    pub full_name: String,
    pub remote: Remote,
    pub branch: String,
    pub project_root: PathBuf,
    pub fuzz_on_start: bool,
    /// They take turns. There is at least one.
    pub fuzzers: Vec<Fuzzer>,
    pub budget: Budget,
    pub limits: Limits,
    pub keep_runs: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    format: Option<u32>,
    repos: IndexMap<String, WrittenRepo>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRepo {
    owner: Option<String>,
    name: Option<String>,
    git_url: Option<String>,
    branch: Option<String>,
    project_root: Option<String>,
    fuzz_on_start: Option<bool>,
    fuzzers: Option<Vec<String>>,
    budget: Option<Seconds>,
    max_requests: Option<String>,
    cpus: Option<Cpus>,
    memory: Option<Memory>,
    keep_runs: Option<String>,
}

impl Config {
    pub fn load(path: &Path, catalog: &Catalog) -> Result<Self, FileError> {
        let text = std::fs::read_to_string(path).at(path)?;
        let file = std::path::absolute(path).at(path)?;
        // A message may quote the file, and so a password in it.
        Self::parse(&text, file.parent().unwrap_or(&file), catalog)
            .map_err(|message| without_credentials(&message))
            .at(path)
    }

    fn parse(text: &str, folder: &Path, catalog: &Catalog) -> Result<Self, String> {
        let written: Option<Written> =
            serde_saphyr::from_str(text).map_err(|error| explain(&error, text))?;
        let written = written.ok_or("this is empty; list the repositories under `repos`")?;
        if written.format.is_some_and(|format| format != 1) {
            return Err("this release of wafp reads only format 1".into());
        }
        if written.repos.is_empty() {
            return Err("`repos` names no repository".into());
        }
        let repos = written.repos.into_iter().map(|(key, repo)| {
            repo.check(&key, folder, catalog).map_err(|cause| format!("repos.{key}: {cause}"))
        });
        Ok(Self { repos: repos.collect::<Result<_, _>>()? })
    }
}

fn explain(error: &serde_saphyr::Error, text: &str) -> String {
    let message = error.without_snippet().to_string();
    let line = error.location().map_or(1, |location| location.line());
    match REPLACED_KEYS.iter().find(|key| message.contains(&format!("`{key}`"))) {
        None => match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(at) => format!("{message}; line {} has a no-break space", at + 1),
            None => message,
        },
        Some(key) => format!(
            "line {line}: remove `{key}`. The target entry in project_root (target.toml and \
             docker-compose.yml) takes the place of requirements_file and tests_folder"
        ),
    }
}

impl WrittenRepo {
    fn check(self, key: &str, folder: &Path, catalog: &Catalog) -> Result<RepoConfig, String> {
        if !key.starts_with(|c: char| c.is_ascii_alphanumeric()) || !is_plain(key) {
            return Err("a key is made of letters, digits, `_`, `-` and `.`".into());
        }
        let (owner, name) = (required("owner", &self.owner)?, required("name", &self.name)?);
        if !is_plain(owner) || !is_plain(name) {
            return Err("`owner` and `name` are the two parts of github.com/OWNER/NAME".into());
        }
        let branch = self.branch.as_deref().map_or("master", str::trim);
        let branch = branch.strip_prefix("refs/heads/").unwrap_or(branch);
        let is_forbidden = |c: char| c.is_whitespace() || c.is_control() || "*?[:~^\\".contains(c);
        if branch.is_empty() || branch.contains(is_forbidden) {
            return Err(format!("`{branch}` is not the name of one branch"));
        }
        let project_root = PathBuf::from(self.project_root.as_deref().map_or(".", str::trim));
        if !project_root
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        {
            return Err("project_root is a path within the repository, such as `.` or `api`".into());
        }
        let fuzzer = |name: &String| {
            catalog.fuzzer(&Name::from(name.trim())).cloned().map_err(|error| error.to_string())
        };
        let fuzzers = self.fuzzers.unwrap_or_else(|| vec![FUZZER.into()]);
        if fuzzers.is_empty() {
            return Err("`fuzzers` names no fuzzer".into());
        }
        Ok(RepoConfig {
            key: key.into(),
            full_name: format!("{owner}/{name}"),
            remote: Remote::new(required("git_url", &self.git_url)?, folder)?,
            branch: branch.into(),
            project_root,
            fuzz_on_start: self.fuzz_on_start.unwrap_or(true),
            fuzzers: fuzzers.iter().map(fuzzer).collect::<Result<_, _>>()?,
            budget: Budget {
                seconds: self.budget.or(Some(BUDGET)),
                requests: count("max_requests", self.max_requests)?,
                // The next turn is a restart already, and has a fresh target too.
                restart: Some(false),
            },
            limits: Limits { cpus: self.cpus.or(Some(CPUS)), memory: self.memory.or(Some(MEMORY)) },
            keep_runs: count("keep_runs", self.keep_runs)?.map_or(KEEP_RUNS, NonZeroUsize::get),
        })
    }
}

fn required<'a>(key: &str, value: &'a Option<String>) -> Result<&'a str, String> {
    let value = value.as_deref().map(str::trim).filter(|value| !value.is_empty());
    value.ok_or_else(|| format!("`{key}` is missing or empty"))
}

/// Read from text, so that quotes around it make no difference.
fn count<T: FromStr>(key: &str, value: Option<String>) -> Result<Option<T>, String> {
    let wrong = |_| format!("`{key}` is a whole number, 1 or more, in digits alone");
    value.map(|text| text.trim().parse().map_err(wrong)).transpose()
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAST: &str =
        "repos:\n  shop:\n    owner: acme\n    name: shop\n    git_url: https://u:hunter2@h/s\n";

    fn load(text: &str) -> Result<RepoConfig, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let config = Config::load(file.path(), &Catalog::load(&[]).unwrap());
        config.map(|mut config| config.repos.remove(0)).map_err(|error| error.to_string())
    }

    #[test]
    fn three_keys_are_enough_however_the_file_was_saved() {
        for text in [LEAST.into(), format!("\u{feff}{}", LEAST.replace('\n', "\r\n"))] {
            let repo = load(&text).unwrap();
            assert_eq!((&*repo.full_name, &*repo.branch), ("acme/shop", "master"));
            assert_eq!(repo.project_root, Path::new("."));
            assert!(repo.fuzz_on_start);
            assert_eq!(
                repo.budget,
                Budget { seconds: Some(BUDGET), requests: None, restart: Some(false) }
            );
        }
    }

    #[test]
    fn values_mean_what_was_typed() {
        let more = "    branch: 1.10\n    fuzz_on_start: no\n    budget: 2m\n    cpus: 0.5\n    keep_runs: '3'\n";
        let repo = load(&format!("{LEAST}{more}")).unwrap();
        assert_eq!((&*repo.branch, repo.fuzz_on_start), ("1.10", false));
        assert_eq!(repo.keep_runs, 3);
        assert_eq!((repo.budget.seconds, repo.limits.cpus), (Some(Seconds(120)), Some(Cpus(0.5))));
    }

    #[test]
    fn a_mistake_is_named_and_the_password_is_not() {
        for (line, expected) in [
            ("brunch: main", "`brunch`"),
            ("requirements_file: r.txt", "line 6: remove `requirements_file`. The target entry"),
            ("tests_folder: tests", "line 6: remove `tests_folder`. The target entry"),
            ("project_root: a/../../b", "repos.shop: project_root is a path within"),
            ("project_root: /srv", "repos.shop: project_root is a path within"),
            ("branch: release/*", "not the name of one branch"),
            ("fuzzers: [nonesuch]", "has no fuzzer `nonesuch`"),
            ("fuzzers: []", "names no fuzzer"),
            ("budget: soon", "such as 90, 10m or 1h"),
            ("keep_runs: 0", "`keep_runs` is a whole number"),
            ("branch:\u{a0}main", "line 6 has a no-break space"),
            ("owner: twice", "owner"),
            ("https://u:hunter2@h/s: x", "unknown field"),
        ] {
            let message = load(&format!("{LEAST}    {line}\n")).err().expect(line);
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
        assert!(load(&LEAST.replace("  shop:", "  ../shop:")).err().unwrap().contains("a key is"));
        assert!(load("# Nothing yet\n").err().unwrap().contains("this is empty"));
        assert!(load(&format!("format: 2\n{LEAST}")).err().unwrap().contains("only format 1"));
    }
}
