use std::borrow::Cow;

use wafp_formats::Frame;

use super::{Language, Libraries, Origin};

/// A crate's name up to its first underscore. The compiler's own start with one.
static LIBRARIES: Libraries = Libraries::new(
    "actix alloc anyhow async axum chrono core diesel futures hashbrown http hyper \
    rocket sentry serde sqlx std tide tokio tower tracing warp",
);
const FOREIGN_FOLDERS: [&str; 4] = ["/rustc/", "/rustlib/", "/registry/src/", "/git/checkouts/"];

pub struct Rust;

impl Language for Rust {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        let file = frame.file();
        let is_own = if file.is_empty() {
            // A release build has no files in its backtraces, so the function's crate has to tell.
            let function = frame.function.as_deref().unwrap_or_default();
            function.trim_start_matches(['<', '&']).split_once("::").is_some_and(|(name, _)| {
                !name.contains(' ') && !name.starts_with('_') && !LIBRARIES.has_start_of(name, '_')
            })
        } else {
            file.ends_with(".rs")
                && !file.starts_with("library/")
                && !FOREIGN_FOLDERS.iter().any(|folder| file.contains(folder))
        };
        if is_own { Origin::Own } else { Origin::Library }
    }

    /// A panic names its file from the workspace on, and an event in full.
    fn file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        let file = frame.file();
        file.rfind("/src/").map_or(file, |at| &file[at + 1..]).into()
    }
}
