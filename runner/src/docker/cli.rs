//! Running `docker` and Compose. No shell is involved.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Child;

use crate::Error;

const SHOWN_LINES: usize = 30;
/// The time limit of a command. It may have to pull an image first.
pub const PATIENCE: Duration = Duration::from_secs(15 * 60);

fn command(program: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null());
    // The child must not receive Ctrl-C, or it would stop halfway through cleaning up.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// A child that is killed with all its own children if it is dropped before it ends.
struct Process(Child);

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

/// Runs `command` to its end, and returns what it printed to stdout.
pub async fn output(
    mut command: Command,
    shown_as: String,
    patience: Duration,
) -> Result<String, Error> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let ended = async {
        let mut process = Process(tokio::process::Command::from(command).spawn()?);
        let mut out = process.0.stdout.take().expect("piped");
        let mut err = process.0.stderr.take().expect("piped");
        tokio::try_join!(out.read_to_end(&mut stdout), err.read_to_end(&mut stderr))?;
        process.0.wait().await
    };
    let output = match tokio::time::timeout(patience, ended).await {
        Ok(Ok(status)) if status.success() => {
            return Ok(String::from_utf8_lossy(&stdout).trim().into());
        }
        Ok(Ok(_)) => {
            let all = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
            let lines: Vec<_> = all.trim().lines().collect();
            lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it did not end in {} minutes", patience.as_secs() / 60),
    };
    Err(Error::Command { command: shown_as, output })
}

pub async fn docker(args: &[&str]) -> Result<String, Error> {
    output(command("docker", args), format!("docker {}", args[0]), PATIENCE).await
}

/// Which of Compose's two programs there is.
#[derive(Clone, Copy, Debug)]
pub enum Compose {
    Plugin,
    Standalone,
}

impl Compose {
    pub async fn find() -> Result<Self, Error> {
        for compose in [Self::Plugin, Self::Standalone] {
            let mut ask = compose.command();
            ask.args(["version", "--short"]);
            let Ok(version) = output(ask, String::new(), PATIENCE).await else { continue };
            let minor = version.strip_prefix("1.").and_then(|rest| rest.split('.').next());
            return match minor.and_then(|minor| minor.parse::<u32>().ok()) {
                Some(..28) => Err(Error::NoDocker(format!("Compose {version} is too old"))),
                _ => Ok(compose),
            };
        }
        Err(Error::NoDocker("neither `docker compose` nor `docker-compose` is installed".into()))
    }

    pub fn command(self) -> Command {
        match self {
            Self::Plugin => command("docker", ["compose"]),
            Self::Standalone => command("docker-compose", [""; 0]),
        }
    }
}

/// Sets the permissions of a file that a container's user has to reach.
pub fn share(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    Ok(())
}
