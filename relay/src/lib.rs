//! A relay between a client and an HTTP target. Bytes pass unchanged however malformed they are,
//! and are parsed beside the stream to count and record the requests.
//!
//! Each connection is one task. What the client sends goes through `rewrite` (only if asked for),
//! then past the `tracker`, which pairs it with what the target sends and hands both to `record`.

mod admission;
mod connection;
mod credentials;
mod framer;
#[cfg(fuzzing)]
pub mod fuzzing;
mod mask;
mod message;
mod mutate;
mod record;
mod relay;
mod rewrite;
mod tracker;
mod upstream;

pub use admission::Counts;
pub use credentials::Credentials;
pub use mutate::{Change, Mutator, Part, VariableError};
pub use relay::{Notice, Options, Relay, StartError};
pub use upstream::{Answer, Upstream, UpstreamError};
