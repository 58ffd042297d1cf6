//! The command line of `wafp` and `wafp-post`: arguments, progress bars, exit codes, and the
//! chaining of stages.

pub mod commands;
mod exit;
mod folders;
mod running;
mod selection;
mod signal;
mod terminal;

pub use exit::{Outcome, exit_code};

// Readers allocate and free small values on many threads, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
