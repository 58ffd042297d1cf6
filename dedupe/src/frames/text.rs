//! One frame as each runtime prints it. Lines are given trimmed.

use wafp_formats::Frame;

use super::{Described, Language};

/// `File "/app/main.py", line 7, in handler`, and the line of source below it.
pub fn python_frame(line: &str, source: Option<&str>) -> Option<Frame> {
    let (file, rest) = line.strip_prefix("File \"")?.rsplit_once("\", line ")?;
    let (number, function) = rest.split_once(", in ").map_or((rest, None), |(n, f)| (n, Some(f)));
    let line_no = Some(number.parse().ok()?);
    let described = Described { filename: Some(file), function, line_no, source, ..blank() };
    Some(described.frame(Some(Language::Python)))
}

/// `at async handler (/app/main.js:7:3)`, `at /app/main.js:7:3` or `at Date.now (<anonymous>)`.
pub fn node_frame(line: &str) -> Option<Frame> {
    let line = line.strip_prefix("at ")?.trim_start_matches("async ");
    let named = line.strip_suffix(')').and_then(|line| line.split_once(" ("));
    let (function, place) = named.map_or((None, line), |(name, place)| (Some(name), place));
    let position = number_at_end(place).and_then(|(rest, col)| Some((number_at_end(rest)?, col)));
    let described = match position {
        Some(((file, line), col)) => {
            Described { filename: Some(file), line_no: Some(line), col_no: Some(col), ..blank() }
        }
        None if function.is_some() || place == "<anonymous>" => blank(),
        None => return None,
    };
    Some(Described { function, ..described }.frame(Some(Language::Node)))
}

/// ``app/models/user.rb:7:in `name'``. Since Ruby 3.4 it ends in `'User#name'`.
pub fn ruby_frame(line: &str) -> Option<Frame> {
    let line = line.trim_start_matches("from ");
    let (place, function) = match line.split_once(":in ") {
        Some((place, name)) => (place, Some(name.trim_matches(['`', '\'']))),
        None => (line, None),
    };
    let (file, number) = number_at_end(place)?;
    if function.is_none() && (file.contains(' ') || !file.contains('/')) {
        return None;
    }
    let described = Described { filename: Some(file), function, line_no: Some(number), ..blank() };
    Some(described.frame(Some(Language::Ruby)))
}

/// `main.(*Shop).get(0x1, {0x2})`, and `/src/main.go:7 +0x1f` below it.
pub fn go_frame(call: &str, place: &str) -> Option<Frame> {
    let (file, number) = number_at_end(place.split_once(" +0x").map_or(place, |(place, _)| place))?;
    let called = call.rsplit_once('(').filter(|_| call.ends_with(')'));
    let name = called.map_or(call, |(name, _arguments)| name);
    let last = name.rfind('/').unwrap_or(0);
    let (module, function) = match name[last..].find('.') {
        Some(dot) => (&name[..last + dot], &name[last + dot + 1..]),
        None => ("runtime", name),
    };
    let (module, function) = (Some(module), Some(function));
    let described =
        Described { filename: Some(file), module, function, line_no: Some(number), ..blank() };
    Some(described.frame(Some(Language::Go)))
}

/// `/src/main.go:7 (0x984047)`, and `(*Shop).get: source` below it if Gin finds the source. It names
/// no package, so the file's place has to, given the folder of the standard library.
pub fn gin_frame(place: &str, call: Option<&str>, standard: &str) -> Option<Frame> {
    let (file, number) = number_at_end(place.rsplit_once(" (0x")?.0)?;
    let installed =
        ["/pkg/mod/", "/vendor/", "/gocode/src/"].iter().find_map(|it| file.rsplit_once(it));
    let inside = installed.map(|(_, inside)| inside).or(file.strip_prefix(standard));
    let module = inside.and_then(|inside| inside.rsplit_once('/')?.0.split('@').next());
    let function = call.and_then(|call| call.split_once(": ")).map(|(name, _source)| name);
    let described =
        Described { filename: Some(file), module, function, line_no: Some(number), ..blank() };
    Some(described.frame(Some(Language::Go)))
}

/// `./src/main.rs:7:3`, and the function if a backtrace names it.
pub fn rust_frame(place: &str, function: Option<&str>) -> Option<Frame> {
    let (place, column) = number_at_end(place)?;
    let (file, line) = number_at_end(place)?;
    let described = Described {
        filename: Some(file.trim_start_matches("./")),
        function,
        line_no: Some(line),
        col_no: Some(column),
        ..blank()
    };
    Some(described.frame(Some(Language::Rust)))
}

/// `at java.base/java.lang.Thread.run(Thread.java:840)`, perhaps with Logback's `~[app.jar:1]`.
pub fn java_frame(line: &str) -> Option<Frame> {
    let (name, rest) = line.strip_prefix("at ")?.split_once('(')?;
    let (place, _) = rest.split_once(')')?;
    // .NET's frames look alike, but have parameters in place of a file.
    if place.is_empty()
        || (place.contains(' ')
            && !place.starts_with("Native M")
            && !place.starts_with("Unknown S"))
    {
        return None;
    }
    let (class, function) = name.rsplit_once('.').filter(|_| !name.contains(' '))?;
    // A slash ends the name of a loader or module, or starts the address of a hidden class.
    let class = class.split("/0x").next()?.rsplit('/').next()?;
    let (file, line_no) = number_at_end(place).map_or((place, None), |(f, n)| (f, Some(n)));
    let (module, function) = (Some(class), Some(function));
    let described = Described { filename: Some(file), module, function, line_no, ..blank() };
    Some(described.frame(Some(Language::Java)))
}

fn blank<'a>() -> Described<'a> {
    Described::default()
}

fn number_at_end(text: &str) -> Option<(&str, u64)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}
