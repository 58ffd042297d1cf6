//! A run's writes by the paths that they change or create, so that a setup need not read them all.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::history::Write;

/// A fuzzer's path may have thousands of segments, and each would cost the path's length.
pub const MAX_SEGMENTS: usize = 64;

pub struct Index<'a> {
    writes: &'a [Write],
    places: BTreeMap<String, Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(writes: &'a [Write]) -> Self {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (place, write) in writes.iter().enumerate() {
            let path = write.step.path().trim_end_matches('/');
            let created = write.ids.iter().map(|id| format!("{path}/{}", id.value));
            created.chain([path.into()]).for_each(|key| places.entry(key).or_default().push(place));
        }
        Self { writes, places }
    }

    /// Those of `past` that created the resource, or went to it or below it.
    pub fn within(&self, resource: &str, past: &Range<usize>) -> Vec<&'a Write> {
        // `0` is the character after `/`.
        let below = self.places.range(format!("{resource}/")..format!("{resource}0"));
        self.in_order(below.map(|(_, places)| places).chain(self.places.get(resource)), past)
    }

    /// Those of `past` that went to the path, or above it.
    pub fn above(&self, path: &str, past: &Range<usize>) -> Vec<&'a Write> {
        let ends = path.match_indices('/').map(|(slash, _)| slash).take(MAX_SEGMENTS);
        let parts = ends.chain([path.len()]).filter_map(|end| self.places.get(&path[..end]));
        self.in_order(parts, past)
    }

    fn in_order<'p>(
        &self,
        lists: impl Iterator<Item = &'p Vec<usize>>,
        past: &Range<usize>,
    ) -> Vec<&'a Write> {
        let mut places: Vec<_> = lists.flatten().filter(|place| past.contains(place)).collect();
        places.sort();
        places.dedup();
        places.into_iter().map(|place| &self.writes[*place]).collect()
    }
}

#[cfg(test)]
mod tests {
    use wafp_formats::Request;

    use super::*;
    use crate::ids::Id;

    #[test]
    fn writes_are_found_by_whole_segments() {
        let write =
            |target: &str| Write::new(&Request { target: target.into(), ..Request::default() });
        let mut writes = ["/a/", "/a/1/b", "/a/10", "/a/1?c", "/a/1"].map(write);
        writes[0].ids.push(Id { value: "1".into(), pointer: None });
        let index = Index::new(&writes);
        let targets =
            |found: Vec<&Write>| found.iter().map(|it| it.step.target.clone()).collect::<Vec<_>>();
        assert_eq!(targets(index.within("/a/1", &(0..4))), ["/a/", "/a/1/b", "/a/1?c"]);
        assert_eq!(targets(index.above("/a/10/", &(0..5))), ["/a/", "/a/10"]);
    }
}
