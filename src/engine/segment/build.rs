//! Building a segment from operations.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::net::Ipv6Addr;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use tantivy::DocId;

use super::column::ColumnWriter;
use super::directory::Workspace;
use super::draft::{self, Material, TermWriter};
use super::inversion::{KeywordInversion, TextInversion};
use super::sources::SourceWriter;
use super::{PRIMARY_TERM, ROUTING, SEQ_NO, Segment, VERSION};
use crate::engine::{DocBits, Operation, Stamp};
use crate::error::Result;
use crate::mapping::{Document, FieldId, FieldValue, Item, Storage};

/// A segment with the documents of `operations`, in their order, or `None` if they only delete.
/// Each id may occur once.
pub(crate) fn build(workspace: &Workspace, operations: &[&Operation]) -> Result<Option<Segment>> {
    let documents = operations.iter().filter_map(|&it| Some((it, it.document.as_ref()?)));
    let mut gathered = Gathered { documents: documents.collect(), ..Gathered::default() };
    for place in 0..gathered.documents.len() {
        workspace.check_running()?;
        let (operation, document) = gathered.documents[place];
        gathered.add(operation, document);
    }
    (gathered.max_doc > 0).then(|| draft::write(workspace, &mut gathered)).transpose()
}

type ByField<T> = IndexMap<FieldId, T, RandomState>;

/// The documents' values, sorted out by field.
#[derive(Default)]
struct Gathered<'a> {
    documents: Vec<(&'a Operation, &'a Document)>,
    max_doc: DocId,
    nested_rows: Vec<DocId>,
    texts: ByField<TextInversion>,
    keywords: ByField<KeywordInversion<'a>>,
    numbers: ByField<Vec<(DocId, i64)>>,
    addresses: ByField<Vec<(DocId, Ipv6Addr)>>,
}

impl<'a> Gathered<'a> {
    fn add(&mut self, operation: &'a Operation, document: &'a Document) {
        for item in document.items() {
            let row = self.max_doc;
            match item {
                Item::Value(field, value) => self.add_value(field, value),
                Item::Terms { field, terms, norm } => {
                    self.texts.entry(field).or_default().add_term_list(row, terms, norm);
                }
                Item::EndOfNestedRow => {
                    self.nested_rows.push(row);
                    self.close_row(operation.stamp);
                }
            }
        }
        if let Some(routing) = &operation.routing {
            self.add_value(ROUTING, FieldValue::Keyword(routing));
        }
        self.close_row(operation.stamp);
    }

    #[inline]
    fn add_value(&mut self, field: FieldId, value: FieldValue<'a>) {
        let row = self.max_doc;
        match value {
            FieldValue::Text(text) => self.texts.entry(field).or_default().add_text(row, text),
            FieldValue::Keyword(it) => self.keywords.entry(field).or_default().add(row, it),
            FieldValue::Number(it) => self.numbers.entry(field).or_default().push((row, it)),
            FieldValue::Address(it) => self.addresses.entry(field).or_default().push((row, it)),
        }
    }

    fn close_row(&mut self, stamp: Stamp) {
        self.add_value(SEQ_NO, FieldValue::Number(stamp.seq_no.0));
        self.add_value(PRIMARY_TERM, FieldValue::Number(stamp.primary_term as i64));
        self.add_value(VERSION, FieldValue::Number(stamp.version as i64));
        self.max_doc += 1;
    }

    /// For each row, `part` of its document, or nothing if it is a nested one.
    fn by_row(
        &self,
        part: fn(&'a Operation, &'a Document) -> &'a [u8],
    ) -> impl Iterator<Item = &[u8]> {
        self.documents.iter().flat_map(move |&(operation, document)| {
            repeat_n(&[][..], document.nested_rows() as usize).chain([part(operation, document)])
        })
    }
}

impl Material for Gathered<'_> {
    fn max_doc(&self) -> DocId {
        self.max_doc
    }

    fn nested_rows(&self) -> DocBits {
        let mut rows = DocBits::empty(self.max_doc);
        self.nested_rows.iter().for_each(|&row| rows.insert(row));
        rows
    }

    fn fields(&self) -> BTreeMap<FieldId, Storage> {
        let mut fields = BTreeMap::new();
        fields.extend(self.texts.keys().map(|&field| (field, Storage::Text)));
        fields.extend(self.keywords.keys().map(|&field| (field, Storage::Keyword)));
        fields.extend(self.numbers.keys().map(|&field| (field, Storage::Number)));
        fields.extend(self.addresses.keys().map(|&field| (field, Storage::Address)));
        fields
    }

    fn ids(&self) -> Box<dyn Iterator<Item = &[u8]> + '_> {
        Box::new(self.by_row(|operation, _| operation.id.as_bytes()))
    }

    fn sources(&self, writer: &mut SourceWriter) -> Result<()> {
        self.by_row(|_, document| document.source()).try_for_each(|source| writer.push(source))
    }

    fn norms(&mut self, field: FieldId) -> (Vec<u8>, f32) {
        self.texts[&field].norms(self.max_doc)
    }

    fn terms(&mut self, field: FieldId, writer: &mut TermWriter) -> Result<()> {
        match self.texts.get_mut(&field) {
            Some(text) => text.write_terms(writer),
            None => self.keywords[&field].write_terms(writer),
        }
    }

    fn numbers(&mut self, field: FieldId, writer: &mut ColumnWriter<i64>) -> Result<()> {
        match (self.texts.get(&field), self.keywords.get(&field)) {
            (Some(text), _) => text.write_column(writer),
            (_, Some(keywords)) => keywords.write_column(writer),
            _ => self.numbers[&field].iter().try_for_each(|&(doc, it)| writer.push(doc, it)),
        }
    }

    fn addresses(&mut self, field: FieldId, writer: &mut ColumnWriter<Ipv6Addr>) -> Result<()> {
        self.addresses[&field].iter().try_for_each(|&(doc, address)| writer.push(doc, address))
    }
}
