//! A service's operations, pieced together from what its runs show.

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{Text, without_query};

use crate::Templates;
use crate::templates::{MAX_BASE_SEGMENTS, shape};

/// More literal paths than this under one template are values, not operations of their own.
const MAX_LITERAL_SIBLINGS: usize = 3;

/// Methods and templates that one schema, or one run's fuzzer, gives together.
pub type Listing = BTreeSet<(Text, Text)>;

/// The templates among a fuzzer's or an SDK's paths, which may also be concrete.
pub fn templates_among<'a>(paths: impl IntoIterator<Item = (&'a str, &'a str)>) -> Listing {
    let (with, without): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|(_, path)| has_parameter(path));
    if with.is_empty() {
        return Listing::new();
    }
    let templates = Templates::new(with.iter().copied());
    let mut literals: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (method, path) in without.into_iter().filter(|(_, path)| is_plain(path)) {
        literals.entry(templates.find(method, path)).or_default().push((method, path));
    }
    let has_digit = |(_, path): &(&str, &str)| {
        path.rsplit('/').next().is_some_and(|last| last.contains(|c: char| c.is_ascii_digit()))
    };
    literals.retain(|under, paths| {
        under.is_none() || (paths.len() <= MAX_LITERAL_SIBLINGS && !paths.iter().any(has_digit))
    });
    let literals = literals.into_values().flatten().filter(|path| !has_digit(path));
    with.into_iter().chain(literals).map(|(method, path)| (method.into(), path.into())).collect()
}

/// Fuzzers also send braces as values, but seldom around a plain name.
pub fn has_parameter(path: &str) -> bool {
    let named = |segment: &str| {
        let braced =
            segment.split_once(['{', '<']).and_then(|(_, rest)| rest.split_once(['}', '>']));
        let name = braced.map(|(name, _)| name).or(segment.strip_prefix(':'));
        name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
    };
    path.starts_with('/') && path.is_ascii() && !path.contains('%') && path.split('/').any(named)
}

fn is_plain(path: &str) -> bool {
    path.starts_with('/')
        && path.bytes().all(|b| b.is_ascii_alphanumeric() || b"/-_.:~".contains(&b))
}

pub struct Operations {
    templates: Templates,
    /// Base paths that some listings have and others lack, longest first.
    bases: Vec<String>,
}

impl Operations {
    /// `listings` come with the most trusted first, which decides the parameters' names.
    pub fn new(listings: &[&Listing]) -> Self {
        let mut shown_by: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for (at, listing) in listings.iter().enumerate() {
            for (_, template) in *listing {
                shown_by.entry(shape(template)).or_default().insert(at);
            }
        }
        // `/api` is a base if `/api/a` and `/a` are both shown, but never by the same listing.
        let mut is_base: BTreeMap<&str, bool> = BTreeMap::new();
        for (long, showing) in &shown_by {
            for (at, _) in long.match_indices('/').skip(1).take(MAX_BASE_SEGMENTS) {
                let (base, short) = long.split_at(at);
                let telling = !base.contains('{') && !short.starts_with("/{") && short != "/";
                if let Some(others) = shown_by.get(short).filter(|_| telling) {
                    *is_base.entry(base).or_insert(true) &= showing.is_disjoint(others);
                }
            }
        }
        // A listing that has the base has it on all its paths.
        is_base.retain(|base, holds| {
            let under = |(_, template): &(Text, Text)| strip_base(template, base).is_some();
            *holds && listings.iter().any(|all| !all.is_empty() && all.iter().all(under))
        });
        let bases = is_base.into_keys().rev().map(str::to_owned).collect();
        let mut operations = Self { templates: Templates::default(), bases };
        let all = listings.iter().copied().flatten();
        operations.templates = Templates::new(
            all.map(|(method, template)| (method, operations.without_base(template))),
        );
        operations
    }

    /// The path's template, or else the path.
    pub fn of(&self, method: Option<&str>, path: &str) -> Text {
        let path = self.without_base(path);
        let find = |method| self.templates.find(method, path);
        let found = find(method.unwrap_or_default()).or_else(|| find(""));
        found.cloned().unwrap_or_else(|| without_query(path).into())
    }

    fn without_base<'a>(&self, path: &'a str) -> &'a str {
        self.bases.iter().find_map(|base| strip_base(path, base)).unwrap_or(path)
    }
}

fn strip_base<'a>(path: &'a str, base: &str) -> Option<&'a str> {
    path.strip_prefix(base).filter(|rest| rest.starts_with('/'))
}
