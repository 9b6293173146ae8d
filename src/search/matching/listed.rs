//! Matches that are all found beforehand: by their ids, or as the union of many terms.

use std::ops::Bound;

use tantivy::postings::TermInfo;
use tantivy::{DocId, TERMINATED};

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, TermPattern, Window};
use crate::engine::Terms;
use crate::error::Result;
use crate::search::view::SegmentView;
use crate::search::{Budget, Job};

/// Matches what `find` lists for each segment.
pub(crate) fn listed(
    job: &Job,
    find: &dyn Fn(&SegmentView, &mut DocList) -> Result<()>,
) -> Result<BoxedPlan> {
    let mut by_segment = Vec::with_capacity(job.shard.segments.len());
    for segment in &job.shard.segments {
        job.budget.afford(segment.max_doc() as usize / 8)?;
        let mut list = DocList { masks: Vec::new(), budget: job.budget };
        find(segment, &mut list)?;
        let windows = Window::all(segment.max_doc()).zip(list.masks);
        let masks: Vec<_> = windows.filter_map(|(window, mask)| Some((window, *mask?))).collect();
        job.budget.spend(size_of_val(&masks[..]))?;
        let count = masks.iter().map(|(_, mask)| mask.len() as u32).sum();
        by_segment.push(SegmentMatches { masks, count });
    }
    Ok(Box::new(Listed(by_segment)))
}

/// Takes a segment's documents in any order. Only a window that has some gets a mask.
pub(crate) struct DocList<'a> {
    masks: Vec<Option<Box<DocMask>>>,
    budget: &'a Budget,
}

impl DocList<'_> {
    pub fn add(&mut self, doc: DocId) {
        self.mask(Window::containing(doc)).insert(Window::offset(doc));
    }

    pub fn add_terms(&mut self, index: &Terms, terms: &[String]) -> Result<()> {
        for term in terms {
            self.budget.check()?;
            if let Some(found) = index.get(term)? {
                self.add_term(index, &found)?;
            }
        }
        Ok(())
    }

    pub fn add_terms_between(
        &mut self,
        index: &Terms,
        lower: &Bound<String>,
        upper: &Bound<String>,
        accepts: &dyn Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let [lower, upper] = [lower, upper].map(|end| end.as_ref().map(String::as_bytes));
        let mut terms = index.between(lower, upper)?;
        while terms.advance() {
            self.budget.check()?;
            if accepts(terms.term()) {
                self.add_term(index, terms.info())?;
            }
        }
        Ok(())
    }

    pub fn add_matching(&mut self, index: &Terms, pattern: &TermPattern) -> Result<()> {
        pattern.for_each_in(index, self.budget, &mut |_, term| {
            self.add_term(index, term).map(|()| true)
        })
    }

    fn add_term(&mut self, index: &Terms, term: &TermInfo) -> Result<()> {
        let mut block = index.docs(term)?;
        while !block.docs().is_empty() {
            block.docs().iter().for_each(|&doc| self.add(doc));
            block.advance();
        }
        Ok(())
    }

    fn mask(&mut self, window: Window) -> &mut DocMask {
        if self.masks.len() <= window.number() {
            self.masks.resize(window.number() + 1, None);
        }
        self.masks[window.number()].get_or_insert_with(|| Box::new(DocMask::EMPTY))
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
