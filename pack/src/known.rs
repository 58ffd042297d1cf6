//! The secrets whose values are known, so that they can be found wherever they stand.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::Regex;
use wafp_formats::{FileError, is_secret};

use crate::contents::Item;
use crate::mask::{is_token, secrets_of_entry};

/// A value in an entry that has this many characters is taken for a secret, even if it has no
/// digit.
const LONG: usize = 12;
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Default)]
pub struct Known(BTreeSet<String>);

impl Known {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, secret: &str) {
        self.0.insert(secret.into());
        // The credential of `Basic` is a name and a password in base64.
        let decoded = BASE64_STANDARD.decode(secret).ok().and_then(|it| String::from_utf8(it).ok());
        if let Some((_, password)) = decoded.as_deref().and_then(|it| it.split_once(':')) {
            self.0.extend(is_distinctive(password).then(|| password.to_owned()));
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// From the study's file or an entry: the credentials that it states, and the values of the
    /// environment's variables that it takes credentials from.
    pub fn gather_given(&mut self, item: &Item) -> Result<(), FileError> {
        static VARIABLE: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new(r"\$\{?(\w+)").expect("a valid pattern"));
        item.for_each_line(|line| {
            let line = String::from_utf8_lossy(line);
            let stated = secrets_of_entry(item, &line).into_iter().map(|it| line[it].to_owned());
            let names = VARIABLE.captures_iter(&line).map(|found| {
                let (_whole, [name]) = found.extract();
                name
            });
            let taken = names.filter(|name| is_secret(name)).flat_map(std::env::var);
            for value in stated.chain(taken) {
                self.add_words(&value);
            }
            Ok(())
        })
    }

    /// From a run: the credentials in the headers that its files show, since a login or the
    /// command line may have given them.
    pub fn gather_sent(&mut self, item: &Item) -> Result<(), FileError> {
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            let name = r"authorization|api-?key|-token";
            let between = r#"[\\"']* *[:,] *[\[\\"']*(?:[a-z]+ +)?"#;
            let value = r"([\w~+/.-]{12,}=*)";
            Regex::new(&format!("(?i-u)(?:{name}){between}{value}")).expect("a valid pattern")
        });
        item.for_each_line(|line| {
            for found in HEADER.captures_iter(line) {
                let value = String::from_utf8_lossy(&found[1]);
                if is_token(&value) {
                    self.add(&value);
                }
            }
            Ok(())
        })
    }

    /// A value such as `Bearer abc` or `a=1; b=2` has its secrets among other words.
    fn add_words(&mut self, value: &str) {
        for word in value.split([' ', ';', ',']) {
            let end = word.trim_end_matches('=');
            let secret = &word[end.rfind('=').map_or(0, |at| at + 1)..];
            if is_distinctive(secret) {
                self.add(secret);
            }
        }
    }

    /// Each secret as it is, and as a URL, JSON and base64 spell it.
    pub fn spellings(&self) -> BTreeSet<String> {
        let spell = |secret: &String| {
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            let in_json = &quoted[1..quoted.len() - 1];
            [
                secret.clone(),
                utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string(),
                in_json.into(),
                in_json.replace('/', "\\/"),
                BASE64_STANDARD.encode(secret),
            ]
        };
        self.0.iter().flat_map(spell).collect()
    }
}

/// Whether a value can be masked wherever it stands. A password such as `postgres` cannot, since
/// it is also a word of the runs' stacks.
fn is_distinctive(value: &str) -> bool {
    is_token(value) || value.len() >= LONG
}
