//! Lines and branches in lcov's tracefile format, which nearly every coverage tool can write.
//!
//! A raw run's `coverage.lcov` is such a file. The test name of each record is a [`Phase`], which
//! says when the record's hits came.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::str::FromStr;

/// What one record says of one source file: its lines and branches, and whether each was hit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section<'a> {
    pub test_name: &'a str,
    pub path: &'a str,
    pub lines: Vec<(u32, bool)>,
    /// Each with its line, and with the block and the name that its tool gave it.
    pub branches: Vec<(u32, &'a str, bool)>,
}

/// Reads a whole file. Functions and summaries are passed over.
pub fn parse(text: &str) -> Result<Vec<Section<'_>>, String> {
    let mut sections = Vec::new();
    let mut test_name = "";
    let mut open: Option<Section> = None;
    for (index, line) in crate::without_bom(text).lines().enumerate() {
        let mistake = |cause: &str| format!("line {}: {cause}", index + 1);
        let line = line.trim();
        match (line.split_once(':'), &mut open) {
            _ if line.is_empty() || line.starts_with('#') => {}
            (None, _) if line == "end_of_record" => sections.extend(open.take()),
            (None, _) => return Err(mistake("this is not a line of an lcov file")),
            (Some(("TN", name)), _) => test_name = name,
            (Some(("SF", path)), None) => {
                open = Some(Section { test_name, path, ..Section::default() });
            }
            (Some(("SF", _)), Some(_)) => return Err(mistake("`end_of_record` is missing")),
            (Some(("DA" | "BRDA", _)), None) => return Err(mistake("`SF:` is missing")),
            (Some(("DA", fields)), Some(section)) => {
                let line = parse_line(fields).ok_or_else(|| mistake("expected DA:LINE,COUNT"))?;
                section.lines.push(line);
            }
            (Some(("BRDA", fields)), Some(section)) => {
                let expected = || mistake("expected BRDA:LINE,BLOCK,BRANCH,COUNT");
                section.branches.push(parse_branch(fields).ok_or_else(expected)?);
            }
            _ => {}
        }
    }
    match open {
        Some(section) => Err(format!("it breaks off in the record of {}", section.path)),
        None => Ok(sections),
    }
}

fn parse_line(fields: &str) -> Option<(u32, bool)> {
    // A checksum may follow.
    let mut fields = fields.split(',');
    Some((fields.next()?.parse().ok()?, is_hit(fields.next()?)?))
}

fn parse_branch(fields: &str) -> Option<(u32, &str, bool)> {
    // The branch's name may be an expression with commas of its own.
    let (line, rest) = fields.split_once(',')?;
    let (name, count) = rest.rsplit_once(',')?;
    Some((line.parse().ok()?, name, is_hit(count)?))
}

fn is_hit(count: &str) -> Option<bool> {
    if count == "-" { Some(false) } else { count.parse().ok().map(|count: f64| count > 0.0) }
}

/// Adds one file's record. A line is its number and whether it was hit, and a branch also has its
/// index among the branches of its line.
pub fn write_record(
    text: &mut String,
    test_name: &str,
    path: &str,
    lines: impl IntoIterator<Item = (u32, bool)>,
    branches: impl IntoIterator<Item = (u32, u32, bool)>,
) {
    let mut add = |line: fmt::Arguments| writeln!(text, "{line}").expect("a string takes any text");
    add(format_args!("TN:{test_name}\nSF:{}", path.replace(['\n', '\r'], " ")));
    let (mut found, mut hit) = (0, 0);
    for (line, index, is_hit) in branches {
        add(format_args!("BRDA:{line},0,{index},{}", u8::from(is_hit)));
        found += 1;
        hit += u64::from(is_hit);
    }
    if found > 0 {
        add(format_args!("BRF:{found}\nBRH:{hit}"));
    }
    (found, hit) = (0, 0);
    for (line, is_hit) in lines {
        add(format_args!("DA:{line},{}", u8::from(is_hit)));
        found += 1;
        hit += u64::from(is_hit);
    }
    add(format_args!("LF:{found}\nLH:{hit}\nend_of_record"));
}

/// When the hits of a record in a raw run came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Before the fuzzer started.
    StartUp,
    /// By this many milliseconds into the run.
    Fuzzing(u64),
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StartUp => f.write_str("startup"),
            Self::Fuzzing(milliseconds) => write!(f, "ms_{milliseconds}"),
        }
    }
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name == "startup" {
            return Ok(Self::StartUp);
        }
        let milliseconds = name.strip_prefix("ms_").and_then(|number| number.parse().ok());
        milliseconds.map(Self::Fuzzing).ok_or_else(|| {
            format!("the test name `{name}` is neither `startup` nor a time such as `ms_1500`")
        })
    }
}

/// Many records merged: every line and branch that any lists, with the time of its first hit.
#[derive(Clone, Debug)]
pub struct FirstHits<Time> {
    /// By path.
    pub files: BTreeMap<String, FileHits<Time>>,
}

#[derive(Clone, Debug)]
pub struct FileHits<Time> {
    lines: BTreeMap<u32, Option<Time>>,
    /// By line and name. The name's length is between them, so that branch 10 follows branch 9.
    branches: BTreeMap<(u32, usize, String), Option<Time>>,
}

impl<Time> Default for FirstHits<Time> {
    fn default() -> Self {
        Self { files: BTreeMap::new() }
    }
}

impl<Time: Copy + Ord> FirstHits<Time> {
    /// Adds a record whose hits came by `time`. Without a time, its hits do not count.
    pub fn add(&mut self, section: &Section, time: Option<Time>) {
        let empty = || FileHits { lines: BTreeMap::new(), branches: BTreeMap::new() };
        let file = self.files.entry(section.path.to_owned()).or_insert_with(empty);
        let note = |first: &mut Option<Time>, is_hit: bool| {
            if is_hit {
                *first = first.iter().copied().chain(time).min();
            }
        };
        for &(line, is_hit) in &section.lines {
            note(file.lines.entry(line).or_default(), is_hit);
        }
        for &(line, name, is_hit) in &section.branches {
            note(file.branches.entry((line, name.len(), name.into())).or_default(), is_hit);
        }
    }
}

impl<Time: Copy> FileHits<Time> {
    /// Each line and its first hit, in order.
    pub fn lines(&self) -> impl Iterator<Item = (u32, Option<Time>)> {
        self.lines.iter().map(|(line, first)| (*line, *first))
    }

    /// Each branch's line, its index among that line's branches, and its first hit, in order.
    pub fn branches(&self) -> impl Iterator<Item = (u32, u32, Option<Time>)> {
        let mut previous = None;
        self.branches.iter().map(move |(&(line, ..), first)| {
            let index = match previous {
                Some((previous_line, index)) if previous_line == line => index + 1,
                _ => 0,
            };
            previous = Some((line, index));
            (line, index, *first)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dialects_of_other_tools_are_read() {
        let text = "\u{feff}# a comment\r\nSF:C:/a.c\r\nVER:1\r\nFN:1,main\r\nDA:1,3,c2hh\r\n\
            DA:2,0\r\nDA:3,1.5e+10\r\nBRDA:1,0,f(a, b),-\r\nBRDA:1,e1,jump to line 3,2\r\n\
            LF:3\r\nend_of_record";
        let expected = Section {
            test_name: "",
            path: "C:/a.c",
            lines: vec![(1, true), (2, false), (3, true)],
            branches: vec![(1, "0,f(a, b)", false), (1, "e1,jump to line 3", true)],
        };
        assert_eq!(parse(text).unwrap(), [expected]);
    }

    #[test]
    fn damage_is_named() {
        for (text, cause) in [
            ("SF:a\nDA:1,1\n", "it breaks off in the record of a"),
            ("SF:a\nDA:1\nend_of_record", "line 2: expected DA:LINE,COUNT"),
            ("DA:1,1", "line 1: `SF:` is missing"),
            ("SF:a\nSF:b", "line 2: `end_of_record` is missing"),
            ("<coverage>", "line 1: this is not a line of an lcov file"),
        ] {
            assert_eq!(parse(text).unwrap_err(), cause);
        }
    }

    #[test]
    fn branches_keep_their_index_through_writing_and_merging() {
        let branches: Vec<_> = (0..12).map(|index| (7, index, index == 10)).collect();
        let mut text = String::new();
        write_record(&mut text, "startup", "a", [(7, true)], branches.iter().copied());
        let mut hits = FirstHits::default();
        hits.add(&parse(&text).unwrap()[0], Some(Phase::StartUp));
        let merged =
            hits.files["a"].branches().map(|(line, index, at)| (line, index, at.is_some()));
        assert_eq!(merged.collect::<Vec<_>>(), branches);
    }
}
