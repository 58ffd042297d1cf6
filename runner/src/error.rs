use std::net::Ipv4Addr;
use std::path::PathBuf;

use wafp_formats::{FileError, Name};

use crate::Kind;

/// Each message is complete in itself. It names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    /// A mistake in a catalog entry or a suite's file.
    #[error("{}:{line}: {message}", path.display())]
    Mistake { path: PathBuf, line: usize, message: String },
    #[error("the catalog has no {kind} `{name}`; it has {}", known.join(", "))]
    UnknownName { kind: Kind, name: String, known: Vec<String> },
    #[error("`{0}` cannot name an entry: use letters, digits, `_`, `-` and `.`")]
    BadName(String),
    #[error(
        "{0}. Running fuzzers needs Linux with Docker Engine 20.10 or later and Compose 1.28 or \
         later (on Debian and Ubuntu: apt install docker.io docker-compose), and a user who may \
         run `docker ps`"
    )]
    NoDocker(String),
    #[error("Docker's engine: {0}")]
    Engine(String),
    #[error("`{command}` failed: {output}")]
    Command { command: String, output: String },
    #[error(
        "cannot listen on {gateway}, the gateway of a Docker network ({cause}). Docker Desktop, \
         rootless Docker and remote engines keep their networks apart from this machine's; use a \
         local Docker Engine"
    )]
    ForeignGateway { gateway: Ipv4Addr, cause: std::io::Error },
    #[error(
        "a container cannot connect to this machine at {gateway}, so {lost}. A firewall is the \
         usual cause: allow incoming TCP on the interfaces wafp+ (with ufw: ufw allow in on wafp+)"
    )]
    Blocked { gateway: Ipv4Addr, lost: &'static str },
    #[error(
        "Docker has no addresses left for another network, and each run needs two. Use fewer \
         --jobs, or give it more with default-address-pools in /etc/docker/daemon.json"
    )]
    NoAddresses,
    #[error("cannot use port {port}: {cause}")]
    Port { port: u16, cause: std::io::Error },
    #[error("{container} publishes a port on {address}; targets may use only loopback")]
    Exposed { container: String, address: String },
    #[error("the target did not get ready: {0}")]
    NotReady(String),
    #[error(
        "the credentials are refused: GET {path} answers {status}, and no other secured operation \
         accepts them; check the target's `headers` and `login`, or -H"
    )]
    Refused { path: String, status: reqwest::StatusCode },
    #[error("the schema {location}: {cause}")]
    Schema { location: String, cause: String },
    #[error("the target needs the header {0}, but a RAFT tool can be given only Authorization")]
    RaftHeader(String),
    #[error("{0} is not a RAFT tool, so it takes no configuration; give it a variant with `args`")]
    NotRaft(Name),
    #[error("{0} is a RESTgym tool, which runs until it is stopped; give it a budget")]
    Endless(Name),
    #[error("the image of {0} has neither an ENTRYPOINT nor a CMD")]
    NoCommand(String),
    #[error("cannot start the relay: {0}")]
    Relay(String),
    #[error("{} is not empty, and a run never replaces anything; name a new folder", .0.display())]
    Occupied(PathBuf),
    #[error("{} is being made by another process", .0.display())]
    Claimed(PathBuf),
    /// The runs of a suite do not fit together, or do not fit those in its folder.
    #[error("{0}")]
    Suite(String),
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// Whether every other run would fail in the same way.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::NoDocker(_)
                | Self::NoAddresses
                | Self::ForeignGateway { .. }
                | Self::Blocked { .. }
        )
    }
}
