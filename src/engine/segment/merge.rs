//! Merging segments into one, without their deleted documents.

use tantivy::directory::OwnedBytes;
use tantivy::fastfield::{AliveBitSet, write_alive_bitset};
use tantivy::indexer::merge_filtered_segments;
use tantivy::schema::IndexRecordOption;
use tantivy::{BitSet, DocId, InvertedIndexReader};

use super::directory::{Sections, SegmentDirectory, Workspace, index_settings};
use super::file::Draft;
use super::layout::Layout;
use super::{Segment, norms};
use crate::engine::{DocBits, LiveSegment};
use crate::error::Result;

/// The live documents of `sources`, in their order. Each source must have one.
pub(crate) fn merge(workspace: &Workspace, sources: &[LiveSegment]) -> Result<Segment> {
    let mut layout = Layout::default();
    for source in sources {
        // Damage must not be copied under a new checksum.
        source.segment.verify()?;
        for (field, storage) in source.segment.file.contents.layout.fields() {
            storage.inspect(|&storage| layout.add(field, storage));
        }
    }
    let inputs = sources.iter().map(|source| with_layout(&source.segment, &layout, workspace));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let alive = sources.iter().map(alive_set).collect::<Result<_>>()?;

    let directory = SegmentDirectory::writing(Sections::new(), workspace);
    merge_filtered_segments(&inputs, index_settings(), alive, directory.clone())?;

    let max_doc = sources.iter().map(LiveSegment::live_docs).sum();
    let drops_documents = sources.iter().any(|source| source.deleted_docs() > 0);
    let nested_rows = nested_rows(sources, max_doc);
    let draft = Draft { sections: directory.sections(), layout, max_doc, nested_rows };
    // tantivy only estimates the tokens that dropped documents take along, and scores would drift.
    draft.finish(workspace, |field, terms| {
        if drops_documents {
            return count_tokens(terms);
        }
        Ok(sources.iter().map(|source| source.segment.field_stats(field).tokens).sum())
    })
}

/// tantivy merges only segments of one schema, and wants the lengths of each text field from all.
fn with_layout(
    segment: &Segment,
    layout: &Layout,
    workspace: &Workspace,
) -> Result<tantivy::Segment> {
    let directory = SegmentDirectory::writing(segment.file.sections(), workspace);
    let widened = directory.segment(layout, segment.max_doc())?;
    if segment.file.contents.layout != *layout {
        norms::rewrite(&segment.reader, &widened, layout, &[])?;
    }
    Ok(widened)
}

/// Where the nested rows of `sources` are once they are merged.
fn nested_rows(sources: &[LiveSegment], max_doc: DocId) -> Option<DocBits> {
    let (mut merged, mut first) = (DocBits::empty(max_doc), 0);
    for source in sources {
        if let Some(nested) = source.segment.nested_rows() {
            let kept = (0..source.segment.max_doc()).filter(|&doc| !source.is_deleted(doc));
            let rows = (first..).zip(kept).filter(|(_, old)| nested.contains(*old));
            rows.for_each(|(new, _)| merged.insert(new));
        }
        first += source.live_docs();
    }
    Some(merged).filter(|rows| rows.count() > 0)
}

fn alive_set(source: &LiveSegment) -> Result<Option<AliveBitSet>> {
    let Some(deleted) = &source.deleted else {
        return Ok(None);
    };
    let max_doc = source.segment.max_doc();
    let mut alive = BitSet::with_max_value(max_doc);
    for doc in (0..max_doc).filter(|&doc| !deleted.contains(doc)) {
        alive.insert(doc);
    }
    let mut bytes = Vec::new();
    write_alive_bitset(&alive, &mut bytes)?;
    Ok(Some(AliveBitSet::open(OwnedBytes::new(bytes))))
}

fn count_tokens(index: &InvertedIndexReader) -> Result<u64> {
    let mut tokens = 0;
    let mut terms = index.terms().stream()?;
    while terms.advance() {
        // A field without frequencies reads as having each term once.
        let mut postings =
            index.read_block_postings_from_terminfo(terms.value(), IndexRecordOption::WithFreqs)?;
        while !postings.docs().is_empty() {
            tokens += (0..postings.block_len()).map(|n| u64::from(postings.freq(n))).sum::<u64>();
            postings.advance();
        }
    }
    Ok(tokens)
}
