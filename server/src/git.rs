//! A repository's branch, fetched and checked out by the `git` program.
//!
//! What a delivery says is only ever compared with git's output, and is never an argument.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use url::Url;
use wafp_formats::{AtPath, MASK, mask_secrets};

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const FETCHED: &str = "refs/wafp/branch";
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$WAFP_GIT_USER" "$WAFP_GIT_PASSWORD"; }; f"#;

/// A full commit id, of SHA-1 or SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(String);

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self(id.to_ascii_lowercase())).ok_or("a commit's id is 40 or 64 hex digits")
    }
}

impl Commit {
    pub fn short(&self) -> &str {
        &self.0[..12]
    }

    /// GitHub's way to say that there is no commit.
    pub fn is_null(&self) -> bool {
        self.0.bytes().all(|digit| digit == b'0')
    }
}

/// A `git_url`. Its user and password reach git apart from it, so that they are in no message, no
/// file and no list of processes.
pub struct Remote {
    url: String,
    login: Option<Login>,
    /// What a relative path starts from.
    folder: PathBuf,
}

struct Login {
    origin: String,
    user: String,
    password: String,
}

impl Remote {
    pub fn new(url: &str, folder: &Path) -> Result<Self, String> {
        let mut remote = Self { url: url.into(), login: None, folder: folder.into() };
        if url.starts_with("http://") || url.starts_with("https://") {
            let misread =
                "git_url is no URL; write `/`, `?` and `#` in a password as %2F, %3F and %23";
            let mut url = Url::parse(url).map_err(|_| misread)?;
            if url[url::Position::BeforePath..].contains('@') {
                return Err(misread.into());
            }
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let (user, password) = (decode(url.username()), decode(url.password().unwrap_or("")));
            if !user.is_empty() || !password.is_empty() {
                url.set_username("").and(url.set_password(None)).map_err(|()| misread)?;
                remote.login =
                    Some(Login { origin: url.origin().ascii_serialization(), user, password });
                remote.url = url.into();
            }
        }
        Ok(remote)
    }
}

pub fn without_credentials(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://\S*@").expect("valid"));
    mask_secrets(&LOGIN.replace_all(text, format!("://{MASK}@"))).into_owned()
}

/// Git's own files lie beside the checkout, so that builds see nothing but the commit.
pub struct Git {
    objects: PathBuf,
    checkout: PathBuf,
}

impl Git {
    /// `folder` is absolute.
    pub fn new(folder: &Path) -> Self {
        Self { objects: folder.join("git"), checkout: folder.join("checkout") }
    }

    pub async fn fetch(&self, remote: &Remote, branch: &str) -> Result<(), Error> {
        self.unlock(&["config", "HEAD", "packed-refs", FETCHED]);
        // This completes what a kill or a full disk left half made, and otherwise does nothing.
        finish("init", self.git().args(["init", "--quiet", "--bare"])).await?;
        let mut git = self.git();
        if let Some(Login { origin, user, password }) = &remote.login {
            // The empty value turns off the helpers that would store the password.
            git.args(["-c", "credential.helper=", "-c"]);
            git.arg(format!("credential.{origin}.helper={CREDENTIAL_HELPER}"));
            git.env("WAFP_GIT_USER", user).env("WAFP_GIT_PASSWORD", password);
        }
        git.current_dir(&remote.folder).args(["fetch", "--quiet", "--no-tags", "--"]);
        git.arg(&remote.url).arg(format!("+refs/heads/{branch}:{FETCHED}"));
        finish("fetch", &mut git).await.map(drop)
    }

    /// The newest on the fetched branch of the `pushed` commits and the `current` one. Its tip
    /// stands in for a pushed commit that is not on it, as after a forced push, or for none at all.
    pub async fn newest(
        &self,
        pushed: &BTreeSet<Commit>,
        current: Option<&Commit>,
    ) -> Result<Commit, Error> {
        let list =
            finish("rev-list", self.git().args(["rev-list", "--topo-order", FETCHED])).await?;
        let branch = || list.lines().filter_map(|id| Commit::try_from(id.to_owned()).ok());
        let on_branch = branch().filter(|commit| pushed.contains(commit)).count();
        let newest = if on_branch == 0 || on_branch < pushed.len() {
            branch().next()
        } else {
            branch().find(|commit| pushed.contains(commit) || Some(commit) == current)
        };
        newest.ok_or(Error::Git { verb: "rev-list", output: "the branch has no commit".into() })
    }

    /// Returns where `project_root` is.
    pub async fn check_out(&self, commit: &Commit, project_root: &Path) -> Result<PathBuf, Error> {
        fs::create_dir_all(&self.checkout).at(&self.checkout)?;
        self.unlock(&["index"]);
        let git = || {
            let mut git = self.git();
            git.current_dir(&self.checkout).arg("--work-tree=.");
            git
        };
        finish("read-tree", git().args(["read-tree", "--reset", "-u", &commit.0])).await?;
        // What a container wrote here as root may not be ours to remove.
        finish("clean", git().args(["clean", "-ffdxq"])).await.ok();

        let refuse = |cause| Error::ProjectRoot { path: project_root.into(), cause };
        let root = self.checkout.join(project_root).canonicalize();
        let root = root.map_err(|_| refuse("is not in this commit"))?;
        if !root.starts_with(self.checkout.canonicalize().at(&self.checkout)?) {
            return Err(refuse("is a link that leads out of the repository"));
        }
        if !root.join("target.toml").exists() {
            return Err(refuse("has no target.toml in this commit; `wafp new` writes an example"));
        }
        Ok(root)
    }

    /// No two commands use these files at once, so a lock is that of a git that was killed.
    fn unlock(&self, files: &[&str]) {
        for file in files {
            fs::remove_file(self.objects.join(format!("{file}.lock"))).ok();
        }
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.objects).args(["-c", "gc.autoDetach=false"]);
        // Nobody is there to answer a question.
        git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        git.env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE").kill_on_drop(true);
        git
    }
}

async fn finish(verb: &'static str, git: &mut Command) -> Result<String, Error> {
    let output = match tokio::time::timeout(PATIENCE, git.output()).await {
        Ok(Ok(ended)) if ended.status.success() => {
            return Ok(String::from_utf8_lossy(&ended.stdout).into());
        }
        Ok(Ok(ended)) => without_credentials(String::from_utf8_lossy(&ended.stderr).trim()),
        Ok(Err(error)) => format!("{error}; is git installed?"),
        Err(_) => format!("it did not end in {} minutes", PATIENCE.as_secs() / 60),
    };
    Err(Error::Git { verb, output })
}
