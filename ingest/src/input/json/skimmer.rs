//! A serde deserializer that walks the values which a type names, and leaps over the rest.

use std::borrow::Cow;

use bstr::ByteSlice;
use serde::de::value::Error;
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};

use super::skip::{CUT_OFF, container_length, string_end};
use super::{MAX_READ_NESTING, TOO_DEEP, UNPARSED};

type Result<T> = std::result::Result<T, Error>;

pub struct Skimmer<'de> {
    bytes: &'de [u8],
    pub at: usize,
    depth: usize,
    /// The latest containers that were skipped, by a hash of how they begin.
    skipped: [&'de [u8]; 16],
}

impl<'de> Skimmer<'de> {
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { bytes, at: 0, depth: 0, skipped: [&[]; 16] }
    }

    pub fn end(&mut self) -> Result<()> {
        match self.bytes[self.at..].trim_ascii() {
            [] => Ok(()),
            _ => Err(error("there is more after the JSON")),
        }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Result<u8> {
        loop {
            match self.bytes.get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                Some(byte) => return Ok(*byte),
                None => return Err(error(CUT_OFF)),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> Result<()> {
        if self.peek()? != byte {
            return Err(expected(byte));
        }
        self.at += 1;
        Ok(())
    }

    /// The text of the next value.
    #[inline]
    fn skip(&mut self) -> Result<&'de [u8]> {
        let (first, start) = (self.peek()?, self.at);
        let is_scalar = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'-' | b'.');
        self.at = match first {
            b'"' => string_end(self.bytes, start).map_err(error)?.0,
            b'{' | b'[' => self.container_end()?,
            _ => start + self.bytes[start..].iter().take_while(is_scalar).count(),
        };
        if self.at == start {
            Err(error("expected a JSON value"))
        } else {
            Ok(&self.bytes[start..self.at])
        }
    }

    /// Tools repeat themselves: Schemathesis 3 logs a request again for each of its checks.
    /// Comparing with what was skipped before is several times faster than finding the end anew.
    fn container_end(&mut self) -> Result<usize> {
        let rest = &self.bytes[self.at..];
        let start = rest.first_chunk().map_or(0, |start| u64::from_le_bytes(*start));
        // Fibonacci hashing: the top four bits of the product depend on all eight bytes.
        let slot = start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60;
        let known = &mut self.skipped[slot as usize];
        if known.is_empty() || !rest.starts_with(known) {
            *known = &rest[..container_length(rest).map_err(error)?];
        }
        Ok(self.at + known.len())
    }

    /// The next value, which is a string. Its bytes need not be UTF-8.
    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'de, [u8]>> {
        let (end, has_escapes) = string_end(self.bytes, self.at).map_err(error)?;
        let quoted = &self.bytes[self.at..end];
        self.at = end;
        if has_escapes {
            unescape(quoted).map(Cow::Owned)
        } else {
            Ok(quoted[1..quoted.len() - 1].into())
        }
    }

    /// Visits the array or object that opens here and is closed by `close`.
    #[inline(always)]
    fn nested<T>(
        &mut self,
        close: u8,
        visit: impl FnOnce(Items<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_READ_NESTING {
            return Err(error(TOO_DEEP));
        }
        self.at += 1;
        self.depth += 1;
        let value = visit(Items { skimmer: self, close, is_first: true })?;
        self.depth -= 1;
        self.eat(close).map(|()| value)
    }

    fn scalar<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let number = match self.skip()? {
            b"null" => return visitor.visit_unit(),
            b"true" => return visitor.visit_bool(true),
            b"false" => return visitor.visit_bool(false),
            number => number.to_str().map_err(Error::custom)?,
        };
        if let Ok(number) = number.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = number.parse() {
            visitor.visit_i64(number)
        } else {
            // This takes integers of any width too, and Python's `NaN` and `Infinity`.
            visitor.visit_f64(number.parse().map_err(|_| error("expected a JSON value"))?)
        }
    }
}

#[cold]
fn error(cause: &str) -> Error {
    Error::custom(cause)
}

#[cold]
fn expected(byte: u8) -> Error {
    Error::custom(format_args!("expected `{}` in the JSON", byte as char))
}

fn unescape(quoted: &[u8]) -> Result<Vec<u8>> {
    let text = &quoted[1..quoted.len() - 1];
    let (mut plain, mut done) = (Vec::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(b'\\', text) {
        // The second of two backslashes.
        if at < done {
            continue;
        }
        let byte = match text.get(at + 1) {
            Some(byte @ (b'"' | b'\\' | b'/')) => *byte,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            _ => return unescape_any(quoted),
        };
        plain.extend_from_slice(&text[done..at]);
        plain.push(byte);
        done = at + 2;
    }
    plain.extend_from_slice(&text[done..]);
    Ok(plain)
}

/// Slower than [`unescape`], but it knows the rare escapes too. Asked for bytes, serde_json lets
/// lone surrogates through.
fn unescape_any(quoted: &[u8]) -> Result<Vec<u8>> {
    let bytes = serde_json::from_slice::<bstr::BString>(quoted);
    bytes.map(Vec::from).map_err(|_| error("a JSON string has an invalid escape"))
}

impl<'de> Deserializer<'de> for &mut Skimmer<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            b'{' => self.nested(b'}', |entries| visitor.visit_map(entries)),
            b'[' => self.nested(b']', |items| visitor.visit_seq(items)),
            b'"' => match self.string()? {
                Cow::Borrowed(bytes) => match std::str::from_utf8(bytes) {
                    Ok(text) => visitor.visit_borrowed_str(text),
                    Err(_) => visitor.visit_str(&bytes.to_str_lossy()),
                },
                Cow::Owned(bytes) => match String::from_utf8(bytes) {
                    Ok(text) => visitor.visit_string(text),
                    Err(invalid) => visitor.visit_str(&invalid.as_bytes().to_str_lossy()),
                },
            },
            _ => self.scalar(visitor),
        }
    }

    /// Names are only compared, so they need no check for UTF-8.
    #[inline(always)]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek()? != b'"' {
            return Err(expected(b'"'));
        }
        match self.string()? {
            Cow::Borrowed(bytes) => visitor.visit_borrowed_bytes(bytes),
            Cow::Owned(bytes) => visitor.visit_byte_buf(bytes),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek()? == b'n' && self.bytes[self.at..].starts_with(b"null") {
            self.at += 4;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == UNPARSED {
            visitor.visit_borrowed_bytes(self.skip()?)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    /// Only enums that are written as a bare name.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let name: super::Str = serde::Deserialize::deserialize(self)?;
        visitor.visit_enum(name.0.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct
    }
}

/// The items of an array, or the entries of an object.
struct Items<'a, 'de> {
    skimmer: &'a mut Skimmer<'de>,
    close: u8,
    is_first: bool,
}

impl<'de> Items<'_, 'de> {
    #[inline(always)]
    fn next<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.skimmer.peek()? == self.close {
            return Ok(None);
        }
        if !std::mem::take(&mut self.is_first) {
            self.skimmer.eat(b',')?;
        }
        seed.deserialize(&mut *self.skimmer).map(Some)
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.next(seed)
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.next(seed)
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.skimmer.eat(b':')?;
        seed.deserialize(&mut *self.skimmer)
    }
}
