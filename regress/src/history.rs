//! The requests of one run that may have set up a failure, and the cases that can be made of them.
//!
//! A request is named by its place in the history.

use std::collections::{BTreeMap, BTreeSet};

use wafp_formats::{Name, ResponseStart};

use crate::links::{Link, Linker, Part, Value};
use crate::{Case, Step, Values, placeholder};

/// A guess goes back no further than this many writes.
const LIKELY_WRITES: usize = 8;

pub struct History {
    pub run: String,
    pub target: Name,
    entries: Vec<Entry>,
    values: Vec<Value>,
}

/// A request as a run has it.
pub struct Past<'a> {
    pub step: Step,
    pub is_accepted: bool,
    pub answer: Option<&'a ResponseStart>,
}

struct Entry {
    step: Step,
    is_accepted: bool,
    links: Vec<Link>,
}

impl History {
    pub(crate) fn new(run: &str, target: &Name, prepared: &Values, past: Vec<Past>) -> Self {
        let (mut linker, mut entries) = (Linker::new(prepared), Vec::new());
        for Past { step, is_accepted, answer } in past {
            let links = linker.links_of(&step);
            if is_accepted {
                linker.learn(entries.len(), &step, answer);
            }
            entries.push(Entry { step, is_accepted, links });
        }
        Self { run: run.into(), target: target.clone(), entries, values: linker.values }
    }

    pub fn step(&self, at: usize) -> &Step {
        &self.entries[at].step
    }

    /// All writes before the request, also some that failed, since they may have got halfway.
    pub fn writes_before(&self, at: usize) -> BTreeSet<usize> {
        (0..at).filter(|earlier| self.step(*earlier).is_write()).collect()
    }

    /// The earlier writes to the request's own resource, to one above it, or to one that it names.
    pub fn likely_causes(&self, at: usize) -> BTreeSet<usize> {
        let uses_same_value = |entry: &Entry| {
            let own = &self.entries[at].links;
            entry.links.iter().any(|link| own.iter().any(|it| it.value == link.value))
        };
        // A POST adds to a collection, which concerns the request only if it names the result.
        let is_above =
            |step: &Step| step.method != "POST" && is_within(self.step(at).path(), step.path());
        let is_likely = |earlier: &usize| {
            let entry = &self.entries[*earlier];
            entry.is_accepted && (is_above(&entry.step) || uses_same_value(entry))
        };
        self.writes_before(at).into_iter().rev().filter(is_likely).take(LIKELY_WRITES).collect()
    }

    /// The likely causes, and the earlier writes to the request's neighbours.
    pub fn neighbours(&self, at: usize) -> BTreeSet<usize> {
        let path = self.step(at).path();
        let parent = path.trim_end_matches('/').rsplit_once('/').map_or("", |(parent, _)| parent);
        let is_near = |earlier: &usize| {
            let other = self.step(*earlier).path();
            is_within(other, parent) || is_within(path, other)
        };
        self.writes_before(at).into_iter().filter(is_near).chain(self.likely_causes(at)).collect()
    }

    /// `setup` with every request whose answer gives a value to it or to the request `at`.
    pub fn with_sources(&self, mut setup: BTreeSet<usize>, at: usize) -> BTreeSet<usize> {
        let mut open = Vec::from_iter(setup.iter().copied().chain([at]));
        while let Some(user) = open.pop() {
            let links = self.entries[user].links.iter();
            let sources = links.filter_map(|link| Some(self.values[link.value].source.as_ref()?.0));
            open.extend(sources.filter(|source| setup.insert(*source)));
        }
        setup
    }

    /// The request `at` after `setup`. A value whose source is left out stays as it was recorded.
    pub fn case(&self, setup: &BTreeSet<usize>, at: usize) -> Case {
        let mut case = Case::default();
        let (mut steps, mut names) = (BTreeMap::<usize, Step>::new(), Names::default());
        for &user in setup.iter().chain([&at]) {
            let mut step = self.step(user).clone();
            // From the end, so that the places of the earlier links stay right.
            for link in self.entries[user].links.iter().rev() {
                let value = &self.values[link.value];
                let has_source = value.source.as_ref().is_none_or(|(it, _)| setup.contains(it));
                if value.is_echo || !has_source {
                    continue;
                }
                let name = names.of(link.value, &value.name);
                put_placeholder(&mut step, link, &name);
                if let Some((source, place)) = &value.source {
                    let source = steps.get_mut(source).expect("a source comes before its users");
                    source.keep.insert(name.clone(), place.clone());
                }
                case.values.insert(name, value.text.clone());
            }
            steps.insert(user, step);
        }
        case.request = steps.remove(&at).unwrap_or_default();
        case.setup = steps.into_values().collect();
        case
    }
}

/// Gives each value of a case a name of its own.
#[derive(Default)]
struct Names {
    given: BTreeMap<usize, String>,
    counts: BTreeMap<String, usize>,
}

impl Names {
    fn of(&mut self, value: usize, wanted: &str) -> String {
        let next_free = || {
            let count = self.counts.entry(wanted.into()).or_default();
            *count += 1;
            if *count == 1 { wanted.into() } else { format!("{wanted}{count}") }
        };
        self.given.entry(value).or_insert_with(next_free).clone()
    }
}

fn put_placeholder(step: &mut Step, link: &Link, name: &str) {
    let put = |text: &mut String| text.replace_range(link.range.clone(), &placeholder(name));
    match link.part {
        Part::Target => {
            let mut target = step.target.clone();
            put(&mut target);
            step.set_target(target);
        }
        Part::Header(at) => put(&mut step.headers[at]),
        Part::Body => step.body.iter_mut().for_each(put),
    }
}

fn is_within(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The guessed case for the last request. Each is given as its text and its answer's body.
    fn guess(exchanges: &[(&str, Option<&str>)]) -> Vec<String> {
        let answer = |body: &str| ResponseStart { body: body.into(), ..ResponseStart::default() };
        let answers = Vec::from_iter(exchanges.iter().map(|(_, body)| body.map(answer)));
        let past = exchanges.iter().zip(&answers).map(|((request, _), answer)| Past {
            step: Step::from_http(request.as_bytes()).unwrap(),
            is_accepted: true,
            answer: answer.as_ref(),
        });
        let prepared = Values::from([("SHELF".into(), "5f2a-77".into())]);
        let history = History::new("run", &"shop".into(), &prepared, past.collect());
        let last = exchanges.len() - 1;
        let case = history.case(&history.with_sources(history.likely_causes(last), last), last);
        assert_eq!(case.request.filled(&case.values), *history.step(last));
        let text = |step: &Step| {
            let parts = step.headers.iter().chain(&step.body).chain(step.keep.values());
            parts.fold(step.to_string(), |text, part| format!("{text} {part}"))
        };
        case.steps().map(text).collect()
    }

    #[test]
    fn a_small_id_is_followed_only_where_its_label_fits() {
        let steps = guess(&[
            ("POST /items", Some(r#"{"id": 1}"#)),
            ("POST /items", Some(r#"{"id": 2, "owner_id": 1}"#)),
            ("POST /users", Some(r#"{"number": 2}"#)),
            ("POST /orders?item=2\nX-Item-Id: 2\n\n{\"count\": 2, \"item_ids\": [7, 2]}", None),
        ]);
        let order = "POST /orders?item={{item_id}} X-Item-Id: {{item_id}} \
                     {\"count\": 2, \"item_ids\": [7, {{item_id}}]}";
        assert_eq!(steps, ["POST /items /id", order]);
    }

    #[test]
    fn a_long_value_is_followed_anywhere_unless_a_request_had_it_first() {
        let steps = guess(&[
            ("POST /notes\n\n2019-08-24", Some(r#"{"day": "2019-08-24"}"#)),
            ("GET /tickets", Some(r#"{"all": [{"stamp": "a81f03c2"}]}"#)),
            ("GET /5f2a-77/a81f03c2/2019-08-24", None),
        ]);
        assert_eq!(
            steps,
            ["GET /tickets /all/0/stamp", "GET /{{SHELF}}/{{ticket_stamp}}/2019-08-24"]
        );
    }

    #[test]
    fn a_value_with_special_characters_is_followed_in_each_spelling() {
        let steps = guess(&[
            ("POST /runs", Some(r#"{"run_id": "at-16:54+00"}"#)),
            ("PUT /runs/at-16%3A54%2B00\n\n{\"a\": \"\\\"\", \"b\": \"at-16:54+00\"}", None),
        ]);
        let request = r#"PUT /runs/{{run_id}} {"a": "\"", "b": "{{run_id}}"}"#;
        assert_eq!(steps, ["POST /runs /run_id", request]);
    }

    #[test]
    fn a_name_of_the_clients_choice_brings_its_creation_but_stays_as_it_is() {
        let steps = guess(&[
            ("POST /pools\n\nname=a", Some(r#"{"name": "a"}"#)),
            ("POST /pools\n\nname=b", Some(r#"{"name": "b"}"#)),
            ("DELETE /pools/a", Some("")),
            ("GET /pools/a/slots", None),
        ]);
        assert_eq!(steps, ["POST /pools name=a", "DELETE /pools/a", "GET /pools/a/slots"]);
    }

    #[test]
    fn without_its_answer_a_post_is_taken_to_create_what_comes_next() {
        let steps = guess(&[("POST /items", None), ("PUT /items/8", None), ("GET /items/8", None)]);
        assert_eq!(
            steps,
            ["POST /items usual", "PUT /items/{{item_id}}", "GET /items/{{item_id}}"]
        );
    }
}
