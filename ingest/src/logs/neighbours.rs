//! The lines around an error that name a request. They give the error its method and path if its
//! own lines do not, and the status that it seems to have led to.

use std::cmp::Reverse;

use bstr::ByteSlice;
use percent_encoding::percent_decode_str;
use wafp_formats::{Level, LoggedError};

use super::fields::request_in;
use super::requests::{Endpoint, NamedRequest};

/// How far from an error its access line may be.
const MAX_LINES_APART: u64 = 8;
const MAX_SECONDS_APART: f64 = 5.0;
/// How far back the line that announces a request is looked for, at least.
const LOOK_BACK_BYTES: usize = 64 << 10;

const BEFORE: usize = 0;
const AFTER: usize = 1;

/// A position is a count of one source's lines, without frames and empty lines.
#[derive(Default)]
pub struct Neighbours {
    position: u64,
    /// The latest lines. They are parsed only if an error follows.
    unparsed: Vec<u8>,
    /// Lines are parsed as they come up to this position, or until one gives a status.
    watch_until: u64,
    mentions: Vec<Mention>,
    errors: Vec<Placed>,
}

/// A line that names a request.
struct Mention {
    position: u64,
    named: NamedRequest,
    time: Option<f64>,
    /// A trace has taken it as its answer.
    is_taken: bool,
}

/// The positions of an error's first and last frames, and how many lines it has above them.
pub struct Extent {
    pub height: u64,
    pub first: u64,
    pub last: u64,
}

struct Placed {
    error: usize,
    span: Extent,
    follows_answer: bool,
}

/// An error with the access line next to it on each side.
struct Between {
    error: usize,
    answers: [Option<usize>; 2],
    follows_answer: bool,
}

impl Neighbours {
    pub fn take(&mut self, line: &[u8], time: impl FnOnce() -> Option<f64>) {
        if line.trim_ascii_end().is_empty() {
            return;
        }
        if self.position >= self.watch_until {
            if self.unparsed.len() > 2 * LOOK_BACK_BYTES {
                self.unparsed.drain(..self.unparsed.len() - LOOK_BACK_BYTES);
            }
            self.unparsed.extend_from_slice(line);
            self.unparsed.push(b'\n');
        } else if let Some(named) = named_in(line) {
            if named.status.is_some() {
                self.watch_until = 0;
            }
            self.mentions.push(Mention {
                position: self.position,
                named,
                time: time(),
                is_taken: false,
            });
        }
        self.position += 1;
    }

    /// An error starts here. Parses the lines around it, and returns its position.
    pub fn look_around(&mut self) -> u64 {
        let known = self.mentions.len();
        for (line, position) in self.unparsed.lines().rev().zip((0..self.position).rev()) {
            let Some(named) = named_in(line) else { continue };
            let is_enough = named.endpoint.is_some() || self.mentions.len() > known;
            self.mentions.push(Mention { position, named, time: None, is_taken: false });
            if is_enough {
                break;
            }
        }
        self.mentions[known..].reverse();
        self.unparsed.clear();
        self.watch_until = self.position + MAX_LINES_APART;
        self.position
    }

    pub fn add(&mut self, error: usize, span: Extent, follows_answer: bool) {
        self.errors.push(Placed { error, span, follows_answer });
    }

    /// A further part of `error` has its frames at `position`.
    pub fn extend(&mut self, error: usize, position: u64) {
        if let Some(placed) = self.errors.iter_mut().rfind(|placed| placed.error == error) {
            placed.span.last = position;
        }
    }

    pub fn assign(mut self, errors: &mut [LoggedError]) {
        let mut all =
            Vec::from_iter(self.errors.iter().map(|it| self.between(it, &mut errors[it.error])));
        let usual = self.usual_side(&all, errors);
        // Each 5xx goes to one error: the surest claim first, and of records the one nearest to it.
        let weakness = |error: &LoggedError| {
            let is_minor = error.level.is_some_and(|level| level < Level::Error);
            (
                error.exceptions.is_empty(),
                is_minor,
                error.path.is_none() || error.request_is_guessed,
            )
        };
        all.sort_by_cached_key(|it| {
            let error = &errors[it.error];
            (weakness(error), Reverse(error.line.filter(|_| error.exceptions.is_empty())))
        });
        let weaknesses = Vec::from_iter(all.iter().map(|it| weakness(&errors[it.error])));
        let mut rest = &all[..];
        for equals in weaknesses.chunk_by(PartialEq::eq) {
            let group = rest.split_off(..equals.len()).unwrap_or_default();
            for is_second_choice in [false, true] {
                for it in group {
                    let first_choice = if it.follows_answer { BEFORE } else { usual };
                    let side = if is_second_choice { 1 - first_choice } else { first_choice };
                    self.take_failure(it, side, &mut errors[it.error]);
                }
            }
        }
        all.iter().for_each(|it| self.take_refusal(it, usual, &mut errors[it.error]));
    }

    /// Also gives `error` the request that was last announced, if it has none.
    fn between(&self, placed: &Placed, error: &mut LoggedError) -> Between {
        let Extent { height, first, last } = placed.span;
        let start = self.mentions.partition_point(|mention| mention.position < first);
        let earlier = self.mentions[..start].iter().rev().take(2);
        let announced = earlier.map(|it| &it.named).find(|named| named.endpoint.is_some());
        if let Some(NamedRequest { endpoint: Some(endpoint), status: None }) = announced
            && error.path.is_none()
        {
            guess_request(error, endpoint);
        }
        let before = start.checked_sub(1);
        let before =
            before.filter(|at| self.mentions[*at].position + height + MAX_LINES_APART >= first);
        let after = self.mentions.get(start).filter(|mention| {
            let seconds_apart = mention.time.zip(error.time).map(|(end, start)| end - start);
            mention.position < last + MAX_LINES_APART && seconds_apart <= Some(MAX_SECONDS_APART)
        });
        let is_its_answer = |at: &usize| {
            let NamedRequest { endpoint, status } = &self.mentions[*at].named;
            let paths = error.path.as_deref().zip(endpoint.as_ref());
            // Some servers log a path decoded, and others as it was sent.
            let fits =
                paths.is_none_or(|(a, b)| percent_decode_str(a).eq(percent_decode_str(&b.path)));
            status.is_some() && fits
        };
        let answers = [before, after.map(|_| start)].map(|at| at.filter(is_its_answer));
        Between { error: placed.error, answers, follows_answer: placed.follows_answer }
    }

    /// A server logs its answers either before their traces or after them. The side that has more
    /// failures tells which, and else the one that has more refusals.
    fn usual_side(&self, all: &[Between], errors: &[LoggedError]) -> usize {
        let count = |side: usize, least: u16| {
            let traces = all.iter().filter(|it| !errors[it.error].exceptions.is_empty());
            let answers = traces.filter_map(|it| it.answers[side]);
            answers.filter(|at| self.mentions[*at].named.status >= Some(least)).count()
        };
        let [before, after] = [BEFORE, AFTER].map(|side| (count(side, 500), count(side, 400)));
        if before > after { BEFORE } else { AFTER }
    }

    fn take_failure(&mut self, it: &Between, side: usize, error: &mut LoggedError) {
        let Some(answer) = it.answers[side].map(|at| &mut self.mentions[at]) else { return };
        // A server that logs the trace itself has answered with 500.
        let statuses = if it.follows_answer { 500..=500 } else { 500..=599 };
        let has_failed = answer.named.status.is_some_and(|status| statuses.contains(&status));
        if has_failed && !answer.is_taken && error.status_nearby.is_none() {
            answer.is_taken = true;
            error.status_nearby = answer.named.status;
            answer.named.endpoint.iter().for_each(|endpoint| guess_request(error, endpoint));
        }
    }

    /// A refusal on the unusual side is the error's only if it names the same request. A success is
    /// only if it belongs to the announced request, since a broken connection leaves no line at all.
    fn take_refusal(&self, it: &Between, usual: usize, error: &mut LoggedError) {
        let sides = [usual, 1 - usual].into_iter();
        let mut sides = sides.filter(|side| *side == usual || error.path.is_some());
        let answer = sides.find_map(|side| Some(&self.mentions[it.answers[side]?].named));
        let status = answer.and_then(|answer| {
            let least = if answer.endpoint.is_none() { 100 } else { 400 };
            answer.status.filter(|status| (least..500).contains(status))
        });
        error.status_nearby = error.status_nearby.or(status);
    }
}

fn named_in(line: &[u8]) -> Option<NamedRequest> {
    let may_name_one = line.contains(&b'/') || line.contains_str("Completed ");
    if may_name_one { request_in(&line.to_str_lossy()) } else { None }
}

fn guess_request(error: &mut LoggedError, endpoint: &Endpoint) {
    if error.path.is_none() {
        (error.path, error.request_is_guessed) = (Some(endpoint.path.clone()), true);
    }
    error.method = error.method.take().or_else(|| endpoint.method.clone());
}
