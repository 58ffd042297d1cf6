//! An event's frames. A run repeats a few stacks many times, so each is built once.

use std::sync::RwLock;

use foldhash::HashMap;
use wafp_formats::{Frame, Stack, Stacktrace, Text};

use super::raw::{Any, List, Object, RawFrame};
use crate::input::json::Str;
use crate::languages::{self, source_line};

const USUAL_FRAME_BYTES: usize = 256;

/// Shared by the threads that parse one run's events.
#[derive(Default)]
pub struct EventStacks(RwLock<HashMap<Vec<u8>, Stacktrace>>);

impl EventStacks {
    pub fn get(&self, frames: &List<Object<RawFrame>>, platform: Any) -> Stacktrace {
        let key = key(frames, platform);
        if let Some(stack) = self.0.read().expect("no holder panics").get(&key) {
            return stack.clone();
        }
        let frames = Vec::from_iter(frames.iter().map(convert));
        let platform = platform.str().unwrap_or_default();
        // Rust's SDK calls its platform `native`, as those of C and C++ do.
        let of_frames = || languages::of_frames(&frames).filter(|_| &*platform == "native");
        let language = languages::of_platform(&platform).or_else(of_frames).map(Text::from);
        let stack = Stacktrace::from(Stack { frames, language, partial: false });
        self.0.write().expect("no holder panics").entry(key).or_insert(stack).clone()
    }
}

/// All that a stack is made from, which leaves out the values of its variables.
fn key(frames: &List<Object<RawFrame>>, platform: Any) -> Vec<u8> {
    let mut key = Vec::with_capacity(USUAL_FRAME_BYTES * frames.0.len());
    key.extend_from_slice(platform.json());
    for frame in frames.iter() {
        let RawFrame { filename, abs_path, module, function, lineno, colno, .. } = *frame;
        let RawFrame { in_app, context_line, context, .. } = *frame;
        for value in [filename, abs_path, module, function, lineno, colno, in_app, context_line] {
            key.extend_from_slice(value.json());
            key.push(b',');
        }
        // The place decides the source around it, unless that was left out or cut.
        key.extend_from_slice(&context.json().len().to_le_bytes());
    }
    key
}

fn convert(frame: &RawFrame) -> Frame {
    let line_no = frame.lineno.parse();
    let source = frame.context_line.str().or_else(|| {
        let lines: Vec<(u64, Option<Str>)> = frame.context.parse()?;
        lines.into_iter().find(|(number, _)| Some(*number) == line_no)?.1
    });
    let text = |value: Any| value.str().map(|it| it.text());
    let filename = text(frame.filename);
    Frame {
        line_no,
        col_no: frame.colno.parse(),
        function: text(frame.function),
        path: text(frame.abs_path).filter(|path| Some(path) != filename.as_ref()),
        filename,
        module: text(frame.module),
        source: source.as_deref().and_then(source_line),
        in_app: frame.in_app.parse(),
        ..Frame::default()
    }
}
