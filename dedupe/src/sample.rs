//! What is kept to show a fault: the same sample whatever order the runs come in.

use wafp_formats::{Exception, MASK, Request, Text};

use crate::Source;
use crate::call::Call;
use crate::key::Key;

const MAX_REQUESTS: usize = 3;

#[derive(Clone, Debug)]
pub struct Sample {
    pub shown: Shown,
    pub traits: Traits,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug)]
pub struct Shown {
    /// The lowest is kept: events first, then short titles, then by the run's name.
    pub rank: (Source, usize, Text, Key),
    pub title: String,
    pub location: String,
    pub why: String,
    pub lasting: Option<Key>,
    /// The stack may miss the failing line.
    pub inexact: bool,
    pub stack: Vec<Exception>,
}

/// What rules and suggestions tell faults apart by.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// The id of its defect, unless the other runs or the rules say otherwise.
    pub key: Key,
    pub call: Option<Call>,
    /// The nearest first.
    pub callers: Vec<Call>,
    pub kind: Text,
    pub shape: String,
    pub has_stack: bool,
    /// The deepest cause's line, type and message, if a library raised it.
    pub library_error: Option<Key>,
}

impl Sample {
    pub fn absorb(&mut self, other: Sample) {
        self.add_requests(&other.requests);
        if other.shown.rank < self.shown.rank {
            (self.shown, self.traits) = (other.shown, other.traits);
        }
    }

    pub fn add_requests<'a>(&mut self, requests: impl IntoIterator<Item = &'a Request>) {
        let mut best: Vec<_> = self.requests.iter().map(|kept| (cost(kept), kept)).collect();
        let mut changed = false;
        for request in requests {
            // Most are ruled out by their size, without a look at their text.
            let worst = best.get(MAX_REQUESTS - 1).map(|(cost, _)| cost.0);
            if worst.is_some_and(|worst| worst < (request.truncated, size(request))) {
                continue;
            }
            let cost = cost(request);
            let Err(at) = best.binary_search_by(|(known, _)| known.cmp(&cost)) else { continue };
            if at < MAX_REQUESTS {
                best.insert(at, (cost, request));
                best.truncate(MAX_REQUESTS);
                changed = true;
            }
        }
        if changed {
            self.requests = best.into_iter().map(|(_, request)| request.clone()).collect();
        }
    }
}

/// Whole requests before cut or masked ones, then small before large. Headers come last, but take
/// part, since a header may be what causes the failure.
fn cost(request: &Request) -> ((bool, usize), impl Ord) {
    let body = body(request);
    let altered = request.truncated || request.target.contains(MASK) || body.contains(MASK);
    ((altered, size(request)), (&request.method, &request.target, body, &request.headers))
}

fn body(request: &Request) -> &str {
    request.body.as_deref().or(request.body_base64.as_deref()).unwrap_or_default()
}

fn size(request: &Request) -> usize {
    request.target.len() + body(request).len()
}
