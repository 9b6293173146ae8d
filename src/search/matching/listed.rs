//! Matches that are all found beforehand: by their ids, or as the union of many terms.

use std::ops::Bound;

use tantivy::postings::{BlockSegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader, TERMINATED};

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Window};
use crate::error::Result;
use crate::search::view::{SegmentView, ShardView};

/// Matches what `find` lists for each segment.
pub(crate) fn listed(
    shard: &ShardView,
    mut find: impl FnMut(&SegmentView, &mut DocList) -> Result<()>,
) -> Result<BoxedPlan> {
    let mut by_segment = Vec::with_capacity(shard.segments.len());
    for segment in &shard.segments {
        let mut list = DocList(Vec::new());
        find(segment, &mut list)?;
        let windows = Window::all(segment.max_doc()).zip(list.0);
        let masks: Vec<_> = windows.filter_map(|(window, mask)| Some((window, *mask?))).collect();
        let count = masks.iter().map(|(_, mask)| mask.len() as u32).sum();
        by_segment.push(SegmentMatches { masks, count });
    }
    Ok(Box::new(Listed(by_segment)))
}

/// Takes a segment's documents in any order. Only a window that has some gets a mask.
pub(crate) struct DocList(Vec<Option<Box<DocMask>>>);

impl DocList {
    pub fn add(&mut self, doc: DocId) {
        self.mask(Window::containing(doc)).insert(Window::offset(doc));
    }

    pub fn add_terms(&mut self, index: &InvertedIndexReader, terms: &[String]) -> Result<()> {
        for term in terms {
            if let Some(found) = index.terms().get(term)? {
                self.add_term(index, &found)?;
            }
        }
        Ok(())
    }

    pub fn add_terms_between(
        &mut self,
        index: &InvertedIndexReader,
        lower: &Bound<String>,
        upper: &Bound<String>,
    ) -> Result<()> {
        let range = index.terms().range();
        let range = match lower {
            Bound::Included(term) => range.ge(term),
            Bound::Excluded(term) => range.gt(term),
            Bound::Unbounded => range,
        };
        let range = match upper {
            Bound::Included(term) => range.le(term),
            Bound::Excluded(term) => range.lt(term),
            Bound::Unbounded => range,
        };
        let mut terms = range.into_stream()?;
        while terms.advance() {
            self.add_term(index, terms.value())?;
        }
        Ok(())
    }

    fn add_term(&mut self, index: &InvertedIndexReader, term: &TermInfo) -> Result<()> {
        self.add_all(index.read_block_postings_from_terminfo(term, IndexRecordOption::Basic)?);
        Ok(())
    }

    pub fn add_all(&mut self, mut block: BlockSegmentPostings) {
        while !block.docs().is_empty() {
            block.docs().iter().for_each(|&doc| self.add(doc));
            block.advance();
        }
    }

    fn mask(&mut self, window: Window) -> &mut DocMask {
        if self.0.len() <= window.number() {
            self.0.resize(window.number() + 1, None);
        }
        self.0[window.number()].get_or_insert_with(|| Box::new(DocMask::EMPTY))
    }
}

struct Listed(Vec<SegmentMatches>);

struct SegmentMatches {
    masks: Vec<(Window, DocMask)>,
    count: u32,
}

impl Plan for Listed {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate::exactly(self.0[segment.position].count)
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(Remaining(&self.0[segment.position].masks)))
    }
}

struct Remaining<'a>(&'a [(Window, DocMask)]);

impl Matcher for Remaining<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        self.0 = &self.0[self.0.partition_point(|(listed, _)| *listed < window)..];
        match self.0.first() {
            Some((listed, mask)) if *listed == window => *docs &= *mask,
            _ => *docs = DocMask::EMPTY,
        }
    }

    fn earliest(&self) -> DocId {
        self.0.first().map_or(TERMINATED, |(window, _)| window.start())
    }
}
