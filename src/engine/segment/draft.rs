//! Writing a segment's file, from operations or from other segments.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use tantivy::DocId;
use tantivy::postings::{FieldSerializer, InvertedIndexSerializer};

use super::column::ColumnWriter;
use super::directory::{SegmentDirectory, Workspace};
use super::file::{Contents, FieldPlaces, Output};
use super::inverted_index::{index_field, segment_in};
use super::peaks::{PeakPlaces, PeakWriter};
use super::sources::SourceWriter;
use super::terms::Prefix;
use super::{FieldStats, Segment, ids};
use crate::engine::DocBits;
use crate::error::Result;
use crate::mapping::{FieldId, Storage};

/// What a new segment is made of. It is asked for each part of a field once, in this order.
pub(super) trait Material {
    fn max_doc(&self) -> DocId;

    fn nested_rows(&self) -> DocBits;

    fn fields(&self) -> BTreeMap<FieldId, Storage>;

    /// One for each row.
    fn ids(&self) -> Box<dyn Iterator<Item = &[u8]> + '_>;

    fn sources(&self, writer: &mut SourceWriter) -> Result<()>;

    /// A text's norm for each row, and roughly its average length.
    fn norms(&mut self, field: FieldId) -> (Vec<u8>, f32);

    fn terms(&mut self, field: FieldId, writer: &mut TermWriter) -> Result<()>;

    /// The column of any field but an address.
    fn numbers(&mut self, field: FieldId, writer: &mut ColumnWriter<i64>) -> Result<()>;

    fn addresses(&mut self, field: FieldId, writer: &mut ColumnWriter<Ipv6Addr>) -> Result<()>;
}

/// Writes the file, without a sync.
pub(super) fn write(workspace: &Workspace, material: &mut dyn Material) -> Result<Segment> {
    let (max_doc, mut output) = (material.max_doc(), Output::create(workspace)?);
    let ids = ids::write(&mut output, max_doc, &|| material.ids())?;
    let mut sources = SourceWriter::new(&mut output);
    material.sources(&mut sources)?;
    let sources = sources.finish()?;

    let directory = SegmentDirectory::writing(workspace);
    let mut index = InvertedIndexSerializer::open(&segment_in(directory.clone(), max_doc)?)?;
    let (storages, mut fields) = (material.fields(), Vec::new());
    let mut draft = Draft { material, output, next_ordinal: 0 };
    for storage in [Storage::Text, Storage::Keyword, Storage::Number, Storage::Address] {
        let mut ids = storages.iter().filter(|(_, own)| **own == storage).peekable();
        let field = index_field(storage).filter(|_| ids.peek().is_some());
        let mut serializer = field.map(|field| index.new_field(field, 0, None)).transpose()?;
        draft.next_ordinal = 0;
        for (&id, _) in ids {
            fields.push((id, draft.write_field(id, storage, serializer.as_mut())?));
        }
        serializer.map(FieldSerializer::close).transpose()?;
    }
    index.close()?;

    let Draft { material, mut output, .. } = draft;
    let mut sections = BTreeMap::new();
    for (name, bytes) in directory.sections() {
        sections.insert(name, output.append(&bytes)?);
    }
    let nested_rows = Some(material.nested_rows()).filter(|rows| rows.count() > 0);
    output.append_trailer(&Contents { max_doc, nested_rows, ids, sources, fields, sections })?;
    output.finish()?;
    Segment::open(&workspace.folder, workspace.generation)
}

struct Draft<'a> {
    material: &'a mut dyn Material,
    output: Output,
    next_ordinal: u64,
}

impl Draft<'_> {
    fn write_field(
        &mut self,
        field: FieldId,
        storage: Storage,
        serializer: Option<&mut FieldSerializer>,
    ) -> Result<FieldPlaces> {
        let Draft { material, output, next_ordinal } = self;
        let (max_doc, first_ordinal) = (material.max_doc(), *next_ordinal);
        let (mut stats, mut peaks) = (FieldStats::default(), PeakPlaces::default());
        let is_text = storage == Storage::Text;
        let (norms, average_length) = if is_text { material.norms(field) } else { (vec![], 1.0) };
        if let Some(serializer) = serializer {
            let mut writer = TermWriter {
                serializer,
                peaks: is_text.then(|| PeakWriter::new(output, &norms, average_length)),
                prefix: Prefix::of(field),
                key: Vec::new(),
                has_docs: false,
                has_peaks: false,
                ordinal: first_ordinal,
                tokens: 0,
            };
            material.terms(field, &mut writer)?;
            (*next_ordinal, stats.tokens) = (writer.ordinal, writer.tokens);
            peaks = writer.peaks.map(PeakWriter::finish).transpose()?.unwrap_or_default();
        }

        let (column, docs_with_value) = if storage == Storage::Address {
            let mut writer = ColumnWriter::new(output, max_doc);
            material.addresses(field, &mut writer)?;
            writer.finish()?
        } else {
            let mut writer = ColumnWriter::new(output, max_doc);
            material.numbers(field, &mut writer)?;
            writer.finish()?
        };
        stats.docs = match storage {
            Storage::Keyword => docs_with_value.into(),
            _ => norms.iter().filter(|&&norm| norm > 0).count() as u64,
        };
        let (ordinals, norms) = (first_ordinal..*next_ordinal, output.append(&norms)?);
        Ok(FieldPlaces { storage, stats, column, ordinals, norms, peaks })
    }
}

/// Takes a field's terms in their order. One that gets no document is left out.
pub(super) struct TermWriter<'a, 's> {
    serializer: &'a mut FieldSerializer<'s>,
    /// Only a text has them, and frequencies and positions.
    peaks: Option<PeakWriter<'a>>,
    prefix: Prefix,
    key: Vec<u8>,
    has_docs: bool,
    has_peaks: bool,
    ordinal: u64,
    tokens: u64,
}

impl TermWriter<'_, '_> {
    /// It will get at most `doc_freq` documents.
    pub fn open_term(&mut self, term: &[u8], doc_freq: u32) {
        self.key.clear();
        self.key.extend_from_slice(self.prefix.as_bytes());
        self.key.extend_from_slice(term);
        self.has_peaks = self.peaks.as_ref().is_some_and(|peaks| peaks.wants(doc_freq));
    }

    /// Documents must rise. `steps` lead from zero to each of its positions. A keyword has none.
    #[inline]
    pub fn add(&mut self, doc: DocId, steps: &[u32]) -> Result<()> {
        if !std::mem::replace(&mut self.has_docs, true) {
            self.serializer.new_term(&self.key, 0, self.peaks.is_some())?;
        }
        self.serializer.write_doc(doc, steps.len() as u32, steps);
        self.tokens += steps.len().max(1) as u64;
        if let Some(peaks) = self.peaks.as_mut().filter(|_| self.has_peaks) {
            peaks.add(doc, steps.len());
        }
        Ok(())
    }

    /// Whether it has had a document.
    pub fn close_term(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.has_docs) {
            return Ok(false);
        }
        self.serializer.close_term()?;
        if let Some(peaks) = self.peaks.as_mut().filter(|_| self.has_peaks) {
            peaks.close_term(self.ordinal)?;
        }
        self.ordinal += 1;
        Ok(true)
    }
}
