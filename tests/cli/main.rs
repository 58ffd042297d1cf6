//! What the command line prints.
//!
//! After a change that is meant, store the new output and review it with `git diff`:
//!
//! ```sh
//! INSTA_UPDATE=always TRYCMD=overwrite cargo test --test cli
//! ```

mod completions;
mod help;
mod output;

/// Runs the commands in `transcripts/*.md`, and compares what they print. Those of `NAME.md` run
/// in a copy of the folder `NAME.in`, because an empty `NAME.out` asks trycmd for that.
#[test]
#[cfg(unix)]
fn the_transcripts_are_true() {
    trycmd::TestCases::new()
        .register_bin("wafp", std::path::Path::new(env!("CARGO_BIN_EXE_wafp")))
        .register_bin("wafp-post", std::path::Path::new(env!("CARGO_BIN_EXE_wafp-post")))
        .case("tests/cli/transcripts/*.md");
}
