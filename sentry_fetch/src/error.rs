use std::path::PathBuf;

use wafp_formats::FileError;

const TOKEN_REMEDY: &str = "create a personal token with the scope project:read, or event:read \
    for GlitchTip (an organisation token, sntrys_…, cannot read events)";

/// Why the download as a whole cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Sentry URL {0}; it should look like https://sentry.example.com/")]
    Url(&'static str),
    #[error("the Sentry token is empty or holds characters that no token has")]
    TokenMalformed,
    #[error("the rate must be a positive number of requests a second, and at least one a day")]
    Rate,
    #[error("Sentry does not accept the token (401); {TOKEN_REMEDY}")]
    TokenRefused,
    #[error(
        "the token may not read the projects of the organisation {organization} (403); \
         check the organisation's name, or {TOKEN_REMEDY}"
    )]
    TokenForbidden { organization: String },
    #[error("cannot reach Sentry: {0}")]
    Unreachable(String),
    #[error("cannot start the HTTP client: {0}")]
    Start(String),
}

/// A part of the download that failed. The rest is done.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{}: metadata.json has no run_id, so its events cannot be found", run.display())]
    NoRunId { run: PathBuf },
    #[error(
        "{} have the same run_id {run_id} in the project {project}, so their events cannot be \
         told apart and were not downloaded",
        runs.join(" and ")
    )]
    SharedRunId { project: String, run_id: String, runs: Vec<String> },
    #[error("project {project}: Sentry has no such project in the organisation {organization}")]
    NoProject { organization: String, project: String },
    #[error("project {project}: cannot list its events: {cause}")]
    Listing { project: String, cause: Failure },
    #[error("project {project}: Sentry cannot show {count} of its events, which may be a run's")]
    HiddenEvents { project: String, count: usize },
    #[error("project {project}: the runs' events are still arriving; download again later")]
    StillArriving { project: String },
    #[error(
        "project {project}: gave up because request after request failed; download again later"
    )]
    GaveUp { project: String },
    #[error("{}: an event has the unusable id {id:?}", run.display())]
    UnusableId { run: PathBuf, id: String },
    #[error("{}: cannot fetch the event {id}: {cause}", run.display())]
    Event { run: PathBuf, id: String, cause: Failure },
    #[error(transparent)]
    Write(FileError),
}

/// Why a request failed for good.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the token is not accepted (401)")]
    Unauthorized,
    #[error("the token may not read it (403)")]
    Forbidden,
    #[error("it is not there (404)")]
    NotFound,
    #[error("the server redirects to {0}, and the token is sent only to the URL that was given")]
    Redirect(String),
    /// The server has not answered once.
    #[error("{0}")]
    Unreachable(String),
    /// Every attempt failed, the last one like this.
    #[error("{0}, also when asked again")]
    Exhausted(String),
    #[error("{0}")]
    Unexpected(String),
}

impl Failure {
    /// Ends the download if no other request would fare better.
    pub(crate) fn unless_fatal(self) -> Result<Self, Error> {
        match self {
            Self::Unauthorized => Err(Error::TokenRefused),
            Self::Unreachable(cause) => Err(Error::Unreachable(cause)),
            other => Ok(other),
        }
    }
}
