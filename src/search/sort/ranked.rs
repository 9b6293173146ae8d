//! A shard's best documents with their sort values, and the merging of several such lists.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Sort, SortValue};
use crate::search::view::DocNumber;

/// In no particular order: only the page that is asked for ever gets sorted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ranked {
    /// For each key, the value of each document.
    pub(super) columns: Vec<Vec<SortValue>>,
    pub(super) docs: Vec<DocNumber>,
    /// Zero where the search needs no scores.
    pub(super) scores: Vec<f32>,
    /// Each document's value in the field that the search collapses by, if it does.
    pub(super) groups: Vec<SortValue>,
}

/// A place in a shard's order of hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub values: Vec<SortValue>,
    pub doc: DocNumber,
}

/// A document, as a list and a row in it.
#[derive(Clone, Copy)]
struct Entry {
    /// Of the first two keys. They decide most comparisons without a look at the lists.
    words: [u64; 2],
    list: u32,
    row: u32,
}

impl Ranked {
    pub fn is_empty(&self) -> bool {
        self.docs.is_empty()
    }

    pub fn len(&self) -> usize {
        self.docs.len()
    }

    pub(in crate::search) fn by_score(hits: &[(DocNumber, f32)]) -> Ranked {
        let (docs, scores): (_, Vec<_>) = hits.iter().copied().unzip();
        let columns = vec![scores.iter().copied().map(SortValue::Float).collect()];
        Ranked { columns, docs, scores, groups: Vec::new() }
    }

    pub(in crate::search) fn scored_docs(&self) -> Vec<(DocNumber, f32)> {
        self.docs.iter().copied().zip(self.scores.iter().copied()).collect()
    }

    pub(in crate::search) fn push_group(&mut self, best: Position, score: f32, group: SortValue) {
        self.push(best, score);
        self.groups.push(group);
    }

    fn push(&mut self, Position { values, doc }: Position, score: f32) {
        self.columns.resize_with(values.len(), Vec::new);
        self.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        self.docs.push(doc);
        self.scores.push(score);
    }

    /// Adds a copy of a row of `other`.
    pub fn push_row(&mut self, other: &Ranked, row: usize) {
        self.push(other.position(row), other.scores[row]);
        self.groups.extend(other.groups.get(row).cloned());
    }

    /// Has each row's place stand for its document.
    pub fn renumber(&mut self) {
        self.docs.iter_mut().zip(0..).for_each(|(doc, place)| *doc = place);
    }

    pub fn position(&self, row: usize) -> Position {
        Position {
            values: self.columns.iter().map(|column| column[row].clone()).collect(),
            doc: self.docs[row],
        }
    }

    pub fn doc(&self, row: usize) -> DocNumber {
        self.docs[row]
    }

    pub fn score(&self, row: usize) -> f32 {
        self.scores[row]
    }

    pub fn best_score(&self) -> Option<f32> {
        self.scores.iter().copied().reduce(f32::max)
    }

    /// The list and the row of each document whose rank among all `lists` is in `ranks`, in order.
    pub fn page(lists: &[&Ranked], sort: &Sort, ranks: Range<usize>) -> Vec<(usize, usize)> {
        let mut entries = Vec::with_capacity(lists.iter().map(|list| list.docs.len()).sum());
        // Equal words mean equal values only among numbers of one kind.
        let mut firsts = lists.iter().filter_map(|list| list.columns.first()).flatten().peekable();
        let kind = firsts.peek().filter(|it| it.is_number()).map(|it| discriminant(*it));
        let worded_keys = if firsts.all(|it| Some(discriminant(it)) == kind) { 2 } else { 1 };
        for (list, ranked) in (0..).zip(lists) {
            let start = entries.len();
            entries.extend((0..ranked.len() as u32).map(|row| Entry { words: [0; 2], list, row }));
            let keys = sort.keys.iter().zip(&ranked.columns).take(worded_keys);
            for (place, (key, values)) in keys.enumerate() {
                for (entry, value) in entries[start..].iter_mut().zip(values) {
                    entry.words[place] =
                        value.word().map_or(key.missing_word(), |it| key.direct(it));
                }
            }
        }
        let compare = |left: &Entry, right: &Entry| {
            let head =
                |entry: &Entry| u128::from(entry.words[0]) << 64 | u128::from(entry.words[1]);
            head(left).cmp(&head(right)).then_with(|| compare_in_full(lists, sort, left, right))
        };

        if lists.iter().any(|list| !list.groups.is_empty()) {
            entries.sort_unstable_by(compare);
            let mut seen = BTreeSet::new();
            entries
                .retain(|it| seen.insert(Group(&lists[it.list as usize].groups[it.row as usize])));
        }
        if ranks.end < entries.len() {
            entries.select_nth_unstable_by(ranks.end, compare);
            entries.truncate(ranks.end);
        }
        if ranks.start >= entries.len() {
            return Vec::new();
        }
        if ranks.start > 0 {
            entries.select_nth_unstable_by(ranks.start, compare);
        }
        let page = &mut entries[ranks.start..];
        page.sort_unstable_by(compare);
        page.iter().map(|entry| (entry.list as usize, entry.row as usize)).collect()
    }

    /// The best `limit` of lists from one shard, which come in the order of their documents.
    pub(in crate::search) fn merge(lists: Vec<Ranked>, sort: &Sort, limit: usize) -> Ranked {
        let lists = match <[Ranked; 1]>::try_from(lists) {
            Ok([only]) => return only,
            Err(lists) => lists,
        };
        let best = Ranked::page(&lists.iter().collect::<Vec<_>>(), sort, 0..limit);
        let mut merged = Ranked::default();
        best.into_iter().for_each(|(list, row)| merged.push_row(&lists[list], row));
        merged
    }
}

#[derive(PartialEq)]
struct Group<'a>(&'a SortValue);

impl Eq for Group<'_> {}

impl Ord for Group<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(other.0)
    }
}

impl PartialOrd for Group<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[inline(never)]
fn compare_in_full(lists: &[&Ranked], sort: &Sort, left: &Entry, right: &Entry) -> Ordering {
    let (left_list, right_list) = (lists[left.list as usize], lists[right.list as usize]);
    let (left_row, right_row) = (left.row as usize, right.row as usize);
    for (key, (left, right)) in
        sort.keys.iter().zip(left_list.columns.iter().zip(&right_list.columns))
    {
        let order = key.compare(&left[left_row], &right[right_row]);
        if order.is_ne() {
            return order;
        }
    }
    (left.list, left_list.docs[left_row]).cmp(&(right.list, right_list.docs[right_row]))
}
