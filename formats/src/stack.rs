//! Exceptions and their stacks.
//!
//! A run repeats a few stacks many times. In memory each is shared. On disk each stands whole only
//! once, in `stacks.json`; a logged error has its id, and an event has its id and the keys of its
//! frames that WAFP writes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::xxh3_64;

use crate::Text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    #[serde(rename = "type")]
    pub kind: Option<Text>,
    pub value: Option<String>,
    pub stacktrace: Option<Stacktrace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handler: Option<Box<Handler>>,
}

impl Exception {
    pub fn frames(&self) -> &[Frame] {
        self.stacktrace.as_ref().map_or(&[], |stack| &stack.frames)
    }

    pub fn message(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

/// A handler that a framework's message blames for what it returned. It has returned by then, so
/// it is not on the stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub line_no: Option<u64>,
    pub col_no: Option<u64>,
    pub function: Option<Text>,
    pub filename: Option<Text>,
    /// The file's full name, if `filename` is not that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Text>,
    /// The class in Java and .NET, and the package in Go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<Text>,
    /// What the code was loaded from: a jar or a folder of classes, or an application in Elixir.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Text>,
    /// The line's text, trimmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Text>,
    /// What Sentry's SDK says. In a [partial](Stack::partial) stack, what format 1 judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_app: Option<bool>,
    /// Only in a partial stack: the installed package that format 1 judged to hold the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<Text>,
}

impl Frame {
    /// The fullest name of the frame's file.
    pub fn file(&self) -> &str {
        self.path.as_deref().or(self.filename.as_deref()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// From outermost to innermost.
    pub frames: Vec<Frame>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<Text>,
    /// It was stored by WAFP or in format 1, which dropped most facts about a library's frames.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// A shared [`Stack`].
#[derive(Clone, Debug, Default)]
pub struct Stacktrace(Arc<SharedStack>);

#[derive(Debug, Default)]
struct SharedStack {
    stack: Stack,
    id: OnceLock<Text>,
    /// Only the id was read, and [`StacksFile::fill_in`] is still to replace it.
    is_reference: bool,
    /// The JSON that stands for the stack in an event.
    outline: OnceLock<Box<RawValue>>,
}

impl From<Stack> for Stacktrace {
    fn from(stack: Stack) -> Self {
        Self(Arc::new(SharedStack { stack, ..SharedStack::default() }))
    }
}

impl Deref for Stacktrace {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.0.stack
    }
}

impl PartialEq for Stacktrace {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Stacktrace {
    /// The same for all clones, as long as one of them lives. Work on a stack is cached by this.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn id(&self) -> &Text {
        self.0.id.get_or_init(|| {
            let json = serde_json::to_vec(&**self).expect("plain data, to memory");
            format!("{:016x}", xxh3_64(&json)).into()
        })
    }

    fn outline(&self) -> &RawValue {
        #[derive(Serialize)]
        struct Outline<'a> {
            frames: Vec<Frame>,
            id: &'a str,
        }
        let with_wafps_keys = |frame: &Frame| Frame {
            line_no: frame.line_no,
            col_no: frame.col_no,
            function: frame.function.clone(),
            filename: frame.filename.clone(),
            ..Frame::default()
        };
        self.0.outline.get_or_init(|| {
            let frames = self.frames.iter().map(with_wafps_keys).collect();
            to_raw_value(&Outline { frames, id: self.id() }).expect("plain data, to memory")
        })
    }
}

impl Serialize for Stacktrace {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.stack.serialize(to)
    }
}

/// The frames beside an id are not parsed, since [`StacksFile::fill_in`] replaces them.
impl<'de> Deserialize<'de> for Stacktrace {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            frames: Option<Box<RawValue>>,
            id: Option<Text>,
            language: Option<Text>,
            #[serde(default)]
            partial: bool,
        }
        let Stored { frames, id, language, partial } = Stored::deserialize(from)?;
        if let Some(id) = id {
            let reference =
                SharedStack { id: id.into(), is_reference: true, ..SharedStack::default() };
            return Ok(Self(Arc::new(reference)));
        }
        let frames = frames.ok_or_else(|| D::Error::missing_field("frames"))?;
        if language.is_none() && !partial {
            return parse_once(frames.into()).map_err(D::Error::custom);
        }
        let frames = serde_json::from_str(frames.get()).map_err(D::Error::custom)?;
        Ok(Stack { frames, language, partial }.into())
    }
}

/// WAFP and format 1 spell out the frames in every error. Equal ones become one shared stack, so
/// that they are parsed once, and judged once.
fn parse_once(frames: Box<str>) -> serde_json::Result<Stacktrace> {
    const MAX_REMEMBERED: usize = 256;
    thread_local! {
        static PARSED: RefCell<HashMap<Box<str>, Stacktrace>> = RefCell::default();
    }
    PARSED.with_borrow_mut(|parsed| {
        if let Some(stack) = parsed.get(&frames) {
            return Ok(stack.clone());
        }
        let stack = Stack { frames: serde_json::from_str(&frames)?, ..Stack::default() };
        if parsed.len() == MAX_REMEMBERED {
            parsed.clear();
        }
        Ok(parsed.entry(frames).or_insert(stack.into()).clone())
    })
}

/// `stacks.json`: the whole stacks of a run, by id.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StacksFile(BTreeMap<Text, Stacktrace>);

impl StacksFile {
    pub fn of<'a>(exceptions: impl Iterator<Item = &'a Exception>) -> Self {
        let mut stacks = BTreeMap::new();
        for stack in exceptions.filter_map(|exception| exception.stacktrace.as_ref()) {
            stacks.entry(stack.id().clone()).or_insert_with(|| stack.clone());
        }
        Self(stacks)
    }

    /// Replaces each id that was read with its whole stack.
    pub fn fill_in<'a>(
        &self,
        exceptions: impl Iterator<Item = &'a mut Exception>,
    ) -> Result<(), String> {
        for stack in exceptions.filter_map(|exception| exception.stacktrace.as_mut()) {
            if stack.0.is_reference {
                let id = stack.id();
                *stack = self.0.get(id).ok_or_else(|| format!("lacks the stack {id}"))?.clone();
            }
        }
        Ok(())
    }
}

/// An exception as it is written, with `S` in place of its stack.
#[derive(Serialize)]
struct Written<'a, S> {
    #[serde(rename = "type")]
    kind: &'a Option<Text>,
    value: &'a Option<String>,
    stacktrace: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handler: &'a Option<Box<Handler>>,
}

impl<'a, S> Written<'a, S> {
    fn new(exception: &'a Exception, stand_in: impl Fn(&'a Stacktrace) -> S) -> Self {
        let Exception { kind, value, stacktrace, handler } = exception;
        Self { kind, value, stacktrace: stacktrace.as_ref().map(stand_in), handler }
    }
}

/// A logged error's chain. Its `traceback` already shows the frames to a person.
pub(crate) fn write_with_ids<S: Serializer>(chain: &[Exception], to: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Reference<'a> {
        id: &'a str,
    }
    to.collect_seq(chain.iter().map(|it| Written::new(it, |stack| Reference { id: stack.id() })))
}

/// An event's chains.
pub(crate) fn write_with_outlines<S: Serializer>(
    chains: &[Vec<Exception>],
    to: S,
) -> Result<S::Ok, S::Error> {
    let written = chains.iter().map(|chain| {
        Vec::from_iter(chain.iter().map(|exception| Written::new(exception, Stacktrace::outline)))
    });
    to.collect_seq(written)
}
