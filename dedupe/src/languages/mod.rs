//! What judging knows of each language. To add one, implement [`Language`] and list it in [`named`].

mod dotnet;
mod elixir;
mod go;
mod java;
mod node;
mod php;
mod python;
mod ruby;
mod rust;

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::HashSet;
use wafp_formats::{Exception, Frame};

use crate::call::Call;

/// `name` is what a processed run stores with a stack.
pub fn named(name: Option<&str>) -> &'static dyn Language {
    match name.unwrap_or_default() {
        "dotnet" => &dotnet::Dotnet,
        "elixir" => &elixir::Elixir,
        "go" => &go::Go,
        "java" => &java::Java,
        "node" => &node::Node,
        "php" => &php::Php,
        "python" => &python::Python,
        "ruby" => &ruby::Ruby,
        "rust" => &rust::Rust,
        _ => &Unknown,
    }
}

pub fn of(exception: &Exception) -> &'static dyn Language {
    named(exception.stacktrace.as_ref().and_then(|stack| stack.language.as_deref()))
}

/// Where a frame's code comes from, before the service's name and the rules have their say.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin<'a> {
    Own,
    /// Installed, and so either a library or the service itself.
    Package(&'a str),
    /// The runtime, generated code, or a well-known library.
    Library,
}

/// Calls run from outermost to innermost, and `at` is an index into them.
pub trait Language: Sync {
    /// SDKs set `in_app` by their version, their options and the working directory, and logs do not
    /// set it at all. So this goes by the file, and by the other frames of `stack`.
    fn origin<'a>(&self, frame: &'a Frame, stack: &[Frame]) -> Origin<'a>;

    /// The name of a file that is not a library's, cut down to what an event and a log agree on.
    fn file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        self.whole_file(frame)
    }

    /// Tells apart files of the same short name, and stays the same wherever a library is installed.
    fn whole_file<'a>(&self, frame: &'a Frame) -> Cow<'a, str> {
        frame.file().into()
    }

    fn is_overflow(&self, _: &Exception) -> bool {
        false
    }

    /// Whether the runtime raised it, which no code does on purpose.
    fn is_accident(&self, _: &Exception) -> bool {
        false
    }

    /// Whether it is how the runtime stops a program or a task.
    fn is_interrupt(&self, _: &Exception) -> bool {
        false
    }

    /// Whether it is how a request is refused. This matters only if no answer is known.
    fn refusal(&self, exception: &Exception) -> RefusalOdds {
        if self.is_accident(exception) { RefusalOdds::Never } else { RefusalOdds::Possible }
    }

    /// Whether a library's frame takes a request to its handler.
    fn dispatches(&self, _: &Call) -> bool {
        false
    }

    /// Whether the service's call only hands the request to the library whose frame is next.
    fn hands_request_on(&self, _calls: &[Call], _at: usize) -> bool {
        false
    }

    /// Whether the service's call runs on top of the failing one, to report it.
    fn only_recovers(&self, _calls: &[Call], _at: usize) -> bool {
        false
    }

    /// Whether the line's text is in both events and logs, so that blame may depend on it.
    fn has_source(&self) -> bool {
        false
    }

    /// Whether the frame before `at` is the same line, so that the one at `at` is only a built-in's.
    fn is_built_in(&self, _calls: &[Call], _at: usize) -> bool {
        false
    }

    /// Whether a library's frame is the runtime's, where events and logs agree on that.
    fn is_runtime(&self, _: &Frame) -> bool {
        false
    }

    /// Whether a log names an exception's type.
    fn logs_types(&self) -> bool {
        true
    }

    /// Whether an event that blames `at` may miss the failing line, so that a log knows better.
    fn event_may_miss_line(&self, _calls: &[Call], _at: usize) -> bool {
        false
    }
}

/// How likely it is that an exception was raised on purpose, to refuse a request.
#[derive(Clone, Copy, PartialEq)]
pub enum RefusalOdds {
    /// A parser of requests raised it, and the client gets a 4xx.
    Certain,
    /// It has the name of a 4xx.
    Likely,
    Possible,
    Never,
}

struct Unknown;

impl Language for Unknown {
    fn origin<'a>(&self, frame: &'a Frame, _: &[Frame]) -> Origin<'a> {
        if frame.in_app == Some(true) { Origin::Own } else { Origin::Library }
    }
}

/// Libraries that are surely not the service under test. A list need not be whole: it matters only
/// where a stack has no evidence of what is the service.
struct Libraries {
    list: &'static str,
    names: OnceLock<HashSet<&'static str>>,
}

impl Libraries {
    const fn new(list: &'static str) -> Self {
        Self { list, names: OnceLock::new() }
    }

    fn has(&self, name: &str) -> bool {
        self.names.get_or_init(|| self.list.split(' ').collect()).contains(name)
    }

    /// Whether the first part of `name`, or its first two, are listed.
    fn has_start_of(&self, name: &str, separator: char) -> bool {
        let ends = name.match_indices(separator).map(|(at, _)| at).chain([name.len()]);
        ends.take(2).any(|end| self.has(&name[..end]))
    }

    fn origin_of<'a>(&self, package: &'a str) -> Origin<'a> {
        if self.has(package) { Origin::Library } else { Origin::Package(package) }
    }
}

fn first_segment(path: &str) -> &str {
    path.split_once(['/', '\\']).map_or(path, |(first, _)| first)
}

/// Whether one of the innermost frames has one of `marks` in its file or function, with no frame of
/// the service's own among them.
fn is_raised_by(marks: &[&str], exception: &Exception, language: &dyn Language) -> bool {
    let frames = exception.frames();
    let innermost = || frames.iter().rev().take(4);
    let is_marked = |frame: &Frame| {
        let function = frame.function.as_deref().unwrap_or_default();
        marks.iter().any(|mark| frame.file().contains(mark) || function.contains(mark))
    };
    innermost().any(is_marked) && innermost().all(|it| language.origin(it, frames) != Origin::Own)
}
