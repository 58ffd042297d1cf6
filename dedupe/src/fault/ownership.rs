//! Whose code each frame is, once the service's name and the rules have had their say.

use wafp_formats::{Frame, Stack, Text};

use crate::call::{Call, Owner};
use crate::languages::{self, Language, Origin};

/// Which frames are the service's own.
#[derive(Default)]
pub struct Ownership<'a> {
    pub service: &'a str,
    /// Packages and parts of paths that the user says are the service's own, and are not.
    pub own: Vec<&'a str>,
    pub libraries: Vec<&'a str>,
}

impl Ownership<'_> {
    pub fn calls(&self, stack: &Stack) -> Vec<Call> {
        let language = languages::named(stack.language.as_deref());
        let call = |frame: &Frame| {
            if stack.partial {
                self.judged_call(frame)
            } else {
                self.call(frame, language.origin(frame, &stack.frames), language)
            }
        };
        stack.frames.iter().map(call).collect()
    }

    pub fn call(&self, frame: &Frame, origin: Origin, language: &dyn Language) -> Call {
        let whole_file = Text::from(language.whole_file(frame));
        let owner = self.owner(frame, origin, &whole_file);
        let file = match origin {
            Origin::Library if owner == Owner::Library => last_segment(frame).into(),
            _ => language.file(frame).into(),
        };
        Call { frame: frame.clone(), owner, file, whole_file }
    }

    /// Format 1 stored what it made of a frame, and shortened its file.
    fn judged_call(&self, frame: &Frame) -> Call {
        let origin = match (frame.in_app, &frame.package) {
            (Some(true), _) => Origin::Own,
            (_, Some(package)) => Origin::Package(package),
            _ => Origin::Library,
        };
        let file = if origin == Origin::Library { last_segment(frame) } else { frame.file() };
        let owner = self.owner(frame, origin, frame.file());
        Call { frame: frame.clone(), owner, file: file.into(), whole_file: Text::default() }
    }

    fn owner(&self, frame: &Frame, origin: Origin, whole_file: &str) -> Owner {
        let is_named = |name: &&str| {
            let in_package = |module: &str| module.starts_with(name);
            // A bare name may also be that of the folder which all packages are installed in.
            (name.contains(['/', '\\']) && frame.file().contains(name))
                || whole_file.contains(name)
                || frame.module.as_deref().is_some_and(in_package)
                || frame.archive.as_deref().is_some_and(in_package)
        };
        match origin {
            _ if self.libraries.iter().any(is_named) => Owner::Library,
            _ if self.own.iter().any(is_named) => Owner::Service,
            Origin::Own => Owner::Service,
            Origin::Package(name) if letters(name).eq(letters(self.service)) => Owner::Service,
            Origin::Package(_) => Owner::Package,
            Origin::Library => Owner::Library,
        }
    }
}

/// SDKs shorten a library's file in their own ways, so just its name compares.
fn last_segment(frame: &Frame) -> &str {
    let file = frame.filename.as_deref().unwrap_or(frame.file());
    file.rsplit(['/', '\\', ':']).next().unwrap_or_default()
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
}
