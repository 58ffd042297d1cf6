//! Which frame of a chain is to blame, as far as its stacks tell.

use std::rc::Rc;

use foldhash::HashMap;
use wafp_formats::Exception;

use super::Basis;
use super::helpers::{named_helpers_caller, raises, source};
use super::middleware::innermost_at_work;
use super::ownership::Ownership;
use crate::call::{Call, Owner};
use crate::key::Key;
use crate::languages;
use crate::names::function;

/// How often a function must be on a stack to be part of a recursion. Python prints no more.
const RECURSIVE: usize = 3;

#[derive(Clone)]
pub struct Blame {
    pub(super) basis: Basis,
    /// An index into the chain.
    pub exception: usize,
    /// That exception's calls, and the one to blame.
    pub calls: Rc<[Call]>,
    pub at: usize,
    /// The same for chains with the same stacks.
    pub stacks: Key,
}

/// A run repeats a few stacks many times and shares them, so each chain is looked at once.
pub struct Blames<'a> {
    pub ownership: Ownership<'a>,
    calls: HashMap<usize, Rc<[Call]>>,
    known: HashMap<Vec<BlameKey>, Option<Blame>>,
    key: Vec<BlameKey>,
}

/// All of an exception that decides the blame: the address of its stack, which outlives [`Blames`],
/// and whether it is an overflow or an accident.
type BlameKey = (Option<usize>, bool, bool);

/// An exception with its calls.
struct WithCalls<'a> {
    exception: &'a Exception,
    calls: Rc<[Call]>,
}

type Eligible<'a> = &'a dyn Fn(&Call) -> bool;

impl<'a> Blames<'a> {
    pub fn new(ownership: Ownership<'a>) -> Self {
        Self { ownership, calls: HashMap::default(), known: HashMap::default(), key: Vec::new() }
    }

    pub fn calls(&mut self, exception: &'a Exception) -> Rc<[Call]> {
        let Some(stack) = &exception.stacktrace else { return Rc::default() };
        self.calls
            .entry(stack.address())
            .or_insert_with(|| self.ownership.calls(stack).into())
            .clone()
    }

    pub(super) fn of(&mut self, chain: &'a [Exception]) -> Option<Blame> {
        self.key.clear();
        self.key.extend(chain.iter().map(|exception| {
            let language = languages::of(exception);
            let address = exception.stacktrace.as_ref().map(|stack| stack.address());
            (address, language.is_overflow(exception), language.is_accident(exception))
        }));
        if let Some(known) = self.known.get(&self.key) {
            return known.clone();
        }
        let chain = Vec::from_iter(
            chain.iter().map(|exception| WithCalls { exception, calls: self.calls(exception) }),
        );
        let blame = blame(&chain).map(|(basis, exception, at)| {
            let calls = chain[exception].calls.clone();
            Blame { basis, exception, stacks: telling_frames(&chain, &calls[..=at]), calls, at }
        });
        self.known.entry(self.key.clone()).or_insert(blame).clone()
    }
}

/// A hash of the frames that rules and suggestions go by: the service's on the way to the blamed
/// one, and the innermost of all.
fn telling_frames(chain: &[WithCalls], to_blamed: &[Call]) -> Key {
    let own = to_blamed.iter().rev().skip(1).filter(|call| call.is_own()).take(super::CALLERS * 2);
    let telling = own.chain(to_blamed.last()).chain(chain[0].calls.last());
    telling.fold(Key::default(), |key, call| {
        key.with(&*call.whole_file).with(&*call.file).with_number(call.frame.line_no)
    })
}

/// The basis, and the indices of the exception and of its call.
fn blame(chain: &[WithCalls]) -> Option<(Basis, usize, usize)> {
    let installed = |call: &Call| call.owner == Owner::Package;
    let recursion = |eligible: Eligible| {
        let is_overflow = |it: &WithCalls| languages::of(it.exception).is_overflow(it.exception);
        let place = chain.iter().position(is_overflow)?;
        Some((Basis::Recursion, place, recursive_call(&chain[place].calls, eligible)?))
    };
    let line = |basis, eligible: Eligible| {
        let (place, at) = failing_line(chain, eligible)?;
        let WithCalls { exception, calls } = &chain[place];
        Some(match named_helpers_caller(exception, calls, at, eligible) {
            Some(caller) => (Basis::HelpersCaller, place, caller),
            None if languages::of(exception).is_built_in(calls, at) => (basis, place, at - 1),
            None => (basis, place, at),
        })
    };
    let library = || {
        chain.iter().enumerate().find_map(|(place, raised)| {
            Some((Basis::LibraryLine, place, raised.calls.iter().rposition(is_raising_place)?))
        })
    };
    recursion(&Call::is_own)
        .or_else(|| line(Basis::OwnLine, &Call::is_own))
        .or_else(|| recursion(&installed))
        .or_else(|| line(Basis::PackageLine, &installed))
        .or_else(|| recursion(&|_| true))
        .or_else(library)
}

/// Where the stack happens to run out is chance, and so is where the cycle was entered. The
/// cycle's first function by name is neither. Decorators come last, since cycles share them.
fn recursive_call(calls: &[Call], eligible: Eligible) -> Option<usize> {
    let mut seen = HashMap::default();
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| eligible(call)) {
        seen.entry((call.frame.file(), &call.frame.function)).or_insert((at, 0)).1 += 1;
    }
    let repeated = seen.into_values().filter(|(_, count)| *count >= RECURSIVE);
    repeated.map(|(at, _)| at).min_by_key(|at| {
        let name = function(&calls[*at].frame);
        let incidental = name.is_empty() || name.starts_with('<') || name.contains("wrap");
        (incidental || name == "inner", &calls[*at].file, name, *at)
    })
}

/// The innermost eligible call of the deepest cause that has one.
fn failing_line(chain: &[WithCalls], eligible: Eligible) -> Option<(usize, usize)> {
    let mut found: Option<(usize, usize)> = None;
    for (place, WithCalls { exception, calls }) in chain.iter().enumerate().rev() {
        let Some(at) = innermost_at_work(calls, eligible, languages::of(exception)) else {
            continue;
        };
        if found.is_some_and(|(later, at)| fails_while_handling(&chain[later], at, calls)) {
            break;
        }
        found = Some((place, at));
    }
    found
}

/// Python chains an exception to the one being handled even if that one was expected, as a miss in
/// a cache is. If the handler then fails without meaning to raise, the fault is the handler's.
fn fails_while_handling(later: &WithCalls, at: usize, handled: &[Call]) -> bool {
    let Some(catcher) = handled.first().map(|call| &call.frame) else { return false };
    let is_in_catcher = |Call { frame, .. }: &Call| {
        (frame.file(), &frame.function) == (catcher.file(), &catcher.function)
            && frame.line_no > catcher.line_no
    };
    let failing = source(&later.calls[at].frame, languages::of(later.exception));
    failing.is_some_and(|source| !raises(source)) && later.calls[..=at].iter().any(is_in_catcher)
}

/// Leaves out built-ins, and the constructors that Node's own errors have on their stacks.
pub fn is_raising_place(call: &Call) -> bool {
    call.frame.line_no.is_some() && !call.frame.file().contains("internal/errors")
}
