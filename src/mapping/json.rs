//! Walks a document's JSON once, without building a tree, and tells a [`Parser`] what it meets.
//!
//! A source is returned to users byte for byte, so all of it must be sound, even the parts that
//! no field maps: valid JSON and Unicode, no key twice in an object, and bounded nesting.
//!
//! Keys and scalars are read as `RawValue`s, which keeps a number's spelling and a string's place
//! in the source. serde cannot say what kind of value comes next, so the walk tracks its own
//! position in the text and looks.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::FieldId;
use super::parser::{Parser, Place};
use super::scalar::{Scalar, ScalarKind, preview};
use crate::error::{Error, ErrorKind, Result};

/// Leaves room for a response around the source within serde_json's limit of 128.
const MAX_NESTING: usize = 100;

pub(super) fn walk<'a>(source: &'a [u8], parser: &mut Parser<'a>, root: Place) -> Result<()> {
    let text = str::from_utf8(source).map_err(|error| {
        unreadable(format_args!("it is not UTF-8 at byte {}", error.valid_up_to()))
    })?;
    match text.trim_ascii_start().bytes().next() {
        Some(b'{') => {}
        Some(_) => return Err(unreadable("a document must be a JSON object")),
        None => return Err(unreadable("the document is empty")),
    }
    let keys = Vec::with_capacity(24);
    let mut walk = Walk { text, position: 0, parser, keys, failure: None };
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = NextValue { walk: &mut walk, place: root, nesting: 0 };
    let outcome = value.deserialize(&mut deserializer).and_then(|()| deserializer.end());
    outcome.map_err(|error| walk.failure.unwrap_or_else(|| unreadable(error)))
}

fn unreadable(why: impl fmt::Display) -> Error {
    ErrorKind::DocumentParsing.because(format!("failed to parse: {why}"))
}

struct Walk<'a, 'p> {
    text: &'a str,
    /// Just past the last key, scalar or opening bracket.
    position: usize,
    parser: &'p mut Parser<'a>,
    /// The keys so far of each object that is open.
    keys: Vec<Cow<'a, str>>,
    /// serde's errors only carry text, so ours waits here while the walk unwinds.
    failure: Option<Error>,
}

impl<'a> Walk<'a, '_> {
    /// Moves to the next value, and returns its first byte. serde checks what is passed over.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.position)? {
                b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' | b']' | b'}' => self.position += 1,
                first => return Some(first),
            }
        }
    }

    /// `None` is `null`.
    fn scalar<E: de::Error>(&mut self, raw: &'a RawValue) -> Result<Option<Scalar<'a>>, E> {
        let raw = self.pass(raw);
        let (kind, text) = match raw.as_bytes()[0] {
            b'n' => return Ok(None),
            b'"' => (ScalarKind::String, self.unquote(raw)?),
            b't' | b'f' => (ScalarKind::Boolean, raw.into()),
            _ => (ScalarKind::Number, raw.into()),
        };
        Ok(Some(Scalar { kind, text }))
    }

    fn pass(&mut self, raw: &'a RawValue) -> &'a str {
        let raw = raw.get();
        self.position = raw.as_ptr().addr() - self.text.as_ptr().addr() + raw.len();
        raw
    }

    fn unquote<E: de::Error>(&mut self, quoted: &'a str) -> Result<Cow<'a, str>, E> {
        if memchr::memchr(b'\\', quoted.as_bytes()).is_none() {
            return Ok(Cow::Borrowed(&quoted[1..quoted.len() - 1]));
        }
        // The form of each escape has been checked, which leaves only this to go wrong.
        let unpaired = |_| format!("{} has half of a surrogate pair", preview(quoted));
        let text = serde_json::from_str::<String>(quoted).map_err(unpaired).map_err(unreadable);
        self.check(text).map(Cow::Owned)
    }

    fn close_object(&mut self, first_key: usize) -> Result<()> {
        let keys = &mut self.keys[first_key..];
        // Any order brings equal keys together, and lengths are the quickest to compare.
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(unreadable(format_args!("Duplicate field '{}'", preview(&pair[0]))));
        }
        self.keys.truncate(first_key);
        Ok(())
    }

    fn check<T, E: de::Error>(&mut self, result: Result<T>) -> Result<T, E> {
        result.map_err(|error| {
            self.failure = Some(error);
            E::custom("refused")
        })
    }
}

/// The value that comes next, and where it belongs.
struct NextValue<'w, 'a, 'p> {
    walk: &'w mut Walk<'a, 'p>,
    place: Place,
    nesting: usize,
}

impl<'a> NextValue<'_, 'a, '_> {
    /// Checks the value as if nothing mapped it, and then reads it again as a tree.
    fn compound<D: Deserializer<'a>>(
        self,
        field: FieldId,
        deserializer: D,
    ) -> Result<(), D::Error> {
        let NextValue { walk, nesting, .. } = self;
        walk.peek();
        let text = &walk.text[walk.position..];
        NextValue { walk, place: Place::Ignored, nesting }.deserialize(deserializer)?;
        let value = Value::deserialize(&mut serde_json::Deserializer::from_str(text));
        let indexed =
            value.map_err(unreadable).and_then(|value| walk.parser.compound(field, &value));
        walk.check(indexed)
    }
}

impl<'a> DeserializeSeed<'a> for NextValue<'_, 'a, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        if let Place::Compound(field) = self.place {
            return self.compound(field, deserializer);
        }
        if let Some(b'{' | b'[') = self.walk.peek() {
            if self.nesting == MAX_NESTING {
                let why = format_args!("it is nested more than {MAX_NESTING} levels deep");
                return Err(de::Error::custom(why));
            }
            self.walk.position += 1;
            return deserializer.deserialize_any(self);
        }
        let scalar = self.walk.scalar(<&RawValue>::deserialize(deserializer)?)?;
        let indexed = self.walk.parser.scalar(self.place, scalar.as_ref());
        self.walk.check(indexed)
    }
}

impl<'a> Visitor<'a> for NextValue<'_, 'a, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<(), A::Error> {
        let NextValue { walk, place, nesting } = self;
        let place = walk.parser.array(place);
        let place = walk.check(place)?;
        while elements.next_element_seed(NextValue { walk, place, nesting: nesting + 1 })?.is_some()
        {
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        let NextValue { walk, place, nesting } = self;
        let rows_outside = walk.parser.rows.open_rows();
        let object = walk.parser.object(place);
        let object = walk.check(object)?;
        let rows_inside = walk.parser.rows.open_rows();
        let first_key = walk.keys.len();
        while let Some(key) = members.next_key()? {
            let key = walk.pass(key);
            let key = walk.unquote(key)?;
            let is_null = walk.peek() == Some(b'n');
            let place = walk.parser.member(object, &key, is_null);
            let place = walk.check(place)?;
            walk.keys.push(key);
            members.next_value_seed(NextValue { walk, place, nesting: nesting + 1 })?;
            // A dotted key may have led into nested objects.
            walk.parser.rows.close_rows(rows_inside);
        }
        walk.parser.rows.close_rows(rows_outside);
        let closed = walk.close_object(first_key);
        walk.check(closed)
    }
}
