//! Which frame of a chain is to blame, as far as its stacks tell.

use foldhash::HashMap;
use wafp_formats::{Exception, Frame};

use super::helpers::{is_accident, named_helpers_caller, python_source, raises};
use super::middleware::is_middleware;
use super::names::{file, function, short_kind};
use super::{Basis, Ownership};

/// How often a function must be on a stack to be part of a recursion. Python prints no more.
const RECURSIVE: usize = 3;

#[derive(Clone, Copy)]
pub struct Blame {
    pub(super) basis: Basis,
    /// Indices into the chain and into that exception's frames.
    pub exception: usize,
    pub frame: usize,
}

/// A run repeats a few stacks many times and shares them, so each chain is looked at once.
pub struct Blames<'a> {
    pub ownership: Ownership<'a>,
    known: HashMap<Vec<Traits>, Option<Blame>>,
    key: Vec<Traits>,
}

/// All of an exception that decides the blame: its frames, which outlive [`Blames`], and whether it
/// is an overflow or an accident.
type Traits = (*const [Frame], bool, bool);

impl<'a> Blames<'a> {
    pub fn new(ownership: Ownership<'a>) -> Self {
        Self { ownership, known: HashMap::default(), key: Vec::new() }
    }

    pub(super) fn of(&mut self, chain: &'a [Exception]) -> Option<Blame> {
        self.key.clear();
        let traits =
            |it: &Exception| (std::ptr::from_ref(it.frames()), is_overflow(it), is_accident(it));
        self.key.extend(chain.iter().map(traits));
        if let Some(known) = self.known.get(&self.key) {
            return *known;
        }
        *self.known.entry(self.key.clone()).or_insert(blame(chain, &self.ownership))
    }
}

fn blame(chain: &[Exception], ownership: &Ownership) -> Option<Blame> {
    let own = |frame: &Frame| ownership.owns(frame);
    let installed = |frame: &Frame| frame.package.is_some();
    let recursion = |eligible: &dyn Fn(&Frame) -> bool| {
        let exception = chain.iter().position(is_overflow)?;
        let frame = recursive_frame(chain[exception].frames(), eligible)?;
        Some(Blame { basis: Basis::Recursion, exception, frame })
    };
    let line = |basis, eligible: &dyn Fn(&Frame) -> bool| {
        let (exception, frame) = failing_line(chain, eligible)?;
        Some(match named_helpers_caller(&chain[exception], frame, eligible) {
            Some(frame) => Blame { basis: Basis::HelpersCaller, exception, frame },
            None => {
                Blame { basis, exception, frame: past_built_in(chain[exception].frames(), frame) }
            }
        })
    };
    let library = || {
        chain.iter().enumerate().find_map(|(exception, raised)| {
            let frame = raised.frames().iter().rposition(is_raising_place)?;
            Some(Blame { basis: Basis::LibraryLine, exception, frame })
        })
    };
    recursion(&own)
        .or_else(|| line(Basis::OwnLine, &own))
        .or_else(|| recursion(&installed))
        .or_else(|| line(Basis::PackageLine, &installed))
        .or_else(|| recursion(&|_| true))
        .or_else(library)
}

fn is_overflow(exception: &Exception) -> bool {
    let value = exception.value.as_deref().unwrap_or_default();
    matches!(short_kind(exception), "RecursionError" | "StackOverflowError" | "SystemStackError")
        || value.starts_with("Maximum call stack size")
        || value.starts_with("stack overflow")
}

/// Where the stack happens to run out is chance, and so is where the cycle was entered. The
/// cycle's first function by name is neither. Decorators come last, since cycles share them.
fn recursive_frame(frames: &[Frame], eligible: &dyn Fn(&Frame) -> bool) -> Option<usize> {
    let mut seen = HashMap::default();
    for (at, frame) in frames.iter().enumerate().filter(|(_, frame)| eligible(frame)) {
        seen.entry((frame.file(), frame.function.as_deref())).or_insert((at, 0)).1 += 1;
    }
    let repeated = seen.into_values().filter(|(_, count)| *count >= RECURSIVE);
    repeated.map(|(at, _)| at).min_by_key(|at| {
        let name = function(&frames[*at]);
        let incidental = name.is_empty() || name.starts_with('<') || name.contains("wrap");
        (incidental || name == "inner", file(&frames[*at]), name, *at)
    })
}

/// The innermost eligible frame of the deepest cause that has one.
fn failing_line(chain: &[Exception], eligible: &dyn Fn(&Frame) -> bool) -> Option<(usize, usize)> {
    let mut found: Option<(usize, usize)> = None;
    for (place, exception) in chain.iter().enumerate().rev() {
        let frames = exception.frames();
        let blamed = |at: &usize| eligible(&frames[*at]) && !is_middleware(frames, *at, eligible);
        let Some(at) = (0..frames.len()).rfind(blamed) else { continue };
        if found
            .is_some_and(|(later, at)| fails_while_handling(&chain[later].frames()[..=at], frames))
        {
            break;
        }
        found = Some((place, at));
    }
    found
}

/// Python chains an exception to the one being handled even if that one was expected, as a miss in
/// a cache is. If the handler then fails without meaning to raise, the fault is the handler's.
fn fails_while_handling(later: &[Frame], handled: &[Frame]) -> bool {
    let (Some(failing), Some(catcher)) = (later.last(), handled.first()) else { return false };
    let in_catcher = |frame: &Frame| {
        (frame.file(), &frame.function) == (catcher.file(), &catcher.function)
            && frame.line_no > catcher.line_no
    };
    python_source(failing).is_some_and(|source| !raises(source)) && later.iter().any(in_catcher)
}

/// Ruby gives a built-in such as `fetch` a frame of its own, with the line of its caller.
fn past_built_in(frames: &[Frame], at: usize) -> usize {
    let same_line = |a: &Frame, b: &Frame| (a.file(), a.line_no) == (b.file(), b.line_no);
    match &frames[..=at] {
        [.., caller, frame] if frame.file().ends_with(".rb") && same_line(caller, frame) => at - 1,
        _ => at,
    }
}

/// Leaves out built-ins, and the constructors that Node's own errors have on their stacks.
pub fn is_raising_place(frame: &Frame) -> bool {
    frame.line_no.is_some() && !frame.file().contains("internal/errors")
}
