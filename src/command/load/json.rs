//! The three formats whose documents are JSON already. They reach the node as they were written.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, BufReader};
use std::rc::Rc;

use serde::de::{Deserializer, Error as _, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::text::Place;
use super::{Loader, Result, Text};

pub fn read_lines(text: Text, loader: &mut Loader) -> Result<()> {
    for line in lines(text) {
        let (number, document) = line?;
        if document == b"{" {
            return Err(format!("line {number} begins a pretty-printed object: put each document on one line, or all in one array").into());
        }
        loader.add_document(number, &document)?;
    }
    Ok(())
}

pub fn read_bulk(text: Text, loader: &mut Loader) -> Result<()> {
    let mut lines = lines(text).peekable();
    while let Some((number, action)) = lines.next().transpose()? {
        let Some(verb) = bulk_verb(&action) else {
            return Err(format!(
                "line {number} is not a bulk action, so the lines from there on can't be paired"
            )
            .into());
        };
        // After a blank line, an action means that the blank was meant as the document.
        let is_action = |next: &io::Result<(usize, Vec<u8>)>| {
            next.as_ref().is_ok_and(|(next, line)| *next > number + 1 && bulk_verb(line).is_some())
        };
        if verb == "delete" {
            loader.add(number, &[&action])?;
        } else if let Some((number, document)) =
            lines.next_if(|next| !is_action(next)).transpose()?
        {
            loader.add(number, &[&action, &document])?;
        } else {
            loader.reject(number, "the action is not followed by a document");
        }
    }
    Ok(())
}

pub fn bulk_verb(line: &[u8]) -> Option<&'static str> {
    let action: BTreeMap<String, BTreeMap<String, IgnoredAny>> =
        serde_json::from_slice(line).ok()?;
    ["index", "create", "update", "delete"].into_iter().find(|verb| action.keys().eq([verb]))
}

/// Those that aren't blank, each with its number.
fn lines(text: Text) -> impl Iterator<Item = io::Result<(usize, Vec<u8>)>> {
    let place = text.place.clone();
    let lines = BufReader::new(text).split(b'\n').map(move |line| {
        // Files that were joined keep a byte-order mark each.
        let bare = |line: &[u8]| {
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii().to_vec()
        };
        line.map(|line| (place.end_document(&line), bare(&line)))
    });
    lines.filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.is_empty()))
}

pub fn read_array(text: Text, loader: &mut Loader) -> Result<()> {
    let elements = Elements { place: text.place.clone(), loader };
    let mut json = serde_json::Deserializer::from_reader(text);
    json.deserialize_seq(elements)
        .and_then(|()| json.end())
        .map_err(|error| format!("cannot read the array to its end: {error}").into())
}

struct Elements<'a, 'b> {
    place: Rc<Place>,
    loader: &'a mut Loader<'b>,
}

impl<'de> Visitor<'de> for Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an array of documents")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> std::result::Result<(), A::Error> {
        while let Some(element) = array.next_element::<Box<RawValue>>()? {
            let line = self.place.end_document(element.get().as_bytes());
            // JSON has no line break inside a string.
            let document = element.get().replace(['\r', '\n'], " ");
            self.loader.add_document(line, document.as_bytes()).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
