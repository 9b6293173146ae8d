//! The best few documents of each of many groups: buckets, collapsed values, or parents.
//!
//! Within a segment a candidate is a row of words, as in [`super::sort::Top`]. A keyword's words mean
//! nothing in the next segment, so at each one's end the survivors' words become values.

use tantivy::DocId;

use super::matching::{Scores, WINDOW_DOCS, Window};
use super::sort::{KeyReader, Position, ShardKey, Sort};
use super::view::SegmentView;
use super::{Budget, SortValue};
use crate::error::Result;

pub(super) struct Leaders<'a> {
    sort: &'a Sort,
    keys: Vec<ShardKey<'a>>,
    limit: usize,
    budget: &'a Budget,
    /// A hit of an earlier page. Only what ranks after it is kept.
    after: Option<Vec<SortValue>>,
    groups: Vec<Group>,
    current: Option<Current<'a>>,
    scores: Box<Scores>,
}

#[derive(Clone, Default)]
pub(super) struct Group {
    /// How many documents it was offered.
    pub total: u64,
    pub max_score: Option<f32>,
    /// The best first, each with its score.
    pub best: Vec<(Position, f32)>,
    /// Of the current segment, the best first: the keys' words, the document, and its score.
    rows: Vec<u64>,
}

struct Current<'a> {
    segment: &'a SegmentView,
    readers: Vec<Box<dyn KeyReader + 'a>>,
    after: Option<Vec<u64>>,
    /// The groups that have rows.
    touched: Vec<u32>,
}

impl<'a> Leaders<'a> {
    pub fn new(
        sort: &'a Sort,
        keys: Vec<ShardKey<'a>>,
        limit: usize,
        budget: &'a Budget,
    ) -> Leaders<'a> {
        let scores = Box::new([0.0; WINDOW_DOCS]);
        Leaders { sort, keys, limit, budget, after: None, groups: vec![], current: None, scores }
    }

    pub fn after(self, after: Option<Vec<SortValue>>) -> Leaders<'a> {
        Leaders { after, ..self }
    }

    /// Offers each of `docs` to the group that stands beside it. `docs` must not fall, and segments
    /// should come one after the other. `scores` has one for each, or is empty.
    pub fn offer(
        &mut self,
        segment: &'a SegmentView,
        docs: &[DocId],
        groups: &[u32],
        scores: &[f32],
    ) -> Result<()> {
        if self.current.as_ref().is_none_or(|now| now.segment.position != segment.position) {
            self.enter(segment)?;
        }
        let needed = groups.iter().max().map_or(0, |&last| last as usize + 1);
        if needed > self.groups.len() {
            self.budget.spend((needed - self.groups.len()) * size_of::<Group>())?;
            self.groups.resize(needed, Group::default());
        }
        let mut start = 0;
        for docs in docs.chunk_by(|&a, &b| Window::containing(a) == Window::containing(b)) {
            let entries = start..start + docs.len();
            start = entries.end;
            self.offer_window(docs, &groups[entries.clone()], scores.get(entries))?;
        }
        Ok(())
    }

    /// A group that was never offered a document is empty. Call it only after the last offer.
    pub fn group(&mut self, number: u32) -> Result<Group> {
        self.leave()?;
        Ok(self.groups.get(number as usize).cloned().unwrap_or_default())
    }

    pub fn finish(mut self) -> Result<Vec<Group>> {
        self.leave().map(|()| self.groups)
    }

    fn offer_window(
        &mut self,
        docs: &[DocId],
        groups: &[u32],
        scores: Option<&[f32]>,
    ) -> Result<()> {
        let Current { readers, after, touched, .. } =
            self.current.as_mut().expect("it has entered");
        for (&doc, &score) in docs.iter().zip(scores.unwrap_or_default()) {
            self.scores[Window::offset(doc)] = score.into();
        }
        let mut distinct = docs.to_vec();
        distinct.dedup();
        let mut columns = Vec::new();
        for reader in readers {
            for part in 0..reader.width() {
                let mut words = Vec::new();
                reader.read(part, &distinct, &self.scores, &mut words);
                columns.push(words);
            }
        }

        let (width, mut row, mut at) = (columns.len() + 2, Vec::new(), 0);
        for (entry, (&doc, &number)) in docs.iter().zip(groups).enumerate() {
            at += usize::from(distinct[at] != doc);
            let (group, score) = (&mut self.groups[number as usize], scores.map(|all| all[entry]));
            group.total += 1;
            group.max_score = group.max_score.into_iter().chain(score).reduce(f32::max);
            row.clear();
            row.extend(columns.iter().map(|words| words[at]));
            if after.as_ref().is_some_and(|after| row <= *after) {
                continue;
            }
            row.extend([u64::from(doc), score.unwrap_or_default().to_bits().into()]);
            let worse = group.rows.rchunks_exact(width).take_while(|kept| **kept > row[..]).count();
            let rank = group.rows.len() / width - worse;
            if rank >= self.limit {
                continue;
            }
            if group.rows.is_empty() {
                touched.push(number);
            }
            if group.best.len().max(rank + worse) < self.limit {
                self.budget.spend(width * (size_of::<u64>() + size_of::<SortValue>()))?;
            }
            group.rows.splice(rank * width..rank * width, row.iter().copied());
            group.rows.truncate(self.limit.saturating_mul(width));
        }
        Ok(())
    }

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.leave()?;
        let readers = self.keys.iter().map(|key| key.reader(segment));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        let encode = |values: &Vec<SortValue>| -> Result<Vec<u64>> {
            let mut words = Vec::new();
            let mut pairs = readers.iter().zip(values);
            pairs.try_for_each(|(reader, value)| reader.encode(value, &mut words)).map(|()| words)
        };
        let after = self.after.as_ref().map(encode).transpose()?;
        self.current = Some(Current { segment, readers, after, touched: Vec::new() });
        Ok(())
    }

    fn leave(&mut self) -> Result<()> {
        let Some(Current { segment, readers, touched, .. }) = self.current.take() else {
            return Ok(());
        };
        let width = readers.iter().map(|reader| reader.width()).sum::<usize>() + 2;
        let (mut columns, mut start) = (Vec::new(), 0);
        for reader in &readers {
            let rows = touched.iter().flat_map(|&it| self.groups[it as usize].rows.chunks(width));
            columns.push(reader.decode(&mut rows.map(|row| &row[start..]))?.into_iter());
            start += reader.width();
        }
        for number in touched {
            self.budget.check()?;
            let Group { rows, best, .. } = &mut self.groups[number as usize];
            for row in std::mem::take(rows).chunks(width) {
                let values = columns.iter_mut().filter_map(Iterator::next).collect();
                let position = Position { values, doc: segment.number_of(row[start] as DocId) };
                best.push((position, f32::from_bits(row[start + 1] as u32)));
            }
            best.sort_by(|(left, _), (right, _)| {
                self.sort.compare(&left.values, &right.values).then(left.doc.cmp(&right.doc))
            });
            best.truncate(self.limit);
        }
        Ok(())
    }
}
