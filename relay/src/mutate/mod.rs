//! Which parts of which requests are mutated, as the variables say.

mod bytes;
mod json;
mod parts;

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use memchr::{memchr, memmem};

use crate::mask::masked;

type Mutation = fn(&mut Rng, &[u8]) -> Vec<u8>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Path,
    Query,
    Header,
    Body,
}

impl Part {
    const ALL: [Self; 4] = [Self::Path, Self::Query, Self::Header, Self::Body];

    pub fn tag(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Body => "body",
        }
    }
}

/// One mutation, with credentials masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub part: Part,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (before, after) = (self.before.escape_ascii(), self.after.escape_ascii());
        write!(f, "{}: {before} -> {after}", self.part.tag())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{name} is {value:?}, but must be {expected}")]
pub struct VariableError {
    name: String,
    value: String,
    expected: &'static str,
}

/// A request, taken apart.
pub(crate) struct Parts {
    pub target: Vec<u8>,
    /// Whole lines with their ends, and the empty one last.
    pub headers: Vec<Vec<u8>>,
    /// Absent if it must pass as it is.
    pub body: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Mutator {
    seed: u64,
    rules: Vec<PartSettings>,
    shows_changes: bool,
    shows_on_stderr: bool,
}

/// The settings of a part that is turned on.
#[derive(Debug)]
struct PartSettings {
    part: Part,
    skip_first: u64,
    skip_string: Option<String>,
    seen: AtomicU64,
}

impl Mutator {
    pub const DEFAULT_PREFIX: &str = "FUZZER_";

    /// There is a mutator only if `<prefix>ENABLED` is 1. An empty variable is as good as none.
    pub fn from_variables(
        prefix: &str,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Option<Self>, VariableError> {
        let values = variables.into_iter().filter_map(|(name, value)| {
            let name = name.as_ref().strip_prefix(prefix)?;
            (!value.as_ref().is_empty()).then(|| (name.to_owned(), value.as_ref().to_owned()))
        });
        let variables = Variables { prefix, values: values.collect() };
        if variables.flag("ENABLED")? != Some(true) {
            return Ok(None);
        }
        let mut rules = Vec::new();
        for part in Part::ALL {
            let tag = part.tag().to_uppercase();
            if variables.flag(&tag)? != Some(false) {
                rules.push(PartSettings {
                    part,
                    skip_first: variables.number(&format!("{tag}_SKIP_FIRST"))?.unwrap_or(0),
                    skip_string: variables.values.get(&format!("{tag}_SKIP_STRING")).cloned(),
                    seen: AtomicU64::new(0),
                });
            }
        }
        let shows_on_stderr = variables.flag("SHOW_IO_STDERR")?.unwrap_or(false);
        Ok(Some(Self {
            seed: variables.number("SEED")?.unwrap_or_else(|| fastrand::u32(..).into()),
            rules,
            shows_changes: variables.flag("SHOW_IO")?.unwrap_or(shows_on_stderr),
            shows_on_stderr,
        }))
    }

    /// The seed that was given, or else drawn.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Whether changes are to be printed to stderr and not to stdout.
    pub fn shows_on_stderr(&self) -> bool {
        self.shows_on_stderr
    }

    pub(crate) fn wants_bodies(&self) -> bool {
        self.rules.iter().any(|rule| rule.part == Part::Body)
    }

    pub(crate) fn mutate(&self, request: &mut Parts, show: &dyn Fn(&Change)) {
        let mut query =
            memchr(b'?', &request.target).map(|at| request.target.split_off(at)[1..].to_vec());
        for rule in &self.rules {
            let (slot, mutate): (_, Mutation) = match rule.part {
                Part::Path => (Some(&mut request.target), parts::path),
                Part::Query => (query.as_mut(), parts::query),
                Part::Body => (request.body.as_mut(), parts::body),
                Part::Header => {
                    let Some(mut rng) = self.turn(rule, &request.headers.concat()) else {
                        continue;
                    };
                    let lines = request.headers.iter_mut().filter(|line| parts::is_free(line));
                    if let Some(line) = rng.choice(lines.collect::<Vec<_>>()) {
                        self.replace(rule.part, line, parts::header(&mut rng, line), show);
                    }
                    continue;
                }
            };
            if let Some(slot) = slot.filter(|slot| !slot.is_empty())
                && let Some(mut rng) = self.turn(rule, slot)
            {
                self.replace(rule.part, slot, mutate(&mut rng, slot), show);
            }
        }
        if let Some(query) = query {
            request.target.push(b'?');
            request.target.extend(query);
        }
    }

    /// Counts one more occurrence of the rule's part, and returns a random generator for it unless
    /// it is to stay unchanged. The generator depends only on the seed, the part and that count, so
    /// no rule affects another.
    fn turn(&self, rule: &PartSettings, content: &[u8]) -> Option<Rng> {
        let index = rule.seen.fetch_add(1, Ordering::Relaxed);
        let holds = |text: &String| memmem::find(content, text.as_bytes()).is_some();
        let is_spared = index < rule.skip_first || rule.skip_string.as_ref().is_some_and(holds);
        let mix = |state: u64, value: u64| Rng::with_seed(state ^ value).u64(..);
        let seed = [self.seed, rule.part as u64, index].into_iter().fold(0, mix);
        (!is_spared).then(|| Rng::with_seed(seed))
    }

    fn replace(&self, part: Part, slot: &mut Vec<u8>, new: Vec<u8>, show: &dyn Fn(&Change)) {
        if self.shows_changes && *slot != new {
            let shown = |bytes: &[u8]| match part {
                Part::Header => masked(bytes.trim_ascii_end()),
                _ => masked(bytes),
            };
            show(&Change { part, before: shown(slot), after: shown(&new) });
        }
        *slot = new;
    }
}

struct Variables<'a> {
    prefix: &'a str,
    /// By name without the prefix.
    values: HashMap<String, String>,
}

impl Variables<'_> {
    fn flag(&self, name: &str) -> Result<Option<bool>, VariableError> {
        self.parse(name, "0 or 1", |value| matches!(value, "0" | "1").then_some(value == "1"))
    }

    fn number(&self, name: &str) -> Result<Option<u64>, VariableError> {
        self.parse(name, "a whole number, 0 or more", |value| value.parse().ok())
    }

    fn parse<T>(
        &self,
        name: &str,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, VariableError> {
        let Some(value) = self.values.get(name) else { return Ok(None) };
        let name = format!("{}{name}", self.prefix);
        parse(value.trim()).map(Some).ok_or(VariableError { name, value: value.clone(), expected })
    }
}
