//! The parts of a URL, or of a request line's target, as they stand. A URL parser would rewrite
//! what fuzzers put there, such as `..`, a space or a `#`.

/// The path, and the query without its `?`.
pub fn path_and_query(url: &str) -> (&str, Option<&str>) {
    let (url, query) = split_query(url);
    if url.starts_with('/') {
        return (url, query);
    }
    let path = match url.split_once('/') {
        Some((scheme, rest)) if scheme.ends_with(':') && rest.starts_with('/') => {
            rest[1..].find('/').map_or("/", |at| &rest[1 + at..])
        }
        _ => url,
    };
    (path, query)
}

fn split_query(url: &str) -> (&str, Option<&str>) {
    match memchr::memchr(b'?', url.as_bytes()) {
        Some(at) => (&url[..at], Some(&url[at + 1..])),
        None => (url, None),
    }
}

pub fn without_query(url: &str) -> &str {
    split_query(url).0
}

pub fn without_fragment(url: &str) -> &str {
    url.split_once('#').map_or(url, |(before, _)| before)
}

pub fn path_of(url: &str) -> &str {
    path_and_query(url).0
}

/// The path with its query, as a request line has them.
pub fn target_of(url: &str) -> String {
    match path_and_query(url) {
        (path, None) => path.into(),
        (path, Some(query)) => [path, "?", query].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scheme_and_a_host_are_taken_off() {
        for (url, path, target) in [
            ("https://ann:s3@shop:80/a/../b c#d?e?f", "/a/../b c#d", "/a/../b c#d?e?f"),
            ("http://shop", "/", "/"),
            ("http://shop?next=/a", "/", "/?next=/a"),
            ("/go/http://other/a?", "/go/http://other/a", "/go/http://other/a?"),
            ("go?to=http://other/a", "go", "go?to=http://other/a"),
            ("//a/b", "//a/b", "//a/b"),
            ("*", "*", "*"),
        ] {
            assert_eq!((path_of(url), &*target_of(url)), (path, target));
        }
    }
}
