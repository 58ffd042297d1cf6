//! Which earlier requests a failure needs.
//!
//! A path such as `/items/8/label` names a *resource*, `/items/8`, if the service has accepted a
//! POST to its *collection*, `/items`. The setup creates such a resource anew, and repeats what
//! was done to the first one.

use std::collections::HashMap;

use crate::Step;
use crate::history::Write;
use crate::index::{Index, MAX_SEGMENTS};
use crate::sighting::{Run, Sighting};

/// A resource's latest writes are the ones that count.
const MAX_WRITES: usize = 8;

#[derive(Default)]
pub struct Setup {
    pub steps: Vec<Step>,
    pub doubt: Option<&'static str>,
}

/// For each collection, the plainest accepted POST of any run. `None` if only logs show one.
#[derive(Default)]
pub struct Creators<'a>(HashMap<&'a str, Option<&'a Write>>);

impl<'a> Creators<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let mut creators = Self::default();
        let cost = |write: &Write| {
            let body = write.step.body.as_deref().unwrap_or_default();
            (write.step.lacks_credential(), write.step.target.len() + body.len())
        };
        for run in runs {
            let sequences = run.sightings.iter().flat_map(|sighting| &sighting.sequence);
            let writes = run.history.writes.iter().chain(sequences);
            for write in writes.filter(|write| write.step.method == "POST") {
                let best = creators.0.entry(write.step.path().trim_end_matches('/')).or_default();
                if write.whole && best.is_none_or(|best| cost(write) < cost(best)) {
                    *best = Some(write);
                }
            }
        }
        creators
    }

    pub fn setup(&self, run: &Run, writes: &Index, sighting: &Sighting) -> Setup {
        // A fuzzer's sequence has the bodies that a log lacks, but may build on other sequences.
        let (sequence, step) = (Vec::from_iter(&sighting.sequence), &sighting.step);
        let own = self.setup_from(&sequence, run, step);
        if !run.history.is_recorded && own.steps.len() > 1 {
            return own;
        }
        let Some((collection, resource)) = self.resources(step.path()).next() else {
            let Some(past) = &sighting.past else { return own };
            return self.setup_from(&writes.above(step.path(), &(0..past.end)), run, step);
        };
        let (setup, is_whole) = match &sighting.past {
            Some(past) => {
                let earlier = &writes.within(resource, past);
                let is_whole = past.start == 0 || creation(earlier, collection, resource).is_some();
                (self.setup_from(earlier, run, step), is_whole)
            }
            None => (own, false),
        };
        let doubt = "nothing recorded what was done before to the resource that its path names";
        Setup { doubt: setup.doubt.or((!is_whole).then_some(doubt)), ..setup }
    }

    /// Each collection in the path with its resource, the outermost first.
    fn resources<'p>(&self, path: &'p str) -> impl Iterator<Item = (&'p str, &'p str)> {
        path.match_indices('/').take(MAX_SEGMENTS).filter_map(move |(slash, _)| {
            let id = path[slash + 1..].split('/').next().filter(|id| !id.is_empty())?;
            let (collection, resource) = (&path[..slash], &path[..slash + 1 + id.len()]);
            self.0.contains_key(collection).then_some((collection, resource))
        })
    }

    fn setup_from(&self, earlier: &[&Write], run: &Run, failing: &Step) -> Setup {
        let mut setup = Setup::default();
        let path = failing.path();
        let outermost = self.resources(path).next();
        // Whatever came before the outermost resource's creation concerns an earlier one.
        let born = outermost.and_then(|(collection, it)| creation(earlier, collection, it));
        let lifetime = &earlier[born.map_or(0, |(index, _)| index + 1)..];
        let changes = changes(lifetime, path, outermost.map(|(_, resource)| resource));

        let mut creations = Vec::new();
        for (collection, resource) in self.resources(path) {
            let was_changed = changes.iter().any(|write| is_within(write.step.path(), resource));
            let own = creation(earlier, collection, resource).map(|(_, write)| write);
            if own.is_none() && !was_changed && !run.history.read.contains(resource) {
                // Most likely an id that the fuzzer made up, and which is itself the cause.
                break;
            }
            let Some(creator) = own.or(self.0[collection]) else {
                setup.doubt = Some("the body of the request that created its resource is unknown");
                continue;
            };
            if own.is_none() && !was_changed {
                setup.doubt = Some("its resource is created with another body than it had");
            }
            let id = &resource[collection.len() + 1..];
            let id_at =
                own.and_then(|write| write.ids.iter().find(|it| it.value == id)?.pointer.clone());
            setup.add(creator, Some(resource), id_at);
            creations.push(creator);
        }
        for write in changes {
            if !creations.iter().any(|creator| std::ptr::eq(*creator, write)) {
                setup.add(write, None, None);
            }
        }
        setup
    }
}

impl Setup {
    fn add(&mut self, write: &Write, creates: Option<&str>, id_at: Option<String>) {
        if !write.whole {
            self.doubt = Some("the body of an earlier request is unknown or was cut");
        }
        self.steps.push(Step { creates: creates.map(Into::into), id_at, ..write.step.clone() });
    }
}

/// The latest POST whose answer names the resource.
fn creation<'w>(
    earlier: &[&'w Write],
    collection: &str,
    resource: &str,
) -> Option<(usize, &'w Write)> {
    let id = &resource[collection.len() + 1..];
    earlier.iter().copied().enumerate().rfind(|(_, write)| {
        write.ids.iter().any(|it| it.value == id)
            && write.step.path().trim_end_matches('/') == collection
    })
}

/// The writes to the resource, or, without one, those that put or deleted a part of the path.
fn changes<'w>(earlier: &[&'w Write], path: &str, resource: Option<&str>) -> Vec<&'w Write> {
    let concerns = |write: &&Write| match resource {
        Some(resource) => is_within(write.step.path(), resource),
        None => write.step.method != "POST" && is_within(path, write.step.path()),
    };
    let mut changes = Vec::new();
    for write in earlier.iter().copied().rev().filter(concerns).take(MAX_WRITES) {
        // Ids get reused, so an earlier deletion was that of another resource.
        let deletes_it = write.step.method == "DELETE"
            && resource.is_none_or(|resource| is_within(resource, write.step.path()));
        if deletes_it && !changes.is_empty() {
            break;
        }
        changes.push(write);
    }
    changes.reverse();
    changes
}

fn is_within(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_an_endless_path_is_searched() {
        let (path, deep) = ("/a".repeat(1_000_000), "/a".repeat(MAX_SEGMENTS));
        let creators = Creators([("/a", None), (deep.as_str(), None)].into());
        assert_eq!(creators.resources(&path).collect::<Vec<_>>(), [("/a", "/a/a")]);
    }
}
