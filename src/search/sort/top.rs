//! Keeps the best documents that a shard has seen so far.
//!
//! A candidate is a row of words in one flat buffer: its keys, its number and its score. Rows pile
//! up unsorted. At twice the limit, a selection in linear time keeps the better half, and the worst
//! of those becomes the bar that later documents must clear. For a deep page this is several times
//! cheaper than a heap.

use std::ops::RangeInclusive;

use tantivy::{DocId, u64_to_f64};

use super::{KeyReader, Position, Ranked};
use crate::error::Result;
use crate::search::matching::{DocMask, Scores, Window};
use crate::search::view::{DocNumber, SegmentView};

type Readers<'a> = [Box<dyn KeyReader + 'a>];

pub(crate) struct Top {
    limit: usize,
    /// How many words of a row are keys.
    key_width: usize,
    rows: Vec<u64>,
    /// The worst row that was kept, once there have been enough.
    bar: Option<Vec<u64>>,
    /// The keys and number of the last hit of the previous page.
    after: Option<Vec<u64>>,
    /// The window's documents that are still in play, and one word for each.
    docs: Vec<DocId>,
    words: Vec<u64>,
}

impl Top {
    /// `readers` may be those of any segment that will be offered. `limit` is at least 1.
    pub fn new(limit: usize, readers: &Readers<'_>, after: Option<&Position>) -> Result<Top> {
        let encode = |position: &Position| -> Result<Vec<u64>> {
            let mut row = Vec::new();
            for (reader, value) in readers.iter().zip(&position.values) {
                reader.encode(value, &mut row)?;
            }
            row.push(position.doc);
            Ok(row)
        };
        Ok(Top {
            limit,
            key_width: readers.iter().map(|reader| reader.width()).sum(),
            rows: Vec::new(),
            bar: None,
            after: after.map(encode).transpose()?,
            docs: Vec::new(),
            words: Vec::new(),
        })
    }

    fn width(&self) -> usize {
        self.key_width + 2
    }

    /// The first words that a row may have and still be kept.
    fn admitted(&self) -> RangeInclusive<u64> {
        let first_word = |row: &Option<Vec<u64>>| row.as_ref().map(|row| row[0]);
        first_word(&self.after).unwrap_or(0)..=first_word(&self.bar).unwrap_or(u64::MAX)
    }

    /// Whether any document from `first` on could be kept, if its first word is within `bounds`.
    pub fn could_take(&self, bounds: &RangeInclusive<u64>, first: DocNumber) -> bool {
        let clears_bar = self.bar.as_ref().is_none_or(|bar| {
            let could_win_tie = self.key_width > 1 || first < bar[1];
            *bounds.start() < bar[0] || (*bounds.start() == bar[0] && could_win_tie)
        });
        clears_bar && self.after.as_ref().is_none_or(|after| *bounds.end() >= after[0])
    }

    /// The highest score that is of no use, when the best score comes first and documents are
    /// offered in their order.
    pub fn score_floor(&self) -> Option<f32> {
        let score = u64_to_f64(!self.bar.as_ref()?[0]) as f32;
        // A later document loses a tie, unless a further key decides it.
        Some(if self.key_width == 1 { score } else { score.next_down() })
    }

    pub(in crate::search) fn offer(
        &mut self,
        segment: &SegmentView,
        window: Window,
        matches: &DocMask,
        scores: &Scores,
        readers: &mut Readers<'_>,
    ) {
        let mut matches = *matches;
        if self.bar.is_some() {
            readers[0].sift(window, self.admitted(), &mut matches);
        }
        matches.list(window, &mut self.docs);
        readers[0].read(0, &self.docs, scores, &mut self.words);
        self.keep_first_words(self.admitted());
        if let Some(cutoff) = self.cutoff_within_window() {
            self.keep_first_words(0..=cutoff);
        }
        if self.docs.is_empty() {
            return;
        }

        let (start, width) = (self.rows.len(), self.width());
        self.rows.resize(start + self.docs.len() * width, 0);
        let added = &mut self.rows[start..];
        let mut column = 0;
        for reader in readers {
            for part in 0..reader.width() {
                if column > 0 {
                    reader.read(part, &self.docs, scores, &mut self.words);
                }
                added
                    .chunks_exact_mut(width)
                    .zip(&self.words)
                    .for_each(|(row, word)| row[column] = *word);
                column += 1;
            }
        }
        for (row, &doc) in added.chunks_exact_mut(width).zip(&self.docs) {
            row[column] = segment.number_of(doc);
            row[column + 1] = (scores[Window::offset(doc)] as f32).to_bits().into();
        }
        self.drop_earlier_pages(start);

        let enough = if self.bar.is_some() { self.limit.saturating_mul(2) } else { self.limit };
        if self.rows.len() / width >= enough {
            self.select();
        }
    }

    fn keep_first_words(&mut self, admitted: RangeInclusive<u64>) {
        let (lowest, highest) = admitted.into_inner();
        let words = &mut self.words[..];
        let docs = &mut self.docs[..words.len()];
        let mut kept = 0;
        for index in 0..words.len() {
            // Copying every one spares the processor a branch that it can't predict.
            let word = words[index];
            (docs[kept], words[kept]) = (docs[index], word);
            kept += usize::from((lowest <= word) & (word <= highest));
        }
        self.docs.truncate(kept);
        self.words.truncate(kept);
    }

    /// If the window alone has far too many candidates, a first word that enough of them reach.
    /// The others' further keys are then never read.
    fn cutoff_within_window(&self) -> Option<u64> {
        if self.words.len() / 2 < self.limit {
            return None;
        }
        // One that ties with the previous page may turn out to belong to it.
        let undecided = self.after.as_ref().map(|after| after[0]);
        // The best of each of a few groups are far fewer to select among, and nearly as good.
        let mut best = vec![u64::MAX; 2 * self.limit];
        for words in self.words.chunks(best.len()) {
            for (best, &word) in best.iter_mut().zip(words) {
                *best = (*best).min(if Some(word) == undecided { u64::MAX } else { word });
            }
        }
        Some(*best.select_nth_unstable(self.limit - 1).1)
    }

    fn drop_earlier_pages(&mut self, start: usize) {
        let (Some(after), width) = (&self.after, self.width()) else { return };
        let mut end = start;
        for row in (start..self.rows.len()).step_by(width) {
            if self.rows[row..row + after.len()] > after[..] {
                self.rows.copy_within(row..row + width, end);
                end += width;
            }
        }
        self.rows.truncate(end);
    }

    /// Keeps the best `limit` rows, of at least as many.
    fn select(&mut self) {
        let (width, rows) = (self.width(), &mut self.rows[..]);
        // Plain words are the quickest to select among. Whole rows only decide a tie at the bar.
        self.words.clear();
        self.words.extend(rows.chunks_exact(width).map(|row| row[0]));
        let (better, &mut last, _) = self.words.select_nth_unstable(self.limit - 1);
        let places_for_tied = self.limit - better.iter().filter(|&&word| word < last).count();
        let tied = rows.chunks_exact(width).filter(|row| row[0] == last);
        let mut tied: Vec<_> = tied.map(|row| (row[1], row)).collect();
        let bar = tied.select_nth_unstable(places_for_tied - 1).1.1.to_vec();

        // The usual widths get a loop of their own, which copies a row at once.
        let end = match width {
            3 => keep_up_to(rows, &bar[..3]),
            4 => keep_up_to(rows, &bar[..4]),
            _ => keep_up_to(rows, &bar),
        };
        self.rows.truncate(end);
        self.bar = Some(bar);
    }

    pub fn finish(mut self, readers: &Readers<'_>) -> Result<Ranked> {
        if self.rows.len() / self.width() > self.limit {
            self.select();
        }
        let rows = || self.rows.chunks_exact(self.width());
        let mut columns = Vec::with_capacity(readers.len());
        let mut start = 0;
        for reader in readers {
            columns.push(reader.decode(&mut rows().map(|row| &row[start..]))?);
            start += reader.width();
        }
        Ok(Ranked {
            columns,
            docs: rows().map(|row| row[start]).collect(),
            scores: rows().map(|row| f32::from_bits(row[start + 1] as u32)).collect(),
            groups: Vec::new(),
        })
    }
}

/// Moves the rows that are no worse than `bar` to the front, and returns where they end.
#[inline(always)]
fn keep_up_to(rows: &mut [u64], bar: &[u64]) -> usize {
    let head = |row: &[u64]| u128::from(row[0]) << 64 | u128::from(row[1]);
    let (width, mut end) = (bar.len(), 0);
    for start in (0..rows.len() / width).map(|row| row * width) {
        let row = &rows[start..start + width];
        let is_kept = if head(row) == head(bar) { row <= bar } else { head(row) < head(bar) };
        rows.copy_within(start..start + width, end);
        end += width * usize::from(is_kept);
    }
    end
}
