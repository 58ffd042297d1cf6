//! Finds where the requests of a run use values that earlier answers gave.
//!
//! A request is taken as a row of *words*, and the word before a value is its *label*: `items` in
//! `/items/8`, and `item_id` in `item_id=8` or `"item_id": 8`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use wafp_formats::ResponseStart;

use crate::fields::fields;
use crate::values::{USUAL_PLACE, check_name, in_header};
use crate::{Step, Values, words};

/// A fuzzer does not hit an id of this length by chance.
const LONG_ID: usize = 4;
/// Nor any other value of this length that has a digit.
const LONG_VALUE: usize = 8;
/// A longer text is content, and no way to refer to something.
const MAX_VALUE_BYTES: usize = 200;
/// How the name of a field ends if later requests may refer to something by its value.
const ID_ENDINGS: [&str; 7] = ["id", "number", "index", "key", "slug", "name", "code"];

/// Something that the service made up, or a name that it has taken over from a request.
pub struct Value {
    pub name: String,
    pub text: String,
    /// The request whose answer gave it, and its place in there. A prepared value has none.
    pub source: Option<(usize, String)>,
    /// The request itself had it, so it is the same in every replay.
    pub is_echo: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Target,
    Header(usize),
    Body,
}

/// One use of a value in a request.
pub struct Link {
    pub part: Part,
    pub range: Range<usize>,
    /// An index into [`Linker::values`].
    pub value: usize,
}

/// Is told of the requests of a run, in their order.
#[derive(Default)]
pub struct Linker {
    pub values: Vec<Value>,
    /// Every word that a request has had.
    sent: HashSet<String>,
    /// By text: the values that are recognised wherever they stand.
    distinctive: HashMap<String, usize>,
    /// By the stem of a label, and by text: the latest value that is recognised after that label.
    labelled: HashMap<(String, String), usize>,
    /// By the stem of its collection: the latest POST whose answer was not recorded.
    unanswered: HashMap<String, usize>,
}

impl Linker {
    /// `prepared` has the ids of the data that the target began with.
    pub fn new(prepared: &Values) -> Self {
        let mut linker = Self::default();
        // A short one is a counter, which is the same on each start.
        let is_followed =
            |(name, text): &(&String, &String)| text.len() >= LONG_ID && check_name(name).is_ok();
        for (name, text) in prepared.iter().filter(is_followed) {
            linker.distinctive.insert(text.clone(), linker.values.len());
            let (name, text) = (name.clone(), text.clone());
            linker.values.push(Value { name, text, source: None, is_echo: false });
        }
        linker
    }

    /// The values that `step` uses, in the order in which it has them.
    pub fn links_of(&mut self, step: &Step) -> Vec<Link> {
        let mut links = Vec::new();
        for (part, words) in words_of(step) {
            let mut label = "";
            for (range, word) in &words {
                let value = self.find(label, word).or_else(|| self.assume(part, label, word));
                links.extend(value.map(|value| Link { part, range: range.clone(), value }));
                // In a list of numbers, all have the list's label.
                if !is_number(word) {
                    label = word;
                }
                if !self.sent.contains(&**word) {
                    self.sent.insert(word.to_string());
                }
            }
        }
        links
    }

    fn find(&self, label: &str, word: &str) -> Option<usize> {
        let after = |stem: String| self.labelled.get(&(stem, word.into()));
        // A label such as `parent_id` does not say what it is the id of.
        let is_any_id = || label.to_ascii_lowercase().trim_end_matches('s').ends_with("id");
        let labelled =
            || after(stem(label)).or_else(|| after(String::new()).filter(|_| is_any_id()));
        self.distinctive.get(word).or_else(labelled).copied()
    }

    /// Where the answer to `POST /items` is unknown, the next `/items/8` is taken to be its item.
    fn assume(&mut self, part: Part, label: &str, word: &str) -> Option<usize> {
        if part != Part::Target || !word.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let collection = stem(label);
        let source = Some((self.unanswered.remove(&collection)?, USUAL_PLACE.into()));
        let name = value_name(&collection, "id");
        self.labelled.insert((collection, word.into()), self.values.len());
        self.values.push(Value { name, text: word.into(), source, is_echo: false });
        Some(self.values.len() - 1)
    }

    /// Takes in the answer to the accepted request `at`, after [`Linker::links_of`] has seen it.
    pub fn learn(&mut self, at: usize, step: &Step, answer: Option<&ResponseStart>) {
        let segments = Vec::from_iter(words::of_target(step.path()).into_iter().map(|it| it.1));
        let collection = segments.last().map(|last| stem(last)).unwrap_or_default();
        let Some(answer) = answer else {
            self.unanswered.extend((step.method == "POST").then_some((collection, at)));
            return;
        };
        let own_words: HashSet<_> = words_of(step).flat_map(|it| it.1).map(|it| it.1).collect();
        for Offer { field, place, text, is_id } in offers(answer) {
            let is_long = if is_id {
                text.len() >= LONG_ID
            } else {
                text.len() >= LONG_VALUE && text.contains(|c: char| c.is_ascii_digit())
            };
            let is_new = !self.sent.contains(&text) && !self.distinctive.contains_key(&text);
            let is_distinctive = is_long && is_new;
            let is_created = is_id && step.is_write() && !segments.contains(&text.as_str().into());
            if !is_distinctive && !is_created {
                continue;
            }
            let value = self.values.len();
            if is_distinctive {
                self.distinctive.insert(text.clone(), value);
            }
            if is_created {
                for label in [collection.clone(), stem(&field)] {
                    self.labelled.insert((label, text.clone()), value);
                }
            }
            // An equal number in the request is more likely a coincidence.
            let is_echo = !is_number(&text) && own_words.contains(text.as_str());
            let name = value_name(&collection, &field);
            self.values.push(Value { name, text, source: Some((at, place)), is_echo });
        }
    }
}

/// A value in an answer that a request could have as one word.
struct Offer {
    field: String,
    place: String,
    text: String,
    is_id: bool,
}

/// The likeliest to be the id of what the answer is about come last, so that they prevail.
fn offers(answer: &ResponseStart) -> Vec<Offer> {
    let mut offers = Vec::new();
    for (name, _) in &answer.headers {
        let is_id = name.eq_ignore_ascii_case("location");
        let field = if is_id { "id" } else { name };
        let offer = |text| Offer { field: field.into(), place: name.to_string(), text, is_id };
        offers.extend(in_header(answer, name).map(offer));
    }
    let fields = fields(&answer.body);
    let has_plain_id = fields.iter().any(|field| field.pointer == "/id");
    for field in fields.into_iter().rev() {
        let name = field.name().to_ascii_lowercase();
        // Beside a plain `id`, a number such as `owner_id` or `owner.id` is that of something else.
        let is_of_another = has_plain_id && field.pointer != "/id" && name.ends_with("id");
        let is_named_so = name.is_empty() || ID_ENDINGS.iter().any(|end| name.ends_with(end));
        let is_id = field.is_shallow() && is_named_so && !is_of_another;
        offers.push(Offer { field: name, place: field.pointer, text: field.value, is_id });
    }
    offers.retain(|offer| (1..=MAX_VALUE_BYTES).contains(&offer.text.len()));
    // Of two places with one text, the first to be learnt stays, and that should be the id.
    let ids =
        HashSet::<String>::from_iter(offers.iter().filter(|it| it.is_id).map(|it| it.text.clone()));
    offers.retain(|offer| offer.is_id || !ids.contains(&offer.text));
    offers
}

fn words_of(step: &Step) -> impl Iterator<Item = (Part, words::Words<'_>)> {
    let headers = step.headers.iter().enumerate().map(|(at, it)| (Part::Header(at), it));
    let texts = headers.chain(step.body.iter().map(|body| (Part::Body, body)));
    let target = (Part::Target, words::of_target(&step.target));
    [target].into_iter().chain(texts.map(|(part, text)| (part, words::of_text(text))))
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// What `items`, `item_id`, `itemIds` and `X-Item-Id` have in common.
fn stem(label: &str) -> String {
    let label = label.to_ascii_lowercase();
    let letters = label.strip_prefix("x-").unwrap_or(&label).replace(['-', '_', '.', '~'], "");
    letters.trim_end_matches('s').trim_end_matches("id").into()
}

/// Such as `item_id`. It is also the name of a variable in a script.
fn value_name(collection: &str, field: &str) -> String {
    let is_plain = |word: &&str| {
        (1..=20).contains(&word.len())
            && word.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
    };
    let field = field.to_ascii_lowercase().replace('-', "_");
    let collection = Some(collection).filter(is_plain).unwrap_or("new");
    let field = Some(field.as_str()).filter(is_plain).unwrap_or("id");
    if field.contains('_') { field.into() } else { format!("{collection}_{field}") }
}
