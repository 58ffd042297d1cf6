//! The templates of operations that a run shows.

use foldhash::HashSet;
use wafp_formats::{Event, ProcessedRun};

use super::evidence::ServiceEvidence;
use crate::operations::{Listing, templates_among};

pub fn keep_templates(run: &ProcessedRun, found: &mut ServiceEvidence) {
    let schema = run.traffic.iter().flat_map(|traffic| &traffic.operations);
    let schema: Listing = schema.map(|it| (it.method.clone(), it.path.clone())).collect();
    if !schema.is_empty() {
        found.schemas.insert(schema);
        return;
    }
    let cases = run.cases.iter().map(|case| (&case.method, &case.path));
    let paths = cases.chain(run.reports.iter().map(|report| (&report.method, &report.path)));
    let paths = paths.filter_map(|(method, path)| Some((method.as_deref()?, path.as_deref()?)));
    found.fuzzers.insert(templates_among(distinct(paths)));
    found.routes = templates_among(distinct(run.events.iter().filter_map(route)));
}

/// Most paths repeat the one before, and comparing is cheaper than hashing.
fn distinct<'a>(paths: impl Iterator<Item = (&'a str, &'a str)>) -> HashSet<(&'a str, &'a str)> {
    let (mut found, mut last) = (HashSet::default(), None);
    for path in paths {
        if last.replace(path) != Some(path) {
            found.insert(path);
        }
    }
    found
}

/// The method and the route. Most SDKs name a transaction after it, some with the method in front.
pub fn route(event: &Event) -> Option<(&str, &str)> {
    let (method, name) = (event.method.as_deref()?, event.transaction.as_deref()?);
    Some((method, name.strip_prefix(method).unwrap_or(name).trim_start()))
}
