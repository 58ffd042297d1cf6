//! From a concrete path to the template of its operation.

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use wafp_formats::{Text, without_query};

/// The most segments that a base path such as `/api/v1` may have.
pub const MAX_BASE_SEGMENTS: usize = 4;
/// Longer templates are ignored, which bounds the depth of a search.
const MAX_SEGMENTS: usize = 64;

/// A service's operations, as a tree of path segments.
///
/// Templates may be spelled as in OpenAPI (`{id}`, `{name}.json`), Starlette (`{rest:path}`),
/// Flask and Django (`<int:id>`), or Express and Rails (`:id`, `*rest`, `(.:format)`).
#[derive(Clone, Debug, Default)]
pub struct Templates {
    root: Node,
}

impl Templates {
    /// Of templates that differ only in spelling or in their parameters' names, the first is kept.
    pub fn new(operations: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut templates = Self::default();
        for (method, template) in operations {
            templates.insert(method.as_ref(), template.as_ref());
        }
        templates
    }

    /// The template of `path`, in OpenAPI's spelling. An empty `method` stands for any.
    ///
    /// `path` may have a query, a trailing slash, and a base path that the templates lack. From
    /// left to right, a literal segment beats a partial one, which beats a parameter.
    pub fn find(&self, method: &str, path: &str) -> Option<&Text> {
        let path = without_query(path);
        let path = path.strip_prefix('/').unwrap_or(path);
        self.root.find(method, Some(path)).or_else(|| self.find_behind_base(method, path))
    }

    fn find_behind_base(&self, method: &str, mut path: &str) -> Option<&Text> {
        if self.root.literal(split(path).0).is_some() {
            return None;
        }
        for _ in 0..MAX_BASE_SEGMENTS {
            path = path.split_once('/')?.1;
            let (segment, rest) = split(path);
            // Only a literal shows where the base ends: `/{id}` would match the end of any path.
            // The first one decides, or `/api/users/7/items` could pass for `/items`.
            if let Some(node) = self.root.literal(segment) {
                return node.find(method, rest);
            }
        }
        None
    }

    fn insert(&mut self, method: &str, template: &str) {
        let template = template.trim_end_matches("(.:format)");
        let template = template.strip_prefix('/').unwrap_or(template);
        if template.split('/').nth(MAX_SEGMENTS).is_some() {
            return;
        }
        let mut spelled = String::new();
        let mut node = &mut self.root;
        for segment in template.split('/') {
            spelled.push('/');
            node = node.child(Segment::parse(segment, &mut spelled));
        }
        if !node.operations.iter().any(|(known, _)| known.eq_ignore_ascii_case(method)) {
            node.operations.push((method.into(), spelled.into()));
        }
    }
}

/// The template without its parameters' names: `/items/{}`.
pub fn shape(template: &str) -> String {
    let segments = template.trim_end_matches("(.:format)").split('/').map(|segment| {
        match Segment::parse(segment, &mut String::new()) {
            Segment::Literal(_) => segment.into(),
            Segment::Pattern(parts) => parts.join("{}"),
            Segment::Rest => "{}".into(),
        }
    });
    segments.collect::<Vec<String>>().join("/")
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Method and template of the operations that end here.
    operations: Vec<(Text, Text)>,
    literals: HashMap<Text, Node>,
    /// The text around a segment's parameters, with the most text first.
    patterns: Vec<(Vec<Text>, Node)>,
    /// A parameter that may span segments.
    rest: Option<Box<Node>>,
}

impl Node {
    fn child(&mut self, segment: Segment) -> &mut Node {
        match segment {
            Segment::Literal(text) => self.literals.entry(text).or_default(),
            Segment::Rest => self.rest.get_or_insert_default(),
            Segment::Pattern(parts) => {
                let text = |parts: &[Text]| parts.iter().map(Text::len).sum::<usize>();
                let found = self.patterns.binary_search_by(|(known, _)| {
                    text(&parts).cmp(&text(known)).then_with(|| known.cmp(&parts))
                });
                let at = found.unwrap_or_else(|at| {
                    self.patterns.insert(at, (parts, Node::default()));
                    at
                });
                &mut self.patterns[at].1
            }
        }
    }

    fn literal(&self, segment: &str) -> Option<&Node> {
        if self.literals.is_empty() {
            return None;
        }
        if !segment.bytes().any(|byte| byte == b'%') {
            return self.literals.get(segment);
        }
        self.literals.get(&*percent_decode_str(segment).decode_utf8_lossy())
    }

    fn operation(&self, method: &str) -> Option<&Text> {
        let fits = |known: &str| {
            method.is_empty() || known.is_empty() || known.eq_ignore_ascii_case(method)
        };
        self.operations.iter().find(|(known, _)| fits(known)).map(|(_, template)| template)
    }

    /// `path` is what follows this node's segment and its slash.
    fn find(&self, method: &str, path: Option<&str>) -> Option<&Text> {
        let Some(path) = path else {
            return self.operation(method).or_else(|| self.literals.get("")?.operation(method));
        };
        let (segment, rest) = split(path);
        let literal = self.literal(segment).and_then(|node| node.find(method, rest));
        if path.is_empty() {
            return literal.or_else(|| self.operation(method));
        }
        literal
            .or_else(|| {
                let mut fitting = self.patterns.iter().filter(|(parts, _)| fits(parts, segment));
                fitting.find_map(|(_, node)| node.find(method, rest))
            })
            .or_else(|| {
                let node = self.rest.as_ref()?;
                let last = path.rsplit_once('/').and_then(|(_, last)| node.literal(last));
                last.and_then(|last| last.operation(method)).or_else(|| node.operation(method))
            })
    }
}

fn split(path: &str) -> (&str, Option<&str>) {
    // Segments are so short that a plain loop beats the search of `split_once`.
    match path.bytes().position(|byte| byte == b'/') {
        Some(at) => (&path[..at], Some(&path[at + 1..])),
        None => (path, None),
    }
}

/// Whether `segment` is `parts` with at least one character between each two.
fn fits(parts: &[Text], segment: &str) -> bool {
    let [first, middle @ .., last] = parts else { return false };
    let inner = segment.strip_prefix(&**first).and_then(|rest| rest.strip_suffix(&**last));
    let left = middle.iter().fold(inner, |rest, part| {
        let mut characters = rest?.chars();
        characters.next()?;
        Some(characters.as_str().split_once(&**part)?.1)
    });
    left.is_some_and(|left| !left.is_empty())
}

enum Segment {
    Literal(Text),
    Pattern(Vec<Text>),
    Rest,
}

impl Segment {
    /// Also appends the segment to `spelled`, as OpenAPI spells it.
    fn parse(segment: &str, spelled: &mut String) -> Self {
        let mut parts = Vec::new();
        let mut rest = segment;
        while let Some(found) = Parameter::first_in(rest, segment.starts_with(':')) {
            spelled.extend([found.before, "{", found.name, "}"]);
            if found.spans_segments && rest.len() == segment.len() && found.after.is_empty() {
                return Self::Rest;
            }
            parts.push(found.before.into());
            rest = found.after;
        }
        spelled.push_str(rest);
        if parts.is_empty() {
            return Self::Literal(percent_decode_str(rest).decode_utf8_lossy().into());
        }
        parts.push(rest.into());
        Self::Pattern(parts)
    }
}

struct Parameter<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
    spans_segments: bool,
}

impl<'a> Parameter<'a> {
    /// A colon marks a parameter only in a segment that starts with one: `{id}:cancel` has none.
    fn first_in(text: &'a str, colons: bool) -> Option<Self> {
        if let Some(name) = text.strip_prefix('*') {
            let name = if name.is_empty() || name == "*" { "path" } else { name };
            return Some(Self { before: "", name, after: "", spans_segments: true });
        }
        let at = text.find(|c| c == '{' || c == '<' || (colons && c == ':'))?;
        let (before, marked) = (&text[..at], &text[at + 1..]);
        let (name, kind, after) = match text.as_bytes()[at] {
            b'{' => {
                let (inner, after) = marked.split_once('}')?;
                let (name, kind) = inner.split_once(':').unwrap_or((inner, ""));
                (name, kind, after)
            }
            b'<' => {
                let (inner, after) = marked.split_once('>')?;
                let (kind, name) = inner.rsplit_once(':').unwrap_or(("", inner));
                (name, kind, after)
            }
            _ => {
                let end = marked.find(|c: char| !c.is_alphanumeric() && c != '_');
                let (name, after) = marked.split_at(end.unwrap_or(marked.len()));
                // Express puts a pattern in parentheses, and `?` after an optional parameter.
                let pattern = after.strip_prefix('(').and_then(|after| after.rsplit_once(')'));
                (name, "", pattern.map_or(after, |(_, after)| after).trim_start_matches('?'))
            }
        };
        Some(Self { before, name, after, spans_segments: kind == "path" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(templates: &[&str], path: &str) -> Option<String> {
        let templates = Templates::new(templates.iter().map(|template| ("get", template)));
        templates.find("GET", path).map(Text::to_string)
    }

    #[test]
    fn the_most_literal_template_wins() {
        let all = ["/a/{id}", "/a/{name}.json", "/a/new", "/a/{id}/b", "/a/{x}-{y}", "/", "/c/"];
        for (path, template) in [
            ("/a/7", "/a/{id}"),
            ("/a/7/?q=/b", "/a/{id}"),
            ("/a/%6Eew", "/a/new"),
            ("/a/new/b", "/a/{id}/b"),
            ("/a/é.json", "/a/{name}.json"),
            ("/a/.json", "/a/{id}"),
            ("/a/-1-2", "/a/{x}-{y}"),
            ("/a/x%2Fb", "/a/{id}"),
            ("/", "/"),
            ("/c", "/c/"),
        ] {
            assert_eq!(find(&all, path).as_deref(), Some(template), "{path}");
        }
        assert_eq!(find(&all, "/a/"), None);
    }

    #[test]
    fn a_base_path_is_skipped_up_to_the_first_known_segment() {
        let all = ["/items", "/users/{id}", "/{slug}"];
        assert_eq!(find(&all, "/api/v1/users/7").as_deref(), Some("/users/{id}"));
        assert_eq!(find(&all, "/api/users/7/items"), None);
        assert_eq!(find(&all, "/api/other"), None);
    }

    #[test]
    fn frameworks_spellings_become_openapi() {
        for (template, path, spelled) in [
            ("/a/<int:id>", "/a/7", "/a/{id}"),
            ("/a/<path:rest>", "/a/b/c", "/a/{rest}"),
            ("/a/{rest:path}/raw", "/a/b/c/raw", "/a/{rest}/raw"),
            ("/a/:id(.:format)", "/a/7.json", "/a/{id}"),
            (r"/a/:from-:to(\d+)", "/a/1-2", "/a/{from}-{to}"),
            ("/a/*rest", "/a/b/c", "/a/{rest}"),
            ("/a/{id}:cancel", "/a/7:cancel", "/a/{id}:cancel"),
        ] {
            assert_eq!(find(&[template], path).as_deref(), Some(spelled));
        }
    }

    #[test]
    fn the_method_takes_part() {
        let templates = Templates::new([("GET", "/a/new"), ("PUT", "/a/{id}"), ("PUT", "/a/:b")]);
        assert_eq!(templates.find("PUT", "/a/new").unwrap(), "/a/{id}");
        assert_eq!(templates.find("", "/a/new").unwrap(), "/a/new");
        assert_eq!(templates.find("POST", "/a/new"), None);
    }
}
