//! The ways to make a request smaller.
//!
//! A cut deletes bytes, and nothing is parsed and written anew. That would repair what a fuzzer
//! broke on purpose, such as a lone surrogate or a number of a hundred digits.

use std::ops::Range;

use wafp_regress::Step;

/// A value of up to this many bytes is readable as it is.
const SHORT: usize = 8;
/// Names are seldom longer, so a longer key or segment of a path is taken for a value.
const LONG_NAME: usize = 32;

/// Offers ever smaller requests, until no cut of the smallest that works is left to try.
pub struct Shrinker {
    pub best: Step,
    /// The place of the next cut among those of `best`.
    next: usize,
    has_shrunk_in_this_pass: bool,
}

impl Shrinker {
    pub fn new(request: &Step) -> Self {
        Self { best: request.clone(), next: 0, has_shrunk_in_this_pass: false }
    }

    /// The request to try next. [`Shrinker::tell`] must follow.
    pub fn offer(&mut self) -> Option<Step> {
        let cuts = cuts(&self.best);
        // One cut can make another possible.
        if self.next >= cuts.len() && std::mem::take(&mut self.has_shrunk_in_this_pass) {
            self.next = 0;
        }
        Some(cuts.get(self.next)?.apply(&self.best))
    }

    pub fn tell(&mut self, offered: Step, still_works: bool) {
        if still_works {
            // Another cut moves into the place of this one.
            (self.best, self.has_shrunk_in_this_pass) = (offered, true);
        } else {
            self.next += 1;
        }
    }
}

enum Cut {
    /// Sends the request in its plain form.
    RawHead,
    Header(usize),
    Body,
    InTarget(Range<usize>),
    InHeader(usize, Range<usize>),
    InBody(Range<usize>),
}

impl Cut {
    fn apply(&self, step: &Step) -> Step {
        let mut step = step.clone();
        let delete =
            |text: &mut String, range: &Range<usize>| text.replace_range(range.clone(), "");
        match self {
            Self::RawHead => step.head_base64 = None,
            Self::Header(at) => drop(step.headers.remove(*at)),
            Self::Body => (step.body, step.body_base64) = (None, None),
            Self::InTarget(range) => delete(&mut step.target, range),
            Self::InHeader(at, range) => delete(&mut step.headers[*at], range),
            Self::InBody(range) => step.body.iter_mut().for_each(|body| delete(body, range)),
        }
        step
    }
}

/// Whole headers and fields come first, so that no time goes into shortening one that can go.
fn cuts(step: &Step) -> Vec<Cut> {
    let (mut whole, mut partial) = (Vec::new(), Vec::new());
    if step.head_base64.is_some() {
        whole.push(Cut::RawHead);
    } else {
        let Items { members, values } = in_target(&step.target);
        whole.extend(members.into_iter().map(Cut::InTarget));
        partial.extend(shortenings(&step.target, values).map(Cut::InTarget));
    }
    if let Some(body) = &step.body {
        let is_json = body.trim_start().starts_with(['{', '[']);
        let Items { members, values } = if is_json { in_json(body) } else { in_form(body, 0) };
        whole.push(Cut::Body);
        whole.extend(members.into_iter().map(Cut::InBody));
        partial.extend(shortenings(body, values).map(Cut::InBody));
    }
    whole.extend(step.body_base64.iter().map(|_| Cut::Body));
    for (at, header) in step.headers.iter().enumerate().filter(|_| step.head_base64.is_none()) {
        whole.push(Cut::Header(at));
        let value = header.find(": ").map(|colon| colon + 2..header.len());
        let long_value = value.filter(|value| value.len() > LONG_NAME);
        partial.extend(shortenings(header, long_value).map(|range| Cut::InHeader(at, range)));
    }
    whole.into_iter().chain(partial).collect()
}

#[derive(Default)]
struct Items {
    /// The fields or elements, each with one separator, so that the rest is whole without it.
    members: Vec<Range<usize>>,
    values: Vec<Range<usize>>,
}

fn in_target(target: &str) -> Items {
    let path_end = target.find('?').unwrap_or(target.len());
    let mut items = Items::default();
    if path_end < target.len() {
        items = in_form(target, path_end + 1);
        items.members.insert(0, path_end..target.len());
    }
    items.values.extend(split(target, 0..path_end, '/').filter(|it| it.len() > LONG_NAME));
    items
}

/// Any text that is not JSON is taken as a form, which may have one field with no name.
fn in_form(text: &str, start: usize) -> Items {
    let mut items = Items::default();
    for pair in split(text, start..text.len(), '&') {
        if pair.start > start {
            items.members.push(pair.start - 1..pair.end);
        } else if pair.end < text.len() {
            items.members.push(pair.start..pair.end + 1);
        }
        let value_start = text[pair.clone()].find('=').map_or(0, |sign| sign + 1);
        items.values.push(pair.start + value_start..pair.end);
    }
    items
}

fn split(text: &str, range: Range<usize>, separator: char) -> impl Iterator<Item = Range<usize>> {
    let mut next = range.start;
    text[range].split(separator).map(move |part| {
        let start = next;
        next += part.len() + 1;
        start..start + part.len()
    })
}

fn in_json(text: &str) -> Items {
    let (bytes, mut items) = (text.as_bytes(), Items::default());
    // For each open bracket, where its current member starts.
    let mut starts = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'"' => {
                let start = at + 1;
                at = end_of_string(bytes, start);
                let is_key = text.get(at + 1..).is_some_and(|it| it.trim_start().starts_with(':'));
                items.values.extend(Some(start..at).filter(|it| !is_key || it.len() > LONG_NAME));
            }
            b'{' if bytes[at..].starts_with(b"{{") => at += text[at..].find("}}").unwrap_or(0) + 1,
            b'{' | b'[' => starts.push(at + 1),
            b',' => {
                let start = starts.last_mut().map(|start| std::mem::replace(start, at + 1));
                items.members.extend(start.map(|start| start..at + 1));
            }
            b'}' | b']' => {
                // The last member takes the comma before it.
                let start = starts.pop().map(|start| start - usize::from(bytes[start - 1] == b','));
                items.members.extend(start.filter(|start| *start < at).map(|start| start..at));
            }
            _ => {}
        }
        at += 1;
    }
    items.members.sort_by_key(|member| member.start);
    items
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// Each half and each quarter of each long value.
fn shortenings(
    text: &str,
    values: impl IntoIterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let is_worth_it =
        |value: &Range<usize>| value.len() > SHORT && !text[value.clone()].contains("{{");
    values.into_iter().filter(is_worth_it).flat_map(|value| {
        let bounds = character_bounds(text, value);
        let quarter = |number: usize| bounds[(bounds.len() - 1) * number / 4];
        let parts = [(2, 4), (0, 2), (3, 4), (0, 1), (1, 2), (2, 3)];
        let mut parts = Vec::from(parts.map(|(from, to)| quarter(from)..quarter(to)));
        parts.retain(|part| !part.is_empty());
        parts
    })
}

/// Where the value may be cut. An escape such as `%20`, `\n` or `\u00e9` counts as one character.
fn character_bounds(text: &str, value: Range<usize>) -> Vec<usize> {
    let (mut bounds, mut at) = (vec![value.start], value.start);
    while at < value.end {
        let length = match text.as_bytes()[at..] {
            [b'\\', b'u', ..] => 6,
            [b'%', ..] => 3,
            [b'\\', ..] => 2,
            _ => 1,
        };
        at = text.ceil_char_boundary(at + length).min(value.end);
        bounds.push(at);
    }
    bounds
}

#[cfg(test)]
mod tests {
    use wafp_regress::Case;

    use super::*;

    /// What is left of the request if it fails for as long as `fails` says.
    fn shrunk(request: &str, fails: impl Fn(&str) -> bool) -> String {
        let text = |step: &Step| {
            let parts = step.headers.iter().chain(&step.body);
            parts.fold(step.target.clone(), |text, part| format!("{text} | {part}"))
        };
        let mut shrinker = Shrinker::new(&Case::parse(request.as_bytes()).unwrap().request);
        while let Some(smaller) = shrinker.offer() {
            let still_fails = fails(&text(&smaller));
            shrinker.tell(smaller, still_fails);
        }
        text(&shrinker.best)
    }

    #[test]
    fn json_stays_json_and_keeps_its_odd_spelling() {
        let request = r#"POST /a?b=c
            X-Mode: 1

            {"a": [1, {"b": "x,]"}], "id": {{item_id}}, "c": {"d": "aaaaaaaaaaaa\ud800bbbbbbbbbbbbbbbb", "e": 1e999}, "f": 2}"#;
        let fails = |text: &str| text.contains(r"\ud800") && text.contains("{{item_id}}");
        assert_eq!(
            shrunk(&request.replace("            ", ""), fails),
            r#"/a | { "id": {{item_id}}, "c": {"d": "\ud800b"}}"#
        );
    }

    #[test]
    fn a_query_and_headers_lose_what_is_not_needed() {
        let request = "GET /a?b=1&sort=abcdefgh%00ijklmnop&c=2\nAccept: */*\nX-Mode: strict";
        let fails = |text: &str| text.contains("%00") && text.contains("strict");
        assert_eq!(shrunk(request, fails), "/a?sort=%00ijklm | X-Mode: strict");
    }

    #[test]
    fn broken_bodies_shrink_to_nothing() {
        for body in
            ["{\"a\\", "[é,\"é\\é", "]},{{", "{{a}}", "[{{é", "%é%é%é%é%é&&=", "[\"ééééééé\\"]
        {
            let request = format!("POST /a?\n\n{body}");
            assert_eq!(shrunk(&request, |_| true), "/a");
            assert!(shrunk(&request, |text| text.contains(body)).ends_with(body));
        }
    }
}
