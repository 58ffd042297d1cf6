//! Takes the operations that a target's `exclude` names out of its schema.

use std::sync::LazyLock;

use regex::Regex;
use wafp_formats::METHODS;

use super::node::{Node, Object};

/// A path's `{parameter}`, whose braces may be escaped. A repetition such as `{2}` is none.
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\?\{([^\d{}\\][^{}\\]*)\\?\}").expect("a valid pattern"));

/// Picks operations for `exclude` or `examples`. If it is the name of a path or an operation, it
/// stands for that alone. Otherwise it is a regular expression, looked for in `METHOD /path`.
pub struct Selector<'a> {
    text: &'a str,
    pattern: Regex,
}

impl<'a> Selector<'a> {
    pub fn new(text: &'a str) -> Result<Self, String> {
        if let Some((word, _)) = text.split_once(" /")
            && !word.is_empty()
            && word.chars().all(char::is_alphabetic)
            && !METHODS.contains(&word.to_lowercase().as_str())
        {
            return Err(format!("`{word}` in `{text}` is no HTTP method"));
        }
        let literal = |found: &regex::Captures| regex::escape(&format!("{{{}}}", &found[1]));
        let pattern = Regex::new(&PARAMETER.replace_all(text, literal)).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit("error: ").next().unwrap_or_default();
            format!("`{text}` is not a regular expression: {cause}")
        })?;
        if pattern.is_match("") {
            return Err(format!("`{text}` would exclude every operation"));
        }
        Ok(Self { text, pattern })
    }

    fn names(&self, operation: &Operation) -> bool {
        match self.text.split_once(' ') {
            Some((method, path)) => {
                method.eq_ignore_ascii_case(&operation.method) && path.trim() == operation.path
            }
            None => self.text == operation.path,
        }
    }

    pub fn select<'o>(&self, operations: &'o [Operation]) -> Vec<&'o Operation> {
        let named = Vec::from_iter(operations.iter().filter(|operation| self.names(operation)));
        if !named.is_empty() {
            return named;
        }
        let matches = |Operation { method, path }: &&Operation| {
            self.pattern.is_match(&format!("{} {path}", method.to_uppercase()))
        };
        operations.iter().filter(matches).collect()
    }
}

pub struct Operation {
    pub method: String,
    pub path: String,
}

pub fn operations(paths: &Object) -> Vec<Operation> {
    let mut operations = Vec::new();
    for (path, item) in paths {
        let methods = METHODS.into_iter().filter(|method| item.get(method).is_some());
        operations.extend(methods.map(|it| Operation { method: it.into(), path: path.clone() }));
    }
    operations
}

/// An entry that matches nothing is an error: the operation that it was meant to keep from the
/// fuzzer may still be there under another name.
pub fn apply(entries: &[String], paths: &mut Object) -> Result<(), String> {
    // Each entry is matched against the whole schema, so entries may overlap.
    let all = operations(paths);
    for entry in entries {
        let selected = Selector::new(entry)?.select(&all);
        if selected.is_empty() && paths.shift_remove(entry).is_none() {
            return Err(format!("it has no `{entry}` to exclude"));
        }
        for Operation { method, path } in selected {
            let Some(item) = paths.get_mut(path).and_then(Node::object_mut) else { continue };
            item.shift_remove(method);
            if !METHODS.iter().any(|method| item.contains_key(*method)) {
                paths.shift_remove(path);
            }
        }
    }
    if !all.is_empty() && operations(paths).is_empty() {
        return Err("`exclude` leaves none of its operations".into());
    }
    Ok(())
}
