//! Frames that only hand the request on. They are on every request's stack, and take no blame.

use crate::call::Call;
use crate::languages::Language;

/// How many of a framework's frames run each link of a chain of middleware.
const FRAMES_PER_LINK: usize = 3;

/// The innermost of the eligible calls that is no middleware.
pub fn innermost_at_work(
    calls: &[Call],
    eligible: &dyn Fn(&Call) -> bool,
    language: &dyn Language,
) -> Option<usize> {
    for (at, call) in calls.iter().enumerate().rev() {
        let leads_to_framework = calls.get(at + 1).is_some_and(|next| !eligible(next));
        let is_on_the_way = match eligible(call) {
            true => {
                leads_to_framework
                    && (language.hands_request_on(calls, at) || calls_back(calls, at))
            }
            false => language.dispatches(call),
        };
        // Whatever is outside such a call is on the way to the handler too.
        if is_on_the_way {
            return None;
        }
        if eligible(call) && !language.only_recovers(calls, at) {
            return Some(at);
        }
    }
    None
}

/// A framework runs each link of a chain from one function, which the link then calls again.
fn calls_back(calls: &[Call], at: usize) -> bool {
    let next = &calls[at + 1];
    let is_next =
        |call: &Call| (&call.file, &call.frame.function) == (&next.file, &next.frame.function);
    next.frame.function.is_some() && calls[..at].iter().rev().take(FRAMES_PER_LINK).any(is_next)
}
