//! An event's frames. A run repeats a few stacks many times, so each is built once.

use std::sync::Arc;

use foldhash::HashMap;
use wafp_dedupe::frames::{Described, Language};
use wafp_formats::{Frame, Stacktrace};

use super::raw::{Any, List, Object, RawFrame};
use crate::input::json::Str;

#[derive(Default)]
pub struct Stacks {
    known: HashMap<Vec<u8>, Arc<[Frame]>>,
    key: Vec<u8>,
}

impl Stacks {
    pub fn get(&mut self, frames: &List<Object<RawFrame>>, platform: Any) -> Stacktrace {
        self.key.clear();
        self.key.extend_from_slice(platform.json());
        for frame in frames.iter() {
            let RawFrame { filename, abs_path, module, function, lineno, colno, .. } = *frame;
            let rest = [frame.in_app, frame.context_line];
            for value in [filename, abs_path, module, function, lineno, colno].iter().chain(&rest) {
                self.key.extend_from_slice(value.json());
                self.key.push(b',');
            }
            // The place decides the source around it, unless that was left out or cut.
            self.key.extend_from_slice(&frame.context.json().len().to_le_bytes());
        }
        if let Some(frames) = self.known.get(&self.key) {
            return Stacktrace { frames: frames.clone() };
        }
        let language = language(platform, frames);
        let frames: Arc<[Frame]> = frames.iter().map(|frame| convert(frame, language)).collect();
        self.known.insert(self.key.clone(), frames.clone());
        Stacktrace { frames }
    }
}

fn language(platform: Any, frames: &List<Object<RawFrame>>) -> Option<Language> {
    let is_rusts = |frame: &RawFrame| {
        frame.filename.str().is_some_and(|file| file.ends_with(".rs"))
            || frame.function.str().is_some_and(|name| name.starts_with("std::panicking::"))
    };
    match &*platform.str()? {
        "python" => Some(Language::Python),
        "node" | "javascript" => Some(Language::Node),
        "ruby" => Some(Language::Ruby),
        "go" => Some(Language::Go),
        "java" => Some(Language::Java),
        "native" if frames.iter().any(is_rusts) => Some(Language::Rust),
        _ => None,
    }
}

fn convert(frame: &RawFrame, language: Option<Language>) -> Frame {
    let line_no = frame.lineno.parse();
    let source = frame.context_line.str().or_else(|| {
        let lines: Vec<(u64, Option<Str>)> = frame.context.parse()?;
        lines.into_iter().find(|(number, _)| Some(*number) == line_no)?.1
    });
    let texts = [frame.filename, frame.abs_path, frame.module, frame.function].map(Any::str);
    let [filename, abs_path, module, function] = texts.each_ref().map(Option::as_deref);
    let described = Described {
        filename,
        abs_path,
        module,
        function,
        line_no,
        col_no: frame.colno.parse(),
        source: source.as_deref(),
        in_app: frame.in_app.parse(),
    };
    described.frame(language)
}
