//! Mean ranks and Friedman's test, over the part of the matrix that is complete.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wafp_formats::Name;

use super::{Grid, OnTarget};
use crate::stats::{self, Friedman};
use crate::words::{self, count};

#[derive(Debug)]
pub struct Ranking {
    /// By fuzzer; none for one that was left out.
    pub mean_ranks: Vec<Option<f64>>,
    /// The targets that were used.
    pub blocks: Vec<usize>,
    pub friedman: Option<Friedman>,
}

#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub fuzzer: usize,
    pub mean_rank: f64,
}

impl Ranking {
    pub fn new(grid: &Grid, targets: &[OnTarget]) -> Self {
        let has_rank = |target: usize, fuzzer: usize| targets[target].ranks[fuzzer].is_some();
        let mut fuzzers: Vec<usize> = grid.rivals().collect();
        let ranked: Vec<usize> =
            (0..targets.len()).filter(|&t| fuzzers.iter().any(|&f| has_rank(t, f))).collect();
        // The variants and builds of a service are not independent, so only one of them is used.
        let mut services: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for &target in &ranked {
            services.entry(grid.service(target)).or_default().push(target);
        }
        for variants in services.values_mut() {
            // By name, so that the order of the study's file changes no statistic.
            variants.sort_by_key(|&target| {
                let name = &grid.targets[target];
                (name.variant() != Name::DEFAULT_VARIANT, name)
            });
        }
        let blocks = loop {
            let complete = |target: &usize| fuzzers.iter().all(|&f| has_rank(*target, f));
            let mut blocks: Vec<usize> = services
                .values()
                .filter_map(|variants| variants.iter().copied().find(complete))
                .collect();
            if 2 * blocks.len() >= services.len() {
                blocks.sort_unstable();
                break blocks;
            }
            let ranks = |f: usize| ranked.iter().filter(|&&t| has_rank(t, f)).count();
            let fewest =
                fuzzers.iter().copied().min_by_key(|&f| (ranks(f), Reverse(&grid.fuzzers[f])));
            fuzzers.retain(|&f| Some(f) != fewest);
        };

        let among_the_rest = |&target: &usize| {
            let ranks: Vec<f64> =
                fuzzers.iter().filter_map(|&f| targets[target].ranks[f]).collect();
            stats::mid_ranks(&ranks)
        };
        let ranks: Vec<Vec<f64>> = blocks.iter().map(among_the_rest).collect();
        let mut mean_ranks = vec![None; grid.fuzzers.len()];
        for (place, &fuzzer) in fuzzers.iter().enumerate().filter(|_| !blocks.is_empty()) {
            let sum: f64 = ranks.iter().map(|block| block[place]).sum();
            mean_ranks[fuzzer] = Some(sum / blocks.len() as f64);
        }
        Self { mean_ranks, blocks, friedman: stats::friedman(&ranks) }
    }

    /// The fuzzers that have a mean rank.
    pub fn best_first(&self) -> Vec<Standing> {
        let standing = |(fuzzer, rank): (usize, &Option<f64>)| {
            rank.map(|mean_rank| Standing { fuzzer, mean_rank })
        };
        let mut ranked: Vec<_> = self.mean_ranks.iter().enumerate().filter_map(standing).collect();
        ranked.sort_by(|a, b| a.mean_rank.total_cmp(&b.mean_rank));
        ranked
    }

    /// The result of Friedman's test, or why there is none.
    pub fn verdict(&self) -> String {
        let fuzzers = self.mean_ranks.iter().flatten().count();
        match self.friedman {
            Some(Friedman { statistic, p }) => {
                format!("χ²({}) = {statistic:.2}, {}", fuzzers - 1, words::p_equals(p))
            }
            None if fuzzers < 2 => "too few fuzzers to test".into(),
            None if self.blocks.len() < 2 => "too few targets to test".into(),
            None => "all ranks tie".into(),
        }
    }

    /// A sentence on what the mean ranks rest on, and what they leave out.
    pub fn scope(&self, grid: &Grid) -> String {
        let targets = (0..grid.targets.len()).filter(|t| self.blocks.binary_search(t).is_err());
        let targets: Vec<_> = targets.map(|t| &grid.target_titles[t]).collect();
        let fuzzers = grid.fuzzer_titles[grid.rivals()]
            .iter()
            .zip(&self.mean_ranks)
            .filter(|(_, rank)| rank.is_none());
        let fuzzers: Vec<_> = fuzzers.map(|(name, _)| name).collect();
        let mut text = format!("Mean ranks are over {}", count(self.blocks.len(), "target"));
        if !targets.is_empty() {
            let names = words::list(&targets);
            text += &format!(", leaving out {names} (gaps, or a second variant or build)");
        }
        if !fuzzers.is_empty() {
            text += &format!(", and are made without {} (too few targets)", words::list(&fuzzers));
        }
        text + "."
    }
}
