//! What the counted runs of each fuzzer reach together on one target.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use wafp_formats::{Reach, Tally};

use super::RunCoverage;
use super::kept::Place;

pub struct TargetUnion {
    /// Those that have a counted run whose coverage is known.
    pub fuzzers: Vec<usize>,
    /// How many fuzzers, from the first, are rivals. The others are ablations.
    rivals: usize,
    pub has_branches: bool,
    /// In order of path.
    pub files: Vec<FileUnion>,
}

pub struct FileUnion {
    pub path: String,
    pub lines: Reached,
    pub branches: Reached,
}

/// A file's lines, or its branches, with how far each fuzzer got.
pub struct Reached {
    /// In order. They are all that any run lists.
    pub places: Vec<Place>,
    /// By fuzzer, then place. A place is gained if any run gained it.
    pub by_fuzzer: Vec<Vec<Reach>>,
}

impl TargetUnion {
    /// `runs` are by fuzzer.
    pub fn new(runs: &[Vec<&RunCoverage>], rivals: usize) -> Self {
        let all_runs = || runs.iter().flatten();
        let mut seen = HashSet::new();
        let sources = all_runs().map(|run| &run.source).filter(|it| seen.insert(Arc::as_ptr(it)));
        let mut places: BTreeMap<&str, [BTreeSet<Place>; 2]> = BTreeMap::new();
        for file in sources.flat_map(|source| source.iter()) {
            let [lines, branches] = places.entry(&file.path).or_default();
            lines.extend(&file.lines);
            branches.extend(&file.branches);
        }
        let unreached = |places: BTreeSet<Place>| Reached {
            by_fuzzer: vec![vec![Reach::Missed; places.len()]; runs.len()],
            places: places.into_iter().collect(),
        };
        let file = |(path, [lines, branches]): (&str, [BTreeSet<Place>; 2])| FileUnion {
            path: path.into(),
            lines: unreached(lines),
            branches: unreached(branches),
        };
        let mut files: Vec<FileUnion> = places.into_iter().map(file).collect();

        for (fuzzer, runs) in runs.iter().enumerate() {
            for run in runs {
                let mut reach = run.reach.iter().copied();
                for source in run.source.iter() {
                    let place = files.partition_point(|file| file.path < source.path);
                    files[place].lines.add(fuzzer, &source.lines, &mut reach);
                    files[place].branches.add(fuzzer, &source.branches, &mut reach);
                }
            }
        }
        Self {
            fuzzers: (0..runs.len()).filter(|fuzzer| !runs[*fuzzer].is_empty()).collect(),
            has_branches: all_runs().any(|run| run.branches.is_some()),
            rivals,
            files,
        }
    }

    /// Whether the fuzzer has rivals on this target. Without any, it says nothing that it alone
    /// reached a line.
    pub fn has_rivals(&self, fuzzer: usize) -> bool {
        fuzzer < self.rivals && self.fuzzers.iter().any(|it| *it != fuzzer && *it < self.rivals)
    }

    /// The lines that this fuzzer gained, and that no run of a rival reached, even at start-up.
    pub fn lines_alone(&self, file: &FileUnion, fuzzer: usize) -> impl Iterator<Item = u32> {
        let Reached { places, by_fuzzer } = &file.lines;
        let rivals = &by_fuzzer[..self.rivals];
        let is_alone = move |place: &usize| {
            let reaching = rivals.iter().filter(|reach| reach[*place] != Reach::Missed);
            by_fuzzer[fuzzer][*place] == Reach::Gained && reaching.count() == 1
        };
        (0..places.len()).filter(is_alone).map(|place| places[place].0)
    }
}

impl Reached {
    /// Adds one run, taking from `reach` one value for each of its `places`.
    fn add(&mut self, fuzzer: usize, places: &[Place], reach: impl Iterator<Item = Reach>) {
        for (place, reach) in places.iter().zip(reach).filter(|(_, it)| *it != Reach::Missed) {
            let place = self.places.partition_point(|other| other < place);
            let known = &mut self.by_fuzzer[fuzzer][place];
            if *known != Reach::Gained {
                *known = reach;
            }
        }
    }

    pub fn tally(&self, fuzzer: usize) -> Tally {
        let count = |wanted| self.by_fuzzer[fuzzer].iter().filter(|it| **it == wanted).count();
        Tally {
            start_up: count(Reach::StartUp) as u64,
            gained: count(Reach::Gained) as u64,
            total: self.places.len() as u64,
        }
    }

    /// Each place, and whether it ran in any run of the fuzzer.
    pub fn hits(&self, fuzzer: usize) -> impl Iterator<Item = (Place, bool)> {
        let reach = self.by_fuzzer[fuzzer].iter();
        self.places.iter().copied().zip(reach.map(|reach| *reach != Reach::Missed))
    }
}
