//! The names of functions and types, cut down to what an event and a log agree on.

use wafp_formats::{Exception, Frame};

/// The bare name, which SDKs and runtimes qualify in different ways.
pub fn function(frame: &Frame) -> &str {
    let name = frame.function.as_deref().unwrap_or_default();
    let name = name.split_once(" [as ").map_or(name, |(name, _)| name);
    let name = name.rsplit(['.', '#', ' ']).next().unwrap_or(name);
    if matches!(name, "?" | "<anonymous>") { "" } else { name }
}

/// A log qualifies the type with its module, and an event does not.
pub fn short_kind(exception: &Exception) -> &str {
    let kind = exception.kind.as_deref().unwrap_or_default();
    kind.rsplit_once('.').map_or(kind, |(_, name)| name)
}
