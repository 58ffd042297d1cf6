use std::net::SocketAddr;
use std::path::PathBuf;

use wafp_formats::FileError;

/// Each message is whole, and holds no credential.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Runner(#[from] wafp_runner::Error),
    #[error(transparent)]
    Report(#[from] wafp_reports::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("other machines can reach {0}, so reading needs a token: set WAFP_READ_TOKEN")]
    NoToken(SocketAddr),
    #[error("{} is in use by another wafp serve", .0.display())]
    StateInUse(PathBuf),
    #[error("`git {verb}` failed: {output}")]
    Git { verb: &'static str, output: String },
    #[error("project_root `{}` {cause}", path.display())]
    ProjectRoot { path: PathBuf, cause: &'static str },
    #[error("cannot replay the known defects: {0}")]
    Replay(#[from] wafp_confirm::Error),
    #[error("cannot read the last run: {0}")]
    Intake(String),
    /// The run is stored, but another like it would be of little use.
    #[error("{}: {cause}", folder.display())]
    PoorRun { folder: PathBuf, cause: String },
    #[error("given up {0} minutes past the budget; does the build hang?")]
    Overdue(u64),
}

impl Error {
    pub(crate) fn is_cancelled(&self) -> bool {
        use wafp_runner::Error::Cancelled;
        matches!(
            self,
            Self::Runner(Cancelled) | Self::Replay(wafp_confirm::Error::Runner(Cancelled))
        )
    }
}
