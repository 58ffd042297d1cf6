//! Frames, made alike from events and from logs so that both name a fault in the same way.
//!
//! SDKs set `in_app` by their version, their options and the working directory, and logs do not
//! set it at all. So whose code a frame is follows from its file alone.

mod libraries;
mod text;

use wafp_formats::{Frame, Text};

pub use text::{gin_frame, go_frame, java_frame, node_frame, python_frame, ruby_frame, rust_frame};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Node,
    Ruby,
    Go,
    Java,
    Rust,
}

/// What an event or a log says of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Described<'a> {
    pub filename: Option<&'a str>,
    pub abs_path: Option<&'a str>,
    /// The class in Java, the package in Go.
    pub module: Option<&'a str>,
    pub function: Option<&'a str>,
    pub line_no: Option<u64>,
    pub col_no: Option<u64>,
    pub source: Option<&'a str>,
    /// Counts only for a language that [`Language`] does not name.
    pub in_app: Option<bool>,
}

/// Sentry cuts longer source lines, so only this much is the same in an event and a log.
const MAX_SOURCE_BYTES: usize = 100;

enum Origin<'a> {
    Own,
    /// Installed, and so either a library or the service itself.
    Package(&'a str),
    /// The runtime, or a well-known library.
    Library,
}

impl Described<'_> {
    pub fn frame(&self, language: Option<Language>) -> Frame {
        let mut frame = Frame {
            line_no: self.line_no,
            col_no: self.col_no,
            function: self.function.map(Text::from),
            filename: self.filename.map(Text::from),
            in_app: Some(false),
            ..Frame::default()
        };
        let file = self.abs_path.or(self.filename).unwrap_or_default();
        let module = self.module.unwrap_or_default();
        let origin = match language {
            Some(Language::Python) if self.is_not_on_disk() => Origin::Library,
            Some(Language::Python) => python_origin(file),
            Some(Language::Node) => node_origin(file),
            Some(Language::Ruby) => ruby_origin(file),
            Some(Language::Go) => go_origin(file, module),
            Some(Language::Java) => java_origin(module),
            Some(Language::Rust) => rust_origin(file, self.function.unwrap_or_default()),
            None if self.in_app == Some(true) => Origin::Own,
            None => Origin::Library,
        };
        match origin {
            Origin::Own => frame.in_app = Some(true),
            Origin::Package(name) => frame.package = Some(name.into()),
            Origin::Library => {
                // Go's SDK gives only the full name.
                frame.path = self.abs_path.filter(|_| self.filename.is_none()).map(Text::from);
                return frame;
            }
        }
        let path = match language {
            Some(Language::Java) => java_path(module, self.filename.unwrap_or_default()),
            Some(Language::Ruby) if frame.package.is_none() => below_ruby_root(file).into(),
            // A panic names its file from the workspace on, and an event in full.
            Some(Language::Rust) => file.rfind("/src/").map_or(file, |at| &file[at + 1..]).into(),
            _ if file.contains("/./") => file.replace("/./", "/").into(),
            _ => file.trim_start_matches("file://").into(),
        };
        frame.path = Some(path).filter(|path| Some(&**path) != self.filename);
        let source = self.source.map(str::trim).filter(|source| !source.is_empty());
        frame.source = source.map(|text| text[..text.floor_char_boundary(MAX_SOURCE_BYTES)].into());
        frame
    }

    /// Python's SDK puts the working directory before any name that is not absolute, such as
    /// `<frozen os>` or a compiled extension's `pydantic/main.py`.
    fn is_not_on_disk(&self) -> bool {
        let path = self.abs_path.unwrap_or_default();
        let compiled = |name: &str| {
            name.contains('/') && libraries::is_python(first_segment(name)) && path.ends_with(name)
        };
        (path.ends_with('>') && path.contains('<'))
            || (self.source.is_none() && self.filename.is_some_and(compiled))
    }
}

/// Whether a frame that is neither the service's nor a package's belongs to Python or Node itself,
/// and not to a well-known library. Events and logs agree on that only for these two.
pub(crate) fn is_in_runtime(frame: &Frame) -> bool {
    let file = frame.file();
    // An event names a library's file from its package on, a log in full.
    let inside = file.rsplit_once("-packages").and_then(|(_, rest)| rest.get(1..)).unwrap_or(file);
    let is_library = libraries::is_python(first_segment(inside).trim_end_matches(".py"));
    let is_python = file.ends_with(".py") || file.starts_with("<frozen ");
    file.starts_with("node:") || (is_python && !is_library)
}

fn first_segment(path: &str) -> &str {
    path.split_once(['/', '\\']).map_or(path, |(first, _)| first)
}

fn python_origin(file: &str) -> Origin<'_> {
    let installed = file.rsplit_once("-packages").filter(|(before, after)| {
        (before.ends_with("site") || before.ends_with("dist")) && after.starts_with(['/', '\\'])
    });
    if let Some((_, inside)) = installed {
        let inside = inside[1..].split_once(".egg/").map_or(&inside[1..], |(_, inside)| inside);
        let package = first_segment(inside).trim_end_matches(".py");
        return if libraries::is_python(package) {
            Origin::Library
        } else {
            Origin::Package(package)
        };
    }
    // Compiled extensions name files that are not on disk, such as `pydantic/main.py`.
    let extension = file.ends_with(".pyx") || libraries::is_python(first_segment(file));
    let runtime = ["/lib/python", "/lib64/python", "/lib/pypy", "\\Lib\\"];
    let script = file.rsplit_once("/bin/").is_some_and(|(_, name)| !name.contains('.'));
    let generated = file.is_empty() || file.starts_with('<');
    if extension || script || generated || runtime.iter().any(|folder| file.contains(folder)) {
        Origin::Library
    } else {
        Origin::Own
    }
}

fn node_origin(file: &str) -> Origin<'_> {
    // Debian's packages lie in a folder of its own.
    let installed =
        file.rsplit_once("node_modules/").or_else(|| file.split_once("/usr/share/nodejs/"));
    if let Some((_, inside)) = installed {
        let scoped = inside.strip_prefix('@').and_then(|inside| inside.split_once('/'));
        let package = first_segment(scoped.map_or(inside, |(_, inside)| inside));
        let known = libraries::is_node(first_segment(inside));
        return if known { Origin::Library } else { Origin::Package(package) };
    }
    // Before `node:`, the runtime's files were named `events.js` or `internal/timers.js`.
    let runtime = file.starts_with("node:") || file.starts_with("internal/");
    if runtime || !file.contains(['/', '\\']) { Origin::Library } else { Origin::Own }
}

fn ruby_origin(file: &str) -> Origin<'_> {
    // Rails shortens a gem's files to `rack (2.2.3) lib/rack.rb`.
    let gem = match file.rsplit_once("/gems/") {
        Some((_, inside)) => first_segment(inside).rsplit_once('-').map(|(gem, _version)| gem),
        None => file.split_once(" (").map(|(gem, _)| gem),
    };
    match gem {
        Some(gem) if libraries::is_ruby(gem) => Origin::Library,
        Some(gem) => Origin::Package(gem),
        None if file.contains("/lib/ruby/") || file.contains("/bin/") => Origin::Library,
        None if file.is_empty() || file.starts_with(['<', '(']) => Origin::Library,
        None => Origin::Own,
    }
}

/// Rails logs a file relative to the application's root, which an event does not name.
fn below_ruby_root(file: &str) -> &str {
    let start = ["/app/", "/lib/", "/config/"].iter().filter_map(|top| file.rfind(top)).max();
    start.map_or(file, |slash| &file[slash + 1..])
}

fn go_origin<'a>(file: &str, package: &'a str) -> Origin<'a> {
    let downloaded = ["/vendor/", "@v", "/usr/share/gocode/"].iter().any(|it| file.contains(it));
    if libraries::is_go(package) || file.starts_with('<') {
        Origin::Library
    } else if downloaded && package != "main" {
        Origin::Package(package.split('/').nth(2).unwrap_or(package))
    } else {
        Origin::Own
    }
}

/// A release build has no files in its backtraces, so the function's crate has to tell.
fn rust_origin<'a>(file: &str, function: &str) -> Origin<'a> {
    let foreign = ["/rustc/", "/rustlib/", "/registry/src/", "/git/checkouts/"];
    let own = if file.is_empty() {
        let name = function.trim_start_matches(['<', '&']).split_once("::");
        name.is_some_and(|(name, _)| !name.contains(' ') && !libraries::is_rust(name))
    } else {
        file.ends_with(".rs")
            && !file.starts_with("library/")
            && !foreign.iter().any(|it| file.contains(it))
    };
    if own { Origin::Own } else { Origin::Library }
}

fn java_origin(class: &str) -> Origin<'_> {
    let generated = class.contains("$$") || class.contains("$Proxy");
    if class.is_empty() || generated || libraries::is_java(class) {
        Origin::Library
    } else {
        Origin::Own
    }
}

fn java_path(class: &str, filename: &str) -> Text {
    match class.rsplit_once('.') {
        Some((package, _)) if filename.contains('.') => {
            format!("{}/{filename}", package.replace('.', "/")).into()
        }
        _ => class.replace('.', "/").into(),
    }
}
