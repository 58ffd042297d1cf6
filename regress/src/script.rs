//! A case as a script for a POSIX shell, which needs curl, and jq if it follows a value in JSON.

use std::collections::BTreeSet;

use wafp_formats::{EXAMPLE_URL, MASK, shell_word};

use crate::values::{USUAL_PLACE, is_pointer};
use crate::words::is_word;
use crate::{Case, Step, Values, placeholder};

impl Case {
    /// The whole sequence, safe to paste whatever the requests hold. It begins with `prepare`,
    /// which are the requests that give a new service the data that it had in the run.
    pub fn script(&self, prepare: &[Step]) -> String {
        let mut lines = vec![format!("URL={EXAMPLE_URL}")];
        let steps = || prepare.iter().chain(self.steps());
        let masked =
            BTreeSet::from_iter(steps().flat_map(Step::masked_headers).map(header_variable));
        lines.extend(masked.iter().map(|name| format!("{name}='put in your own'")));
        let kept = BTreeSet::from_iter(steps().flat_map(|step| step.keep.keys()));
        for (name, value) in self.values.iter().filter(|(name, _)| !kept.contains(name)) {
            let value = shell_word(value.replace('\0', "").as_bytes());
            lines.push(format!("{}={value} # as `wafp target` prints it", variable(name)));
        }
        let unknown = kept.into_iter().map(|name| (name.clone(), String::new()));
        let values = Values::from_iter(unknown.chain(self.values.clone()));
        if !prepare.is_empty() {
            lines.push("\n# The data that the service began with.".into());
            lines.extend(prepare.iter().map(|step| setup_command(step, &values)));
        }
        lines.push(String::new());
        lines.extend(self.setup.iter().map(|step| setup_command(step, &values)));
        lines.push(curl(&self.request, &["-si"], &values));
        lines.join("\n")
    }
}

fn setup_command(step: &Step, values: &Values) -> String {
    if step.keep.is_empty() {
        return curl(step, &["-s", "-o /dev/null"], values);
    }
    let needs_headers = step.keep.values().any(|place| !is_pointer(place) && place != USUAL_PLACE);
    let command = curl(step, &[if needs_headers { "-si" } else { "-s" }], values);
    // The command may end in a comment, which would hide a parenthesis on its line.
    let end = if command.contains(" # ") { "\n)" } else { ")" };
    let mut lines = vec![format!("answer=$({command}{end}")];
    let skip_headers = if needs_headers { r"tr -d '\r' | sed '1,/^$/d' | " } else { "" };
    for (name, place) in &step.keep {
        let filter = match place.as_str() {
            USUAL_PLACE => format!("{skip_headers}jq -r .id"),
            _ if is_pointer(place) => format!("{skip_headers}jq -r {}", jq_path(place)),
            header => header_filter(header),
        };
        lines.push(format!("{}=$(printf %s \"$answer\" | {filter})", variable(name)));
    }
    lines.join("\n")
}

fn jq_path(pointer: &str) -> String {
    let step = |key: &str| {
        let key = key.replace("~1", "/").replace("~0", "~");
        match key.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!("[{}]", serde_json::Value::from(key)),
        }
    };
    shell_word(format!(".{}", String::from_iter(pointer.split('/').skip(1).map(step))).as_bytes())
}

fn header_filter(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', ".");
    let value = format!(r#"grep -im1 '^{name}:' | tr -d '\r"' | sed 's/^[^:]*: *//"#);
    let last_segment = "; s/?.*//; s|/*$||; s|.*/||";
    format!("{value}{}'", if name.eq_ignore_ascii_case("location") { last_segment } else { "" })
}

/// Each variable goes through the quoting as a mark, which always ends up inside single quotes.
fn curl(step: &Step, flags: &[&str], values: &Values) -> String {
    let mut expansions = Vec::new();
    let mut mark = |expansion: String| {
        expansions.push(expansion);
        format!("~~{}~~", expansions.len())
    };
    let mut step = step.clone();
    for (name, _) in values.iter().filter(|(_, value)| !is_word(value)) {
        let encoded = mark(format!("$(printf %s \"${}\" | jq -sRr @uri)", variable(name)));
        step.target = step.target.replace(&placeholder(name), &encoded);
    }
    step = step.filled(
        &values.keys().map(|name| (name.clone(), mark(format!("${}", variable(name))))).collect(),
    );
    for header in &mut step.headers {
        if let Some((name, _)) = header.split_once(':').filter(|(_, value)| value.contains(MASK)) {
            *header = format!("{name}: {}", mark(format!("${}", header_variable(name))));
        }
    }
    let command = step.to_request().curl_with(flags, EXAMPLE_URL);
    let mut command = command.replacen(&format!(" '{EXAMPLE_URL}/"), " \"$URL\"'/", 1);
    for (expansion, number) in expansions.iter().zip(1..) {
        command = command.replace(&format!("~~{number}~~"), &format!("'\"{expansion}\"'"));
    }
    command
}

/// A name in capitals, as an entry gives its prepared data, could be one that steers the shell.
fn variable(name: &str) -> String {
    let has_capitals = name.contains(|c: char| c.is_ascii_uppercase());
    if has_capitals { format!("PREPARED_{name}") } else { name.into() }
}

/// `X-Api-Key` gives `HEADER_X_API_KEY`, which cannot be a variable that the shell needs.
fn header_variable(name: &str) -> String {
    format!(
        "HEADER_{}",
        name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_credentials_become_variables() {
        let case = br#"values = { item_id = "8", SHELF = "5f2a" }
            setup = [{ method = "POST", target = "/{{SHELF}}/items", keep = { item_id = "/data/id" } }]
            [request]
            method = "PUT"
            target = "/items"
            headers = ["Authorization: [Filtered]"]
            body = "id={{item_id}}&note=it's $(x)""#;
        let no_defaults = "-H 'Accept:' -H 'User-Agent:'";
        let expected = format!(
            r#"URL=http://127.0.0.1:8080
HEADER_AUTHORIZATION='put in your own'
PREPARED_SHELF=5f2a # as `wafp target` prints it

answer=$(curl -s -X POST "$URL"'/'"$PREPARED_SHELF"'/items' {no_defaults} -H 'Content-Length: 0')
item_id=$(printf %s "$answer" | jq -r '.["data"]["id"]')
curl -si -X PUT "$URL"'/items' -H 'Authorization: '"$HEADER_AUTHORIZATION"'' {no_defaults} -H 'Content-Type:' --data-raw 'id='"$item_id"'&note=it'\''s $(x)'"#
        );
        assert_eq!(Case::parse(case).unwrap().script(&[]), expected);
    }
}
