//! Docker and Compose. Compose makes the containers, with a second file of ours over the entry's.
//! The engine's API does most of the rest.

mod cli;
mod container;
pub mod engine;
mod forward;
mod images;
mod logs;
mod network;
mod output;
mod owner;
mod stack;
mod usage;

pub use cli::{Compose, docker, share};
pub use container::Container;
pub use engine::version;
pub use forward::Forwarder;
pub use images::Prepared;
pub use logs::{Follower, Seen};
pub use network::{BASE_IMAGE, Route, listen};
pub use output::Printing;
pub use owner::Owner;
pub use stack::Stack;
pub use usage::UsageSampler;
