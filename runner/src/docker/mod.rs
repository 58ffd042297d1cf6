//! Docker and Compose. Compose makes the containers, with a second file of ours over the entry's.
//! `docker` copies files, and the engine's API does the rest.

mod cli;
mod container;
mod engine;
mod images;
mod logs;
mod network;
mod output;
mod owner;
mod stack;

pub use cli::{Compose, docker, share};
pub use container::Container;
pub use engine::version;
pub use images::Prepared;
pub use logs::{Follower, Seen};
pub use network::{Pool, Route, listen};
pub use output::Printing;
pub use owner::Owner;
pub use stack::Stack;
