//! Frames that are on the stack of every request, and so take no blame.

use wafp_formats::Frame;

use super::names::function;

/// Whether the frame at `at` is a middleware or launcher.
pub fn is_middleware(frames: &[Frame], at: usize, eligible: &dyn Fn(&Frame) -> bool) -> bool {
    frames[at + 1..].iter().any(|inner| !eligible(inner) && dispatches(inner))
        || (frames[at].file().ends_with(".go") && recovers(&frames[..at], &frames[at]))
}

/// Whether the frame is a framework's, and takes a request to its handler.
fn dispatches(frame: &Frame) -> bool {
    match function(frame) {
        "call_next" | "wsgi_app" | "_get_response" | "ServeHTTP" | "doFilter" | "Next" => true,
        "dispatch!" => frame.file().contains("sinatra/"),
        "next" => frame.file().contains("router"),
        "__call__" => frame.file().contains("starlette/"),
        "call" => frame.file().contains("action_dispatch/"),
        _ => false,
    }
}

/// Go's SDK takes the stack inside the function that recovers, and leaves out the runtime's frames
/// that would show it. That function is a middleware's closure which runs on top of the handler.
fn recovers(callers: &[Frame], frame: &Frame) -> bool {
    let Some(name) = frame.function.as_deref().filter(|name| name.contains(".func")) else {
        return false;
    };
    let enclosing = name.rsplit_once('.').map(|(enclosing, _)| enclosing);
    let between = callers.iter().rposition(|caller| caller.function.as_deref() == enclosing);
    let between = between.map_or(&[][..], |at| &callers[at + 1..]);
    name.contains("ecover")
        || (between.iter().any(dispatches) && !between.last().is_some_and(dispatches))
}
