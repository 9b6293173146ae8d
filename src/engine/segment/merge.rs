//! Merging segments into one, without their deleted documents.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::net::Ipv6Addr;

use tantivy::postings::{Postings, TermInfo};
use tantivy::{DocId, DocSet, TERMINATED};

use super::column::{Column, ColumnValue, ColumnWriter};
use super::directory::Workspace;
use super::draft::{self, Material, TermWriter};
use super::sources::SourceWriter;
use super::terms::{TermStream, Terms};
use super::{FieldStats, Segment};
use crate::engine::{DocBits, DocMask, LiveSegment, Window};
use crate::error::Result;
use crate::mapping::{FieldId, Storage};

/// The live documents of `sources`, in their order. Each source must have one.
pub(crate) fn merge(workspace: &Workspace, sources: &[LiveSegment]) -> Result<Segment> {
    let mut merger = Merger { sources: Vec::new(), max_doc: 0 };
    for live in sources {
        // Damage must not be copied under a new checksum.
        live.segment.verify()?;
        merger.sources.push(Source::new(live, merger.max_doc));
        merger.max_doc += live.live_docs();
    }
    draft::write(workspace, &mut merger)
}

struct Merger<'a> {
    sources: Vec<Source<'a>>,
    max_doc: DocId,
}

struct Source<'a> {
    live: &'a LiveSegment,
    /// The new number of its first live document.
    first: DocId,
    /// For each 64 documents, how many before them are deleted. Empty if none is.
    deleted_before: Vec<u32>,
    /// The new ordinal of each term of the keyword field whose turn it is.
    ordinals: Vec<u32>,
}

impl<'a> Source<'a> {
    fn new(live: &'a LiveSegment, first: DocId) -> Source<'a> {
        let words = live.deleted.iter().flat_map(|deleted| deleted.words());
        let before =
            words.scan(0, |sum, word| Some(std::mem::replace(sum, *sum + word.count_ones())));
        Source { live, first, deleted_before: before.collect(), ordinals: Vec::new() }
    }

    /// `None` if it is deleted.
    #[inline]
    fn renumber(&self, doc: DocId) -> Option<DocId> {
        let Some(deleted) = &self.live.deleted else { return Some(self.first + doc) };
        let (place, bit) = (doc as usize / 64, 1 << (doc % 64));
        let word = deleted.words()[place];
        let gone = self.deleted_before[place] + (word & (bit - 1)).count_ones();
        (word & bit == 0).then(|| self.first + (doc - gone))
    }

    fn copy_column<T: ColumnValue>(
        &self,
        column: &Column<T>,
        translate: impl Fn(T) -> T,
        writer: &mut ColumnWriter<T>,
    ) -> Result<()> {
        let (mut docs, mut entries, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for window in Window::all(self.live.segment.max_doc()) {
            let existing = DocMask::existing(window, self.live.segment.max_doc());
            (existing & column.present(window)).list(window, &mut docs);
            column.read(&docs, &mut entries, &mut values);
            for (&entry, &value) in entries.iter().zip(&values) {
                if let Some(doc) = self.renumber(docs[entry as usize]) {
                    writer.push(doc, translate(value))?;
                }
            }
        }
        Ok(())
    }

    fn copy_postings(
        &self,
        terms: &Terms,
        term: &TermInfo,
        steps: &mut Vec<u32>,
        writer: &mut TermWriter,
    ) -> Result<()> {
        if terms.places.storage == Storage::Keyword {
            let mut block = terms.docs(term)?;
            while !block.docs().is_empty() {
                let mut docs = block.docs().iter().filter_map(|&doc| self.renumber(doc));
                docs.try_for_each(|doc| writer.add(doc, &[]))?;
                block.advance();
            }
            return Ok(());
        }
        let mut postings = terms.positions(term)?;
        while postings.doc() != TERMINATED {
            if let Some(doc) = self.renumber(postings.doc()) {
                postings.positions(steps);
                (1..steps.len())
                    .rev()
                    .for_each(|at| steps[at] = steps[at].wrapping_sub(steps[at - 1]));
                writer.add(doc, steps)?;
            }
            postings.advance();
        }
        Ok(())
    }
}

impl Material for Merger<'_> {
    fn max_doc(&self) -> DocId {
        self.max_doc
    }

    fn nested_rows(&self) -> DocBits {
        let mut merged = DocBits::empty(self.max_doc);
        for source in &self.sources {
            let Some(nested) = source.live.segment.nested_rows() else { continue };
            let rows = (source.first..).zip(source.live.survivors());
            rows.filter(|(_, old)| nested.contains(*old)).for_each(|(new, _)| merged.insert(new));
        }
        merged
    }

    fn fields(&self) -> BTreeMap<FieldId, Storage> {
        let fields = self.sources.iter().flat_map(|source| &source.live.segment.fields);
        fields.map(|(&id, field)| (id, field.places.storage)).collect()
    }

    fn ids(&self) -> Box<dyn Iterator<Item = &[u8]> + '_> {
        let sources = self.sources.iter();
        Box::new(sources.flat_map(|it| it.live.survivors().map(|doc| it.live.segment.id(doc))))
    }

    fn sources(&self, writer: &mut SourceWriter) -> Result<()> {
        self.sources.iter().try_for_each(|source| writer.push_live(source.live))
    }

    fn norms(&mut self, field: FieldId) -> (Vec<u8>, f32) {
        let (mut merged, mut stats) = (Vec::new(), FieldStats::default());
        for source in &self.sources {
            let norms = source.live.segment.norms(field);
            merged
                .extend(source.live.survivors().map(|doc| norms.map_or(0, |it| it[doc as usize])));
            stats += source.live.segment.field_stats(field);
        }
        (merged, stats.average_length())
    }

    fn terms(&mut self, field: FieldId, writer: &mut TermWriter) -> Result<()> {
        // The least term first, and then the earliest source.
        let mut heads = BinaryHeap::new();
        let mut streams: Vec<Option<(Terms, TermStream)>> = Vec::new();
        for (place, source) in self.sources.iter().enumerate() {
            let terms = source.live.segment.terms(field)?;
            let mut open = terms.map(|it| it.all().map(|stream| (it, stream))).transpose()?;
            if let Some((_, stream)) = &mut open
                && stream.advance()
            {
                heads.push(Reverse((stream.term().to_vec(), place)));
            }
            streams.push(open);
        }

        let mut ordinals = vec![Vec::new(); streams.len()];
        let (mut holders, mut steps, mut next_ordinal) = (Vec::new(), Vec::new(), 0);
        while let Some(Reverse(least)) = heads.pop() {
            holders.push(least);
            while heads.peek().is_some_and(|Reverse((term, _))| *term == holders[0].0) {
                holders.extend(heads.pop().map(|Reverse(head)| head));
            }
            let open = holders.iter().filter_map(|(_, place)| streams[*place].as_ref());
            writer.open_term(&holders[0].0, open.map(|(_, stream)| stream.info().doc_freq).sum());
            for (mut term, place) in holders.drain(..) {
                let (terms, stream) = streams[place].as_mut().expect("it had a head");
                self.sources[place].copy_postings(terms, stream.info(), &mut steps, writer)?;
                if terms.places.storage == Storage::Keyword {
                    ordinals[place].push(next_ordinal);
                }
                if stream.advance() {
                    stream.term().clone_into(&mut term);
                    heads.push(Reverse((term, place)));
                }
            }
            next_ordinal += u32::from(writer.close_term()?);
        }
        drop(streams);
        self.sources.iter_mut().zip(ordinals).for_each(|(source, own)| source.ordinals = own);
        Ok(())
    }

    fn numbers(&mut self, field: FieldId, writer: &mut ColumnWriter<i64>) -> Result<()> {
        for source in &mut self.sources {
            let ordinals = std::mem::take(&mut source.ordinals);
            let translate =
                |it: i64| if ordinals.is_empty() { it } else { ordinals[it as usize].into() };
            if let Some(column) = source.live.segment.column(field)? {
                source.copy_column(column, translate, writer)?;
            }
        }
        Ok(())
    }

    fn addresses(&mut self, field: FieldId, writer: &mut ColumnWriter<Ipv6Addr>) -> Result<()> {
        for source in &self.sources {
            if let Some(column) = source.live.segment.addresses(field)? {
                source.copy_column(column, |address| address, writer)?;
            }
        }
        Ok(())
    }
}
