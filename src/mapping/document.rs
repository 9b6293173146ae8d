//! A parsed document: its source, and the values to index.
//!
//! Documents are written to the translog and sent to replicas as they are, so that nothing is
//! parsed twice, and a replay does not depend on the mapping or settings of its day. The encoding
//! of the values is therefore a **stored format**: tags may be added, but never changed.
//!
//! ```text
//! value = varint(field id * 8 + tag), then by tag:
//!   0 text,    1 keyword   varint(offset) varint(length)   a range of the source
//!   2 text,    3 keyword   varint(length) UTF-8            for what the source spells otherwise
//!   4 number               varint(zigzag)
//!   5 address              16 bytes, in network order
//!   6 terms                varint(norm) varint(length) UTF-8   analysed text: see [`TermList`]
//!   7 end of a nested row
//! ```
//!
//! A varint is LEB128. Nested rows come first, each after those inside it, and the document's own
//! values last. In a row, a field's text values keep the order of the source, and keywords come
//! last, sorted by field and value, each once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::FieldId;
use crate::analysis::TermList;
use crate::varint;

const TAG_BITS: u32 = 3;
const TEXT_IN_SOURCE: u64 = 0;
const KEYWORD_IN_SOURCE: u64 = 1;
const TEXT: u64 = 2;
const KEYWORD: u64 = 3;
const NUMBER: u64 = 4;
const ADDRESS: u64 = 5;
const TERMS: u64 = 6;
const END_OF_ROW: u64 = 7;

/// One value of a field, as the engine stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldValue<'a> {
    Text(&'a str),
    Keyword(&'a str),
    /// An integer, boolean, date or float. Stored numbers have the order of what they stand for.
    Number(i64),
    Address(Ipv6Addr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item<'a> {
    Value(FieldId, FieldValue<'a>),
    /// All the values that a row has in a text field, as an encoded [`TermList`].
    Terms {
        field: FieldId,
        terms: &'a str,
        norm: u32,
    },
    EndOfNestedRow,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Document {
    source: Bytes,
    values: Bytes,
    nested_rows: u32,
    /// Its mapping type, which is indexed too.
    pub label: Option<CompactString>,
}

impl Document {
    /// The JSON as the user sent it, less any byte order mark.
    pub fn source(&self) -> &Bytes {
        &self.source
    }

    /// The values of one field need not be next to each other.
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let mut reader = ValueReader { source: &self.source, rest: &self.values };
        let values = std::iter::from_fn(move || {
            let is_done = reader.rest.is_empty();
            (!is_done).then(|| reader.item().expect("documents are kept under a checksum"))
        });
        values
            .chain(self.label.iter().map(|it| Item::Value(FieldId::TYPE, FieldValue::Keyword(it))))
    }

    pub fn nested_rows(&self) -> u32 {
        self.nested_rows
    }

    /// A copy that does not keep the request's whole body in memory.
    pub fn detach(&self) -> Document {
        Document {
            source: Bytes::copy_from_slice(&self.source),
            values: Bytes::copy_from_slice(&self.values),
            nested_rows: self.nested_rows,
            label: self.label.clone(),
        }
    }

    pub fn labelled(self, label: Option<CompactString>) -> Document {
        Document { label, ..self }
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.source.len() + self.values.len()
    }
}

/// The values of a document, or of one of its nested objects.
pub(super) struct Row<'a> {
    source: &'a Bytes,
    values: Vec<u8>,
    keywords: Vec<(FieldId, Cow<'a, str>)>,
    terms: BTreeMap<FieldId, TermList>,
    /// How many objects each nested field has had so far.
    children: BTreeMap<FieldId, i64>,
}

impl<'a> Row<'a> {
    pub fn new(source: &'a Bytes) -> Row<'a> {
        let (terms, children) = (BTreeMap::new(), BTreeMap::new());
        Row {
            source,
            values: Vec::with_capacity(96),
            keywords: Vec::with_capacity(16),
            terms,
            children,
        }
    }

    /// The row of the next object of a nested field.
    pub fn child(&mut self, object: FieldId) -> Row<'a> {
        let offset = self.children.entry(object).or_default();
        let mut row = Row::new(self.source);
        row.add_number(object, *offset);
        *offset += 1;
        row
    }

    pub fn terms(&mut self, field: FieldId) -> &mut TermList {
        self.terms.entry(field).or_default()
    }

    pub fn add_text(&mut self, field: FieldId, text: &str) {
        self.write_string(field, text, TEXT_IN_SOURCE, TEXT);
    }

    pub fn add_keyword(&mut self, field: FieldId, keyword: Cow<'a, str>) {
        self.keywords.push((field, keyword));
    }

    pub fn add_number(&mut self, field: FieldId, number: i64) {
        self.write_header(field, NUMBER);
        varint::put(&mut self.values, ((number << 1) ^ (number >> 63)) as u64);
    }

    pub fn add_address(&mut self, field: FieldId, address: Ipv6Addr) {
        self.write_header(field, ADDRESS);
        self.values.extend(address.octets());
    }

    pub fn into_nested(mut self, object: FieldId) -> Vec<u8> {
        self.finish();
        self.write_header(object, END_OF_ROW);
        self.values
    }

    /// `nested` is what [`Row::into_nested`] gave for that many rows.
    pub fn into_document(mut self, nested: Vec<u8>, nested_rows: u32) -> Document {
        self.finish();
        let values = if nested_rows == 0 { self.values } else { [nested, self.values].concat() };
        Document { source: self.source.clone(), values: values.into(), nested_rows, label: None }
    }

    fn finish(&mut self) {
        while let Some((field, terms)) = self.terms.pop_first() {
            self.write_header(field, TERMS);
            varint::put(&mut self.values, terms.norm().into());
            varint::put(&mut self.values, terms.encoded().len() as u64);
            self.values.extend_from_slice(terms.encoded().as_bytes());
        }
        let mut keywords = std::mem::take(&mut self.keywords);
        keywords.sort_unstable();
        keywords.dedup();
        for (field, keyword) in keywords {
            self.write_string(field, &keyword, KEYWORD_IN_SOURCE, KEYWORD);
        }
    }

    fn write_string(&mut self, field: FieldId, text: &str, range_tag: u64, copy_tag: u64) {
        let offset = text.as_bytes().first().and_then(|first| self.source.element_offset(first));
        match offset {
            Some(offset) => {
                self.write_header(field, range_tag);
                varint::put(&mut self.values, offset as u64);
                varint::put(&mut self.values, text.len() as u64);
            }
            None => {
                self.write_header(field, copy_tag);
                varint::put(&mut self.values, text.len() as u64);
                self.values.extend_from_slice(text.as_bytes());
            }
        }
    }

    fn write_header(&mut self, field: FieldId, tag: u64) {
        varint::put(&mut self.values, u64::from(field.0) << TAG_BITS | tag);
    }
}

struct ValueReader<'a> {
    source: &'a [u8],
    rest: &'a [u8],
}

impl<'a> ValueReader<'a> {
    fn item(&mut self) -> Option<Item<'a>> {
        let header = self.varint()?;
        let field = FieldId((header >> TAG_BITS) as u32);
        let value = match header & ((1 << TAG_BITS) - 1) {
            TEXT_IN_SOURCE => FieldValue::Text(self.string_in_source()?),
            KEYWORD_IN_SOURCE => FieldValue::Keyword(self.string_in_source()?),
            TEXT => FieldValue::Text(self.string()?),
            KEYWORD => FieldValue::Keyword(self.string()?),
            NUMBER => {
                let zigzag = self.varint()?;
                FieldValue::Number((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            }
            ADDRESS => {
                let octets: [u8; 16] = self.rest.split_off(..16)?.try_into().ok()?;
                FieldValue::Address(octets.into())
            }
            TERMS => {
                let norm = self.varint()? as u32;
                return Some(Item::Terms { field, norm, terms: self.string()? });
            }
            END_OF_ROW => return Some(Item::EndOfNestedRow),
            _ => return None,
        };
        Some(Item::Value(field, value))
    }

    fn string_in_source(&mut self) -> Option<&'a str> {
        let (offset, length) = (self.varint()? as usize, self.varint()? as usize);
        str::from_utf8(self.source.get(offset..)?.get(..length)?).ok()
    }

    fn string(&mut self) -> Option<&'a str> {
        let length = self.varint()? as usize;
        str::from_utf8(self.rest.split_off(..length)?).ok()
    }

    fn varint(&mut self) -> Option<u64> {
        varint::take(&mut self.rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_encoding_does_not_change() {
        let source = Bytes::from_static(br#"{"a":"xy"}"#);
        let in_source = str::from_utf8(&source[6..8]).unwrap();
        let mut row = Row::new(&source);
        row.add_keyword(FieldId(1), in_source.into());
        row.add_keyword(FieldId(1), "k".into());
        row.add_keyword(FieldId(1), "k".into());
        row.add_text(FieldId(0), in_source);
        row.add_text(FieldId(0), "t");
        row.add_number(FieldId(16), -65);
        row.add_address(FieldId(2), Ipv6Addr::LOCALHOST);
        let document = row.into_document(Vec::new(), 0);

        let address = [21, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
        let values: [&[u8]; 6] =
            [&[0, 6, 2], &[2, 1, b't'], &[132, 1, 129, 1], &address, &[11, 1, b'k'], &[9, 6, 2]];
        let stored = [&[10], &source[..], &[33], &values.concat(), &[0, 0]].concat();
        assert_eq!(postcard::to_stdvec(&document).unwrap(), stored);

        let read: Document = postcard::from_bytes(&stored).unwrap();
        let expected = [
            (FieldId(0), FieldValue::Text("xy")),
            (FieldId(0), FieldValue::Text("t")),
            (FieldId(16), FieldValue::Number(-65)),
            (FieldId(2), FieldValue::Address(Ipv6Addr::LOCALHOST)),
            (FieldId(1), FieldValue::Keyword("k")),
            (FieldId(1), FieldValue::Keyword("xy")),
        ];
        assert_eq!(
            Vec::from_iter(read.detach().items()),
            expected.map(|(field, value)| Item::Value(field, value))
        );
    }
}
