//! `wafp serve`. All tests need git. Those that need Docker build on `WAFP_BASE_IMAGE` if it is set.
#![cfg(unix)]

mod access;
mod browser;
mod fuzzing;
mod pushes;
mod restarts;
mod rig;
