//! The kinds of trace. Each knows the line that opens one, the lines that continue it, and how to
//! read it.

use super::trace::{Logged, Trace};
use super::{go, java, node, python, rack, rails, rust};

#[derive(Clone, Copy)]
pub enum Dialect {
    Python(python::Place),
    Java,
    Node(node::Place),
    Go(go::Style),
    Rack,
    Rails(rails::Place),
    Rust(rust::Place),
}

impl Dialect {
    /// Rails is not among these, since one line does not tell; see [`rails::TitleWatch`].
    pub fn opened_by(line: &[u8]) -> Option<Self> {
        let indented = || {
            (java::opens(line).then_some(Self::Java))
                .or_else(|| node::opens(line).map(Self::Node))
                .or_else(|| rack::opens(line).then_some(Self::Rack))
        };
        (python::opens(line).map(Self::Python)).or_else(|| go::opens(line).map(Self::Go)).or_else(
            || match line.first()? {
                b' ' | b'\t' => indented(),
                _ => rust::opens(line).map(Self::Rust),
            },
        )
    }

    pub fn continues(&mut self, line: &[u8]) -> bool {
        match self {
            Self::Python(place) => place.continues(line),
            Self::Java => java::continues(line),
            Self::Node(place) => place.continues(line),
            Self::Go(style) => style.continues(line),
            Self::Rack => rack::continues(line),
            Self::Rails(place) => place.continues(line),
            Self::Rust(place) => place.continues(line),
        }
    }

    pub fn read(self, logged: Logged) -> Result<Trace, &'static str> {
        Ok(match self {
            Self::Python(place) => python::read(logged, place)?,
            Self::Java => java::read(logged),
            Self::Node(_) => node::read(logged),
            Self::Go(style) => go::read(logged, style),
            Self::Rack => rack::read(logged),
            Self::Rails(_) => rails::read(logged),
            Self::Rust(_) => rust::read(logged),
        })
    }
}
