//! Numbers and lists as a paper prints them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;

/// "1 run", "2,500 runs".
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", fixed(n as f64, 0), if n == 1 { "" } else { "s" })
}

/// "a, b and c". A list too long for a caption ends in the number of the rest.
pub fn list(items: &[impl Display]) -> String {
    first_of(items, 20)
}

pub fn first_of(items: &[impl Display], most: usize) -> String {
    let mut words: Vec<String> =
        items.iter().take(most).map(|item| shorten(&item.to_string(), 80).into()).collect();
    if items.len() > most {
        words.push(format!("{} more", items.len() - most));
    }
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

/// With this many decimals, and commas between thousands.
pub fn fixed(value: f64, decimals: usize) -> String {
    if value.abs() >= 1e15 || decimals > 8 {
        return format!("{value:.2e}");
    }
    let mut text = format!("{:.decimals$}", value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    for place in (1..whole).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    if value < 0.0 && text.contains(|c| ('1'..='9').contains(&c)) {
        text.insert(0, '−');
    }
    text
}

/// How many decimals give a value of this size three digits.
pub fn decimals_for(size: f64) -> usize {
    if size > 0.0 { (2.0 - size.log10().floor()).max(0.0) as usize } else { 1 }
}

/// A mean of counts or of seconds: one decimal, or none from 100 on.
pub fn amount(value: f64) -> String {
    fixed(value, usize::from(value.abs() < 99.95))
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}

pub fn p_equals(p: f64) -> String {
    if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") }
}

/// At most `limit` characters on one line. The middle goes, since names often differ at the end.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit && !text.contains(char::is_control) {
        return text.into();
    }
    let mut chars: Vec<char> = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if chars.len() > limit {
        let tail = limit / 3;
        chars.splice(limit - tail - 1..chars.len() - tail, ['…']);
    }
    chars.into_iter().collect::<String>().into()
}

/// A heading on one or two lines: a variant goes below its name, and anything else that is long
/// breaks near its middle.
pub fn heading_lines(text: &str) -> Vec<String> {
    let joints = text.match_indices([' ', '_', '-']).map(|(at, _)| at).filter(|_| text.len() > 9);
    let middle = joints.min_by_key(|at| at.abs_diff(text.len() / 2));
    let (first, second) = text.split_at(text.find(':').or(middle).map_or(0, |at| at + 1));
    let lines = [first, second].into_iter().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| shorten(line, 24).into()).collect()
}

pub fn capitalise(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// A name as part of a file's name, and of a LaTeX label.
pub fn file_stem(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let stem: String = name.chars().take(60).map(plain).collect();
    Some(stem.trim_matches('_')).filter(|stem| !stem.is_empty()).unwrap_or("metric").into()
}

/// Takes `name`, or if that is taken, the first of `name_2`, `name_3` and so on that is free.
pub fn make_unique(name: &str, taken: &mut HashSet<String>) -> String {
    let (mut unique, mut number) = (name.to_owned(), 1);
    while !taken.insert(unique.clone()) {
        number += 1;
        unique = format!("{name}_{number}");
    }
    unique
}

/// Text for a CSV file, where a spreadsheet would run what starts like a formula.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula || text.starts_with(['\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_zero_has_no_sign() {
        let printed =
            [(1234567.891, 1), (999.0, 0), (-1000.0, 0), (-0.01, 1)].map(|(v, d)| fixed(v, d));
        assert_eq!(printed, ["1,234,567.9", "999", "−1,000", "0.0"]);
        assert_eq!([0.0123, 5.0, 50.0, 5000.0].map(decimals_for), [4, 2, 1, 0]);
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(shorten("schemathesis:StatefulNew", 12), "schemat…lNew");
        assert_eq!(shorten("é\né", 3), "é é");
    }
}
