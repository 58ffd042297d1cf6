//! Fast reading of a processed run's long lists.
//!
//! Most of their bytes repeat: a few stacks recur in every occurrence, and a tool's checks of one
//! request give equal cases. Comparing text with text seen before is many times faster than
//! parsing it. With a file that is not as we write it, such as a reformatted one, the result is
//! `None` and the caller parses it plainly.

use memchr::memmem::Finder;
use serde::de::DeserializeOwned;

use crate::{Case, Event, Exception, LoggedError, Stacktrace, Text};

/// How many distinct values are remembered, which bounds the time spent on a new one.
const REMEMBERED: usize = 48;
const STACK_KEY: &str = r#","stacktrace":"#;

pub(crate) fn cases(json: &[u8]) -> Option<Vec<Case>> {
    let mut rest = str::from_utf8(json).ok()?.strip_prefix('[')?;
    let (mut cases, mut last_text) = (Vec::<Case>::new(), "");
    loop {
        if let Some(last) = cases.last().filter(|_| rest.starts_with(last_text)) {
            cases.push(last.clone());
        } else {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            cases.push(stream.next()?.ok()?);
            last_text = &rest[..stream.byte_offset()];
        }
        rest = &rest[last_text.len()..];
        if rest.trim_end() == "]" {
            return Some(cases);
        }
        rest = rest.strip_prefix(',')?;
    }
}

/// Stacks are cut out before the parser sees the file, and put back shared.
pub(crate) fn events(json: &[u8]) -> Option<Vec<Event>> {
    let (rest, stacks) = cut_out(json, STACK_KEY, "null")?;
    let mut events: Vec<Event> = parse(&rest)?;
    put_stacks_back(events.iter_mut().flat_map(|event| &mut event.exceptions).flatten(), stacks)?;
    Some(events)
}

pub(crate) fn log_failures(json: &[u8]) -> Option<Vec<LoggedError>> {
    let (rest, stacks) = cut_out(json, STACK_KEY, "null")?;
    let (rest, tracebacks) = cut_out(&rest, r#","traceback":"#, r#""""#)?;
    let mut failures: Vec<LoggedError> = parse(&rest)?;
    put_stacks_back(failures.iter_mut().flat_map(|failure| &mut failure.exceptions), stacks)?;
    put_back(
        failures.iter_mut().map(|failure| &mut failure.traceback),
        tracebacks,
        Text::is_empty,
    )?;
    Some(failures)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    // One check of the whole is cheaper than one for each string.
    serde_json::from_str(str::from_utf8(json).ok()?).ok()
}

/// `json` with `empty` in place of the value after each `key`, and those values in order. A key's
/// closing quote has no backslash before it, so it is never found inside a string.
fn cut_out<T>(mut json: &[u8], key: &str, empty: &str) -> Option<(Vec<u8>, Vec<T>)>
where
    T: Clone + DeserializeOwned,
{
    let finder = Finder::new(key);
    let (mut rest, mut values) = (Vec::with_capacity(json.len() / 2), Vec::new());
    // The latest comes first.
    let mut seen: Vec<(&[u8], T)> = Vec::new();
    while let Some(at) = finder.find(json) {
        let (before, value) = json.split_at(at + key.len());
        if let Some(place) = seen.iter().position(|(text, _)| value.starts_with(text)) {
            seen[..=place].rotate_right(1);
        } else {
            let mut stream = serde_json::Deserializer::from_slice(value).into_iter();
            let parsed = stream.next()?.ok()?;
            seen.truncate(REMEMBERED - 1);
            seen.insert(0, (&value[..stream.byte_offset()], parsed));
        }
        rest.extend_from_slice(before);
        rest.extend_from_slice(empty.as_bytes());
        values.push(seen[0].1.clone());
        json = &value[seen[0].0.len()..];
    }
    rest.extend_from_slice(json);
    Some((rest, values))
}

fn put_stacks_back<'a>(
    exceptions: impl Iterator<Item = &'a mut Exception>,
    stacks: Vec<Option<Stacktrace>>,
) -> Option<()> {
    put_back(exceptions.map(|exception| &mut exception.stacktrace), stacks, Option::is_none)
}

fn put_back<'a, T: 'a>(
    places: impl Iterator<Item = &'a mut T>,
    values: Vec<T>,
    is_empty: impl Fn(&T) -> bool,
) -> Option<()> {
    let mut values = values.into_iter();
    for place in places {
        *place = values.next().filter(|_| is_empty(place))?;
    }
    values.next().is_none().then_some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_cases_in_a_row_are_all_kept() {
        let case = |status| {
            format!(r#"{{"method":null,"path":"/","result":{{"type":"pass"}},"status":{status}}}"#)
        };
        let json = format!("[{}]\n", [20, 20, 200, 200, 200, 20].map(case).join(",\n"));
        assert_eq!(cases(json.as_bytes()), Some(serde_json::from_str(&json).unwrap()));
        assert_eq!(cases(json.trim_end_matches([']', '\n']).as_bytes()), None);
    }

    fn logged(random: &mut fastrand::Rng) -> String {
        let tricky = [r#","stacktrace":null"#, r#","traceback":"x""#, "é\\", ""];
        let error = |_| {
            let text = tricky[random.usize(..tricky.len())];
            let exception = |_| {
                let frames = Vec::from_iter(
                    (0..random.u64(..9)).map(|line| json!({"line_no": line, "source": text})),
                );
                let stack = (frames.len() != 7).then(|| json!({"frames": frames}));
                format!(r#"{{"type":null,"value":null,"stacktrace":{}}}"#, json!(stack))
            };
            let exceptions = Vec::from_iter((0..text.len() % 3).map(exception)).join(",");
            format!(r#"{{"title":{0},"traceback":{0},"exceptions":[{exceptions}]}}"#, json!(text))
        };
        format!("[{}]", Vec::from_iter((0..300).map(error)).join(","))
    }

    #[test]
    fn the_result_is_that_of_plain_parsing() {
        let json = logged(&mut fastrand::Rng::with_seed(1));
        assert_eq!(log_failures(json.as_bytes()), Some(serde_json::from_str(&json).unwrap()));
    }

    #[test]
    fn a_file_of_another_shape_is_left_to_the_plain_parser() {
        let json = logged(&mut fastrand::Rng::with_seed(2));
        let extra = json.replacen(r#"{"title""#, r#"{"later":1,"stacktrace":null,"title""#, 1);
        let spaced = json.replacen(r#","stacktrace":{"#, r#", "stacktrace":{"#, 1);
        for changed in [&extra, &spaced, &json[..json.floor_char_boundary(json.len() / 2)]] {
            assert_eq!(log_failures(changed.as_bytes()), None);
        }
    }
}
