//! Which defects each set of rivals shares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::DefectHits;
use crate::evaluation::Grid;

#[derive(Default)]
pub struct Overlap {
    /// The largest first.
    pub sets: Vec<FinderSet>,
}

/// Some rivals, and the number of defects that they all find and no other does.
pub struct FinderSet {
    /// In order.
    pub fuzzers: Vec<usize>,
    pub defects: usize,
}

impl Overlap {
    /// From each defect's hits on every variant of its service.
    pub fn new<'a>(grid: &Grid, defects: impl Iterator<Item = &'a Vec<&'a DefectHits>>) -> Self {
        let mut counts: BTreeMap<BTreeSet<usize>, usize> = BTreeMap::new();
        for variants in defects {
            let finders = variants.iter().flat_map(|hits| hits.finders());
            *counts.entry(finders.filter(|it| grid.is_rival(*it)).collect()).or_default() += 1;
        }
        let set = |(fuzzers, defects)| FinderSet { fuzzers: Vec::from_iter(fuzzers), defects };
        let mut sets: Vec<FinderSet> = counts.into_iter().map(set).collect();
        sets.retain(|set| !set.fuzzers.is_empty());
        sets.sort_by_key(|set| (Reverse(set.defects), set.fuzzers.len()));
        Self { sets }
    }

    /// How many defects any rival finds.
    pub fn total(&self) -> usize {
        self.count(|_| true)
    }

    /// How many both find. For a fuzzer and itself, that is all that it finds.
    pub fn shared(&self, a: usize, b: usize) -> usize {
        self.count(|fuzzers| fuzzers.contains(&a) && fuzzers.contains(&b))
    }

    pub fn exactly(&self, wanted: &[usize]) -> usize {
        self.count(|fuzzers| fuzzers == wanted)
    }

    fn count(&self, is_wanted: impl Fn(&[usize]) -> bool) -> usize {
        self.sets.iter().filter(|set| is_wanted(&set.fuzzers)).map(|set| set.defects).sum()
    }
}
