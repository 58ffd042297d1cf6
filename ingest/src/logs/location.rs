//! The place in the code that a logger names.

use std::sync::LazyLock;

use regex::Regex;
use wafp_formats::Frame;

use crate::languages::{self, frame_at};

/// `routers/team.go:226`, perhaps followed by `:CreateTeam()`.
pub fn location_in(text: &str) -> Option<Frame> {
    static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)([\w./@-]+\.[a-z]+):(\d+)(?::([\w.*()\[\]]+)\(\))?")
            .expect("a valid pattern")
    });
    if !text.contains('.') || !text.contains(':') {
        return None;
    }
    let found = LOCATION.captures(text)?;
    // A host and its port look alike.
    let is_c = [".c", ".cc", ".cpp"].iter().any(|extension| found[1].ends_with(extension));
    let is_source = is_c || languages::of_file(&found[1]).is_some();
    let function = found.get(3).map(|it| it.as_str());
    is_source.then(|| frame_at(&found[1], found[2].parse().ok(), function))
}
