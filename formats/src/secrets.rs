//! Finds credentials in text, and masks them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// What stands in for a credential. Sentry and Schemathesis use the same word.
pub const MASK: &str = "[Filtered]";

/// How the name of a header, parameter or field ends if its value is a credential.
const SECRETS: [&str; 16] = [
    "auth",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "csrf",
    "jwt",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "session",
    "signature",
    "token",
    "xsrf",
];
/// The keys that are credentials.
const KEYS: [&str; 8] =
    ["access", "api", "app", "auth", "functions", "private", "secret", "subscription"];

/// Whether the value of a header, parameter or field of this name is a credential.
pub fn is_secret(name: &str) -> bool {
    fn without<'a>(name: &'a [u8], end: &str) -> Option<&'a [u8]> {
        let (rest, found) = name.split_at(name.len().checked_sub(end.len())?);
        found.eq_ignore_ascii_case(end.as_bytes()).then_some(rest)
    }
    let ends_in = |name, ends: &[&str]| ends.iter().any(|end| without(name, end).is_some());
    // Rails and PHP nest the fields of a form: `user[password]`.
    let name = name.as_bytes();
    let name = without(name, "]").or_else(|| without(name, "%5D")).unwrap_or(name);
    // Masking asks at every quote and colon, and most follow no word at all.
    if !name.last().is_some_and(u8::is_ascii_alphabetic) {
        return false;
    }
    let is_pair = |firsts: &[&str], last| match without(name, last) {
        Some([rest @ .., b'-' | b'_'] | rest) => ends_in(rest, firsts),
        None => false,
    };
    ends_in(name, &SECRETS) || is_pair(&KEYS, "key") || is_pair(&["session"], "id")
}

/// Masks the credentials in a query, a form (also multipart) or JSON, and leaves all else as it is.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    /// What follows a name, up to the end of its value.
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let in_form = r#"=([^& \r\n"]+)"#;
        let in_json = r#"" *: *"((?:[^"\\]|\\.)+)"#;
        let in_part = r#""\r\n(?:[^\r\n]+\r\n){0,4}\r\n([^\r]+)"#;
        Regex::new(&format!("^(?:{in_form}|{in_json}|{in_part})")).expect("a valid pattern")
    });
    let (mut masked, mut done) = (String::new(), 0);
    for at in memchr::memchr2_iter(b'=', b'"', text.as_bytes()) {
        if at > done
            && is_secret(&text[done..at])
            && let Some(found) = VALUE.captures(&text[at..])
            && let Some(value) = found.iter().flatten().last()
        {
            masked.extend([&text[done..at + value.start()], MASK]);
            done = at + value.end();
        }
    }
    if done == 0 { text.into() } else { (masked + &text[done..]).into() }
}

/// Masks the credentials in a service's message. They may stand anywhere in it, and in any syntax.
pub fn mask_message(text: &str) -> Cow<'_, str> {
    mask_ranges(text, find_secrets(text, true))
}

/// Masks the credentials in lines of code, where only a literal can be one.
pub fn mask_code(text: &str) -> Cow<'_, str> {
    mask_ranges(text, find_secrets(text, false))
}

/// Where [`mask_message`] would mask, or without `with_bare_values` [`mask_code`]. The ranges are
/// in order of their starts, and may overlap.
pub fn find_secrets(text: &str, with_bare_values: bool) -> Vec<Range<usize>> {
    let mut secrets = self_evident_secrets(text);
    for at in memchr::memchr2_iter(b'=', b':', text.as_bytes()) {
        let name = text[..at].trim_end_matches([' ', '"', '\'', '\\', ']']);
        let is_inside_secret = || secrets.last().is_some_and(|last| last.contains(&at));
        if is_secret(name) && !is_inside_secret() {
            let is_class = text.as_bytes()[at] == b':' && ends_in_class_name(&text[..at]);
            secrets.extend(value_after(text, at, with_bare_values).filter(|_| !is_class));
        }
    }
    secrets.sort_by_key(|secret| secret.start);
    secrets
}

/// Puts [`MASK`] in place of the secrets, which are in order of their starts and may overlap.
pub fn mask_ranges(text: &str, secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= done {
            masked.extend([&text[done..secret.start], MASK]);
        }
        done = done.max(secret.end);
    }
    (masked + &text[done..]).into()
}

/// The credentials that need no name: a bearer token, a URL's password, and a JSON Web Token.
fn self_evident_secrets(text: &str) -> Vec<Range<usize>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let token = "[A-Za-z0-9_~+/.=-]";
        let bearer =
            format!("(?:[Bb]earer|Basic) ({token}*[0-9=_]{token}*|{token}{{16,}}|[A-Z]{{6,}})");
        let in_url = r#"://[^ \n/:@"']*:([^ \n/"']+)@"#;
        let web_token = r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)";
        Regex::new(&format!("{bearer}|{in_url}|{web_token}")).expect("a valid pattern")
    });
    // Hardly any text has one, and these few searches are cheaper than that for the pattern.
    let may_have_one = ["earer ", "Basic ", "eyJ"].iter().any(|it| text.contains(it))
        || (text.contains('@') && text.contains("://"));
    if !may_have_one {
        return Vec::new();
    }
    PATTERN
        .captures_iter(text)
        .filter_map(|found| Some(found.iter().flatten().last()?.range()))
        .collect()
}

/// `InvalidToken: it has expired` is an exception's title, and not a credential.
fn ends_in_class_name(text: &str) -> bool {
    let name = text.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').next();
    let name = name.unwrap_or_default();
    name.starts_with(char::is_uppercase)
        && name.chars().all(char::is_alphanumeric)
        && name.chars().skip(1).any(char::is_uppercase)
        && name.chars().any(char::is_lowercase)
}

/// The value that follows the `=` or `:` at `at`.
fn value_after(text: &str, at: usize, may_be_bare: bool) -> Option<Range<usize>> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#"[bf]?(?:\\?"([^"\n]*[^"\n\\])|'([^'\n]+))"#;
        let scheme = r"(?i-u:bearer|basic|token|digest|negotiate|api-?key) +";
        // A cookie header has several pairs.
        let bare = r#"(?P<bare>\[Filtered\]|[^ \t\r\n&,;:=>"'()\[\]{}][^ \t\r\n&,;"'(){}]*(?:; [A-Za-z0-9_-]+=[^ \t\r\n;"']*)*)"#;
        Regex::new(&format!(r"^(?:=>|==|[:=]) *(?:\[?{quoted}|(?:{scheme})?{bare})"))
            .expect("a valid pattern")
    });
    let found = VALUE.captures(&text[at..])?;
    let value =
        found.iter().flatten().last().filter(|_| may_be_bare || found.name("bare").is_none())?;
    Some(at + value.start()..at + value.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_name_tells_a_credential() {
        for name in ["X-Auth", "csrfToken", "apikey", "API_KEY", "JSESSIONID", "é-session-id"] {
            assert!(is_secret(name), "{name}");
        }
        for name in ["", "author", "key", "sort_key", "api__key", "id", "tokens", "é"] {
            assert!(!is_secret(name), "{name}");
        }
        assert_eq!(mask_secrets("token=&auth=token=é&a=b"), "token=&auth=[Filtered]&a=b");
    }

    #[test]
    fn a_nested_field_of_a_form_is_masked() {
        assert_eq!(
            mask_secrets("user[password]=s3&user%5Bapi_key%5d=s3&user[name]=ann"),
            "user[password]=[Filtered]&user%5Bapi_key%5d=[Filtered]&user[name]=ann"
        );
    }

    #[test]
    fn a_multipart_field_is_masked() {
        let part = |name, value| format!("--b\r\nA: b; name=\"{name}\"\r\nC: d\r\n\r\n{value}\r\n");
        let form = part("password", "s3") + &part("user", "ann");
        assert_eq!(mask_secrets(&form), part("password", MASK) + &part("user", "ann"));
    }

    #[test]
    fn a_message_loses_its_credentials_and_nothing_else() {
        for message in [
            "bad header Authorization: Bearer s3cr3t for postgres://app:s3cr3t@db/a?password=s3cr3t",
            "redis://:s3cr3t@cache:6379 refused Basic s3cr3t",
            r#"{"Authorization": "s3cr3t", 'api_key': 's3cr3t', :token=>"s3cr3t"}"#,
            r#"body was "{\"password\":\"s3cr3t\"}""#,
            "X-Api-Key: s3cr3t\nPassword=s3cr3t;Server=db",
            "authorization: token s3cr3t",
            "InvalidToken: it has expired; KeyError: 'password'; Basic authentication failed",
        ] {
            let masked = message.replace("s3cr3t", MASK);
            assert_eq!(mask_message(message), masked);
            assert_eq!(mask_message(&masked), masked);
        }
        assert_eq!(mask_message("Cookie: a=1; sid=2 is bad"), "Cookie: [Filtered] is bad");
    }

    #[test]
    fn code_loses_only_its_literals() {
        let code = r#"connect(password="s3cr3t", session=session, url='db://a:s3cr3t@b')"#;
        assert_eq!(mask_code(code), code.replace("s3cr3t", MASK));
        let code = r#"headers["token"] = 's3cr3t' if token == other else token"#;
        assert_eq!(mask_code(code), code.replace("s3cr3t", MASK));
    }
}
